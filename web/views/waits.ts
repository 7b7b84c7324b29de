/** The tab of where threads wait, and how many run at once. */
import type { Finding, Place, Report } from "../data/reports";
import type { App } from "../shell/app";
import { type Child, fill, h } from "../ui/dom";
import { countText, durationText, fixed, plural, shareText } from "../ui/format";
import { nameWithin } from "../ui/names";
import type { Column } from "../ui/table";
import {
  choiceOf,
  choices,
  emptyText,
  findingNotes,
  functionNamed,
  placeCell,
  type Slice,
  splitBar,
  swatch,
  toSource,
} from "./report_parts";
import { numberColumn, ReportTable, shareColumn, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

type State = "running" | "lock" | "io" | "sleep" | "preempted" | "other" | "idle" | "lost";
type Split = Record<`${State | "wall"}_ns`, number>;
type ThreadSplit = Split & { name: string; pid: number; tid: number };

/** It is described by the stack that waited longest. */
interface Wait {
  name: string;
  module: string;
  kind: State;
  purpose: string;
  idle: boolean;
  wait_ns: number;
  estimated: boolean;
  share: number;
  count: number;
  p50_ns: number | null;
  p99_ns: number | null;
  max_ns: number | null;
  threads: number;
  lock: string;
  locks: number;
  call: string;
  file: string;
  line: number;
}

interface Waits extends Report<Wait> {
  split: Split;
  threads: ThreadSplit[];
  concurrency: {
    mean_running: number;
    most_running: number;
    all_blocked_share: number;
    wake_delay_ns: number;
    wake_delay_is_notable: boolean;
  } | null;
  findings: Finding[];
}

const LISTS = { "": "Held up", locks: "Locks", idle: "Idle", threads: "Threads" };
const IN_LIST: Record<string, ((wait: Wait) => boolean) | undefined> = {
  "": ({ idle }) => !idle,
  locks: ({ idle, kind }) => !idle && kind === "lock",
  idle: ({ idle }) => idle,
};
const STATES: Record<State, string> = {
  running: "Running",
  lock: "Lock",
  io: "I/O",
  sleep: "Sleep",
  preempted: "Preempted",
  other: "Other",
  idle: "Idle",
  lost: "Lost",
};

const PURPOSES: Record<string, string | undefined> = { barrier: "Barrier", join: "Join" };

function slicesOf(split: Split): Slice[] {
  return Object.entries(STATES).map(([state, title]) => ({
    title,
    share: split[`${state as State}_ns`] / (split.wall_ns || 1),
    color: `--${state}`,
  }));
}

function overview({ split, threads, concurrency: atOnce, findings }: Waits): Child {
  const slices = slicesOf(split).filter(({ share }) => share > 0);
  return [
    splitBar(slices),
    h(
      "div",
      "split-legend",
      h("b", "", `${durationText(split.wall_ns)} in ${plural(threads.length, "thread")}`),
      slices.map(({ title, share, color }) =>
        h("span", "", swatch(color), ` ${title} ${shareText(share)}`),
      ),
    ),
    atOnce &&
      h(
        "p",
        "parallelism",
        h("b", "", "At once "),
        `${fixed(atOnce.mean_running, 2)} running on average, ${atOnce.most_running} at most; `,
        `all blocked for ${shareText(atOnce.all_blocked_share)} of the run.`,
        atOnce.wake_delay_is_notable &&
          ` At least ${durationText(atOnce.wake_delay_ns)} of the blocked time came after the wake-up, waiting for a CPU.`,
      ),
    findingNotes(findings),
  ];
}

function awaited({ lock, locks, idle, call }: Wait): string {
  if (!lock || idle) return nameWithin(call, 0);
  return locks > 1 ? `${lock} and ${countText(locks - 1)} more` : lock;
}

function placeOf(wait: Wait): Place & { module: string } {
  return { ...wait, function: wait.name };
}

function waitColumns(app: App, event: string): Column<Wait>[] {
  const waited = (ns: number, row: Wait): string => (row.estimated ? "~" : "") + durationText(ns);
  return [
    numberColumn("Waited", (row) => row.wait_ns, waited, 84),
    { ...shareColumn<Wait>("Share", (row) => row.share), hint: "Of all threads' wall time" },
    numberColumn("Waits", (row) => row.count, undefined, 84),
    numberColumn("Median", (row) => row.p50_ns, durationText),
    numberColumn("p99", (row) => row.p99_ns, durationText),
    numberColumn("Longest", (row) => row.max_ns, durationText),
    numberColumn("Threads", (row) => row.threads),
    {
      ...textColumn<Wait>("Kind", (row) => row.kind, 108),
      cell: ({ kind, purpose }) => [swatch(`--${kind}`), PURPOSES[purpose] ?? STATES[kind]],
    },
    {
      ...textColumn<Wait>("Function", (row) => row.name),
      hint: "The innermost that is the program's own, and the line that waited longest",
      cell: (row, room) => placeCell(app, placeOf(row), room, { event }),
    },
    textColumn("On", awaited),
  ];
}

function threadColumns({ split }: Waits): Column<ThreadSplit>[] {
  const states = (Object.keys(STATES) as State[]).filter((state) => split[`${state}_ns`]);
  return [
    textColumn("Thread", ({ name, tid }) => `${name} ${tid}`, 200),
    numberColumn("Wall", (row) => row.wall_ns, durationText),
    ...states.map((state) =>
      numberColumn<ThreadSplit>(
        STATES[state],
        (row) => row[`${state}_ns`] / row.wall_ns || null,
        shareText,
        state === "preempted" ? 92 : 76,
      ),
    ),
    { title: "Split", cell: (row) => splitBar(slicesOf(row), 0.2) },
  ];
}

function createPane(app: App): ReportPane<Waits> {
  const event = app.profile.facts.views.waits!;
  const places = new ReportTable<Wait>(app, {
    label: "Waits",
    key: "wait",
    name: ({ name, kind }) => `${name} ${kind}`,
    empty: emptyText(app, "No waits of this kind"),
    onSelect: (row) => ({ fn: functionNamed(app, row.name, row) }),
    link(row) {
      const source = toSource(app, placeOf(row));
      return source && { ...source, event };
    },
  });
  const threads = new ReportTable<ThreadSplit>(app, {
    label: "Threads",
    key: "waiter",
    name: ({ tid }) => String(tid),
    empty: emptyText(app, "No threads"),
    link({ pid, tid }) {
      const thread = app.profile.facts.threads.find((one) => one.pid === pid && one.tid === tid);
      return thread && { view: "flame", event, threads: thread.id };
    },
  });
  const toolbar = h("div", "toolbar");
  function draw(waits: Waits): void {
    const choice = choiceOf(app, "waits", LISTS);
    const list = IN_LIST[choice] && waits.rows.filter(IN_LIST[choice]);
    places.element.hidden = !list;
    threads.element.hidden = !!list;
    fill(
      toolbar,
      choices(app, "waits", LISTS),
      h("a", { href: app.state.href({ view: "flame", event }) }, "Flame graph of wall time"),
      choice === "idle" && h("span", "dim", "Idle threads wait for work, or for others to finish."),
      list?.some((row) => row.estimated) &&
        h("span", "dim", "~ partly estimated from a sample of the stacks"),
    );
    if (list) places.update(waitColumns(app, event), list);
    else threads.update(threadColumns(waits), waits.threads);
  }
  const body = [toolbar, places.element, threads.element];
  return { overview, body, tables: [places, threads], draw };
}

export const waitsView = reportView("waits", "Waits", createPane);
