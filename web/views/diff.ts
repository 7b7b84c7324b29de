/** Two runs compared: a differential flame graph above the table of `scorch diff`. */
import "./diff.css";
import {
  type Diff,
  diffOf,
  type DiffRow,
  Frame,
  NEW,
  OLD,
  rose,
  type RowWords,
  type Side,
  type Verdict,
} from "../data/comparison";
import { findMatches } from "../data/matching";
import { hasSection } from "../data/sections";
import { type App, NO_FILTERS } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, fill, h } from "../ui/dom";
import { FlameGraph } from "../ui/flame";
import { countText, plural, shareText, weightText } from "../ui/format";
import type { Key } from "../ui/keys";
import { nameWithin } from "../ui/names";
import type { Column } from "../ui/table";
import { chosenRow, diffFlame, FILLS, toRow } from "./diff_flame";
import { toFunction } from "./function_cell";
import { caveatNotes, choiceOf, choices, smallTable } from "./report_parts";
import { numberColumn, ReportTable, textColumn } from "./report_table";
import type { Pane, View } from "./view";

const WIDTHS = { "": "New", old: "Old" };

interface Row extends DiffRow {
  words: RowWords;
}

function toneOf(verdict: Verdict): string {
  return !verdict.significant ? "" : rose(verdict) ? "worse" : "better";
}

function totalOf(row: DiffRow): Verdict {
  return { change: row.total_change, significant: row.total_significant };
}

function hasRepeats(diff: Diff): boolean {
  return diff.old_runs + diff.new_runs > 2;
}

function sides(diff: Diff): Child {
  return diff.sides.map(({ text, started_unix_ms: started }, side) =>
    h(
      "p",
      "side",
      h("b", "", side === OLD ? "Old " : "New "),
      text,
      started > 0 && h("span", "dim", ` · recorded ${new Date(started).toLocaleString()}`),
    ),
  );
}

function wholes(diff: Diff): Child {
  const interval = (text: string): string[] => (hasRepeats(diff) ? [text] : []);
  return smallTable(
    "In all",
    ["", "#Old", "#New", "#Change", ...interval("#95% interval"), "Verdict"],
    diff.wholes.map((whole) => {
      const toned = (text: string): Child =>
        h(whole.significant ? "b" : "span", toneOf(whole), text);
      const { title, change_text, verdict } = whole;
      return [
        title,
        whole.old,
        whole.new,
        toned(change_text),
        ...interval(whole.interval),
        toned(verdict),
      ];
    }),
  );
}

function overview(diff: Diff): Child {
  // The sentence is about the whole whose change it gives.
  const told = diff.wholes.find(({ change_text }) => diff.total_text.includes(` ${change_text}:`));
  const total = told ? h("b", toneOf(told), diff.total_text) : diff.total_text;
  // What is said of one run alone must not crowd out the graph and the table.
  const ofOneRun = diff.caveats.filter(({ text }) => /^(old|new) runs?: /.test(text));
  return [
    h("p", "verdicts", total, ` ${diff.functions_text}`),
    h("div", "compared", h("div", "", sides(diff)), wholes(diff)),
    caveatNotes(diff.caveats.filter((caveat) => !ofOneRun.includes(caveat))),
    ofOneRun.length > 0 &&
      h(
        "details",
        "",
        h("summary", "", `${plural(ofOneRun.length, "warning")} about the recordings`),
        caveatNotes(ofOneRun),
      ),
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
    h("span", "", h("span", { class: "swatch", style: { background: color } }), text);
  return h(
    "div",
    "legend",
    key(FILLS.rose, "▲ self rose"),
    key(FILLS.fell, "▼ fell"),
    key(FILLS.same, "within the noise"),
  );
}

function columns(diff: Diff): Column<Row>[] {
  const amount = (title: string, weight: (row: Row) => number): Column<Row> =>
    numberColumn(title, weight, (value) => (value ? weightText(diff.unit, value) : "0"), 80);
  const interval: Column<Row> = {
    title: "95% interval",
    hint: "Of the change in self",
    width: 128,
    class: "number",
    cell: ({ words }) => words.interval,
  };
  const share = numberColumn<Row>(
    "Share",
    (row) => row.new_share,
    (share, row) => `${shareText(row.old_share)} → ${shareText(share)}`,
    128,
  );
  return [
    { ...textColumn<Row>("Verdict", ({ words }) => words.verdict, 72), class: "toned" },
    {
      title: "Change",
      hint: "In self",
      width: 72,
      class: "number toned",
      cell: ({ words }) => words.change,
      sort: (row) => row.change ?? Number.MAX_VALUE,
    },
    ...(hasRepeats(diff) ? [interval] : []),
    amount("Old self", (row) => row.old_weight),
    amount("New self", (row) => row.new_weight),
    ...(hasRepeats(diff) && diff.compared !== "shares" ? [] : [share]),
    {
      ...textColumn<Row>("Function", (row) => row.name),
      cell: ({ name, file }, room) => [
        h("span", { class: "clip name", title: name }, nameWithin(name, room - 7 * file.length)),
        file && h("span", "dim", file),
      ],
    },
    {
      title: "Total",
      hint: "The change with callees; coloured if it is more than noise",
      width: 68,
      class: "number",
      cell: (row) =>
        h(row.total_significant ? "b" : "span", toneOf(totalOf(row)), row.words.totalChange),
      sort: (row) => row.total_change ?? Number.MAX_VALUE,
    },
    { ...amount("Old total", (row) => row.old_total_weight), hint: "With callees" },
    { ...amount("New total", (row) => row.new_total_weight), hint: "With callees" },
    { ...textColumn<Row>("Module", (row) => row.module, 120), class: "dim" },
  ];
}

/** What selects a row, with the widths of a run that has it. */
function toChange(app: App, diff: Diff, row?: RowWords): Changes {
  const presence = (row && diff.rows[row.place]?.presence) ?? "both";
  const widths = presence === "both" ? app.state.get("widths") : presence === "old" ? "old" : "";
  return { ...toRow(app, row), path: "", zoom: "", widths };
}

/** From another tab to the row of a function. */
export function toChangeOf(app: App, name: string | null): Changes {
  const diff = diffOf(app.selection);
  if ("problem" in diff) return { view: "diff" };
  const row = diff.words.find((row) => row.name === name);
  return { view: "diff", ...toChange(app, diff, row) };
}

class DiffPane implements Pane {
  readonly element: HTMLElement;
  readonly keys: Key[];
  private readonly notes = h("div", "notes");
  private readonly toolbar = h("div", "toolbar");
  private readonly absence = h("p", "empty");
  private readonly flame = new FlameGraph<Frame>("Differential flame graph");
  private readonly table: ReportTable<Row>;
  /** A graph is laid out again only for another root, so each side has its own. */
  private shown?: { diff: Diff; rows: Row[]; roots: Frame[] };

  constructor(private readonly app: App) {
    this.table = new ReportTable<Row>(app, {
      label: "Changes",
      key: "changed",
      name: ({ words }) => String(words.id),
      empty: () => "No function matches the search",
      rowClass: (row) => {
        const tone = toneOf(row.words.verdict === "callees" ? totalOf(row) : row) || "noise";
        return row.words.place === this.shown?.diff.cause_row ? `${tone} cause` : tone;
      },
      onSelect: ({ words }) => toChange(app, this.shown!.diff, words),
      link: ({ words: { id } }) =>
        id < app.profile.functions.length ? toFunction(app, id) : undefined,
    });
    const { notes, toolbar, flame, table, absence } = this;
    this.element = h("div", "column diff", notes, toolbar, flame.element, table.element, absence);
    const otherWidths = (): void => app.state.go({ widths: this.side === OLD ? "" : "old" });
    this.keys = [
      { keys: ["w"], does: "Take the widths from the other run", run: otherWidths },
      { keys: ["S"], does: "Swap old and new", run: () => this.swap() },
      ...flame.keys,
    ];
  }

  private get side(): Side {
    return choiceOf(this.app, "widths", WIDTHS) === "old" ? OLD : NEW;
  }

  readonly toMatch = (fn: number): Changes => ({ fn, changed: fn, path: "", zoom: "" });

  focus(): void {
    this.table.element.focus();
  }

  async update(): Promise<void> {
    const { app } = this;
    const { selection, state } = app;
    const diff = diffOf(selection);
    const isAbsent = "problem" in diff;
    for (const part of this.element.children) part.toggleAttribute("hidden", isAbsent);
    this.absence.hidden = !isAbsent;
    if (isAbsent) {
      const undo = h("a", { href: state.href({ ...NO_FILTERS, event: "" }) }, "Compare all");
      return fill(this.absence, `There is nothing to compare: ${diff.problem}. `, undo);
    }
    const search = state.get("search");
    const matching = search ? (await findMatches(diff.words, search)).marked : undefined;
    if (search !== state.get("search") || selection !== app.selection) return;
    if (this.shown?.diff !== diff) this.take(diff);
    const { rows, roots } = this.shown!;
    fill(this.toolbar, this.tools(diff));
    this.flame.show(diffFlame(app, diff, roots[this.side], this.side, matching));
    const isListed = ({ words: { place }, old_samples, new_samples }: Row): boolean =>
      matching ? !!matching[place] : old_samples + new_samples > 0 || place === diff.cause_row;
    this.table.update(columns(diff), rows.filter(isListed));
  }

  private take(diff: Diff): void {
    const rows = diff.rows.map((row, place) => ({ ...row, words: diff.words[place] }));
    rows.unshift(...(diff.cause_row === undefined ? [] : rows.splice(diff.cause_row, 1)));
    this.shown = { diff, rows, roots: [...Frame.ask(diff), ...Frame.ask(diff)] };
    fill(this.notes, overview(diff));
  }

  private tools(diff: Diff): Child {
    const { app } = this;
    const { state } = app;
    const swapped = !!app.selection.filter.swapped;
    const { fn } = toRow(app, chosenRow(app, diff));
    const ignore = [...app.selection.filter.ignore, fn].join(".");
    const filter = (text: string, title: string, changes: Changes): Child =>
      h("button", { title, disabled: !fn, onclick: () => state.go(changes) }, text);
    return [
      h(
        "button",
        { "aria-pressed": String(swapped), title: "(S)", onclick: () => this.swap() },
        "Swap old and new",
      ),
      h("span", "dim", "Widths"),
      choices(app, "widths", WIDTHS),
      filter("Focus", "Compare only the stacks that have the function (f)", { focus: fn }),
      filter("Ignore", "Leave out the stacks that have the function (x)", {
        ignore,
        fn: "",
        path: "",
      }),
      h("span", "dim clip", `The other tabs show the ${swapped ? "old" : "new"} run.`),
      legend(),
    ];
  }

  private swap(): void {
    this.app.state.go({ swapped: this.app.selection.filter.swapped ? "" : "yes" });
  }
}

export const diffView: View = {
  id: "diff",
  title: "Comparison",
  filters: "of-code",
  applies: () => hasSection("old"),
  create: (app) => new DiffPane(app),
};
