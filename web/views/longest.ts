/** The tab of the longest single waits, stretches of work and regions. */
import type { Report } from "../data/reports";
import type { App } from "../shell/app";
import { type Child, fill, h } from "../ui/dom";
import { durationText, fixed, plural } from "../ui/format";
import { nameWithin } from "../ui/names";
import type { Column } from "../ui/table";
import { choiceOf, choices, emptyText, smallTable, toTimeline } from "./report_parts";
import { numberColumn, ReportTable, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

const KINDS = { "": "All", wait: "Waits", work: "Work", region: "Regions" };
const NAME_ROOM = 260;
const MOST_FRAMES = 10;

interface Stall {
  kind: string;
  name: string;
  thread: string;
  tid: number;
  start_ns: number;
  duration_ns: number;
  typical_ns: number | null;
  state: string;
  lock: string;
  estimated: boolean;
  unfinished: boolean;
  stacks: { ns: number; state: string; name: string; frames: string[] }[];
}

interface Longest extends Report<Stall> {
  wait_count: number;
  work_count: number;
  region_count: number;
}

function overview({ wait_count: waits, work_count: works, region_count: regions }: Longest): Child {
  const parts = [plural(waits, "wait"), `${plural(works, "piece")} of work between two idle waits`];
  if (regions) parts.push(plural(regions, "region"));
  return h("p", "figures", `The longest of ${parts.join(", ")}.`);
}

function details(app: App, row: Stall): Child {
  const href = app.state.href(toTimeline(row.start_ns, row.duration_ns));
  return [
    h(
      "h2",
      "",
      `${row.unfinished ? "unfinished region of at least" : `${row.kind} of`} ${durationText(row.duration_ns)}`,
    ),
    h(
      "p",
      "",
      row.typical_ns !== null && `${durationText(row.typical_ns)} is usual. `,
      row.lock && `It waited for ${row.lock}. `,
      h("a", { href }, "Show it on the timeline"),
    ),
    smallTable(
      "Stacks",
      ["#Time", "State", "Stack"],
      row.stacks.map(({ ns, state, name, frames }) => [
        durationText(ns),
        state,
        (frames.length ? frames.slice(0, MOST_FRAMES) : [name])
          .map((frame) => nameWithin(frame, NAME_ROOM))
          .join(" ← "),
      ]),
    ),
  ];
}

const COLUMNS: Column<Stall>[] = [
  numberColumn("Length", (row) => row.duration_ns, durationText, 84),
  numberColumn(
    "At",
    (row) => row.start_ns,
    (ns) => `${fixed(ns / 1e9, 4)} s`,
    96,
  ),
  textColumn("Kind", (row) => (row.unfinished ? "unfinished" : row.kind), 88),
  textColumn("Name", (row) => (row.estimated ? "~" : "") + row.name),
  textColumn("Mostly", (row) => row.state, 96),
  textColumn("Thread", ({ thread, tid }) => `${thread} ${tid}`, 170),
];

function createPane(app: App): ReportPane<Longest> {
  const table = new ReportTable<Stall>(app, {
    label: "Longest",
    key: "stall",
    name: ({ kind, tid, start_ns: start }) => `${kind} ${tid} ${start}`,
    empty: emptyText(app, "None of this kind"),
    selectsFirst: true,
    link: (row) => toTimeline(row.start_ns, row.duration_ns),
  });
  const [toolbar, aside] = [h("div", "toolbar"), h("div", "details")];
  function draw({ rows }: Longest): void {
    const kind = choiceOf(app, "longest", KINDS);
    const stall = table.update(
      COLUMNS,
      rows.filter((row) => !kind || row.kind === kind),
    );
    fill(toolbar, choices(app, "longest", KINDS));
    aside.hidden = !stall;
    fill(aside, stall && details(app, stall));
  }
  return {
    overview,
    body: [toolbar, h("div", "halves", table.element, aside)],
    tables: [table],
    draw,
  };
}

export const longestView = reportView("longest", "Longest", createPane);
