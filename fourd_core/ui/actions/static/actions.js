/* The video, the cloud, the label, the confidences and pre-training's reconstruction, on one scrub bar. See `actions_value`. */
const COLOURS = ["#6366f1", "#f59e0b", "#10b981", "#ec4899", "#0ea5e9"];
const COLOUR_SCALE = Array.from({ length: 101 }, (_, level) => `hsl(${232 + 1.8 * level} ${55 + 0.45 * level}% 68%)`);
const ARROW_SCALE = 4;
let scene, timeline;

const percent = (share) => `${Math.round(100 * share)}%`;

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
    xaxis: { ...axis, ticksuffix: " s", range: [scene.times[0], scene.times.at(-1)] },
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

const orbit = { azimuth: 0.43, elevation: 0.15, zoom: 1.3 };
const [cloud, reconstruction] = ["#cloud", "#reconstruction"].map((id) => new Cloud(find(id), orbit, drawClouds));
const colouring = choice(find("#colour"), drawClouds);
const bones = new Bones(find("#input"));
const view = new Plots(find(".stack"), find("#input"), (frame, [confidence]) => [
  Plotly.restyle(confidence, { x: [[scene.times[frame], scene.times[frame]]] }, 0),
]);
// The plot may skip frames. The rest keeps step with the video.
view.player.onFrame = (frame) => {
  drawClouds();
  bones.draw(frame);
  timeline?.show(scene.times[frame]);
  view.draw();
};

function caveat(value) {
  if (value.segments.length > 1) return "Press one to go to it. The list ranks them by their share of the recording.";
  if (value.none_fits) return "What it saw is unlike every action that it knows. You can teach it this one below.";
  if (value.unsure) return "Nothing that it knows fits well. This may be an action that it was not taught.";
  return `${percent(value.confidence)} sure, of the actions that it knows. One that it was not taught can pass for a similar one.`;
}

function showPredictions(value) {
  const single = value.none_fits ? "none of its actions" : labelText(value, value.repetitions);
  find("h3").textContent = value.segments.length > 1 ? `${value.segments.length} actions` : single;
  find("#filmed").hidden = !value.pictures.length;
  find("#top").replaceChildren(
    ...value.top.map((guess, rank) => {
      const row = create("li", { style: `--key: ${COLOURS[rank]}; --share: ${guess.confidence}` });
      row.append(create("span", { textContent: guess.label }), create("span", { textContent: percent(guess.confidence) }));
      return row;
    }),
  );
  find("#caveat").textContent = caveat(value);
}

function showTimeline(value) {
  const colour = (label) => COLOURS[value.top.findIndex((guess) => guess.label === label)] ?? "#7c869b";
  const seek = (seconds) => view.player.show(Math.max(scene.times.findIndex((time) => time >= seconds), 0));
  timeline = new Timeline(value.none_fits && !value.searched ? [] : value.segments, scene.times, colour, seek);
}

onResult(() => view.clear(), async (value, isCurrent) => {
  showPredictions(value);
  const skeleton = bones.load(value.pictures.length ? `${value.folder}/skeleton.json` : undefined);
  const [fetched] = await Promise.all([fetch(`${value.folder}/scene.json`).then((reply) => reply.json()), loadPlotly(value.plotly), skeleton]);
  if (!isCurrent()) return;
  scene = fetched;
  showTimeline(value);
  view.player.load(scene.times, value.pictures);
  await view.show({ confidence: confidenceFigure() }, isCurrent);
});
