/* Records a take, and gives it to the upload box whose id is this widget's name less "_webcam". See `Tab.webcam`. */
const [video, button, clock, error] = ["video", "button", "[role=timer]", ".error"].map(find);
const MIN_BYTES = 2000; // More than a header. On a busy machine the encoder takes a while to give its first picture.
let recorder;
let takes = 0;

function offer(textContent, onclick) {
  Object.assign(button, { textContent, onclick, disabled: !onclick });
}

async function switchOn() {
  error.hidden = true;
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: true });
    video.hidden = false;
    offer("Record", record);
  } catch ({ message }) {
    const cause = isSecureContext ? message : "browsers allow it only on localhost or over HTTPS";
    Object.assign(error, { hidden: false, textContent: `The camera cannot be used (${cause}): record with another app, and upload.` });
  }
}

function record() {
  const chunks = [];
  const start = performance.now();
  recorder = new MediaRecorder(video.srcObject);
  recorder.ondataavailable = ({ data }) => {
    chunks.push(data);
    clock.textContent = `${((performance.now() - start) / 1000).toFixed(1)} s`;
    if (new Blob(chunks).size > MIN_BYTES) offer("Stop", () => recorder.stop());
  };
  // The last chunk comes after `stop()` has returned, and before this.
  recorder.onstop = () => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(chunks, `take-${++takes}.${chunks[0]?.type.includes("mp4") ? "mp4" : "webm"}`));
    const input = document.querySelector(`#${NAME.replace("_webcam", "")} input[type=file]`);
    Object.assign(input, { files: transfer.files }).dispatchEvent(new Event("change", { bubbles: true }));
    if (video.srcObject) offer("Record again", record);
    else offer("Switch the camera on", switchOn);
  };
  recorder.start(100);
  offer("Starting");
}

/** The camera is on only while its picture can be seen. Switching it off ends any take. */
new ResizeObserver(() => {
  if (element.offsetWidth) return;
  video.srcObject?.getTracks().forEach((track) => track.stop());
  Object.assign(video, { srcObject: null, hidden: true });
  offer("Switch the camera on", switchOn);
}).observe(element);
offer("Switch the camera on", switchOn);
