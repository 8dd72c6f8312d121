/* What the fine-tuning tab adds to the comparison. The value comes from `before_after_value`. */
find("#use").onclick = () => {
  trigger("submit");
  scrollTo(0, 0);
};

onValue((value) => {
  if (!value) return;
  if (value.adapter) Object.assign(find("#latest"), { download: value.adapter.name, href: value.adapter.url });

  find("#outcome").textContent = value.outcome;
  const body = find("tbody");
  body.replaceChildren();
  for (const { name, meaning, cells, verdict } of value.scores) {
    const row = body.insertRow();
    row.insertCell().append(name, " ", create("span", { className: "quiet", textContent: meaning }));
    for (const cell of cells) row.insertCell().textContent = cell;
    row.lastChild.className = verdict;
  }
  find("table").hidden = find("#legend").hidden = value.scores.length === 0;
});
