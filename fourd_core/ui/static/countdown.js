/* Takes of one press each, which leaves time to step back. `props.seconds` are the lengths on offer. */
const COUNTDOWN = 3;
const clock = find("[role=timer]");
const buttons = [...props.seconds].map((seconds, index) =>
  create("button", { textContent: `Record ${seconds} seconds`, className: index ? "" : "primary", onclick: () => take(seconds) }),
);
find("#lengths").append(...buttons);
find("#off button").onclick = () => (switchOff(), ready());

function ready() {
  Object.assign(clock, { textContent: "", className: "" });
  for (const button of buttons) button.disabled = false;
  find("#off").hidden = !video.srcObject;
}

async function take(length) {
  for (const button of buttons) button.disabled = true;
  if (!(await switchOn())) return ready();
  const camera = video.srcObject;
  find("#off").hidden = false;
  for (let left = COUNTDOWN; left > 0; left--) {
    clock.textContent = left;
    await new Promise((resolve) => setTimeout(resolve, 1000));
    if (video.srcObject !== camera) return;
  }
  const onTick = (seconds, stop) => {
    Object.assign(clock, { textContent: `Go! ${Math.max(length - seconds, 0).toFixed(1)} s`, className: "recording" });
    if (stop && seconds >= length) stop();
  };
  recordTake(onTick, ready);
  onTick(0);
}

whenHidden(ready);
