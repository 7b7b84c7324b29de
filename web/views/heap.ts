/** The tabs of allocation sites and of leaks. */
import type { Place, Report } from "../data/reports";
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, h } from "../ui/dom";
import { bytesText, durationText, plural } from "../ui/format";
import type { Column } from "../ui/table";
import { liveChart, type LiveHistory, type LiveSite } from "./live_chart";
import { emptyText, estimatedTag, functionNamed, toSource } from "./report_parts";
import { numberColumn, ReportTable, shareColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

interface Site extends Place, LiveSite {
  bytes: number;
  share: number;
  blocks: number | null;
}

interface Sites<Row extends Site> extends Report<Row>, Omit<LiveHistory, "rows"> {
  estimated: boolean;
}

interface HeapSite extends Site {
  estimated: boolean;
  temporary_blocks: number | null;
  peak_bytes: number | null;
  peak_bytes_at_most: number | null;
  at_peak_bytes: number | null;
  unfreed_bytes: number | null;
}

interface Heap extends Sites<HeapSite> {
  total_weight: number;
  total_blocks: number;
  peak_bytes: number | null;
  peak_ns: number;
  peak_is_partial: boolean;
}

interface Leak extends Site {
  growing: boolean;
  killed: boolean;
  bytes_per_second: number;
}

interface Leaks extends Sites<Leak> {
  leaked_bytes: number | null;
  leaked_blocks: number | null;
  library_bytes: number;
  steady_bytes: number;
  runs_on: boolean;
}

interface SiteTab<Row extends Site, R> {
  label: string;
  empty: string;
  /** The words above the chart. */
  figures(report: R): Child;
  /** Those before the site's. */
  columns: Column<Row>[];
}

function sitePane<Row extends Site, R extends Sites<Row>>(
  app: App,
  tab: SiteTab<Row, R>,
): ReportPane<R> {
  const link = (site: Site): Changes | undefined => {
    const source = toSource(app, site);
    return source && { ...source, event: app.profile.facts.views.heap };
  };
  const table = new ReportTable<Row>(app, {
    label: tab.label,
    key: "site",
    name: ({ site }) => site,
    empty: emptyText(app, tab.empty),
    onSelect: (site) => ({ fn: functionNamed(app, site.function, site) }),
    link,
  });
  const siteColumn: Column<Row> = {
    title: "Site",
    sort: (row) => row.site,
    cell(row) {
      const href = link(row) && app.state.href(link(row)!);
      return h(
        href ? "a" : "span",
        { class: "clip", title: row.site, href, tabindex: -1 },
        row.site,
      );
    },
  };
  const columns = [shareColumn<Row>("Share", (row) => row.share), ...tab.columns, siteColumn];
  return {
    overview: (report) => [
      h("p", "figures", report.estimated && estimatedTag(), tab.figures(report)),
      liveChart(
        report,
        report.rows.find(({ site }) => site === app.state.get("site")),
      ),
    ],
    body: table.element,
    tables: [table],
    draw: ({ rows }) => table.update(columns, rows),
  };
}

function flameLink(app: App, event: string | undefined, text: string): Child {
  return h("a", { href: app.state.href({ view: "flame", event }) }, text);
}

function peakText(least: number, { peak_bytes_at_most: most, estimated }: HeapSite): string {
  return [...new Set([least, estimated ? least : (most ?? least)].map(bytesText))].join(" to ");
}

function bytesColumn<Row>(
  title: string,
  hint: string,
  value: (row: Row) => number | null,
): Column<Row> {
  return { ...numberColumn(title, value, bytesText, 88), hint };
}

function heapPane(app: App): ReportPane<Heap> {
  return sitePane<HeapSite, Heap>(app, {
    label: "Allocation sites",
    empty: "No allocations",
    figures: (heap) => [
      h("b", "", bytesText(heap.total_weight)),
      ` allocated in ${plural(heap.total_blocks, "block")}`,
      heap.peak_bytes === null
        ? `; the peak is not known${app.selection.filtered ? " under a filter" : ""}`
        : [
            "; ",
            h("b", "", bytesText(heap.peak_bytes)),
            heap.peak_is_partial
              ? " held by these stacks when their process held the most"
              : ` held at once, in one process, at ${durationText(heap.peak_ns)}`,
          ],
      ". ",
      flameLink(app, app.profile.facts.views.heap, "Flame graph of the bytes"),
    ],
    columns: [
      bytesColumn("Allocated", "All that it asked for, freed or not", (row) => row.bytes),
      numberColumn("Blocks", (row) => row.blocks, undefined, 100),
      {
        ...numberColumn<HeapSite>("Temporary", (row) => row.temporary_blocks, undefined, 100),
        hint: "Blocks that were freed before their thread allocated or freed another",
      },
      {
        ...numberColumn<HeapSite>("Peak", (row) => row.peak_bytes, peakText, 150),
        hint: "The most that it held at once. A site with several stacks has only bounds",
      },
      bytesColumn("At peak", "What it held when the heap was largest", (row) => row.at_peak_bytes),
      bytesColumn("Unfreed", "What it held at the end", (row) => row.unfreed_bytes),
    ],
  });
}

function leakFigures(app: App, leaks: Leaks): Child {
  if (leaks.leaked_bytes === null)
    return "Leaks belong to a whole process, and not to its threads.";
  return [
    h("b", "", bytesText(leaks.leaked_bytes)),
    leaks.leaked_blocks !== null && ` in ${plural(leaks.leaked_blocks, "block")}`,
    leaks.runs_on ? " never freed, or still growing. " : " never freed. ",
    leaks.steady_bytes > 0 && `${bytesText(leaks.steady_bytes)} more is in use and does not grow. `,
    leaks.library_bytes > 0 &&
      `The C library and the runtime keep ${bytesText(leaks.library_bytes)} for themselves. `,
    leaks.leaked_bytes > 0 &&
      flameLink(app, "heap-unfreed", "Flame graph of all that is not freed"),
  ];
}

function growthText(rate: number, leak: Leak): string {
  return leak.growing ? `${bytesText(rate)}/s` : leak.killed ? "none; killed" : "none";
}

function leaksPane(app: App): ReportPane<Leaks> {
  return sitePane<Leak, Leaks>(app, {
    label: "Leaks",
    empty: "No leaks",
    figures: (leaks) => leakFigures(app, leaks),
    columns: [
      bytesColumn("Leaked", "What it held at the end", (row) => row.bytes),
      numberColumn("Blocks", (row) => row.blocks, undefined, 100),
      {
        ...numberColumn<Leak>("Growth", (row) => row.bytes_per_second, growthText, 100),
        hint: "In the second half of the run",
      },
    ],
  });
}

export const heapView = reportView("heap", "Heap", heapPane);
export const leaksView = reportView("leaks", "Leaks", leaksPane);
