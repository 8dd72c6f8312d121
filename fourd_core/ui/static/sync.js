/* Polls the server for the widgets' values, and has Gradio set the controls when the server's differ. See page.py. */
const [BUSY_MS, IDLE_MS, TIMEOUT_MS] = [300, 2000, 30000];
const TOKEN_KEY = "fourd-token";
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let storage = {};
try {
  storage = sessionStorage; // It belongs to one browser tab, and outlasts a reload.
} catch {
  // A Space's frame is refused it where third-party cookies are blocked.
}
let returning = TOKEN_KEY in storage;
const randomHex = () => [...crypto.getRandomValues(new Uint32Array(4))].map((word) => word.toString(16).padStart(8, "0")).join("");
const token = (storage[TOKEN_KEY] ??= randomHex());
props.value = { token, controls: {} };

(async () => {
  let checksums = {};
  let quotaWanted = null;
  for (;;) {
    const woken = new Promise((resolve) => (app.pollNow = () => resolve()));
    const reply = await Promise.race([server.poll({ token, returning, checksums }), sleep(TIMEOUT_MS)]); // Undefined on failure.
    find("p").hidden = Boolean(reply);
    // After a failure every value is asked for again, so that the widgets retry the files that they could not load.
    checksums = reply?.checksums ?? {};
    if (reply) {
      returning = true;
      Object.assign(app.values, reply.values);
      for (const name in reply.values) app.dispatchEvent(new Event(name));
      if (Object.entries(reply.controls).some(([tab, version]) => props.value.controls[tab] !== version)) trigger("restore");
      if (reply.quotaWanted && reply.quotaWanted !== quotaWanted) trigger("renew"); // See quota.py.
      ({ quotaWanted } = reply);
    }
    await Promise.race([woken, sleep(reply?.busy ? BUSY_MS : IDLE_MS)]);
  }
})();
