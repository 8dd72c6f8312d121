// Gradio's sliders report a release only from the pointer, or from leaving their number box.
document.addEventListener("keyup", ({ target, key }) => {
  if (target.type === "range" && /^(Arrow|Page|Home|End)/.test(key)) {
    target.dispatchEvent(new PointerEvent("pointerup", { bubbles: true }));
  }
  if (target.type === "number" && key === "Enter") target.blur();
});
