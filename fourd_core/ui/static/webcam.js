/* Takes that the visitor starts and stops. */
const [button, clock] = ["button", "[role=timer]"].map(find);

function offer(textContent, onclick) {
  Object.assign(button, { textContent, onclick, disabled: !onclick });
}

function offerCamera() {
  offer("Switch the camera on", async () => (await switchOn()) && offer("Record", record));
}

function record() {
  const onTick = (seconds, stop) => {
    clock.textContent = `${seconds.toFixed(1)} s`;
    if (stop) offer("Stop", stop);
  };
  recordTake(onTick, () => (video.srcObject ? offer("Record again", record) : offerCamera()));
  offer("Starting");
}

whenHidden(offerCamera);
