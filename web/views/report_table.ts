/** A report's rows in a table whose order and selected row are in the URL. */
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import type { Child } from "../ui/dom";
import { countText, shareText } from "../ui/format";
import { type Column, Table } from "../ui/table";
import { endsInPlace } from "./function_cell";

export interface ReportTableOptions<Row> {
  label: string;
  /** In the URL, for the selected row's `name`. */
  key: string;
  /** Tells a row from the others under any filter. Rows of one name are numbered in turn. */
  name(row: Row): string;
  empty(): string;
  /** Whether the first row counts as selected when none is. */
  selectsFirst?: boolean;
  rowClass?(row: Row): string;
  /** What else changes when a row is selected. */
  onSelect?(row: Row): Changes;
  /** Where Enter and a double click lead. */
  link?(row: Row): Changes | undefined;
}

export class ReportTable<Row extends object> extends Table<Row> {
  private readonly names: WeakMap<Row, string>;

  constructor(
    private readonly app: App,
    private readonly report: ReportTableOptions<Row>,
  ) {
    const names = new WeakMap<Row, string>();
    super({
      label: report.label,
      get empty() {
        return report.empty();
      },
      key: (row) => names.get(row)!,
      rowClass: (row) => report.rowClass?.(row) ?? "",
      onSelect: (row) =>
        app.state.adjust({ [report.key]: names.get(row), ...report.onSelect?.(row) }),
      onOpen: (row) => app.state.go(report.link?.(row) ?? {}),
      onSort: (sort) => app.state.adjust({ sort }),
    });
    this.names = names;
  }

  /** Gives the selected row. */
  update(columns: Column<Row>[], rows: Row[]): Row | undefined {
    const { state } = this.app;
    const counts = new Map<string, number>();
    const names = rows.map((row) => {
      const name = this.report.name(row);
      const count = (counts.get(name) ?? 0) + 1;
      counts.set(name, count);
      return count > 1 ? `${name} (${count})` : name;
    });
    rows.forEach((row, i) => this.names.set(row, names[i]));
    const named = names.filter((name) => name === state.get(this.report.key));
    const selected = (named.length || !this.report.selectsFirst ? named : names).slice(0, 1);
    this.show({ columns, rows, sort: state.get("sort"), selected });
    return this.selected;
  }
}

/** Null is shown as a dash, and sorts last. */
export function numberColumn<Row>(
  title: string,
  value: (row: Row) => number | null,
  text: (value: number, row: Row) => Child = countText,
  width = 76,
): Column<Row> {
  return {
    title,
    width,
    class: "number",
    cell: (row) => (value(row) === null ? "–" : text(value(row)!, row)),
    sort: (row) => value(row) ?? -1,
  };
}

export function shareColumn<Row>(title: string, share: (row: Row) => number | null): Column<Row> {
  return { ...numberColumn(title, share, shareText), bar: (row) => share(row) ?? 0 };
}

export function textColumn<Row>(
  title: string,
  text: (row: Row) => string,
  width?: number,
): Column<Row> {
  return { title, width, cell: (row) => endsInPlace(text(row)), sort: text };
}
