const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** A play button and a scrub bar over frames with their own times. It paints the frame's picture on `canvas`. */
class Player {
  constructor(container, canvas, onFrame = () => {}) {
    container.innerHTML = `<button></button><input type="range" min="0" step="1" aria-label="Frame"><output></output>`;
    [this.button, this.bar, this.clock] = container.children;
    Object.assign(this, { canvas, onFrame, frame: 0, times: [0], images: [] });
    this.button.onclick = () => this.play(!this.playing);
    this.bar.oninput = () => {
      this.play(false);
      this.show(this.bar.valueAsNumber);
    };
    this.play(false);
    new IntersectionObserver((entries) => (this.inSight = entries.at(-1).isIntersecting)).observe(container.parentElement);
  }

  autoplay() {
    this.play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
  }

  load(times, urls) {
    const usable = this.images.filter((image) => image.naturalWidth || !image.complete);
    const known = new Map(usable.map((image) => [image.getAttribute("src"), image]));
    this.images = urls.map((src, frame) => {
      const onload = () => frame === this.frame && this.paint();
      return known.get(src) ?? Object.assign(new Image(), { onload, src });
    });
    this.times = times;
    this.bar.max = times.length - 1;
    this.show(Math.min(this.frame, times.length - 1));
  }

  play(playing) {
    this.playing = playing;
    this.button.textContent = playing ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    if (!playing) return;
    const origin = performance.now() / 1000 - this.times[this.frame];
    const tick = () => {
      const count = this.times.length;
      const period = count > 1 ? (this.times.at(-1) * count) / (count - 1) : 1;
      const time = (performance.now() / 1000 - origin) % period;
      const frame = this.times.findLastIndex((start) => start <= time);
      if (frame !== this.frame && this.inSight) this.show(frame);
      this.request = requestAnimationFrame(tick);
    };
    this.request = requestAnimationFrame(tick);
  }

  show(frame) {
    this.frame = this.bar.value = frame;
    this.clock.value = `${this.times[frame].toFixed(2)} s`;
    this.paint();
    this.onFrame(frame);
  }

  paint() {
    const image = this.images[this.frame];
    if (!image?.naturalWidth) return;
    Object.assign(this.canvas, { width: image.naturalWidth, height: image.naturalHeight });
    this.canvas.getContext("2d").drawImage(image, 0, 0);
  }
}

/** Make the buttons in `group` a choice of one, and return a function that reads it. */
function choice(group, onChange = () => {}) {
  for (const button of group.children) {
    button.onclick = () => {
      for (const other of group.children) other.setAttribute("aria-pressed", other === button);
      onChange();
    };
  }
  return () => group.querySelector("[aria-pressed=true]").value;
}

/** Let dragging, the arrow keys and the wheel on `canvas` change `view`. */
function orbitControls(canvas, view, onChange) {
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const orbit = (dx, dy) => {
    Object.assign(view, { azimuth: view.azimuth - dx, elevation: clamp(view.elevation + dy, -Math.PI / 2, Math.PI / 2) });
    onChange();
  };
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) orbit(event.movementX / 100, event.movementY / 100);
  };
  canvas.onwheel = (event) => {
    if (root.activeElement !== canvas) return; // Until it is clicked, the wheel scrolls the page.
    event.preventDefault();
    view.zoom = clamp(view.zoom * Math.exp(-Math.sign(event.deltaY) / 12), 0.25, 4);
    onChange();
  };
  canvas.onkeydown = (event) => {
    const step = ARROWS[event.key];
    if (!step) return;
    event.preventDefault();
    orbit(step[0] / 8, step[1] / 8);
  };
}
