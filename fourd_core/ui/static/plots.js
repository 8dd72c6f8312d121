/* Plotly inside a widget: loading it, and redrawing its plots as a player moves. */
let library;

function loadPlotly(src) {
  return (library ??= (async () => {
    await (window.plotlyLoaded ??= new Promise((onload, fail) => {
      document.head.append(create("script", { src, onload, onerror: fail }));
    })).catch(() => {
      library = window.plotlyLoaded = undefined;
      throw new Error("Plotly could not be loaded.");
    });
    // It styles the page, which does not reach into this root.
    const rules = [...document.getElementById("plotly.js-style-global").sheet.cssRules];
    root.append(create("style", { textContent: rules.map((rule) => rule.cssText).join("") }));
  })());
}

/** Calls `redraw` for the player's frame. It skips frames rather than fall behind. */
class Plots {
  plots = [];

  constructor(stack, canvas, redraw) {
    Object.assign(this, { stack, redraw, player: new Player(stack.querySelector(".player"), canvas, () => this.draw()) });
    // Plotly forgets a drag if it redraws in the middle of one.
    stack.addEventListener("pointerdown", ({ target }) => (this.dragging = Boolean(target.closest(".js-plotly-plot"))));
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, () => setTimeout(() => ((this.dragging = false), this.draw()), 50));
    }
    new ResizeObserver(() => {
      if (!stack.offsetWidth) return;
      this.onVisible?.();
      for (const plot of this.plots) if (plot.offsetWidth) Plotly.Plots.resize(plot);
    }).observe(stack);
  }

  clear() {
    this.plots = [];
    this.stack.ariaBusy = "true";
    this.player.play(false);
  }

  /** `figures` are named by the ids of their elements. They wait until their tab is open, when they have a size. */
  async show(figures, isCurrent) {
    if (!this.stack.offsetWidth) await new Promise((resolve) => (this.onVisible = resolve));
    if (!isCurrent()) return;
    // Plotly would take a finger's drag for a zoom, and the page could not be scrolled past it.
    const config = { displayModeBar: false, staticPlot: matchMedia("(any-pointer: coarse)").matches };
    const created = Object.entries(figures).map(([id, { data, layout }]) => Plotly.newPlot(this.stack.querySelector(`#${id}`), data, layout, config));
    this.plots = await Promise.all(created);
    this.draw(true);
    this.stack.ariaBusy = "false";
    this.player.autoplay();
  }

  async draw(force = false) {
    if (force) this.drawn = undefined;
    if (this.drawing || this.dragging || this.drawn === this.player.frame || !this.plots[0]?.offsetWidth) return;
    const frame = (this.drawn = this.player.frame);
    this.drawing = true;
    await Promise.allSettled(this.redraw(frame, this.plots));
    await new Promise(requestAnimationFrame);
    this.stack.dataset.frame = frame;
    this.drawing = false;
    this.draw();
  }
}
