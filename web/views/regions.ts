/** The tab of the program's own regions, and what the slowest instances of one did. */
import type { Report } from "../data/reports";
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, fill, h } from "../ui/dom";
import { countText, durationText, shareText } from "../ui/format";
import type { Column } from "../ui/table";
import { emptyText, placeLink, smallTable } from "./report_parts";
import { numberColumn, ReportTable, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

interface Cause {
  name: string;
  state: "on-cpu" | "off-cpu" | "unknown";
  share: number;
  slow_ns: number;
  typical_ns: number;
  samples: number;
  leaf: string | null;
  callers: string;
  file: string | null;
  line: number;
}

interface Region {
  name: string;
  /** In the facts' `regions`. */
  number: number;
  count: number;
  unfinished: number;
  total_ns: number;
  p50_ns: number | null;
  p90_ns: number | null;
  p99_ns: number | null;
  max_ns: number | null;
  slowest: { count: number; mean_ns: number; typical_ns: number; causes: Cause[] } | null;
}

interface Regions extends Report<Region> {
  marks: { name: string; count: number; first_ns: number }[];
}

const LEAST_SHARE = 0.01;
const MOST_CAUSES = 8;
const MOST_MARKS = 8;
const NAME_ROOM = 320;
const STATE_TITLES = { "on-cpu": "On the CPU", "off-cpu": "Off the CPU", unknown: "" };

function flameOf(app: App, region: Region, slowest?: number): Changes {
  const wall = app.profile.facts.events.find(({ is_wall_time }) => is_wall_time);
  return { view: "flame", region: region.number, slowest, event: wall?.name };
}

function causeRow(app: App, cause: Cause): Child[] {
  const place = { function: cause.name, file: cause.file ?? "", line: cause.line };
  const clipped = (text: string): Child => h("span", { class: "clip", title: text }, text);
  return [
    shareText(cause.share),
    durationText(cause.slow_ns),
    durationText(cause.typical_ns),
    countText(cause.samples),
    STATE_TITLES[cause.state],
    placeLink(app, place, NAME_ROOM),
    clipped(cause.leaf === cause.name ? "" : (cause.leaf ?? "")),
    clipped(cause.callers),
  ];
}

function explanation(app: App, region: Region): Child {
  const { slowest } = region;
  const link = (text: string, count?: number): Child =>
    h("a", { href: app.state.href(flameOf(app, region, count)) }, text);
  if (!slowest)
    return h("p", "", `No instance of ${region.name} stands out. `, link("Flame graph of all"));
  const causes = slowest.causes.filter(({ share }) => share >= LEAST_SHARE).slice(0, MOST_CAUSES);
  const lacksWaits = !app.profile.facts.events.some(({ is_wall_time }) => is_wall_time);
  return [
    h(
      "p",
      "figures",
      `The slowest ${countText(slowest.count)} of ${region.name} took `,
      h("b", "", durationText(slowest.mean_ns)),
      slowest.count > 1 && " on average",
      ", and typical ones ",
      h("b", "", durationText(slowest.typical_ns)),
      ". Flame graph of ",
      link("the slowest", slowest.count),
      " or of ",
      link("all"),
    ),
    smallTable(
      "What the slowest did",
      [
        "#Of extra",
        "#Slow",
        "#Typical",
        "#Samples",
        "State",
        "Function",
        "Mostly in",
        "Called from",
      ],
      causes.map((cause) => causeRow(app, cause)),
    ),
    h(
      "p",
      "dim",
      "Slow and Typical are for one instance; time on the CPU is estimated from samples.",
      lacksWaits && " To see the time off the CPU, record with -A waits.",
    ),
  ];
}

function createPane(app: App): ReportPane<Regions> {
  const detail = h("div", "notes");
  const table = new ReportTable<Region>(app, {
    label: "Regions",
    key: "name",
    name: ({ name }) => name,
    empty: emptyText(app, "No regions"),
    selectsFirst: true,
    link: (region) => flameOf(app, region),
  });
  const time = (title: string, value: (row: Region) => number | null): Column<Region> =>
    numberColumn(title, value, durationText, 84);
  const columns: Column<Region>[] = [
    numberColumn("Count", (row) => row.count, undefined, 92),
    time("Total", (row) => row.total_ns),
    time("p50", (row) => row.p50_ns),
    time("p90", (row) => row.p90_ns),
    time("p99", (row) => row.p99_ns),
    time("Max", (row) => row.max_ns),
    {
      ...numberColumn<Region>("Unfinished", (row) => row.unfinished || null, undefined, 96),
      hint: "Its beginning or its end was not recorded, so it is in no other column",
    },
    textColumn("Region", (row) => row.name),
  ];
  const overview = ({ marks }: Regions): Child =>
    smallTable(
      "Marks",
      ["#Count", "#First at", "Mark"],
      marks
        .slice(0, MOST_MARKS)
        .map(({ count, first_ns, name }) => [countText(count), durationText(first_ns), name]),
    );
  return {
    overview,
    body: [table.element, detail],
    tables: [table],
    draw({ rows }) {
      const selected = table.update(columns, rows);
      fill(detail, selected && explanation(app, selected));
    },
  };
}

export const regionsView = reportView("regions", "Regions", createPane);
