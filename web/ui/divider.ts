/** The line between two halves, which a drag or the arrow keys move. */
import "./divider.css";
import { h } from "./dom";
import { pressKey } from "./keys";

const STEP = 0.05;
const LEAST = 0.15;

/** It sets `--first` of its parent to the first half's part of the width. */
export function divider(label: string, initial: number): HTMLElement {
  let part = initial;
  const move = (to: number): void => {
    part = Math.max(LEAST, Math.min(to, 1 - LEAST));
    element.ariaValueNow = String(Math.round(100 * part));
    element.parentElement!.style.setProperty("--first", `${100 * part}%`);
  };
  const keys = [
    {
      keys: ["ArrowLeft", "ArrowRight"],
      does: "Move the divider",
      run: (key: string) => move(part + (key === "ArrowLeft" ? -STEP : STEP)),
    },
  ];
  const element: HTMLElement = h("div", {
    class: "divider",
    tabindex: 0,
    role: "separator",
    "aria-orientation": "vertical",
    "aria-label": label,
    onkeydown: (event) => pressKey(keys, event),
    onpointerdown(press) {
      press.preventDefault();
      const { left, width } = element.parentElement!.getBoundingClientRect();
      element.setPointerCapture(press.pointerId);
      element.onpointermove = ({ x }) => move((x - left) / width);
      element.onlostpointercapture = () => (element.onpointermove = null);
    },
  });
  queueMicrotask(() => move(initial));
  return element;
}
