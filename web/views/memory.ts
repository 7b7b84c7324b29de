/** The tab of data objects and page faults. */
import type { Place, Report } from "../data/reports";
import type { App } from "../shell/app";
import { type Child, fill, h } from "../ui/dom";
import { bytesText, countText, plural, shareText } from "../ui/format";
import { nameWithin } from "../ui/names";
import {
  adviceNote,
  choiceOf,
  choices,
  emptyText,
  estimatedTag,
  placeCell,
  placeLink,
  samplesNote,
  smallTable,
  toSource,
} from "./report_parts";
import { numberColumn, ReportTable, shareColumn, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

const DETAIL_ROWS = 50;
const LISTS = { "": "Objects", faults: "Page faults" };

interface Use {
  samples: number;
  /** Of an object, in all; of a field or line, in its object. */
  share: number;
}

interface Pattern {
  pattern: string | null;
  stride: number | null;
}

interface DataObject extends Use, Pattern {
  object: string;
  kind: string;
  size: number;
  write_samples: number;
  page_faults: number;
  fields: (Use & { name: string; type: string; offset: number; size: number })[];
  lines: (Use & Pattern & Place)[];
  advice: string;
  /** These are there only if the processor measured them. */
  levels?: Record<string, number>;
  load_samples: number;
  store_samples: number;
  store_share: number;
  mean_latency_cycles: number | null;
  remote_samples: number;
  tlb_miss_samples: number;
  contended_samples: number;
}

type Fault = Place & { object: string | null; samples: number; faults: number };

interface Memory extends Report<DataObject> {
  method: "hardware" | "estimated";
  estimated: boolean;
  share_of: "page-faults" | "latency" | "stores" | "cpu-time";
  ranked_samples: number;
  ranked_margin: number;
  located_share: number;
  unknown_share: number;
  own_samples: number;
  heap_note: string | null;
  page_faults: Fault[];
}

function patternText({ pattern, stride }: Pattern): string {
  return pattern === "strided" ? `strided, ${stride} B` : (pattern ?? "");
}

function overview(app: App, memory: Memory): Child {
  const [located, unknown] = [memory.located_share, memory.unknown_share].map(shareText);
  const sentences = {
    "page-faults": "Shares are of page faults, from a sample of them.",
    latency: `The processor sampled loads and stores. Shares are of the latency of the loads; for ${unknown} of it the object is not known.`,
    stores: `The processor sampled stores and no loads. Shares are of their number; for ${unknown} of them the object is not known.`,
    "cpu-time": `Without hardware support, no cache level or miss is known. Shares are of CPU time: ${located} of it is on accesses to known objects, and for ${unknown} Scorch cannot tell.`,
  };
  return [
    h(
      "p",
      "",
      memory.estimated && estimatedTag(),
      memory.ranked_samples > 0 && sentences[memory.share_of],
      memory.own_samples > 0 &&
        ` ${plural(memory.own_samples, "sample")} in Scorch's own library, which follows the heap, left out.`,
    ),
    memory.heap_note && h("p", "warning", memory.heap_note),
    samplesNote(app, memory.ranked_samples, memory.ranked_margin),
  ];
}

function sources(row: DataObject): Child {
  const counts = [
    ...Object.entries(row.levels ?? {}).filter(([, samples]) => samples),
    ["remote node", row.remote_samples],
    ["TLB miss", row.tlb_miss_samples],
    ["contended", row.contended_samples],
  ] as const;
  const latency = row.mean_latency_cycles;
  const all = Object.values(row.levels ?? {}).reduce((sum, samples) => sum + samples, 0);
  if (!all) return null;
  return [
    h("h3", "", "Where the data was found"),
    latency !== null && h("p", "", `${countText(Math.floor(latency))} cycles on average`),
    smallTable(
      "Levels",
      ["#Share", "#Samples", "Found"],
      counts.map(([name, samples]) => [shareText(samples / all), countText(samples), name]),
    ),
  ];
}

function uses<T extends Use>(
  title: string,
  rows: T[],
  titles: string[],
  cells: (row: T) => Child[],
): Child {
  const shown = rows.slice(0, DETAIL_ROWS);
  return [
    rows.length > 0 && h("h3", "", title),
    smallTable(
      title,
      ["#Share", "#Samples", ...titles],
      shown.map((row) => [shareText(row.share), countText(row.samples), ...cells(row)]),
    ),
    rows.length > shown.length &&
      h("p", "dim", `and ${countText(rows.length - shown.length)} more`),
  ];
}

function details(app: App, row: DataObject): Child {
  const facts = [
    row.kind,
    row.size > 0 && bytesText(row.size),
    `${plural(row.samples, "sample")}, ${countText(row.write_samples)} of them writing`,
    row.page_faults > 0 && `about ${plural(row.page_faults, "page fault")}`,
  ];
  return [
    h("h2", "", row.object),
    h("p", "dim", facts.filter(Boolean).join(" · ")),
    adviceNote(row.advice),
    uses("Fields", row.fields, ["#Offset", "#Size", "Field", "Type"], (field) => [
      String(field.offset),
      String(field.size),
      h("code", "", field.name),
      h("span", { class: "dim", title: field.type }, nameWithin(field.type, 190)),
    ]),
    uses("Lines", row.lines, ["Code", "Pattern"], (line) => [
      placeLink(app, line, 360),
      patternText(line),
    ]),
    row.levels && sources(row),
  ];
}

function createPane(app: App): ReportPane<Memory> {
  const objects = new ReportTable<DataObject>(app, {
    label: "Objects",
    key: "object",
    name: ({ object }) => object,
    empty: emptyText(app, "No access was placed in a known object"),
    selectsFirst: true,
    link: ({ lines }) => lines[0] && toSource(app, lines[0]),
  });
  const faults = new ReportTable<Fault>(app, {
    label: "Page faults",
    key: "fault",
    name: (fault) => `${fault.function}:${fault.line} ${fault.object}`,
    empty: emptyText(app, "No page faults were sampled"),
    link: (fault) => toSource(app, fault),
  });
  const [toolbar, side] = ["toolbar", "details"].map((kind) => h("div", kind));
  function draw(memory: Memory): void {
    const showsFaults = choiceOf(app, "memory", LISTS) === "faults";
    objects.element.hidden = side.hidden = showsFaults;
    faults.element.hidden = !showsFaults;
    fill(toolbar, choices(app, "memory", LISTS));
    if (showsFaults)
      return void faults.update(
        [
          numberColumn(
            "Faults",
            (row) => row.faults,
            (count) => `~${countText(count)}`,
            96,
          ),
          numberColumn("Samples", (row) => row.samples),
          {
            title: "Code",
            cell: (row, room) => placeCell(app, row, room),
            sort: (row) => row.function,
          },
          textColumn("Object", (row) => row.object ?? "[unknown]"),
        ],
        memory.page_faults,
      );
    const row = objects.update(
      [
        shareColumn("Share", (row) => row.share),
        numberColumn("Samples", (row) => row.samples),
        ...(memory.share_of === "latency"
          ? [shareColumn<DataObject>("Of stores", (row) => row.store_share)]
          : []),
        numberColumn("Size", (row) => row.size || null, bytesText),
        textColumn("Pattern", patternText, 116),
        textColumn("Object", (row) => row.object),
      ],
      memory.rows,
    );
    fill(side, row && details(app, row));
  }
  const body = [toolbar, h("div", "halves", objects.element, side, faults.element)];
  return { overview: (memory) => overview(app, memory), body, tables: [objects, faults], draw };
}

export const memoryView = reportView("memory", "Memory", createPane);
