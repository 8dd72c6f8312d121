/** Points in the cube [-1, 1]³ on a canvas, nearest on top. Clouds that share a `view` turn together. */
class Cloud {
  constructor(canvas, view, redraw) {
    Object.assign(this, { canvas, view });
    orbitControls(canvas, view, redraw);
    new ResizeObserver(redraw).observe(canvas);
  }

  /** A layer has `points` as three columns, a `size` in pixels, `colour(index)`, and perhaps lines `from` other points. */
  draw(layers) {
    const { canvas, view } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    const context = Object.assign(canvas, { width, height }).getContext("2d");
    const [sa, ca, se, ce] = [view.azimuth, view.elevation].flatMap((angle) => [Math.sin(angle), Math.cos(angle)]);
    const project = (columns, i) => {
      const [x, y, z] = columns.map((column) => column[i]);
      const forward = sa * x + ca * z;
      const depth = 4 - se * y - ce * forward;
      const scale = (2.2 * view.zoom * Math.min(width, height)) / depth;
      return [width / 2 + scale * (ca * x - sa * z), height / 2 - scale * (ce * y - se * forward), depth];
    };
    const dots = layers.flatMap((layer) => layer.points[0].map((_, i) => ({ layer, i, at: project(layer.points, i) })));
    context.lineWidth = 1.5 * devicePixelRatio;
    for (const { layer, i, at: [x, y] } of dots.sort((a, b) => b.at[2] - a.at[2])) {
      context.fillStyle = context.strokeStyle = layer.colour(i);
      context.beginPath();
      context.arc(x, y, (layer.size / 2) * devicePixelRatio, 0, 2 * Math.PI);
      context.fill();
      if (layer.from) context.stroke(new Path2D(`M${x},${y}L${project(layer.from, i).slice(0, 2)}`));
    }
  }
}
