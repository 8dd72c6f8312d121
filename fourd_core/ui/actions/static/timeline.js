/* When each action happens: a band for each segment, a dot for each repetition, and the label of the moment. */
const labelText = (guess, times = 0) => `${guess.label}${guess.unsure ? " (unsure)" : times > 1 ? ` × ${times}` : ""}`;

class Timeline {
  /** `colour(label)` gives a CSS colour, and `seek(seconds)` moves the player. */
  constructor(segments, times, colour, seek) {
    const share = (seconds) => Math.min(Math.max((seconds - times[0]) / (times.at(-1) - times[0]), 0), 1);
    const marks = segments.flatMap(({ label, start, end, unsure, repetition_times }) => [
      create("span", { style: `--key: ${colour(label)}; --start: ${share(start)}; --length: ${share(end) - share(start)}` }),
      ...((!unsure && repetition_times) || []).map((time) => create("i", { style: `--key: ${colour(label)}; --start: ${share(time)}` })),
    ]);
    Object.assign(this, { segments, share, cursor: create("b") });
    find("#timeline").replaceChildren(...marks, this.cursor);
    find("#segments").replaceChildren(
      ...(segments.length > 1 ? segments : []).map((segment) => {
        const textContent = `${segment.start.toFixed(1)} to ${segment.end.toFixed(1)} s: ${labelText(segment, segment.repetition_times?.length)}`;
        return create("button", { textContent, style: `--key: ${colour(segment.label)}`, onclick: () => seek(segment.start) });
      }),
    );
  }

  show(seconds) {
    const segment = this.segments.find(({ start, end }) => start <= seconds && seconds < end);
    const done = !segment?.unsure && segment?.repetition_times?.filter((time) => time <= seconds).length;
    find("#now").textContent = segment ? `${labelText(segment)}${done ? ` · ${done}` : ""}` : "";
    this.cursor.style.setProperty("--start", this.share(seconds));
  }
}
