/** Changes of the filter on time, by pointer and by key. */
import type { Range } from "../data/selection";
import { durationText } from "../ui/format";
import type { Key } from "../ui/keys";
import { dragRange, rangeText, veil } from "../ui/time_axis";
import { hideTooltip, showTooltip } from "../ui/tooltip";
import { type App, rangeValue } from "./app";

export function wholeRun(app: App): Range {
  return { from: 0, to: app.profile.facts.end_ns };
}

/** At least one step long, and within the run. The whole run is no filter. */
function timeValue(app: App, { from, to }: Range): string {
  const { step_ns: step, end_ns: duration } = app.profile.facts;
  const length = Math.min(duration, Math.max(step, Math.round((to - from) / step) * step));
  const start = Math.max(0, Math.min(Math.round(from / step) * step, duration - length));
  return length < duration ? rangeValue({ from: start, to: start + length }) : "";
}

/** Follows a press on a strip that shows `span`, with the veils in `element`. A click clears. */
export function dragTime(app: App, press: PointerEvent, element: HTMLElement, span: Range): void {
  dragRange(press, {
    strip: press.target as Element,
    span,
    onMove(range, event) {
      veil(element, span, range);
      showTooltip(event, `${rangeText(range)} (${durationText(range.to - range.from)})`);
    },
    onEnd(range) {
      hideTooltip();
      app.state.go({ time: range && timeValue(app, range) });
      veil(element, span, app.range("time"));
    },
  });
}

export function timeKeys(app: App): Key[] {
  const change = (make: (from: number, length: number) => [number, number]): void => {
    const before = app.range("time");
    const { from, to } = before ?? wholeRun(app);
    const [start, length] = make(from, to - from);
    app.state[before ? "adjust" : "go"]({
      time: timeValue(app, { from: start, to: start + length }),
    });
  };
  return [
    {
      keys: ["[", "]"],
      does: "Keep the first or second half of the time",
      run: (key) => change((from, length) => [from + (key === "]" ? length / 2 : 0), length / 2]),
    },
    {
      keys: [",", "."],
      does: "Move the range of time",
      run: (key) => change((from, length) => [from + (key === "." ? length : -length) / 4, length]),
    },
    {
      keys: ["-"],
      does: "Widen the range of time",
      run: () => change((from, length) => [from - length / 2, 2 * length]),
    },
  ];
}
