/** A function's instructions, with its loops drawn and those of one line marked. */
import { chainOf, type Instruction, type Listing, type Part, type SourceLine } from "../data/code";
import type { Selection } from "../data/selection";
import { type Child, fill, h } from "../ui/dom";
import { nameWithin } from "../ui/names";
import { Table } from "../ui/table";
import { CHARACTER, fileName, shareColumns } from "./source_columns";

const LANES = 4;
const STRIP_TICKS = 200;

interface Row {
  part: Part;
  /** Without one, the row names the part. */
  instruction?: Instruction;
  /** From the innermost loop out. */
  lanes: ("start" | "within" | "end" | undefined)[];
}

/** Backward jumps, the shortest first, as far as there are lanes for them. */
function drawLoops(rows: Row[]): number {
  const places = new Map(rows.map(({ instruction }, i) => [instruction?.address, i]));
  const loops = new Map<number, number>();
  rows.forEach(({ instruction }, end) => {
    const start = instruction?.target === undefined ? end : (places.get(instruction.target) ?? end);
    if (start < end && !instruction!.isCall) loops.set(start, end);
  });
  let used = 0;
  for (const [start, end] of [...loops].sort((a, b) => a[1] - a[0] - (b[1] - b[0]))) {
    let lane = 0;
    for (let i = start; i <= end && lane < LANES; i++) lane = Math.max(lane, rows[i].lanes.length);
    if (lane === LANES) continue;
    for (let i = start; i <= end; i++)
      rows[i].lanes[lane] = i === start ? "start" : i === end ? "end" : "within";
    used = Math.max(used, lane + 1);
  }
  return used;
}

function textOf({ text }: Instruction): string {
  return text.replace(/^\S+/, (mnemonic) => mnemonic.padEnd(7));
}

function instructionCell({ part, instruction }: Row, room: number): Child {
  if (!instruction)
    return [
      part.inlined && h("span", "tag", "inlined into"),
      h("b", { class: "clip", title: part.name }, nameWithin(part.name, room - 80)),
    ];
  const { targetName } = instruction;
  const text = textOf(instruction);
  const name = targetName && ` ${nameWithin(targetName, 0.9 * room - CHARACTER * text.length)}`;
  return h("code", { class: "clip", title: `${text} ${targetName}` }, text, h("i", "dim", name));
}

/** The name of a target gets what is left. */
function widthOf({ instruction }: Row): number {
  return instruction ? CHARACTER * textOf(instruction).length : 0;
}

export function isOfLine({ line }: Instruction, wanted: SourceLine | undefined): boolean {
  return !!wanted && chainOf(line).includes(wanted);
}

export class AssemblyTable {
  readonly element: HTMLElement;
  readonly table: Table<Row>;
  private readonly strip = h("div", { class: "heat-strip", "aria-hidden": "true" });
  private listing?: Listing;
  private rows: Row[] = [];
  private lanes = 0;
  private marked?: SourceLine;
  private fn = 0;

  constructor(
    private readonly onSelect: (instruction: Instruction) => void,
    onOpen: (instruction: Instruction) => void,
  ) {
    this.table = new Table<Row>({
      label: "Assembly",
      key: ({ part, instruction }) =>
        instruction ? this.keyOf(instruction) : `part ${this.keyOf(part.instructions[0])}`,
      rowClass: (row) =>
        !row.instruction
          ? "heading"
          : `${this.isMarked(row) ? "marked" : ""} ${row.instruction.afterGap ? "after-gap" : ""}`,
      onSelect: ({ instruction }) => instruction && onSelect(instruction),
      onOpen: ({ instruction }) => instruction && onOpen(instruction),
    });
    this.element = h("div", "assembly", this.table.element, this.strip);
  }

  show(
    fn: number,
    listing: Listing,
    selection: Selection,
    selected?: Instruction,
    marked?: SourceLine,
  ): void {
    Object.assign(this, { fn, marked });
    if (listing !== this.listing) this.take(listing);
    const last = listing.instructions[listing.instructions.length - 1] as Instruction | undefined;
    this.table.show({
      columns: [
        ...shareColumns<Row>(listing, selection, (row) => row.instruction),
        {
          title: "Address",
          hint: "As objdump shows it. A dot marks the instructions of the selected line",
          width:
            32 + CHARACTER * Math.max(6, last?.address.toString(16).length ?? 0) + 7 * this.lanes,
          class: "mono dim address",
          cell: (row) => this.addressCell(row),
        },
        { title: "Instruction", cell: instructionCell, needs: widthOf },
        ...(listing.lines.length
          ? [{ title: "Line", width: 144, class: "dim", cell: (row: Row) => this.lineCell(row) }]
          : []),
      ],
      rows: this.rows,
      selected: selected ? [this.keyOf(selected)] : [],
    });
  }

  private take(listing: Listing): void {
    this.listing = listing;
    const parts = listing.parts.filter(({ instructions }) => instructions.length);
    this.rows = parts.flatMap((part): Row[] => [
      ...(parts.length > 1 || part.inlined ? [{ part, lanes: [] }] : []),
      ...part.instructions.map((instruction) => ({ part, instruction, lanes: [] })),
    ]);
    this.lanes = drawLoops(this.rows);
    this.drawStrip(listing);
  }

  /** Where in the whole listing the samples are, beside the scroll bar. */
  private drawStrip({ whole }: Listing): void {
    const ticks = new Map<number, { weight: number; hottest: Instruction }>();
    this.rows.forEach(({ instruction }, i) => {
      if (!instruction?.total.weight) return;
      const place = Math.floor((STRIP_TICKS * i) / this.rows.length);
      const tick = ticks.get(place) ?? { weight: 0, hottest: instruction };
      tick.weight += instruction.total.weight;
      if (instruction.total.weight > tick.hottest.total.weight) tick.hottest = instruction;
      ticks.set(place, tick);
    });
    fill(
      this.strip,
      [...ticks].map(([place, { weight, hottest }]) =>
        h("i", {
          onclick: () => this.onSelect(hottest),
          style: {
            top: `${(100 * place) / STRIP_TICKS}%`,
            width: `${Math.min(100, 15 + 200 * Math.sqrt(weight / whole.total.weight))}%`,
          },
        }),
      ),
    );
  }

  private isMarked({ instruction }: Row): boolean {
    return !!instruction && isOfLine(instruction, this.marked);
  }

  private addressCell(row: Row): Child {
    const lanes = Array.from({ length: this.lanes }, (_, i) =>
      h("i", `lane ${row.lanes[i] ?? ""}`),
    );
    return [
      h("span", "dot", this.isMarked(row) && "•"),
      h("span", "", row.instruction?.address.toString(16)),
      h("span", "lanes", lanes),
    ];
  }

  /** Only where it changes. */
  private lineCell({ instruction, part }: Row): Child {
    const line = instruction?.line;
    const before = instruction && this.listing!.instructions[instruction.index - 1];
    if (!line?.number || (before?.line === line && instruction !== part.instructions[0])) return "";
    return h(
      "span",
      { class: "place", title: `${line.file}:${line.number}\n${line.text?.trim() ?? ""}` },
      h("span", "clip", fileName(line.file)),
      `:${line.number}`,
    );
  }

  private keyOf({ address }: Instruction): string {
    return `${this.fn}.${address}`;
  }
}
