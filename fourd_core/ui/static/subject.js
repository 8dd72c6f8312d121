/* The mask editor. Gradio supplies `props`, `watch` and `trigger`; `props.value` comes from `subject_value`. */
const find = (selector) => root.querySelector(selector);
const canvas = find("canvas");
const player = new Player(find(".player"), canvas);
const action = choice(find(".choice"));

canvas.onclick = (event) => {
  player.play(false);
  const [width, height] = props.value.size;
  const x = (event.offsetX / canvas.clientWidth) * width;
  const y = (event.offsetY / canvas.clientHeight) * height;
  trigger("select", { frame: player.frame, x, y, action: action() });
};
find("#track").onclick = () => trigger("submit");
find("#forget").onclick = () => trigger("clear");

watch("value", () => {
  const value = props.value;
  find(".empty").hidden = Boolean(value);
  find(".stack").hidden = !value;
  if (!value) {
    player.play(false);
    player.frame = 0;
    return;
  }
  player.load([...value.times], [...value.pictures]);
  find("#track").disabled = !value.untracked;
  find("#forget").disabled = value.clicked.length === 0;
});
