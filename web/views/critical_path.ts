/** The tab of the functions whose time was elapsed time. */
import type { Finding, Report } from "../data/reports";
import type { App } from "../shell/app";
import { type Child, h } from "../ui/dom";
import { durationText, plural } from "../ui/format";
import type { Column } from "../ui/table";
import { emptyText, findingNotes, functionNamed, placeCell, toTimeline } from "./report_parts";
import { numberColumn, ReportTable, shareColumn, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

interface Step {
  name: string;
  module: string;
  path_ns: number;
  share: number;
  state: string;
  cpu_ns: number;
  thread: string | null;
  tid: number | null;
  file: string;
  line: number;
  first_ns: number;
  last_ns: number;
}

interface Path extends Report<Step> {
  elapsed_ns: number;
  handovers: number;
  doubts: string;
  threads: unknown[];
  findings: Finding[];
}

function overview(path: Path): Child {
  return [
    h(
      "p",
      "figures",
      h("b", "", durationText(path.elapsed_ns)),
      ` through ${plural(path.threads.length, "thread")}, with ${plural(path.handovers, "handover")}. `,
      h("span", "dim", path.doubts),
    ),
    findingNotes(path.findings),
  ];
}

function createPane(app: App): ReportPane<Path> {
  const event = app.profile.facts.views["critical-path"]!;
  const link = (row: Step): ReturnType<typeof toTimeline> | undefined =>
    row.last_ns > row.first_ns
      ? {
          ...toTimeline(row.first_ns, row.last_ns - row.first_ns),
          fn: functionNamed(app, row.name, row),
        }
      : undefined;
  const table = new ReportTable<Step>(app, {
    label: "Critical path",
    key: "step",
    name: ({ name }) => name,
    empty: emptyText(app, "No thread ran"),
    onSelect: (row) => ({ fn: functionNamed(app, row.name, row) }),
    link,
  });
  const columns: Column<Step>[] = [
    { ...shareColumn<Step>("Share", (row) => row.share), hint: "Of the elapsed time" },
    numberColumn("On path", (row) => row.path_ns, durationText, 84),
    {
      ...numberColumn<Step>("All CPU", (row) => row.cpu_ns, durationText, 84),
      hint: "Its CPU time, on the path or not",
    },
    textColumn("Mostly", (row) => row.state, 96),
    {
      ...textColumn<Step>("Function", (row) => row.name),
      cell: (row, room) => placeCell(app, { ...row, function: row.name }, room, { event }),
    },
    textColumn("Thread", ({ thread, tid }) => (tid === null ? "" : `${thread} ${tid}`), 170),
    {
      title: "When",
      width: 84,
      cell: (row) =>
        !!link(row) && h("a", { href: app.state.href(link(row)!), tabindex: -1 }, "Timeline"),
    },
  ];
  return {
    overview,
    body: table.element,
    tables: [table],
    draw: ({ rows }) => table.update(columns, rows),
  };
}

export const criticalPathView = reportView("critical-path", "Critical path", createPane);
