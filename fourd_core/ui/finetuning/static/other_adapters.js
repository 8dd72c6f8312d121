/* The adapters of earlier or cancelled trainings. The value comes from `other_adapters_value`. */
onValue(({ adapters }) => {
  const links = adapters.map(({ name, url, origin }) => create("a", { className: "download", download: name, href: url, textContent: origin }));
  find("span").replaceChildren(...links);
  find("div").hidden = links.length === 0;
});
