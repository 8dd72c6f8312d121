/* The webcam. A take goes to the upload box whose id is this widget's name less "_webcam". See `Tab.upload_or_webcam`. */
const [video, error] = ["video", ".error"].map(find);
const MIN_BYTES = 2000; // More than a header. On a busy machine the encoder takes a while to give its first picture.
let takes = 0;

/** Whether it is on afterwards. */
async function switchOn() {
  error.hidden = true;
  try {
    video.srcObject ??= await navigator.mediaDevices.getUserMedia({ video: true });
    video.hidden = false;
  } catch ({ message }) {
    const cause = isSecureContext ? message : "browsers allow it only on localhost or over HTTPS";
    Object.assign(error, { hidden: false, textContent: `The camera cannot be used (${cause}): record with another app, and upload.` });
  }
  return error.hidden;
}

/** This ends any take. */
function switchOff() {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  Object.assign(video, { srcObject: null, hidden: true });
}

/** `onTick(seconds, stop)` is called as it goes, with a `stop` once there is something to keep. */
function recordTake(onTick, onEnd) {
  const chunks = [];
  const start = performance.now();
  const recorder = new MediaRecorder(video.srcObject);
  recorder.ondataavailable = ({ data }) => {
    chunks.push(data);
    onTick((performance.now() - start) / 1000, new Blob(chunks).size > MIN_BYTES && (() => recorder.stop()));
  };
  // The last chunk comes after `stop()` has returned, and before this.
  recorder.onstop = () => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(chunks, `take-${++takes}.${chunks[0]?.type.includes("mp4") ? "mp4" : "webm"}`));
    const input = document.querySelector(`#${NAME.replace("_webcam", "")} input[type=file]`);
    Object.assign(input, { files: transfer.files }).dispatchEvent(new Event("change", { bubbles: true }));
    onEnd();
  };
  recorder.start(100);
}

/** The camera is on only while its picture can be seen. */
function whenHidden(reset) {
  new ResizeObserver(() => element.offsetWidth || (switchOff(), reset())).observe(element);
  reset();
}
