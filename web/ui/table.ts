/** A table or tree of any length: only the rows in sight are elements. */
import "./table.css";
import { onResize } from "./canvas";
import { type Child, fill, h } from "./dom";
import { type Key, pressKey } from "./keys";
import { isOpen, keysTo, type Line, Lines, type RowKey, type Rows } from "./table_lines";

/** As --row in tokens.css. */
const ROW = 22;
const INDENT = 13;
const LEAST_FLEXIBLE = 160;
const WIDEST_COLUMN = 30_000;
/** Of a cell, and also the room of a tree's arrow. */
const PADDING = 16;

export interface Column<Row> {
  title: string;
  hint?: string;
  /** In place of the title. */
  heading?: Child;
  /** In pixels. Columns without one share the rest, and the first of them holds a tree's arrows. */
  width?: number;
  /** For one without a width: the pixels that a row needs. The table scrolls to keep them. */
  needs?(row: Row): number;
  /** Such as "number", "dim" or "mono". */
  class?: string;
  /** `room` is in pixels, for `nameWithin`. */
  cell(row: Row, room: number): Child;
  /** From 0 to 1: a bar behind the cell. */
  bar?(row: Row): number;
  /** Lets the user sort by it: numbers fall, and texts rise. */
  sort?(row: Row): number | string;
}

export interface TableOptions<Row> extends Rows<Row> {
  label: string;
  /** What to say when there are no rows. */
  empty?: string;
  rowClass?(row: Row): string;
  /** By a click or a key. `path` is the keys from the top level down to the row. */
  onSelect?(row: Row, path: RowKey[]): void;
  /** By a double click or Enter. Without it, these unfold. */
  onOpen?(row: Row): void;
  /** To keep the order in the URL, and hand it back to `show`. Without it, the table keeps it. */
  onSort?(sort: string): void;
}

export interface TableContent<Row> {
  columns: Column<Row>[];
  rows: Row[];
  /** A column's title, after "-" for the reverse order. Any other leaves the rows as they come. */
  sort?: string;
  /** The path of keys to select and bring into sight; [] for none. Left out, the selection stays. */
  selected?: RowKey[];
}

let tableCount = 0;

/**
 * By depth, in pixels. Deep rows move left so that their names stay in sight, but each depth stays
 * to the right of the one before it, and none looks like the top level.
 */
function indentsOf(lines: { depth: number }[], most: number): Map<number, number> {
  const depths = [...new Set([0, ...lines.map(({ depth }) => depth)])].sort((a, b) => a - b);
  if (INDENT * depths[depths.length - 1] <= most)
    return new Map(depths.map((depth) => [depth, INDENT * depth]));
  const step = Math.min(INDENT, (most - 2 * INDENT) / depths.length);
  return new Map(
    depths.map((depth, i) => [depth, Math.min(INDENT * depth, 2 * INDENT + step * i)]),
  );
}

export class Table<Row> {
  readonly element: HTMLElement;
  /** Give them to the pane, for the help. */
  readonly keys: Key[];
  private readonly id = `table-${tableCount++}`;
  private readonly head = h("div", { class: "table-head", role: "row" });
  private readonly body = h("div", { class: "table-body", role: "rowgroup" });
  private readonly lines: Lines<Row>;
  private columns: Column<Row>[] = [];
  private rows: Row[] = [];
  private sort = "";
  private path: RowKey[] = [];
  private place = -1;
  /** By column, the least width. */
  private widths: number[] = [];
  private pressedRow = false;

  constructor(private readonly options: TableOptions<Row>) {
    this.lines = new Lines(options);
    this.keys = [...this.moveKeys(), ...(options.children ? this.treeKeys() : [])];
    this.element = h(
      "div",
      {
        class: "table",
        tabindex: 0,
        role: options.children ? "treegrid" : "grid",
        "aria-label": options.label,
        onscroll: () => this.draw(),
        onkeydown: (event) => {
          if (event.target === this.element) pressKey(this.keys, event);
          else if (event.key === "Enter") event.stopPropagation();
        },
      },
      this.head,
      this.body,
    );
    // Rows are replaced as the selection moves, so a click would not find its row still there.
    this.body.addEventListener("mousedown", (event) => this.press(event));
    onResize(this.element, () => this.draw());
  }

  /** The element must be in the page. */
  show({ columns, rows, sort = this.sort, selected = this.path }: TableContent<Row>): void {
    const moved = selected.join() !== this.path.join();
    const same = rows === this.rows && sort === this.sort && !moved;
    Object.assign(this, { columns, rows, sort, path: selected });
    if (moved) this.lines.unfold(selected.slice(0, -1));
    if (same) this.fitColumns();
    else this.list();
    if (moved && this.place >= 0) this.reveal(this.place, true);
    this.draw();
  }

  get selected(): Row | undefined {
    return this.lines.all[this.place]?.row;
  }

  /** Opens every row along a path of keys. */
  unfold(path: RowKey[]): void {
    this.lines.unfold(path);
    this.list();
    this.draw();
  }

  private moveKeys(): Key[] {
    const page = (): number => Math.floor(this.element.clientHeight / ROW) - 2;
    const move = (keys: string[], does: string, distance: () => number): Key => ({
      keys,
      does,
      run: (key) => this.select(this.place + (key === keys[0] ? -1 : 1) * distance()),
    });
    return [
      move(["ArrowUp", "ArrowDown"], "Select the row above or below", () => 1),
      move(["PageUp", "PageDown"], "Move by a page", page),
      move(["Home", "End"], "Select the first or last row", () => Infinity),
      { keys: ["Enter"], does: "Open the row", run: () => this.open() },
    ];
  }

  private treeKeys(): Key[] {
    const onLine = (act: (line: Line<Row>) => void) => (): void =>
      this.place < 0 ? this.select(0) : act(this.lines.all[this.place]);
    return [
      {
        keys: ["ArrowRight"],
        does: "Unfold the row",
        run: onLine((line) => (isOpen(line) ? this.select(this.place + 1) : this.toggle(line))),
      },
      {
        keys: ["ArrowLeft"],
        does: "Fold the row, or select its parent",
        run: onLine((line) => {
          if (isOpen(line)) this.toggle(line);
          else if (line.parent) this.select(this.lines.all.indexOf(line.parent));
        }),
      },
      {
        keys: ["Shift+ArrowRight"],
        does: "Unfold along the first rows, to the end",
        run: onLine((line) => {
          const path = keysTo(line);
          for (let row = line.row; (row = this.ordered(this.lines.childrenOf(row))[0]);)
            path.push(this.options.key(row));
          this.unfold(path.slice(0, -1));
        }),
      },
    ];
  }

  private ordered(rows: Row[]): Row[] {
    const column = this.columns.find(({ title }) => title === this.sort.replace(/^-/, ""));
    if (!column?.sort) return rows;
    const sign = this.sort.startsWith("-") ? -1 : 1;
    return rows
      .map((row) => ({ row, by: column.sort!(row) }))
      .sort(({ by: a }, { by: b }) => sign * (typeof a === "number" ? +b - a : +(a > b) - +(a < b)))
      .map(({ row }) => row);
  }

  private list(): void {
    this.lines.list(this.rows, (rows) => this.ordered(rows));
    this.place = this.path.length ? this.lines.find(this.path) : -1;
    this.body.style.height = `${this.lines.all.length * ROW}px`;
    this.element.setAttribute("aria-rowcount", String(this.lines.all.length + 1));
    this.fitColumns();
  }

  private fitColumns(): void {
    this.widths = this.columns.map((column) => {
      let most = column.width ?? LEAST_FLEXIBLE;
      for (const { row, depth } of column.needs ? this.lines.all : [])
        most = Math.max(most, column.needs!(row) + INDENT * depth + 2 * PADDING);
      return Math.min(most, WIDEST_COLUMN);
    });
    const least = this.widths.reduce((sum, width) => sum + width, 0);
    this.element.style.setProperty("--least", `${least}px`);
    fill(
      this.head,
      this.columns.map((column) => this.heading(column)),
    );
  }

  private select(place: number): void {
    const { all } = this.lines;
    if (!all.length) return;
    this.place = Math.max(0, Math.min(place, all.length - 1));
    this.path = keysTo(all[this.place]);
    this.reveal(this.place, false);
    this.draw();
    this.options.onSelect?.(all[this.place].row, this.path);
  }

  private reveal(place: number, centred: boolean): void {
    const { element } = this;
    const room = element.clientHeight - this.head.offsetHeight - ROW;
    const top = place * ROW;
    if (top >= element.scrollTop && top <= element.scrollTop + room) return;
    element.scrollTop = top - (centred ? room / 2 : top < element.scrollTop ? 0 : room);
  }

  private toggle(line: Line<Row>): void {
    if (isOpen(line)) this.lines.close(line);
    else if (this.lines.unfolds(line.row)) this.lines.unfold(keysTo(line));
    this.list();
    this.draw();
  }

  private open(): void {
    const line = this.lines.all[this.place];
    if (line && this.options.onOpen) this.options.onOpen(line.row);
    else if (line) this.toggle(line);
  }

  private press(event: MouseEvent): void {
    const target = event.target as Element;
    const place = Math.floor((event.clientY - this.body.getBoundingClientRect().top) / ROW);
    // Selecting can scroll, so the second press of a double click may be over another row.
    const opens = event.detail === 2 && this.pressedRow;
    this.pressedRow = false;
    if (event.button) return;
    if (!opens && (!this.lines.all[place] || target.closest("a, button, input"))) return;
    event.preventDefault();
    this.element.focus({ preventScroll: true });
    if (opens) return this.open();
    this.pressedRow = !target.classList.contains("arrow");
    if (!this.pressedRow) this.toggle(this.lines.all[place]);
    if (place !== this.place) this.select(place);
  }

  private cellProperties(column: Column<Row>): Record<string, unknown> {
    const least = this.widths[this.columns.indexOf(column)];
    return {
      class: `cell ${column.class ?? ""}`,
      style: { flex: `${+!column.width} 0 ${least}px` },
    };
  }

  private heading(column: Column<Row>): HTMLElement {
    const { title, hint } = column;
    const order = this.sort === title ? 1 : this.sort === `-${title}` ? -1 : 0;
    const isText = this.rows.length > 0 && typeof column.sort?.(this.rows[0]) === "string";
    const falls = order > 0 !== isText;
    const onclick = (): void => {
      const sort = order > 0 ? `-${title}` : title;
      if (this.options.onSort) this.options.onSort(sort);
      else this.show({ columns: this.columns, rows: this.rows, sort });
    };
    return h(
      "div",
      {
        ...this.cellProperties(column),
        role: "columnheader",
        title: hint,
        "aria-sort": order !== 0 && (falls ? "descending" : "ascending"),
      },
      column.sort
        ? h("button", { onclick }, title, order !== 0 && (falls ? " ↓" : " ↑"))
        : (column.heading ?? title),
    );
  }

  private draw(): void {
    const { element, columns } = this;
    const { all } = this.lines;
    const first = Math.max(0, Math.floor(element.scrollTop / ROW) - 2);
    const lines = all.slice(first, first + Math.ceil(element.clientHeight / ROW) + 4);
    const flexible = columns.filter(({ width }) => !width).length;
    const fixed = columns.reduce((sum, { width = 0 }) => sum + width, 0);
    const room = Math.max(LEAST_FLEXIBLE, (element.clientWidth - fixed) / (flexible || 1));
    const indents = indentsOf(lines, room / 2);
    fill(
      this.body,
      lines.map((line, i) => this.line(line, first + i, room, indents.get(line.depth)!)),
      !all.length && h("p", "empty", this.options.empty ?? "Nothing"),
    );
    if (this.place < 0) element.removeAttribute("aria-activedescendant");
    else element.setAttribute("aria-activedescendant", `${this.id}-${this.place}`);
  }

  private line(line: Line<Row>, place: number, room: number, indent: number): HTMLElement {
    const { row } = line;
    const tree = this.options.children && this.columns.find(({ width }) => !width);
    const unfolds = this.lines.unfolds(row);
    // Where the indentation is squeezed, a number tells the depth.
    const depth = indent < INDENT * line.depth && line.depth;
    const cells = this.columns.map((column, i) => {
      const width = column.width ?? Math.max(room, this.widths[i]);
      const left = width - PADDING - (column === tree ? indent + PADDING : 0);
      const content = column.cell(row, left);
      const cell = h(
        "div",
        { ...this.cellProperties(column), role: "gridcell" },
        column === tree &&
          h("span", {
            class: "arrow",
            "data-depth": depth,
            style: { "margin-left": `${indent}px` },
          }),
        typeof content === "string" ? h("span", "clip", content) : content,
      );
      if (column.bar) cell.style.setProperty("--bar", `${(100 * column.bar(row)).toFixed(1)}%`);
      return cell;
    });
    return h(
      "div",
      {
        id: `${this.id}-${place}`,
        class: `table-row ${this.options.rowClass?.(row) ?? ""}`,
        style: { top: `${place * ROW}px` },
        role: "row",
        "aria-rowindex": place + 2,
        "aria-selected": String(place === this.place),
        "aria-level": tree && line.depth + 1,
        "aria-expanded": unfolds && String(isOpen(line)),
      },
      cells,
    );
  }
}
