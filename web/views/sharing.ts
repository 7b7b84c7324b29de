/** The tab of cache lines that threads contend for. */
import "./sharing.css";
import type { Place, Report } from "../data/reports";
import type { App } from "../shell/app";
import { type Child, fill, h } from "../ui/dom";
import { countText, plural, printable } from "../ui/format";
import { adviceNote, estimatedTag, placeLink, smallTable, toSource } from "./report_parts";
import { numberColumn, ReportTable, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

const LINE_BYTES = 64;
const DRAWN_THREADS = 16;
const LISTED = 4;

/** Some bytes of a line. */
interface LinePart {
  offset: number;
  size: number;
  field: string;
  object: string | null;
  reads: number;
  writes: number;
  tids: number[];
  lines: Place[];
}

interface SharedLine {
  object: string;
  verdict: "false-sharing" | "true-sharing";
  samples: number;
  contended_samples?: number;
  pid: number;
  address: string;
  tids: number[];
  layout: LinePart[];
  advice: string;
}

interface Sharing extends Report<SharedLine> {
  method: "hardware" | "estimated";
  unlocated_samples: number;
  lookaheads: number;
  examined_share: number;
  cannot_tell: string | null;
  near_misses: { advice: string }[];
}

function verdictText({ verdict }: SharedLine): string {
  return verdict === "false-sharing" ? "False sharing" : "True sharing";
}

function firstFew<T>(items: T[], show: (item: T) => Child): Child {
  return [
    items.slice(0, LISTED).map((item, i) => [i > 0 && ", ", show(item)]),
    items.length > LISTED && ` and ${countText(items.length - LISTED)} more`,
  ];
}

/** Reads and writes are counted by part, so for a part of several threads either may be another's. */
function useOf({ tids, reads, writes }: LinePart): string {
  if (!writes) return "reads";
  return reads && tids.length > 1 ? "uses" : "writes";
}

/** The line's bytes from left to right: its fields, and below them what each thread touches. */
function picture(app: App, line: SharedLine): HTMLElement {
  const bytes = Math.max(LINE_BYTES, ...line.layout.map(({ offset }) => offset + 1));
  const box = (kind: string, offset: number, size: number, text: string, title = text): Child => {
    const span = Math.max(1, Math.min(size, bytes - offset));
    return h(
      "div",
      { class: kind, title, style: { "grid-column": `${offset + 1} / span ${span}` } },
      text,
    );
  };
  const lane = (kind: string, title: string, boxes: Child): Child => [
    h("div", { class: "clip dim", title }, title),
    h("div", `bytes ${kind}`, boxes),
  ];
  const ruler = Array.from({ length: bytes / 8 }, (_, i) => box("", 8 * i, 8, String(8 * i)));
  const fields = line.layout.map(({ offset, size, field, tids }) =>
    box(tids.length ? "touched" : "", offset, size, field.replace(`${line.object}.`, ""), field),
  );
  const threads = line.tids.slice(0, DRAWN_THREADS).map((tid) => {
    const thread = app.profile.facts.threads.find((one) => one.tid === tid && one.pid === line.pid);
    const parts = line.layout.filter(({ tids }) => tids.includes(tid));
    const boxes = parts.map((part) => {
      const use = useOf(part);
      return box(use, part.offset, part.size, part.size < 4 ? use[0].toUpperCase() : use, use);
    });
    return lane("thread", `${tid} ${printable(thread?.name ?? "")}`, boxes);
  });
  const more = line.tids.length - DRAWN_THREADS;
  return h(
    "div",
    {
      class: "cache-line",
      role: "img",
      "aria-label": "The bytes that each thread touches; the table below has the same",
      style: { "--bytes": String(bytes) },
    },
    lane("ruler", "Byte", ruler),
    lane("fields", "Field", fields),
    threads,
    more > 0 && lane("", `and ${countText(more)} more`, []),
  );
}

function details(app: App, line: SharedLine): Child {
  const contended = line.contended_samples;
  return [
    h("h2", "", `${verdictText(line)} in ${line.object}`),
    h(
      "p",
      "dim",
      `Line 0x${BigInt(line.address).toString(16)} of process ${line.pid}, ${plural(line.samples, "sample")}`,
      contended !== undefined && `, ${countText(contended)} of them contended`,
    ),
    picture(app, line),
    adviceNote(line.advice),
    smallTable(
      "Layout",
      ["#Offset", "#Size", "Field", "#Reads", "#Writes", "Threads", "Code"],
      line.layout.map((part) => [
        String(part.offset),
        String(part.size),
        [
          h("code", part.tids.length ? "" : "dim", part.field),
          part.object !== null && part.object !== line.object && ` in ${part.object}`,
        ],
        ...[part.reads, part.writes].map((count) => count > 0 && countText(count)),
        firstFew(part.tids, String),
        firstFew(part.lines, (place) => placeLink(app, place, 300)),
      ]),
    ),
  ];
}

function overview(sharing: Sharing): Child {
  const { unlocated_samples: unlocated, near_misses: misses } = sharing;
  return [
    h(
      "p",
      "",
      sharing.method === "estimated"
        ? [estimatedTag(), "Without hardware support, the cost of sharing is not known."]
        : "From loads and stores that the processor sampled.",
      " Reads and writes count sightings.",
      sharing.lookaheads > 0 &&
        ` The recurring stores in ${Math.round(100 * sharing.examined_share)}% of the threads' time in user space were examined.`,
      unlocated > 0 && ` The address is not known for ${plural(unlocated, "sample")}.`,
    ),
    misses.slice(0, LISTED).map(({ advice }) => h("p", "", h("b", "", "Near miss "), advice)),
    misses.length > LISTED && h("p", "dim", `and ${misses.length - LISTED} more near misses`),
  ];
}

function createPane(app: App): ReportPane<Sharing> {
  let doubt: string | null = null;
  const table = new ReportTable<SharedLine>(app, {
    label: "Shared cache lines",
    key: "shared",
    name: ({ object }) => object,
    empty: () =>
      doubt
        ? `Cannot tell: ${doubt}`
        : "None found in what was examined: no line was seen written by one thread while another used it",
    selectsFirst: true,
    link({ layout }) {
      const [place] = layout.flatMap((part) => (part.writes ? part.lines : []));
      return place && toSource(app, place);
    },
  });
  const side = h("div", "details shared-line");
  function draw(sharing: Sharing): void {
    doubt = sharing.cannot_tell;
    side.hidden = !sharing.rows.length;
    const line = table.update(
      [
        numberColumn("Samples", (row) => row.samples),
        textColumn("Verdict", verdictText, 104),
        textColumn("Object", (row) => row.object),
      ],
      sharing.rows,
    );
    fill(side, line && details(app, line));
  }
  return { overview, body: h("div", "halves", table.element, side), tables: [table], draw };
}

export const sharingView = reportView("sharing", "Sharing", createPane);
