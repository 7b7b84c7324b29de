/** Small pieces that the parts of the start page share. */
import { type Child, h } from "../ui/dom";
import { printable } from "../ui/format";
import type { Problem } from "./server";

/** Like `printable`, but lines and tabs stay. */
export function printableLines(text: string): string {
  return text.replace(/[^\n\t]+/g, printable);
}

/** As a terminal would leave it: without colours, and with only the last state of a progress line. */
export function plainOutput(output: string): string {
  // eslint-disable-next-line no-control-regex
  const lines = output.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").split("\n");
  const last = (line: string): string => line.split("\r").filter(Boolean).pop() ?? "";
  return printableLines(lines.map(last).join("\n")).replace(/^\n+/, "");
}

export function problemBox({ message, hint }: Problem): HTMLElement {
  return h(
    "div",
    "warning",
    h("div", "", printableLines(message)),
    hint && h("div", "hint", h("span", "dim", "Try: "), printableLines(hint)),
  );
}

/** A label beside its controls. Without `control`, the id of one, they are a group. */
export function row(label: string, control: string | null, ...children: Child[]): HTMLElement {
  return h(
    "div",
    control ? "row" : { class: "row", role: "group", "aria-label": label },
    control ? h("label", { class: "name", for: control }, label) : h("span", "name", label),
    h("div", "controls", children),
  );
}

export function textInput(name: string, placeholder: string): HTMLInputElement {
  return h("input", {
    id: name,
    name,
    placeholder,
    class: "mono",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
}

/** A command to paste into a terminal. */
export function commandLine(line: string): HTMLElement {
  const text = h("code", "", printable(line));
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(line);
      button.textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(text);
    }
  }
  const button = h(
    "button",
    { type: "button", class: "quiet", onclick: () => void copy() },
    "Copy",
  );
  return h("div", "command-line", text, button);
}
