/* The mask editor, and the work so far. The value comes from `subject_value`. */
const canvas = find("#frame");
const player = new Player(find(".player"), canvas, draw);
const bones = new Bones(canvas);
const scene = new Scene(find(".stage"), () => player.frame);
const action = choice(find(".choice"));
const cursor = [0.5, 0.5];

/** While frames come in, the player shows the newest, and then goes back. Touching it ends that. */
let returnFrame, touched, character, marked;

function draw() {
  bones.draw(player.frame);
  scene.draw();
  for (const marker of root.querySelectorAll(".other")) marker.hidden = player.frame > 0;
}
function follow(newest) {
  if (newest === null) {
    if (returnFrame !== undefined && !touched) player.show(Math.min(returnFrame, player.times.length - 1));
    [returnFrame, touched] = [undefined, false];
    return;
  }
  if (returnFrame === undefined) [returnFrame, touched] = [player.frame, false];
  if (!touched && !player.playing) player.show(Math.min(newest, player.times.length - 1));
}
for (const name of ["pointerdown", "input", "click"]) find(".player").addEventListener(name, () => (touched = true));

function select([u, v]) {
  if (app.values[NAME].example) return;
  player.play(false);
  touched = true;
  const [width, height] = app.values[NAME].size;
  trigger("select", { frame: player.frame, x: u * width, y: v * height, action: action() });
}
/** A button on each other person or animal in the first frame, which makes that one the subject. */
function markOthers(points, [width, height]) {
  if (`${points}` === marked) return;
  marked = `${points}`;
  for (const marker of root.querySelectorAll(".other")) marker.remove();
  points.forEach(([x, y], index) => {
    const onclick = () => trigger("select", { frame: 0, x, y, action: "pick" });
    const style = `--u: ${x / width - 0.5}; --v: ${y / height - 0.5}`;
    find(".screen").append(create("button", { className: "other primary", textContent: "Pick", ariaLabel: `Pick subject ${index + 2}`, style, onclick }));
  });
}
function moveCursor(step = [0, 0]) {
  step.forEach((sign, axis) => (cursor[axis] = Math.min(Math.max(cursor[axis] + sign / 50, 0), 0.999)));
  find(".cursor").style.translate = `${(cursor[0] - 0.5) * canvas.clientWidth}px ${(cursor[1] - 0.5) * canvas.clientHeight}px`;
}
canvas.onclick = (event) => select([event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight]);
canvas.onfocus = () => moveCursor();
canvas.onkeydown = (event) => {
  if (event.key === "Enter") select(cursor);
  if (!ARROWS[event.key]) return;
  event.preventDefault();
  moveCursor(ARROWS[event.key]);
};
find("#track").onclick = () => trigger("submit");
find("#undo").onclick = () => trigger("undo");

onValue((value) => {
  element.toggleAttribute("data-example", Boolean(value?.example));
  const next = value?.scene?.character ?? null;
  if (next !== character) player.play(false);
  if (!value || (character && !next)) [player.frame, returnFrame] = [value?.clicks ? player.frame : 0, undefined];
  const arrived = next && next !== character;
  character = next;
  if (!value) return;
  find(".screen").style.setProperty("--shape", value.size[0] / value.size[1]);
  markOthers(value.others ?? [], value.size);
  player.load(value.times, value.pictures);
  follow(value.newest);
  bones.load(value.scene?.skeleton).then(draw);
  scene.show(value.scene).then(() => arrived && character === next && player.autoplay(), (error) => warn([error.message]));
  find("#track").disabled = !(value.clicks && value.untracked);
  find("#undo").disabled = !value.clicks;
});
