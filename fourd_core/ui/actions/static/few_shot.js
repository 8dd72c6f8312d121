/* The recordings to teach from, and the recognisers to download. The value comes from `few_shot_value`. */
function row(...children) {
  const bar = create("div", { className: "bar" });
  bar.append(...children);
  return bar;
}

function chip({ id, name }) {
  const label = create("span", { className: "chip", textContent: name });
  label.append(create("button", { textContent: "×", ariaLabel: `Remove ${name}`, onclick: () => trigger("delete", { id }) }));
  return label;
}

onValue(({ actions, recognisers }) => {
  find("#support-set").replaceChildren(
    ...actions.map(({ name, examples }) => row(create("b", { textContent: `${name || "Not named yet"} × ${examples.length}` }), ...examples.map(chip))),
  );
  find("#hint").hidden = actions.filter(({ name }) => name).length > 1;
  find("#recognisers").replaceChildren(
    ...recognisers.map(({ label, url, origin }) =>
      row(
        create("a", { className: "download", download: `${label}-recogniser.safetensors`, href: url, textContent: `Download “${label}”` }),
        create("span", { className: "quiet", textContent: origin }),
      ),
    ),
  );
});
