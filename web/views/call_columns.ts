/** The columns of tables whose rows are functions. */
import type { Amount } from "../data/selection";
import type { App } from "../shell/app";
import { countText, shareText } from "../ui/format";
import type { Column } from "../ui/table";
import { endsInPlace, functionCell, moduleCell, nameOf, placeOf, weightOf } from "./function_cell";

export interface CallRow {
  fn: number;
  self: Amount;
  total: Amount;
  inlined: boolean;
}

type Part = "self" | "total";

export const UNIT_TITLES = { nanoseconds: "Time", bytes: "Bytes", events: "Events" };

export function shareColumn(app: App, part: Part): Column<CallRow> {
  const { selection } = app;
  return {
    title: part === "self" ? "Self" : "Total",
    hint: part === "self" ? "In the function's own code" : "With all that it calls",
    width: 76,
    class: "number",
    cell: (row) => (row[part].samples ? shareText(selection.share(row[part])) : ""),
    bar: (row) => selection.share(row[part]),
    sort: (row) => row[part].weight,
  };
}

export function weightColumn(app: App, part: Part): Column<CallRow> {
  return {
    title: UNIT_TITLES[app.selection.event.unit],
    hint: `Of ${part}`,
    width: app.selection.event.unit === "events" ? 124 : 80,
    class: "number",
    cell: (row) => (row[part].samples ? weightOf(app, row[part].weight) : ""),
    sort: (row) => row[part].weight,
  };
}

export function nameColumn(app: App, title = "Function"): Column<CallRow> {
  return {
    title,
    cell: ({ fn, inlined }, room) => functionCell(app, fn, room, inlined),
    sort: ({ fn }) => nameOf(app, fn),
  };
}

/** The amounts of the part that the table is about, the other part's share, and the function. */
export function callColumns(app: App, part: Part): Column<CallRow>[] {
  const { functions } = app.profile;
  const samples: Column<CallRow> = {
    title: "Samples",
    hint: `Of ${part}`,
    width: 80,
    class: "number dim",
    cell: (row) => (row[part].samples ? countText(row[part].samples) : ""),
    sort: (row) => row[part].samples,
  };
  const module: Column<CallRow> = {
    title: "Module",
    width: 170,
    class: "dim",
    cell: ({ fn }) => moduleCell(app, functions[fn].module),
    sort: ({ fn }) => functions[fn].module,
  };
  const file: Column<CallRow> = {
    title: "File",
    width: 150,
    class: "dim",
    cell: ({ fn }) => endsInPlace(placeOf(app, fn)),
    sort: ({ fn }) => placeOf(app, fn) || "\uffff",
  };
  return [
    shareColumn(app, part),
    weightColumn(app, part),
    ...(app.selection.event.is_of_waits ? [] : [samples]),
    shareColumn(app, part === "self" ? "total" : "self"),
    nameColumn(app),
    module,
    ...(functions.some(({ file }) => file) ? [file] : []),
  ];
}
