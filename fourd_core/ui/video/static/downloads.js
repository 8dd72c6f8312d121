/* Offers the files that could be made. A link stays, switched off, while its file is pending or if there is no loop. */
onValue((value) => {
  if (!value) return;
  for (const link of root.querySelectorAll(".download")) {
    const [made, isLoop] = [value.files.includes(link.dataset.file), link.dataset.file.endsWith("loop.glb")];
    const pending = value.pending.includes(link.dataset.file);
    link.hidden = !made && !isLoop && !pending;
    link.title = pending ? "Not written yet" : "";
    Object.assign(link, { role: "link", ariaDisabled: String(!made) });
    if (isLoop) link.setAttribute("aria-describedby", "loop-note");
    if (!made) link.removeAttribute("href");
  }
  find("#loop-note").textContent = value.loopNote;
});
