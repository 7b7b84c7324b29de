/** A function's source as a tree: what is inlined at a line unfolds below it. */
import { chainOf, type Listing, type SourceLine } from "../data/code";
import type { Selection } from "../data/selection";
import { type Child, h } from "../ui/dom";
import { nameWithin } from "../ui/names";
import { Table } from "../ui/table";
import { CHARACTER, fileName, shareColumns } from "./source_columns";

interface Row {
  line: SourceLine;
  /** It only names the function and file of its line, and of those after it. */
  isHeading?: boolean;
  /** Lines are missing before it. */
  afterGap?: boolean;
  /** Leading spaces that its siblings have too. */
  indent: number;
}

function rowsOf(lines: SourceLine[]): Row[] {
  let indent = Infinity;
  for (const { text = "" } of lines) if (text.trim()) indent = Math.min(indent, text.search(/\S/));
  return lines.flatMap((line, i): Row[] => {
    const before = lines[i - 1] as SourceLine | undefined;
    if (before?.function === line.function && before.file === line.file)
      return [{ line, indent, afterGap: line.number !== before.number + 1 }];
    return [
      { line, indent, isHeading: true },
      { line, indent },
    ];
  });
}

function textCell({ line, isHeading, indent }: Row, room: number): Child {
  const file = h("span", { class: "clip", title: line.file }, fileName(line.file));
  if (isHeading && !line.caller) return file;
  if (isHeading)
    return [
      h("span", "tag", "inlined"),
      h("b", { class: "clip", title: line.function }, nameWithin(line.function, room - 160)),
      file,
    ];
  const inlined = line.inlined[0] && nameWithin(line.inlined[0].function, room - 60);
  return [
    h("span", "line-number mono", line.number ? String(line.number) : ""),
    line.text === undefined
      ? h("i", "clip dim", line.number ? inlined : "code without a line")
      : h("code", { class: "clip", title: line.text.trim() }, line.text.slice(indent)),
  ];
}

function widthOf({ line, indent }: Row): number {
  const characters = Math.max(4, String(line.number).length) + 2 + (line.text?.length ?? 0);
  return CHARACTER * Math.max(0, characters - indent);
}

export class SourceTable {
  readonly table: Table<Row>;
  private listing?: Listing;
  private rows: Row[] = [];
  private below = new Map<SourceLine, Row[]>();
  private fn = 0;

  constructor(onSelect: (line: SourceLine) => void) {
    this.table = new Table<Row>({
      label: "Source",
      key: ({ line, isHeading }) => `${this.keyOf(line)}${isHeading ? "h" : ""}`,
      children: ({ line, isHeading }) => {
        if (isHeading) return [];
        if (!this.below.has(line)) this.below.set(line, rowsOf(line.inlined));
        return this.below.get(line)!;
      },
      rowClass: (row) =>
        `${row.isHeading ? "heading" : row.afterGap ? "after-gap" : ""} ${row.line.caller ? "inlined" : ""}`,
      onSelect: ({ line, isHeading }) => isHeading || onSelect(line),
    });
  }

  show(fn: number, listing: Listing, selection: Selection, selected?: SourceLine): void {
    if (listing !== this.listing) {
      Object.assign(this, { fn, listing, below: new Map() });
      this.rows = rowsOf(listing.lines.filter(({ caller }) => !caller));
    }
    this.table.show({
      columns: [
        ...shareColumns<Row>(listing, selection, (row) => (row.isHeading ? undefined : row.line)),
        { title: "Source", cell: textCell, needs: widthOf },
      ],
      rows: this.rows,
      selected: chainOf(selected).map((line) => this.keyOf(line)),
    });
  }

  private keyOf({ id }: SourceLine): string {
    return `${this.fn}.${id}`;
  }
}
