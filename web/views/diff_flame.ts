/** The differential flame graph. In the URL, `zoom` and `path` are the ids of rows. */
import {
  type Diff,
  type DiffRow,
  type Frame,
  heaviestPathOfRow,
  NEW,
  OLD,
  rose,
  type RowWords,
  type Side,
} from "../data/comparison";
import { follow, pathOf } from "../data/trees";
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, h } from "../ui/dom";
import type { Flame } from "../ui/flame";
import { weightText } from "../ui/format";
import { nameWithin } from "../ui/names";

export const FILLS = {
  rose: "color-mix(in srgb, var(--worse) 45%, var(--page))",
  fell: "color-mix(in srgb, var(--better) 45%, var(--page))",
  same: "color-mix(in srgb, var(--fill-other) 60%, var(--page))",
};

function nameOf(diff: Diff, { parent, row }: Frame): string {
  return !parent ? "all" : row < 0 ? "[truncated]" : diff.words[row].label;
}

function describe(diff: Diff, frame: Frame): Child {
  const both = (weights: number[]): string =>
    `${weightText(diff.unit, weights[OLD])} → ${weightText(diff.unit, weights[NEW])}`;
  const [row, words] = [diff.rows[frame.row], diff.words[frame.row]];
  const ofSelf = row && words.verdict === "callees" ? "noise" : words?.verdict;
  return [
    h("b", "", nameWithin(nameOf(diff, frame), 1200)),
    h("div", "", `Here, with callees: ${both(frame.total)}`),
    frame.parent && h("div", "", `Here, itself: ${both(frame.self)}`),
    row &&
      row.old_samples + row.new_samples > 0 &&
      h("div", "", `Itself, in all its calls: ${words.change} ${ofSelf}`),
    row &&
      words.totalChange &&
      h(
        "div",
        "",
        `With callees, in all its calls: ${words.totalChange}, `,
        row.total_significant ? "more than noise" : "within the noise",
      ),
  ];
}

/** The row that the URL selects. */
export function chosenRow({ state }: App, diff: Diff): RowWords | undefined {
  return diff.words.find(({ id }) => String(id) === state.get("changed"));
}

/** What selects a row, and its function in the other tabs if the page has that. */
export function toRow({ profile }: App, row?: RowWords): Changes {
  return { changed: row?.id, fn: row && row.id < profile.functions.length ? row.id : "" };
}

/** `side` is the run that gives the widths. */
export function diffFlame(
  app: App,
  diff: Diff,
  root: Frame,
  side: Side,
  matching?: Uint8Array,
): Flame<Frame> {
  const { state } = app;
  const { rows, words } = diff;
  const frameAt = (path: number[]): Frame => {
    let frame = follow(root, path);
    while (frame.parent && !frame.total[side]) frame = frame.parent;
    return frame;
  };
  const changeAt = (frame: Frame): DiffRow | undefined =>
    frame.showsChange ? rows[frame.row] : undefined;
  // A change may lie deep, so without a selected frame the graph opens at one.
  const row =
    chosenRow(app, diff)?.place ?? diff.cause_row ?? (rows[0]?.significant ? 0 : undefined);
  const selected = state.get("path")
    ? state.numbers("path")
    : row === undefined
      ? undefined
      : heaviestPathOfRow(diff, side, row);
  return {
    root,
    children: (frame) => frame.children(),
    parent: (frame) => frame.parent,
    weight: (frame) => frame.total[side],
    name: (frame) => nameOf(diff, frame),
    fill(frame) {
      const row = changeAt(frame);
      return !row ? FILLS.same : rose(row) ? FILLS.rose : FILLS.fell;
    },
    mark(frame) {
      const row = changeAt(frame);
      if (!row) return "";
      const { change, verdict } = words[frame.row];
      const size = row.presence === "both" ? `self ${change || "rose"}` : verdict;
      return `${rose(row) ? "▲" : "▼"} ${size}`;
    },
    matches: matching && (({ row }) => matching[row] === 1),
    describe: (frame) => describe(diff, frame),
    zoom: frameAt(state.numbers("zoom")),
    selected: selected && frameAt(selected),
    onSelect: (frame) =>
      state.adjust({ path: pathOf(frame).join(".") || "all", ...toRow(app, words[frame.row]) }),
    onZoom: (frame) => state.go({ zoom: pathOf(frame).join(".") }),
  };
}
