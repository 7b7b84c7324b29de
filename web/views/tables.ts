/** The bottom-up and the top-down table. */
import { type FlatRow, rowsBySelf, type Selection } from "../data/selection";
import { type CallNode, callsOf, hotPath, isFunction, topDown } from "../data/trees";
import type { App } from "../shell/app";
import { h } from "../ui/dom";
import { Table, type TableOptions } from "../ui/table";
import { type CallRow, callColumns } from "./call_columns";
import { toFunction } from "./function_cell";
import { selectedPath, selectPath } from "./tree_state";
import type { Pane, View } from "./view";

function callTable<Row extends CallRow>(
  app: App,
  options: Omit<TableOptions<Row>, "key">,
): Table<Row> {
  const hasCode = app.views.some(({ functionKey }) => functionKey);
  const open = ({ fn }: Row): void => {
    if (isFunction(fn)) app.state.go(toFunction(app, fn));
  };
  return new Table<Row>({
    ...options,
    key: ({ fn }) => fn,
    onSelect: (_, path) => selectPath(app, path as number[]),
    onOpen: hasCode ? open : undefined,
    onSort: (sort) => app.state.adjust({ sort }),
  });
}

function paneOf<Row>(table: Table<Row>, update: () => void): Pane {
  const element = h("div", "column", table.element);
  return { element, update, keys: table.keys, focus: () => table.element.focus() };
}

export const bottomUpView: View = {
  id: "bottom-up",
  title: "Bottom-up",
  inspector: true,
  needsSamples: true,
  create(app) {
    const table = callTable<FlatRow | CallNode>(app, {
      label: "Functions, which unfold into their callers",
      empty: "No function matches the search",
      rowClass: (row) => ("children" in row ? "caller" : ""),
      children: (row) => ("children" in row ? row : callsOf(app.selection, row.fn)[0]).children(),
      unfolds: (row) => ("children" in row ? row.children().length > 0 : row.hasCallers),
    });
    return paneOf(table, () => {
      const { matches } = app;
      const rows = rowsBySelf(app.selection);
      table.show({
        columns: callColumns(app, "self"),
        rows: matches ? rows.filter(({ fn }) => matches[fn]) : rows,
        sort: app.state.get("sort") || "Self",
        selected: selectedPath(app, true),
      });
    });
  },
};

export const topDownView: View = {
  id: "top-down",
  title: "Top-down",
  inspector: true,
  needsSamples: true,
  create(app) {
    const table = callTable<CallNode>(app, {
      label: "The call tree",
      children: (node) => node.children(),
    });
    let unfolded: Selection | undefined;
    return paneOf(table, () => {
      if (unfolded !== app.selection) table.unfold(hotPath());
      unfolded = app.selection;
      table.show({
        columns: callColumns(app, "total"),
        rows: topDown(app.selection).children(),
        sort: app.state.get("sort") || "Total",
        selected: selectedPath(app, false),
      });
    });
  },
};
