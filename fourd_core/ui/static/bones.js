/* A skeleton drawn over the video. Its file comes from `write_skeleton`. */
const SIDES = ["centre", "left", "right"];

class Bones {
  constructor(canvas) {
    const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
    this.overlay = Object.assign(svg("svg"), { role: "img", ariaLabel: "The bones, drawn over the video" });
    for (const side of ["outline", ...SIDES]) this.overlay.appendChild(svg("path")).classList.add(side);
    this.overlay.classList.add("overlay");
    canvas.after(this.overlay);
    this.legend = canvas.closest("figure").querySelector("figcaption").appendChild(create("span", { className: "quiet", hidden: true }));
    this.legend.innerHTML = `<i class="left">its left</i> <i class="right">its right</i>`;
  }

  /** Without a `url`, there are none. */
  async load(url) {
    if (url === this.url) return;
    [this.url, this.skeleton] = [url, undefined];
    const skeleton = url && (await fetch(url).then((reply) => reply.json(), () => (this.url = undefined)));
    if (!skeleton || url !== this.url) return;
    this.skeleton = skeleton;
    this.overlay.setAttribute("viewBox", `0 0 ${skeleton.size.join(" ")}`);
  }

  /** Without a `frame`, it draws nothing. */
  draw(frame) {
    const pixels = this.skeleton?.pixels[frame];
    const seen = pixels ? this.skeleton.bones.filter(([from, to]) => pixels[from] && pixels[to]) : [];
    const lines = (sides) => seen.filter(([, , side]) => sides.includes(side)).map(([from, to]) => `M${pixels[from]}L${pixels[to]}`).join("");
    [SIDES, ...SIDES.map((side) => [side])].forEach((sides, i) => this.overlay.children[i].setAttribute("d", lines(sides)));
    this.legend.hidden = !lines(["left"]);
  }
}
