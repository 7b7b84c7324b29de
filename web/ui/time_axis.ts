/** Times along a strip: their labels, and the choice of a range with the pointer. */
import type { Range } from "../data/selection";
import { h } from "./dom";

const LABEL_ROOM = 90;
const LEAST_DRAG = 3;

/** A time in seconds, with the digits that tell it from one `apart` nanoseconds away. */
function instantText(ns: number, apart: number): string {
  const digits = Math.max(0, Math.min(6, Math.ceil(9 - Math.log10(apart) - 1e-9)));
  return `${(ns / 1e9).toFixed(digits)} s`;
}

export function rangeText({ from, to }: Range): string {
  return [from, to].map((ns) => instantText(ns, (to - from) / 50)).join(" to ");
}

/** Where a time lies in the span, for CSS. */
function placeIn({ from, to }: Range, ns: number): string {
  return `${100 * Math.max(0, Math.min(1, (ns - from) / (to - from)))}%`;
}

export function timeAxis(span: Range, width: number): HTMLElement {
  const least = ((span.to - span.from) * LABEL_ROOM) / Math.max(width, LABEL_ROOM);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= least)! * power;
  const labels = [];
  for (let ns = Math.ceil(span.from / step) * step; ns < span.to - least / 2; ns += step)
    labels.push(h("span", { style: { left: placeIn(span, ns) } }, instantText(ns, step)));
  return h("div", "axis", labels);
}

/** Veils what lies outside the range, in every `.veiled` within the element. */
export function veil(element: HTMLElement, span: Range, range: Range | undefined): void {
  element.classList.toggle("has-range", !!range);
  element.style.setProperty("--from", placeIn(span, range?.from ?? span.from));
  element.style.setProperty("--to", placeIn(span, range?.to ?? span.to));
}

function timeUnder({ clientX }: MouseEvent, { left, width }: DOMRect, span: Range): number {
  return span.from + (span.to - span.from) * Math.max(0, Math.min(1, (clientX - left) / width));
}

export interface Drag {
  /** The strip under the pointer, and the times that it shows. */
  strip: Element;
  span: Range;
  onMove(range: Range, event: MouseEvent): void;
  /** Without a range after a mere click. */
  onEnd(range?: Range): void;
}

export function dragRange(press: PointerEvent, drag: Drag): void {
  if (press.button) return;
  press.preventDefault();
  const bounds = drag.strip.getBoundingClientRect();
  const start = timeUnder(press, bounds, drag.span);
  const rangeTo = (event: MouseEvent): Range => {
    const now = timeUnder(event, bounds, drag.span);
    return { from: Math.min(start, now), to: Math.max(start, now) };
  };
  const done = new AbortController();
  const end = (event: PointerEvent): void => {
    done.abort();
    const dragged = event.type === "pointerup" && Math.abs(event.x - press.x) >= LEAST_DRAG;
    drag.onEnd(dragged ? rangeTo(event) : undefined);
  };
  addEventListener("pointermove", (event) => drag.onMove(rangeTo(event), event), done);
  addEventListener("pointerup", end, done);
  addEventListener("pointercancel", end, done);
}

/** Draws bins as columns that stand on `bases`, and raises those. Heights are from 0 to 1. */
export function drawBins(
  context: CanvasRenderingContext2D,
  [width, height]: [number, number],
  heights: Float64Array,
  bases = new Float64Array(heights.length),
): void {
  const step = width / heights.length;
  context.beginPath();
  heights.forEach((own, bin) => {
    if (own <= 0) return;
    const tall = Math.max(1, own * height);
    const left = Math.round(bin * step);
    context.rect(left, height * (1 - bases[bin]) - tall, Math.round((bin + 1) * step) - left, tall);
    bases[bin] += own;
  });
  context.fill();
}
