/** A few words that confirm an act which changes nothing in the page. */
import { h } from "./dom";

const SHOWN_MS = 2500;
const element = h("div", { class: "toast", role: "status" });
let timer = 0;

export function showToast(text: string): void {
  if (!element.isConnected) document.body.append(element);
  element.textContent = text;
  clearTimeout(timer);
  timer = setTimeout(() => element.replaceChildren(), SHOWN_MS);
}
