/** The tab of why threads do not scale: spinning, serial code, uneven regions and awaited ranks. */
import type { Finding, Place, Report } from "../data/reports";
import type { App } from "../shell/app";
import { type Child, fill, h } from "../ui/dom";
import { durationText, fixed, plural, shareText } from "../ui/format";
import type { Column } from "../ui/table";
import {
  emptyText,
  findingNotes,
  placeLink,
  smallTable,
  splitBar,
  toTimeline,
} from "./report_parts";
import { numberColumn, ReportTable, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

const MOST_ROWS = 20;
const NAME_ROOM = 300;

interface ThreadTime {
  tid: number;
  pid: number;
  rank: number | null;
  name: string;
  work_ns: number;
  spin_ns: number;
  blocked_ns: number | null;
  preempted_ns: number | null;
}

interface Cost extends Place {
  share: number;
  longest_start_ns: number;
  longest_ns: number;
}

interface Threads extends Report<ThreadTime> {
  serial_share: number | null;
  spin_share: number;
  has_regions: boolean;
  blocked_estimated: boolean;
  findings: Finding[];
  serial: (Cost & { serial_ns: number; speedup: number | null })[];
  regions: (Cost & {
    threads: number;
    imbalance: number;
    may_be_noise: boolean;
    speedup: number | null;
  })[];
  spins: (Cost & { spin_ns: number; kind: string; in: string })[];
  waited_for: (Cost & { wait_ns: number; name: string; host: string })[];
}

function overview(report: Threads): Child {
  const { serial_share: serial, has_regions: hasRegions, findings } = report;
  return [
    h(
      "p",
      "figures",
      h("b", "", shareText(report.spin_share)),
      ` of the CPU time of ${plural(report.rows.length, "thread")} is spinning. `,
      serial === null
        ? "The serial share needs every sample of a thread, which a filter on code or a very large page leaves out."
        : [
            h("b", "", shareText(serial)),
            ` of the run is serial, ${hasRegions ? "outside parallel regions" : "while only one thread did work"}.`,
            report.blocked_estimated &&
              !hasRegions &&
              h("span", "dim", " Without -A waits, a thread that waits for a CPU looks blocked."),
          ],
    ),
    findingNotes(findings),
  ];
}

function speedupText(speedup: number | null): string {
  return speedup === null ? "–" : `${fixed(speedup, 2)}×`;
}

function timelineLink(app: App, { longest_start_ns: from, longest_ns: length }: Cost): Child {
  const href = app.state.href(toTimeline(from, length));
  return length > 0 && h("a", { href }, `Longest: ${durationText(length)}`);
}

function costTables(app: App, report: Threads): Child {
  function section<Row extends Cost>(
    label: string,
    titles: string[],
    rows: Row[],
    cells: (row: Row) => Child[],
  ): Child {
    const shown = rows.slice(0, MOST_ROWS).map((row) => [...cells(row), timelineLink(app, row)]);
    return rows.length > 0 && [h("h3", "", label), smallTable(label, [...titles, "When"], shown)];
  }
  const code = (row: Cost): Child => placeLink(app, row, NAME_ROOM);
  return [
    section("Waited for", ["#Others wait", "For", "Which is in"], report.waited_for, (row) => [
      durationText(row.wait_ns),
      `${row.name} on ${row.host}`,
      code(row),
    ]),
    section("Serial code", ["#Of run", "#If parallel", "Function"], report.serial, (row) => [
      shareText(row.share),
      speedupText(row.speedup),
      code(row),
    ]),
    section(
      "Parallel regions",
      ["#Of run", "#Threads", "#Imbalance", "#If even", "Begun in"],
      report.regions,
      (row) => [
        shareText(row.share),
        String(row.threads),
        (row.may_be_noise ? "~" : "") + shareText(row.imbalance),
        speedupText(row.speedup),
        code(row),
      ],
    ),
    section("Spinning", ["#Of CPU time", "In", "From"], report.spins, (row) => [
      shareText(row.share),
      h("span", "clip", row.in),
      row.kind === "idle" ? row.function : code(row),
    ]),
  ];
}

function threadName({ name, tid, rank }: ThreadTime): string {
  return `${rank === null ? "" : `rank ${rank}: `}${name} ${tid}`;
}

function split(row: ThreadTime): Child {
  const parts: [string, number | null, string][] = [
    ["Work", row.work_ns, "--running"],
    ["Spin", row.spin_ns, "--spinning"],
    ["Preempted", row.preempted_ns, "--preempted"],
    ["Off CPU", row.blocked_ns, "--idle"],
  ];
  const all = parts.reduce((sum, [, ns]) => sum + (ns ?? 0), 0) || 1;
  return splitBar(
    parts.map(([title, ns, color]) => ({ title, share: (ns ?? 0) / all, color })),
    0.3,
  );
}

function columns({ blocked_estimated: isEstimated }: Threads): Column<ThreadTime>[] {
  const blocked = (ns: number): string => (isEstimated ? "~" : "") + durationText(ns);
  return [
    textColumn("Thread", threadName, 170),
    numberColumn("Work", (row) => row.work_ns, durationText),
    numberColumn("Spin", (row) => row.spin_ns, durationText),
    numberColumn(isEstimated ? "Off CPU" : "Blocked", (row) => row.blocked_ns, blocked, 84),
    { title: "Split", cell: split },
  ];
}

function createPane(app: App): ReportPane<Threads> {
  const { threads, inputs } = app.profile.facts;
  const table = new ReportTable<ThreadTime>(app, {
    label: "Threads",
    key: "thread",
    name: threadName,
    empty: emptyText(app, "No threads"),
    link({ pid, tid, rank }) {
      const thread = threads.find(
        (one) => one.pid === pid && one.tid === tid && (inputs[one.input].rank ?? null) === rank,
      );
      return thread && { view: "timeline", threads: thread.id };
    },
  });
  const details = h("div", "details");
  function draw(report: Threads): void {
    table.update(columns(report), report.rows);
    fill(details, costTables(app, report));
  }
  return { overview, body: h("div", "halves", table.element, details), tables: [table], draw };
}

const view = reportView("threads", "Threads", createPane);
export const threadsView: typeof view = {
  ...view,
  applies: (app) => view.applies!(app) && app.profile.facts.threads.length > 1,
};
