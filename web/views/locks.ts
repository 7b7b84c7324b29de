/** The tab of locks: who waited for each, and who held it. */
import type { Finding, Report } from "../data/reports";
import type { App } from "../shell/app";
import { type Child, fill, h } from "../ui/dom";
import { countText, durationText, shareText } from "../ui/format";
import { nameWithin } from "../ui/names";
import type { Column } from "../ui/table";
import { emptyText, findingNotes, placeLink, smallTable, toTimeline } from "./report_parts";
import { numberColumn, ReportTable, shareColumn, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

const NAME_ROOM = 320;
const MOST_PARTIES = 12;

interface Party {
  name: string;
  wait_ns: number;
  file: string;
  line: number;
}

interface Lock {
  lock: string;
  wait_ns: number;
  share: number;
  count: number;
  max_ns: number | null;
  max_start_ns: number | null;
  gain: number | null;
  holder: string | null;
  instances: number;
  handover_ns: number;
  estimated: boolean;
  holders_inferred: boolean;
  waiters: (Party & { count: number })[];
  holders: (Party & { state: string; doing: string; thread: string | null; tid: number | null })[];
}

interface Locks extends Report<Lock> {
  findings: Finding[];
}

function details(app: App, lock: Lock, event: string): Child {
  const code = (party: Party): Child =>
    placeLink(app, { ...party, function: party.name }, NAME_ROOM, { event });
  return [
    h("h2", "", lock.lock),
    lock.max_ns !== null &&
      h(
        "p",
        "",
        h(
          "a",
          { href: app.state.href(toTimeline(lock.max_start_ns!, lock.max_ns)) },
          `The longest wait, ${durationText(lock.max_ns)}, on the timeline`,
        ),
      ),
    smallTable(
      "Holders",
      ["#Caused", "Holder", "State", "In", "Thread"],
      lock.holders
        .slice(0, MOST_PARTIES)
        .map((holder) => [
          durationText(holder.wait_ns),
          code(holder),
          holder.state,
          h("span", "clip", nameWithin(holder.doing, NAME_ROOM)),
          holder.tid === null ? "" : `${holder.thread} ${holder.tid}`,
        ]),
    ),
    h("p", "dim", lock.holders_inferred && "These holders are inferred from timing."),
    smallTable(
      "Waiters",
      ["#Waited", "Waiter", "#Waits"],
      lock.waiters
        .slice(0, MOST_PARTIES)
        .map((waiter) => [durationText(waiter.wait_ns), code(waiter), countText(waiter.count)]),
    ),
    lock.handover_ns > 0 &&
      h("p", "dim", `${durationText(lock.handover_ns)} came after the release, for want of a CPU.`),
  ];
}

const COLUMNS: Column<Lock>[] = [
  numberColumn(
    "Waited",
    (row) => row.wait_ns,
    (ns, row) => (row.estimated ? "~" : "") + durationText(ns),
    84,
  ),
  {
    ...shareColumn<Lock>("Share", (row) => row.share),
    hint: "Of the time not spent idle or asleep",
  },
  textColumn("Lock", ({ lock, instances }) =>
    instances > 1 ? `${lock} (${countText(instances)} of them)` : lock,
  ),
  textColumn(
    "Held by",
    (row) => (row.holder && row.holders_inferred ? "~" : "") + (row.holder ?? ""),
  ),
  numberColumn("Waits", (row) => row.count),
  numberColumn("Longest", (row) => row.max_ns, durationText, 84),
  {
    ...numberColumn<Lock>("Gain", (row) => row.gain, shareText),
    hint: "An estimate of the elapsed time saved without these waits",
  },
];

function createPane(app: App): ReportPane<Locks> {
  const event = app.profile.facts.views.locks!;
  const table = new ReportTable<Lock>(app, {
    label: "Locks",
    key: "lock",
    name: ({ lock }) => lock,
    empty: emptyText(app, "No thread waited for a lock"),
    selectsFirst: true,
    link: (row) => (row.max_ns === null ? undefined : toTimeline(row.max_start_ns!, row.max_ns)),
  });
  const aside = h("div", "details");
  function draw({ rows }: Locks): void {
    const lock = table.update(COLUMNS, rows);
    aside.hidden = !lock;
    fill(aside, lock && details(app, lock, event));
  }
  const overview = ({ findings }: Locks): Child => findingNotes(findings);
  return { overview, body: h("div", "halves", table.element, aside), tables: [table], draw };
}

export const locksView = reportView("locks", "Locks", createPane);
