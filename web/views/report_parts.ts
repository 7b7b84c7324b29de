/** The parts of the views that show an analysis. */
import "./report_parts.css";
import { type Caveat, type Finding, type Place, type Report, ROW_LIMIT } from "../data/reports";
import { hasSection } from "../data/sections";
import type { Selection } from "../data/selection";
import { isFunction } from "../data/trees";
import { type App, rangeValue } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, h } from "../ui/dom";
import { countText, plural, printable } from "../ui/format";
import { nameWithin } from "../ui/names";
import { fileName } from "./source_columns";

const byName = new Map<string, number[]>();

/** The page's function of that name; of several, the one that fits `like`. */
export function functionNamed(
  { profile: { functions } }: App,
  name: string,
  like: { module?: string; file?: string },
): number | undefined {
  if (!byName.size)
    functions.forEach(({ name }, fn) => byName.get(name)?.push(fn) ?? byName.set(name, [fn]));
  const named = byName.get(name)?.filter(isFunction) ?? [];
  const fit = (fn: number): number =>
    +(functions[fn].module === like.module) + +(!!like.file && functions[fn].file === like.file);
  return named.sort((a, b) => fit(b) - fit(a))[0];
}

/** What leads to the source of a place; undefined if the page has none for its function. */
export function toSource(app: App, place: Place & { module?: string }): Changes | undefined {
  const fn = functionNamed(app, place.function, place);
  if (fn === undefined || !hasSection("source")) return undefined;
  return { view: "source", fn, at: place.line ? `${fn}.n${place.line}` : "" };
}

/** "function file.c:9", which leads to its source. `more` also changes on the way. */
export function placeLink(app: App, place: Place, room: number, more: Changes = {}): HTMLElement {
  const where = place.line ? ` ${fileName(place.file)}:${place.line}` : "";
  const name = nameWithin(place.function, room - 6.7 * where.length);
  const link = toSource(app, place);
  const href = link && app.state.href({ ...link, ...more });
  return h(
    href ? "a" : "span",
    { class: "clip", title: place.function, href },
    link && app.matches?.[link.fn as number] ? h("mark", "", name) : name,
    h("span", "dim", where),
  );
}

/** The same in a table, whose Enter leads there, so that Tab need not stop at each row. */
export function placeCell(...of: Parameters<typeof placeLink>): HTMLElement {
  return Object.assign(placeLink(...of), { tabIndex: -1 });
}

/** What selects a stretch of time on the timeline, with as much again on each side in view. */
export function toTimeline(from: number, length: number): Changes {
  const time = rangeValue({ from, to: from + length });
  const span = rangeValue({ from: Math.max(0, from - length), to: from + 2 * length });
  return { view: "timeline", time, span };
}

export function findingNotes(findings: Finding[]): Child {
  return findings.map(({ text, advice }) => h("p", "", text, " ", h("span", "dim", advice)));
}

export function estimatedTag(): HTMLElement {
  return h("span", "tag doubt estimated", "estimated");
}

/** Beside a comparison, while a filter is in force that it cannot follow. */
export function oneRunTag({ filter }: Selection): Child {
  const what = [
    filter.time && "time",
    filter.threads.length && "thread",
    filter.region && "region",
  ];
  const title = "The times, threads and regions of one run mean nothing in the other";
  const words = what.filter(Boolean).join(" or ");
  return words && h("span", { class: "tag doubt", title }, `not filtered by ${words}`);
}

export function fewSamplesTag(margin: number): Child {
  if (!margin) return false;
  return h(
    "span",
    { class: "tag doubt", title: "Chance alone can move a share this far" },
    `few samples: ±${(100 * margin).toFixed(0)} points`,
  );
}

/** Under a filter, what the shares of a sampled analysis rest on. */
export function samplesNote(app: App, samples: number, margin: number): Child {
  if (!app.selection.filtered || !samples) return false;
  return h("p", "dim", `100% is ${plural(samples, "sample")}. `, fewSamplesTag(margin));
}

/** What an empty table says. */
export function emptyText(app: App, ofWhole: string): () => string {
  return () => (app.selection.filtered ? "Nothing here passes the filters" : ofWhole);
}

export function caveatNotes(caveats: Caveat[], beforeHint = "Try: "): Child {
  return caveats.map(({ text, hint }) =>
    h(
      "p",
      "warning",
      printable(text),
      hint && h("span", "dim", `. ${beforeHint}${printable(hint.replaceAll("\n", "; "))}`),
    ),
  );
}

function shellWord(word: string): string {
  return /^[\w./+@=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** A command on the page's recordings, to copy. */
export function commandFor(app: App, ...words: string[]): HTMLElement {
  const files = app.profile.facts.inputs.map(({ name }) => printable(name));
  return h("code", "command", ["scorch", ...words, ...files].map(shellWord).join(" "));
}

/** What the report warns of beyond the page's own event, and whether it has more rows. */
export function reportNotes(app: App, report: Report<unknown>, view: string): Child {
  const known = new Set(app.selection.caveats.map(({ text }) => printable(text)));
  return [
    caveatNotes(report.caveats.filter(({ code, text }) => code === "by-start" || !known.has(text))),
    report.isCut &&
      h(
        "p",
        "dim",
        `The page has only the ${countText(ROW_LIMIT)} heaviest rows. For all: `,
        commandFor(app, "report", "--view", view, "--top", "0"),
      ),
  ];
}

/** Buttons that set a key of the URL. `options` maps its values to titles; the first is "". */
export function choices(app: App, key: string, options: Record<string, string>): HTMLElement {
  const chosen = choiceOf(app, key, options);
  return h(
    "div",
    { class: "choices", role: "group" },
    Object.entries(options).map(([value, title]) =>
      h(
        "button",
        { "aria-pressed": String(value === chosen), onclick: () => app.state.go({ [key]: value }) },
        title,
      ),
    ),
  );
}

export function choiceOf(app: App, key: string, options: Record<string, string>): string {
  return Object.hasOwn(options, app.state.get(key)) ? app.state.get(key) : "";
}

/** A short table within a text. A title that starts with "#" is of a column of numbers. */
export function smallTable(label: string, titles: string[], rows: Child[][]): Child {
  const kind = (column: number): string => (titles[column].startsWith("#") ? "number" : "");
  const head = titles.map((title, i) => h("th", kind(i), title.replace("#", "")));
  const body = rows.map((cells) =>
    h(
      "tr",
      "",
      cells.map((cell, i) => h("td", kind(i), cell)),
    ),
  );
  return (
    rows.length > 0 &&
    h(
      "table",
      { class: "small-table", "aria-label": label },
      h("thead", "", h("tr", "", head)),
      h("tbody", "", body),
    )
  );
}

export interface Slice {
  title: string;
  share: number;
  /** A token. */
  color: string;
}

/** Parts of a whole. Name them beside it too, as those below `leastTitled` show no title. */
export function splitBar(slices: Slice[], leastTitled = 0.06): HTMLElement {
  return h(
    "div",
    { class: "split-bar", "aria-hidden": "true" },
    slices.map(
      ({ title, share, color }) =>
        share > 0.002 &&
        h(
          "span",
          { title, style: { flex: `${1000 * share} 0 0`, "--color": `var(${color})` } },
          share > leastTitled && title,
        ),
    ),
  );
}

export function swatch(color: string): HTMLElement {
  return h("span", { class: "swatch", style: { background: `var(${color})` } });
}

export function adviceNote(text: string): HTMLElement {
  return h("p", "advice-note", h("b", "", "Advice "), text);
}
