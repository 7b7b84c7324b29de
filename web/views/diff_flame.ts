/** The differential flame graph. In the URL, `zoom` and `path` are rows of the diff, plus 1. */
import {
  askDiff,
  type DiffRow,
  type Frame,
  heaviestPathOfRow,
  NEW,
  OLD,
  rose,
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

function nameOf({ parent, row }: Frame): string {
  return !parent ? "all" : row < 0 ? "[truncated]" : askDiff().all_rows[row][0];
}

function verdictOf({ row }: Frame): string {
  return askDiff().all_rows[row][1];
}

function changeOf({ row }: Frame): string {
  return askDiff().all_rows[row][3];
}

function describe(frame: Frame): Child {
  const diff = askDiff();
  const both = (weights: number[]): string =>
    `${weightText(diff.unit, weights[OLD])} → ${weightText(diff.unit, weights[NEW])}`;
  const row = diff.rows[frame.row];
  return [
    h("b", "", nameWithin(nameOf(frame), 1200)),
    h("div", "", `Here, with callees: ${both(frame.total)}`),
    frame.parent && h("div", "", `Here, itself: ${both(frame.self)}`),
    row &&
      row.old_samples + row.new_samples > 0 &&
      h("div", "", `Itself, in all its calls: ${changeOf(frame)} ${verdictOf(frame)}`),
  ];
}

/** `side` is the run that gives the widths, and `selecting` what else a selected row changes. */
export function diffFlame(
  { state }: App,
  root: Frame,
  side: Side,
  selecting: (row: number) => Changes,
  matching?: Uint8Array,
): Flame<Frame> {
  const { rows, all_rows } = askDiff();
  const frameAt = (path: number[]): Frame => {
    let frame = follow(root, path);
    while (frame.parent && !frame.total[side]) frame = frame.parent;
    return frame;
  };
  const changeAt = (frame: Frame): DiffRow | undefined =>
    frame.showsChange ? rows[frame.row] : undefined;
  // A change may lie deep, so without a selected frame the graph opens at one.
  const [row = rows[0].significant ? 0 : undefined] = state.numbers("changed", all_rows.length);
  const selected = state.get("path")
    ? state.numbers("path")
    : row === undefined
      ? undefined
      : heaviestPathOfRow(side, row);
  return {
    root,
    children: (frame) => frame.children(),
    parent: (frame) => frame.parent,
    weight: (frame) => frame.total[side],
    name: nameOf,
    fill(frame) {
      const row = changeAt(frame);
      return !row ? FILLS.same : rose(row) ? FILLS.rose : FILLS.fell;
    },
    mark(frame) {
      const row = changeAt(frame);
      if (!row) return "";
      const size = row.presence === "both" ? `self ${changeOf(frame) || "rose"}` : verdictOf(frame);
      return `${rose(row) ? "▲" : "▼"} ${size}`;
    },
    matches: matching && (({ row }) => matching[row] === 1),
    describe,
    zoom: frameAt(state.numbers("zoom")),
    selected: selected && frameAt(selected),
    onSelect: (frame) =>
      state.adjust({ path: pathOf(frame).join(".") || "all", ...selecting(frame.row) }),
    onZoom: (frame) => state.go({ zoom: pathOf(frame).join(".") }),
  };
}
