/** The tab of the hottest loops: whether they work on vectors, and what stands in the way. */
import type { Place, Report } from "../data/reports";
import type { App } from "../shell/app";
import { type Child, fill, h } from "../ui/dom";
import { shareText } from "../ui/format";
import type { Column } from "../ui/table";
import { adviceNote, emptyText, placeCell, placeLink, smallTable, toSource } from "./report_parts";
import { ReportTable, shareColumn, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

const NAME_ROOM = 260;
/** The pixels by which a loop is set in from the one around it. */
const INDENT = 13;
const NOTABLE_SHARE = 0.05;

interface Loop extends Place {
  name: string;
  module: string;
  address: number;
  last_line: number;
  id: number;
  parent: number | null;
  depth: number;
  share: number;
  total_share: number;
  form: string;
  in_the_way: string;
  advice: string | null;
}

interface Loops extends Report<Loop> {
  processor_vector_bits: number | null;
  loop_share: number;
  no_code_share: number;
}

function overview(report: Loops): Child {
  const { loop_share: share, processor_vector_bits: bits, no_code_share: unseen } = report;
  return h(
    "p",
    "figures",
    `${shareText(share)} is in loops. `,
    !!bits && `The processor's vectors have up to ${bits} bits. `,
    unseen >= NOTABLE_SHARE &&
      `${shareText(unseen)} is in code that is not at hand, and counts for the loop that calls it.`,
  );
}

function columns(app: App): Column<Loop>[] {
  return [
    {
      ...shareColumn<Loop>("Share", (row) => row.share),
      hint: "The loop with what it calls, less the loops in both",
    },
    { ...shareColumn<Loop>("Total", (row) => row.total_share), hint: "With those loops too" },
    {
      title: "Loop",
      cell: (row, room) => placeCell(app, row, room),
      sort: (row) => row.function,
    },
    textColumn("Runs as", (row) => row.form, 170),
    textColumn("In the way", (row) => row.in_the_way),
  ];
}

/** The loops around `loop`, itself, and those right within it. */
function nestOf(loop: Loop, rows: Loop[]): Loop[] {
  const nest = rows.filter(({ parent }) => parent === loop.id);
  for (let at: Loop | undefined = loop; at; at = rows.find(({ id }) => id === nest[0].parent))
    nest.unshift(at);
  return nest;
}

function details(app: App, loop: Loop, rows: Loop[]): Child {
  const lines = loop.last_line > loop.line ? `lines ${loop.line} to ${loop.last_line}` : "";
  const where = loop.line ? lines : `at 0x${loop.address.toString(16)}`;
  return [
    h("h2", "", [loop.form, where].filter(Boolean).join(", ")),
    loop.in_the_way && h("p", "", `In the way: ${loop.in_the_way}.`),
    loop.advice && adviceNote(loop.advice),
    smallTable(
      "Nest",
      ["#Total", "Loop"],
      nestOf(loop, rows).map((row) => [
        shareText(row.total_share),
        h(
          "div",
          { style: { "padding-left": `${INDENT * row.depth}px` } },
          placeLink(app, row, NAME_ROOM),
        ),
      ]),
    ),
  ];
}

function createPane(app: App): ReportPane<Loops> {
  const table = new ReportTable<Loop>(app, {
    label: "Loops",
    key: "loop",
    name: (row) => row.name,
    empty: emptyText(app, "No sample is in a loop"),
    selectsFirst: true,
    link: (row) => toSource(app, row),
  });
  const aside = h("div", "details");
  function draw({ rows }: Loops): void {
    const loop = table.update(columns(app), rows);
    aside.hidden = !loop;
    fill(aside, loop && details(app, loop, rows));
  }
  return { overview, body: h("div", "halves", table.element, aside), tables: [table], draw };
}

export const loopsView = reportView("loops", "Loops", createPane);
