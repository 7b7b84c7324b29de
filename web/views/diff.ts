/** Two runs compared: a differential flame graph above the table of `scorch diff`. */
import "./diff.css";
import {
  askDiff,
  type Diff,
  type DiffRow,
  Frame,
  NEW,
  OLD,
  rose,
  type Side,
} from "../data/comparison";
import { findMatches } from "../data/matching";
import { hasSection } from "../data/sections";
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, fill, h } from "../ui/dom";
import { FlameGraph } from "../ui/flame";
import { countText, shareText, weightText } from "../ui/format";
import { nameWithin } from "../ui/names";
import type { Column } from "../ui/table";
import { diffFlame, FILLS } from "./diff_flame";
import { toFunction } from "./function_cell";
import { caveatNotes, choiceOf, choices } from "./report_parts";
import { numberColumn, ReportTable, textColumn } from "./report_table";
import type { Pane, View } from "./view";

const WIDTHS = { "": "New", old: "Old" };

function toneOf(change: Diff | DiffRow): string {
  return !change.significant ? "" : rose(change) ? "worse" : "better";
}

function overview(diff: Diff): Child {
  const total =
    diff.compared === "shares" ? diff.total_text : h("b", toneOf(diff), diff.total_text);
  return [
    h("p", "verdicts", total, ` ${diff.functions_text}`),
    h(
      "div",
      "split-legend",
      h("span", "", h("b", "", "Old"), ` ${diff.old_text}`),
      h("span", "", h("b", "", "New"), ` ${diff.new_text}`),
      h("span", "dim", "The other tabs show the new run."),
    ),
    caveatNotes(diff.caveats),
    diff.isCut &&
      h(
        "p",
        "dim",
        `The table has the ${countText(diff.rows.length)} largest changes; scorch diff --format csv has all.`,
      ),
  ];
}

function legend(): Child {
  const key = (color: string, text: string): Child =>
    h("span", "", h("span", { class: "swatch", style: { background: color } }), ` ${text}`);
  return h(
    "div",
    "split-legend dim",
    key(FILLS.rose, "▲ the function's self rose"),
    key(FILLS.fell, "▼ fell"),
    key(FILLS.same, "within the noise"),
  );
}

function columns(diff: Diff, wordsOf: (row: DiffRow) => Diff["all_rows"][0]): Column<DiffRow>[] {
  const amount = (title: string, weight: (row: DiffRow) => number): Column<DiffRow> =>
    numberColumn(title, weight, (value) => (value ? weightText(diff.unit, value) : "0"), 88);
  return [
    { ...textColumn<DiffRow>("Verdict", (row) => wordsOf(row)[1], 76), class: "toned" },
    {
      title: "Change",
      hint: "In self",
      width: 76,
      class: "number toned",
      cell: (row) => wordsOf(row)[3],
      sort: (row) => row.change ?? Number.MAX_VALUE,
    },
    amount("Old self", (row) => row.old_weight),
    amount("New self", (row) => row.new_weight),
    numberColumn(
      "Share",
      (row) => row.new_share,
      (share, row) => `${shareText(row.old_share)} → ${shareText(share)}`,
      128,
    ),
    {
      ...textColumn<DiffRow>("Function", (row) => row.name),
      cell: ({ name, file }, room) => [
        h("span", { class: "clip", title: name }, nameWithin(name, room - 7 * file.length)),
        file && h("span", "dim", file),
      ],
    },
    { ...amount("Old total", (row) => row.old_total_weight), hint: "With callees" },
    { ...amount("New total", (row) => row.new_total_weight), hint: "With callees" },
    { ...textColumn<DiffRow>("Module", (row) => row.module, 130), class: "dim" },
  ];
}

function createPane(app: App): Pane {
  const diff = askDiff();
  const places = new Map(diff.rows.map((row, place) => [row, place]));
  const names = diff.all_rows.map(([name]) => name);
  // A graph is laid out again only for another root, so each side has its own.
  const roots = [...Frame.ask(), ...Frame.ask()];
  const side = (): Side => (choiceOf(app, "widths", WIDTHS) === "old" ? OLD : NEW);
  const functionOf = (row: number): number | undefined => diff.all_rows[row]?.[2] || undefined;
  const selecting = (row: number): Changes => ({
    changed: row < 0 ? "" : row,
    fn: functionOf(row),
  });
  const flame = new FlameGraph<Frame>("Differential flame graph");
  const table = new ReportTable<DiffRow>(app, {
    label: "Changes",
    key: "changed",
    name: (row) => String(places.get(row)),
    empty: () => "No function matches the search",
    rowClass: (row) => toneOf(row) || "noise",
    onSelect(selected) {
      const row = places.get(selected)!;
      const shown = selected.presence === "both" ? side() : selected.presence === "old" ? OLD : NEW;
      return { ...selecting(row), path: "", zoom: "", widths: shown === OLD ? "old" : "" };
    },
    link(row) {
      const fn = functionOf(places.get(row)!);
      return fn === undefined ? undefined : toFunction(app, fn);
    },
  });
  const sampled = diff.rows.filter((row) => row.old_samples + row.new_samples > 0);
  const notes = h("div", "notes", overview(diff));
  const toolbar = h("div", "toolbar");
  const update = async (): Promise<void> => {
    const search = app.state.get("search");
    const matching = search ? (await findMatches(names, search)).marked : undefined;
    if (search !== app.state.get("search")) return;
    fill(toolbar, h("span", "dim", "Widths"), choices(app, "widths", WIDTHS), legend());
    flame.show(diffFlame(app, roots[side()], side(), selecting, matching));
    table.update(
      columns(diff, (row) => diff.all_rows[places.get(row)!]),
      matching ? diff.rows.filter((_, i) => matching[i]) : sampled,
    );
  };
  const swap = (): void => app.state.go({ widths: side() === OLD ? "" : "old" });
  return {
    element: h("div", "column diff", notes, toolbar, flame.element, table.element),
    update,
    focus: () => table.element.focus(),
    keys: [{ keys: ["w"], does: "Take the widths from the other run", run: swap }, ...flame.keys],
  };
}

export const diffView: View = {
  id: "diff",
  title: "Comparison",
  filters: "none",
  applies: () => hasSection("old"),
  create: createPane,
};
