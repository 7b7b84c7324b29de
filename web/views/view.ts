/** What a view is to the shell. */
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import type { Key } from "../ui/keys";

export interface Pane {
  /** Fills the room below the tabs, and scrolls by itself. */
  element: HTMLElement;
  /** Called while it is shown, after each change of the URL or the theme. */
  update(): void | Promise<void>;
  /** Takes the keyboard. */
  focus?(): void;
  /** They act wherever the keyboard is, unless a field or widget takes them, and are in the help. */
  keys?: Key[];
  /** While it is zoomed: whether a match of the search lies within the zoom. */
  hasInZoom?: () => ((fn: number) => boolean) | undefined;
  /** What selects a match. With `closer`, it zooms to one that is too narrow to read. */
  toMatch?: (fn: number, closer: boolean) => Changes;
}

export interface View {
  /** In the URL, as `view=`. */
  id: string;
  title: string;
  /** Whether the page has anything for it. By default it has. */
  applies?(app: App): boolean;
  /** Called once, when it is first shown. */
  create(app: App): Pane | Promise<Pane>;
  /** It shows `app.fn`, so every selected function gets a button that leads here, and this key. */
  functionKey?: string;
  /** The selected function's callers and callees stand beside it. */
  inspector?: boolean;
  /** While no sample is selected, the shell says so in its place. */
  needsSamples?: boolean;
  /**
   * Unless it follows the page's filters and its event: "own-events" for an analysis, which follows
   * only the filters, or "of-code" for all but those of times, threads and regions. The shell says so.
   */
  filters?: "own-events" | "of-code";
}
