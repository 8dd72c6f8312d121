/* What every widget with a result has: a placeholder, a line on where the result came from, downloads and warnings. */
const originLine = create("p", { className: "origin" });
const verdictBox = create("div", { className: "grade", hidden: true });
find(".stack").prepend(originLine, verdictBox);
const downloadLinks = [...root.querySelectorAll(".download:not(.has-url)")];
for (const link of downloadLinks) link.dataset.file = link.download;

function warn(texts) {
  find(".warnings").replaceChildren(...texts.map((textContent) => create("li", { textContent })));
  find(".warnings").hidden = texts.length === 0;
}

function showVerdict(verdict) {
  verdictBox.hidden = !verdict;
  if (!verdict) return;
  verdictBox.dataset.grade = verdict.grade;
  verdictBox.replaceChildren(create("b", { textContent: verdict.headline }), ...verdict.reasons.map((textContent) => create("p", { textContent })));
}

onValue((value) => {
  find(":host > .empty").hidden = Boolean(value);
  find(".stack").hidden = !value;
  if (!value) return;
  find(".stack").classList.toggle("outdated", Boolean(value.outdated));
  find(".stack").classList.toggle("example", Boolean(value.example));
  originLine.textContent = `${value.outdated ? "Out of date: the input or the settings have changed since this was made. " : ""}From ${value.origin}.`;
  if (value.example) originLine.prepend(create("b", { className: "chip", textContent: "An example, made earlier" }), " ");
  showVerdict(value.verdict);
  for (const link of downloadLinks) {
    const { file } = link.dataset;
    Object.assign(link, { href: `${value.folder}/${file}`, download: value.name ? `${value.name}-${file}` : file });
  }
  if (value.warnings) warn(value.warnings);
});

/** Bring a new result into sight, unless part of it is already, or the visitor is still working a control with keys. */
function reveal() {
  const stack = find(".stack:not(.no-scroll, .example)");
  if (!stack || document.activeElement.matches("input")) return;
  const { top, bottom } = stack.getBoundingClientRect();
  if (top > innerHeight * 0.8 || bottom < 0) stack.scrollIntoView({ behavior: "smooth", block: "nearest" });
}

/** Call `load(value, isCurrent)` for each new result, and `clear()` before it or when there is none. */
function onResult(clear, load) {
  let loaded;
  onValue(async (value) => {
    if (value?.folder === loaded) return;
    const isCurrent = () => value.folder === loaded;
    loaded = value?.folder;
    clear();
    if (!loaded) return;
    reveal();
    try {
      await load(value, isCurrent);
    } catch (error) {
      if (!isCurrent()) return;
      loaded = undefined; // So that it is tried again when the connection is back.
      warn([...value.warnings, error.message]);
    }
  });
}
