/* What every widget with a result has: a placeholder that it replaces, downloads from its folder, and warnings. */
function warn(root, texts) {
  const list = root.querySelector(".warnings");
  list.replaceChildren(...texts.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  list.hidden = texts.length === 0;
}

function present(root, value) {
  root.querySelector(".empty").hidden = Boolean(value);
  root.querySelector(".stack").hidden = !value;
  if (!value) return;
  for (const link of root.querySelectorAll(".download:not([id])")) link.href = `${value.folder}/${link.download}`;
  warn(root, value.warnings);
  root.querySelector(".stack:not(.follows)")?.scrollIntoView({ behavior: "smooth", block: "nearest" });
}
