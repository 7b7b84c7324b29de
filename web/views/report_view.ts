/** The tab of a view of `scorch report`, which follows the page's filters. */
import { askReport, type Report } from "../data/reports";
import { oncePerSelection } from "../data/selection";
import type { App } from "../shell/app";
import { type Child, fill, h } from "../ui/dom";
import { reportNotes } from "./report_parts";
import type { Pane, View } from "./view";

export interface ReportPane<R> {
  /** What stands at the top, before the report's warnings. */
  overview(report: R): Child;
  /** What stands below those, with the tables in it. */
  body: Child;
  /** The one that is not hidden takes the keyboard, and the first gives its keys. */
  tables: Pick<Pane, "element" | "keys">[];
  /** Fills the body. */
  draw(report: R): void;
}

/** `id` is the view's name in `scorch report`. */
export function reportView<R extends Report<object>>(
  id: string,
  title: string,
  createPane: (app: App) => ReportPane<R>,
): View {
  const reportOf = oncePerSelection(() => askReport<R>("report", id));
  function create(app: App): Pane {
    const pane = createPane(app);
    const notes = h("div", "notes");
    return {
      element: h("div", "column", notes, pane.body),
      update() {
        const report = reportOf(app.selection);
        fill(notes, pane.overview(report), reportNotes(app, report, id));
        pane.draw(report);
      },
      focus: () => pane.tables.find(({ element }) => !element.hidden)?.element.focus(),
      keys: pane.tables[0].keys,
    };
  }
  const applies = ({ profile }: App): boolean => !!profile.facts.views[id];
  return { id, title, filters: "own-events", applies, create };
}
