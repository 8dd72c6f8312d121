/* The cloud, pre-training's reconstruction and the confidences, on one scrub bar. The value comes from `actions_value`. */
const COLOURS = ["#6366f1", "#f59e0b", "#10b981", "#ec4899", "#0ea5e9"];
const COLOUR_SCALE = Array.from({ length: 101 }, (_, level) => `hsl(${232 + 1.8 * level} ${55 + 0.45 * level}% 68%)`);
const ARROW_SCALE = 4;
let scene;

const percent = (share) => `${Math.round(100 * share)}%`;
const labelText = (guess) => `${guess.label}${guess.unsure ? " (unsure)" : ""}`;

function confidenceFigure() {
  const curves = scene.curves.map((y, rank) => ({ x: scene.times, y, mode: "lines", hoverinfo: "skip", line: { color: COLOURS[rank], width: 2.5 } }));
  const cursor = { x: [0, 0], y: [0, 1], mode: "lines", hoverinfo: "skip", line: { color: "#7c869b", width: 1.5, dash: "dot" } };
  const axis = { gridcolor: "rgba(124, 134, 155, 0.22)", zeroline: false, fixedrange: true };
  const layout = {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    font: { family: "system-ui, sans-serif", color: "#7c869b" },
    margin: { l: 48, r: 16, t: 10, b: 26 },
    xaxis: { ...axis, ticksuffix: " s", range: [0, scene.times.at(-1)] },
    yaxis: { ...axis, tickformat: ".0%", range: [-0.03, 1.05] },
  };
  return { data: [cursor, ...curves], layout };
}

function drawClouds() {
  if (!scene) return;
  const frame = scene.frames[view.player.frame];
  const { visible, masked, reconstructed, anchors, motion } = scene.steps[frame.step];
  const tips = anchors.map((axis, a) => axis.map((start, i) => start + ARROW_SCALE * motion[a][i]));
  const levels = frame[colouring()];
  cloud.draw([{ points: frame.points, size: 4, colour: (i) => COLOUR_SCALE[Math.min(levels[i], 100)] }]);
  reconstruction.draw([
    { points: visible, size: 4, colour: () => "#38bdf8" },
    { points: masked, size: 3, colour: () => "#64748b" },
    { points: reconstructed, size: 4, colour: () => "#fb923c" },
    { points: tips, from: anchors, size: 5, colour: () => "#4ade80" },
  ]);
}

const orbit = { azimuth: 0.43, elevation: 0.15, zoom: 1 };
const [cloud, reconstruction] = ["#cloud", "#reconstruction"].map((id) => new Cloud(find(id), orbit, drawClouds));
const colouring = choice(find("#colour"), drawClouds);
const view = new Plots(find(".stack"), null, (frame, [confidence]) => {
  drawClouds();
  return [Plotly.restyle(confidence, { x: [[scene.times[frame], scene.times[frame]]] }, 0)];
});

function caveat(value) {
  if (value.segments.length > 1) return "Press one to go to it. The list ranks them by their share of the recording.";
  if (value.unsure) return "Nothing that it knows fits well. This may be an action that it was not taught.";
  return `${percent(value.confidence)} sure, of the actions that it knows. One that it was not taught can pass for a similar one.`;
}

function showPredictions(value) {
  find("h3").textContent = value.segments.length > 1 ? `${value.segments.length} actions` : labelText(value);
  find("#top").replaceChildren(
    ...value.top.map((guess, rank) => {
      const row = create("li", { style: `--key: ${COLOURS[rank]}; --share: ${guess.confidence}` });
      row.append(create("span", { textContent: guess.label }), create("span", { textContent: percent(guess.confidence) }));
      return row;
    }),
  );
  find("#caveat").textContent = caveat(value);
  find("#segments").replaceChildren(
    ...value.segments.map((segment) => {
      const textContent = `${segment.start.toFixed(1)} to ${segment.end.toFixed(1)} s: ${labelText(segment)}`;
      const onclick = () => scene && view.player.show(Math.max(scene.times.findIndex((time) => time >= segment.start), 0));
      return create("button", { textContent, onclick });
    }),
  );
}

onResult(() => view.clear(), async (value, isCurrent) => {
  showPredictions(value);
  const [fetched] = await Promise.all([fetch(`${value.folder}/scene.json`).then((reply) => reply.json()), loadPlotly(value.plotly)]);
  if (!isCurrent()) return;
  scene = fetched;
  view.player.load(scene.times, []);
  await view.show({ confidence: confidenceFigure() }, isCurrent);
});
