/** How a function looks wherever it is named, and where it leads. */
import type { Thread } from "../data/profile";
import { TRUNCATED } from "../data/profile";
import type { Amount } from "../data/selection";
import { ROOT } from "../data/trees";
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, h } from "../ui/dom";
import { plural, printable, shareText, weightText } from "../ui/format";
import { nameWithin } from "../ui/names";

const TAG_WIDTH = 54;
const LONGEST_NOTE = 1500;

export function nameOf(app: App, fn: number): string {
  return fn === ROOT ? "all" : app.profile.functions[fn].label;
}

/** The name for a note under the pointer. */
export function fullName(app: App, fn: number): string {
  const name = nameOf(app, fn);
  return name.length > LONGEST_NOTE ? `${name.slice(0, LONGEST_NOTE)}…` : name;
}

/** "list.c:12", or "". */
export function placeOf(app: App, fn: number): string {
  const { file, line } = app.profile.functions[fn];
  return file.slice(file.lastIndexOf("/") + 1) + (file && line ? `:${line}` : "");
}

/** A text that may end in a place, as "list.c:12" or "grow (list.c:12)". It is clipped before that. */
export function endsInPlace(text: string): Child {
  const end = /(:\d+|\([^()]{1,30}:\d+\))$/.exec(text)?.[0] ?? "";
  const start = h("span", "clip", text.slice(0, text.length - end.length));
  return h("span", { class: "keeps-end", title: text }, start, end);
}

export function threadName({ name, tid }: Thread): string {
  return printable(name) + (tid ? ` ${tid}` : "");
}

/** To the view of one function's code if the page has one, and otherwise to its callers. */
export function toFunction(app: App, fn: number): Changes {
  const view = app.views.find(({ functionKey }) => functionKey);
  return { view: view?.id ?? "bottom-up", fn, path: "" };
}

export function functionCell(app: App, fn: number, room: number, inlined = false): Child {
  const name = nameWithin(nameOf(app, fn), room - (inlined ? TAG_WIDTH : 0));
  return [
    h(app.matches?.[fn] ? "mark" : "span", { class: "clip name", title: fullName(app, fn) }, name),
    inlined && h("span", "tag", "inlined"),
    fn === TRUNCATED && h("span", "tag", "outer callers unknown"),
  ];
}

export function moduleCell(app: App, module: string): Child {
  const style = { background: `var(${app.fillOf(module)})` };
  return (
    module && [
      h("span", { class: "swatch", style }),
      h("span", { class: "clip", title: module }, module),
    ]
  );
}

/** A weight of the present event: "1.23 s", or "~1.23 s" if it is an estimate. */
export function weightOf({ selection: { event } }: App, weight: number): string {
  return (event.estimated || event.scaled ? "~" : "") + weightText(event.unit, weight);
}

/** "12.5% (1.23 s, 1,230 samples)" */
export function amountText(app: App, amount: Amount): string {
  const { selection } = app;
  const samples = selection.event.is_of_waits ? "" : `, ${plural(amount.samples, "sample")}`;
  return `${shareText(selection.share(amount))} (${weightOf(app, amount.weight)}${samples})`;
}
