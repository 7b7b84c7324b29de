/** The tab of allocation sites. */
import type { Place, Report } from "../data/reports";
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, h } from "../ui/dom";
import { bytesText, plural } from "../ui/format";
import type { Column } from "../ui/table";
import { emptyText, functionNamed, toSource } from "./report_parts";
import { numberColumn, ReportTable, shareColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

interface Site extends Place {
  site: string;
  bytes: number;
  share: number;
  blocks: number;
  peak_bytes: number | null;
  peak_bytes_at_most: number | null;
}

interface Heap extends Report<Site> {
  total_weight: number;
  total_blocks: number;
  peak_bytes: number | null;
}

function peakText(least: number, { peak_bytes_at_most: most }: Site): string {
  return [...new Set([least, most ?? least].map(bytesText))].join(" to ");
}

function createPane(app: App): ReportPane<Heap> {
  const event = app.profile.facts.views.heap;
  const link = (site: Site): Changes | undefined => {
    const source = toSource(app, site);
    return source && { ...source, event };
  };
  const table = new ReportTable<Site>(app, {
    label: "Allocation sites",
    key: "site",
    name: ({ site }) => site,
    empty: emptyText(app, "No allocations"),
    onSelect: (site) => ({ fn: functionNamed(app, site.function, site) }),
    link,
  });
  const overview = (heap: Heap): Child =>
    h(
      "p",
      "figures",
      h("b", "", bytesText(heap.total_weight)),
      ` allocated in ${plural(heap.total_blocks, "block")}`,
      heap.peak_bytes === null
        ? `; the peak is not known${app.selection.filtered ? " under a filter" : ""}`
        : ["; ", h("b", "", bytesText(heap.peak_bytes)), " held at once, in one process"],
      ". ",
      h("a", { href: app.state.href({ view: "flame", event }) }, "Flame graph of the bytes"),
    );
  const columns: Column<Site>[] = [
    shareColumn("Share", (row) => row.share),
    numberColumn("Allocated", (row) => row.bytes, bytesText, 88),
    numberColumn("Blocks", (row) => row.blocks, undefined, 100),
    {
      ...numberColumn<Site>("Peak", (row) => row.peak_bytes, peakText, 150),
      hint: "The most that it held at once. A site with several stacks has only bounds",
    },
    {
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
    },
  ];
  return {
    overview,
    body: table.element,
    tables: [table],
    draw: ({ rows }) => table.update(columns, rows),
  };
}

export const heapView = reportView("heap", "Heap", createPane);
