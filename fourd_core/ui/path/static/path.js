/* The measurements, and the scene, the overlay and the plots on one scrub bar. The value comes from `path_value`. */
const MAX_RADIUS = 1.3; // In subject heights. The view follows a subject whose path would make it any smaller.
const canvas = find("#world");
const view = { azimuth: 0.35, elevation: 0.4, zoom: 1, ground: 0, surface: "colour" };
let renderer, scene, meshes;

const plots = new Plots(find(".stack"), find("#overlay"), (frame, [top, ...overTime]) => {
  drawScene();
  const [[x, , z], time] = [scene.centres[frame], plots.player.times[frame]];
  return [Plotly.restyle(top, { x: [[x]], y: [[-z]] }, 0), ...overTime.map((plot) => Plotly.restyle(plot, { x: [[time, time]] }, 0))];
});
orbitControls(canvas, view, drawScene);
new ResizeObserver(drawScene).observe(canvas);

function drawScene() {
  if (!meshes || !canvas.clientWidth) return;
  const { frame } = plots.player;
  const whole = 0.62 * scene.height + (0.5 * scene.travel * canvas.clientHeight) / canvas.clientWidth;
  const radius = Math.min(whole, MAX_RADIUS * scene.height);
  const following = Math.max(1 - ((radius / whole) / view.zoom) ** 2, 0);
  const centre = scene.middle.map((value, axis) => value + following * (scene.centres[frame][axis] - value));
  centre[1] -= 0.15 * scene.height;
  renderer.draw(meshes[frame], { ...view, centre, radius, lines: scene.lines, triangles: scene.triangles });
}

function showMeasurements(measurements) {
  const tiles = measurements.map(({ name, number, unit, error }) => {
    const [tile, value] = [create("div"), create("dd")];
    value.append(create("b", { textContent: number }), ` ${unit} `, create("span", { className: "quiet", textContent: error }));
    tile.append(create("dt", { textContent: name }), value);
    return tile;
  });
  find("dl").replaceChildren(...tiles);
}

/** A button for each joint, which shows or hides its left and right traces. */
function showJoints(traces) {
  const buttons = traces.filter(({ meta }, i) => meta && meta !== traces[i - 1].meta).map(({ meta, visible, line }) => {
    const button = create("button", { textContent: meta, ariaPressed: visible, style: `--key: ${line.color}` });
    button.onclick = () => {
      button.ariaPressed = button.ariaPressed !== "true";
      Plotly.restyle(find("#angles"), { visible: button.ariaPressed === "true" }, traces.flatMap((trace, i) => (trace.meta === meta ? i : [])));
    };
    return button;
  });
  find("#joints").replaceChildren(...buttons.flatMap((button) => [button, " "]));
}

function clear() {
  meshes = undefined;
  plots.clear();
}

onValue((value) => {
  if (!value) return;
  const unit = value.unit === "m" ? "metres" : "heights";
  Object.assign(find("#csv"), { textContent: `Path, in ${unit} (CSV)`, download: `${value.name}-path-in-${unit}.csv` });
});

onResult(clear, async (value, isCurrent) => {
  find("#facts").textContent = value.facts;
  find("#no-stride").textContent = value.noStride ?? "";
  find("#basis").textContent = value.basis;
  showMeasurements(value.measurements);
  plots.player.load(value.times, value.pictures);
  renderer ??= new Renderer(canvas);
  const [drawn, loaded] = await Promise.all([
    fetch(`${value.folder}/view.json`).then((reply) => reply.json()),
    loadGlb(`${value.folder}/world.glb`),
    loadPlotly(value.plotly),
  ]);
  if (!isCurrent()) return;
  [scene, meshes] = [drawn.scene, loaded];
  const spacing = `${scene.spacing} ${value.unit === "m" ? "m" : "× its height"}`;
  find("#grid").textContent = `The grid's squares are ${spacing}.`;
  for (const part of root.querySelectorAll(".legs")) part.hidden = !drawn.figures.angles;
  showJoints(drawn.figures.angles?.data ?? []);
  await plots.show(drawn.figures, isCurrent);
});
