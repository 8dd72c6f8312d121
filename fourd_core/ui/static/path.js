/* Three Plotly figures and the overlay, on one scrub bar. `props.value` comes from `path_value`. */
const find = (selector) => root.querySelector(selector);
const NOW = { mode: "immediate", frame: { duration: 0, redraw: true }, transition: { duration: 0 } };
let plots = [];
let library, shown, drawn, drawing, dragging;

/** Skips frames rather than fall behind. Plotly forgets a drag if it redraws in the middle of one. */
async function draw() {
  if (drawing || dragging || drawn === player.frame || !plots[0]?.offsetWidth) return;
  [drawing, drawn] = [true, player.frame];
  await Promise.allSettled(plots.map((plot) => Plotly.animate(plot, [String(drawn)], NOW)));
  find(".stack").dataset.frame = drawn;
  drawing = false;
  draw();
}
const player = new Player(find(".player"), find("figure > canvas"), draw);
find(".stack").addEventListener("pointerdown", ({ target }) => (dragging = Boolean(target.closest(".plots"))));
for (const end of ["pointerup", "pointercancel"]) {
  addEventListener(end, () => setTimeout(() => ((dragging = false), draw()), 50));
}
new ResizeObserver(() => plots.forEach((plot) => plot.offsetWidth && Plotly.Plots.resize(plot))).observe(find(".stack"));

async function loadPlotly(src) {
  await new Promise((onload, fail) => {
    const onerror = () => fail(new Error("Plotly could not be loaded."));
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
  // It styles the page, which does not reach into this root.
  const rules = [...document.getElementById("plotly.js-style-global").sheet.cssRules];
  root.append(Object.assign(document.createElement("style"), { textContent: rules.map((rule) => rule.cssText).join("") }));
}

watch("value", async () => {
  const value = props.value;
  if (!value || value.folder === shown) return;
  shown = value.folder;
  plots = [];
  present(root, value);
  find("#facts").textContent = value.facts;
  find(".plots").ariaBusy = "true";
  player.play(false);
  player.load([...value.times], [...value.pictures]);
  try {
    library ??= loadPlotly(value.plotly);
    const [figures] = await Promise.all([fetch(`${value.folder}/figures.json`).then((reply) => reply.json()), library]);
    if (value.folder !== shown) return;
    const config = { displayModeBar: false, scrollZoom: "scene" };
    plots = await Promise.all(Object.entries(figures).map(([id, figure]) => Plotly.newPlot(find(`#${id}`), { ...figure, config })));
    drawn = undefined;
    draw();
    find(".plots").ariaBusy = "false";
    player.play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
  } catch (error) {
    warn(root, [...value.warnings, error.message]);
  }
});
