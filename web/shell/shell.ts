/** All that stands around a view: tabs, filters, the strip of time, the inspector and the keys. */
import "./shell.css";
import type { Profile } from "../data/profile";
import { darkSystem } from "../ui/canvas";
import { fill, h } from "../ui/dom";
import { plural, printable } from "../ui/format";
import { type Key, pressKey } from "../ui/keys";
import { hideTooltip } from "../ui/tooltip";
import type { Pane, View } from "../views/view";
import { App, NO_FILTERS } from "./app";
import { FilterBar } from "./filter_bar";
import { showHelp } from "./help";
import { Inspector } from "./inspector";
import { Overview } from "./overview";
import { Search } from "./search";
import { switchTheme } from "./theme";
import { timeKeys } from "./time_range";

const TYPING = "input:not([type=checkbox]), select, textarea";

export class Shell {
  private readonly app: App;
  private readonly tabs = h("nav", { "aria-label": "Views" });
  private readonly warnings = h("a", { id: "warnings" });
  private readonly main = h("main");
  private readonly notice = h("p", { id: "notice", class: "empty" });
  private readonly filters: FilterBar;
  private readonly search: Search;
  private readonly overview: Overview;
  private readonly inspector: Inspector;
  private readonly panes = new Map<View, Promise<Pane>>();
  private pane?: Pane;
  private turn = 0;

  constructor(profile: Profile, views: View[]) {
    const app = (this.app = new App(profile, () => void this.show()));
    app.views = views.filter((view) => view.applies?.(app) ?? true);
    this.filters = new FilterBar(app);
    this.search = new Search(
      app,
      () => this.pane,
      () => this.focusPane(),
    );
    this.overview = new Overview(app);
    this.inspector = new Inspector(app);
    this.main.append(this.notice);
    document.body.append(
      this.header(),
      h("div", { id: "bar", class: "toolbar" }, this.filters.element, this.search.element),
      this.overview.element,
      this.main,
      this.inspector.element,
    );
    addEventListener("keydown", (event) => this.press(event));
    darkSystem.addEventListener("change", () => void this.show());
  }

  private get view(): View {
    const { views, state } = this.app;
    return views.find(({ id }) => id === state.get("view")) ?? views[0];
  }

  /** Brings the page up to the URL. Changes that come together are shown once. */
  async show(): Promise<void> {
    const { view } = this;
    const turn = ++this.turn;
    document.body.setAttribute("aria-busy", "true");
    try {
      if (!this.panes.has(view)) this.panes.set(view, this.create(view));
      const [pane] = await Promise.all([this.panes.get(view)!, this.app.search()]);
      if (turn !== this.turn) return;
      await this.update(view, pane);
      if (turn !== this.turn) return;
    } catch (error) {
      console.error(error);
      this.updateHeader(view);
      this.place(undefined);
      fill(this.notice, `This view failed: ${(error as Error).message}. The other tabs may work.`);
    }
    document.body.dataset.view = view.id;
    document.body.removeAttribute("aria-busy");
  }

  private async create(view: View): Promise<Pane> {
    return view.create(this.app);
  }

  private async update(view: View, pane: Pane): Promise<void> {
    const { selection, state } = this.app;
    const ignored = view.filters === "of-code";
    const isEmpty = !selection.total.samples && !!view.needsSamples;
    hideTooltip();
    this.updateHeader(view);
    this.filters.update(view);
    this.search.update();
    this.overview.element.hidden =
      ignored || !selection.event.samples || !selection.profile.facts.has_times;
    this.inspector.element.hidden = !view.inspector || !selection.total.weight;
    if (!this.overview.element.hidden) this.overview.update();
    if (!this.inspector.element.hidden) this.inspector.update();

    const isNew = pane !== this.pane;
    this.place(isEmpty ? undefined : pane);
    if (!isEmpty) await pane.update();
    else if (!selection.filtered) fill(this.notice, "There are no samples of this event.");
    else {
      const link = h("a", { href: state.href(NO_FILTERS) }, "Remove them");
      fill(this.notice, "No sample passes the filters. ", link);
    }
    const { activeElement: active } = document;
    if (active === document.body || (isNew && !active?.matches(TYPING))) this.focusPane();
  }

  /** Panes stay in the page, which keeps how far they were scrolled. */
  private place(pane: Pane | undefined): void {
    if (this.pane && this.pane !== pane) this.pane.element.hidden = true;
    this.pane = pane;
    this.notice.hidden = !!pane;
    if (!pane) return;
    pane.element.hidden = false;
    if (!pane.element.isConnected) this.main.append(pane.element);
  }

  private focusPane(): void {
    (document.activeElement as HTMLElement | null)?.blur();
    this.pane?.focus?.();
  }

  private header(): HTMLElement {
    const target = printable(this.app.profile.facts.target);
    return h(
      "header",
      "",
      h("span", "brand", "Scorch"),
      this.tabs,
      h("span", { class: "target clip dim", title: target }, target),
      this.warnings,
      h("span", { id: "host-actions" }),
      h(
        "button",
        { class: "quiet", title: "Light or dark (t)", onclick: () => this.switchTheme() },
        "Theme",
      ),
      h("button", { class: "quiet", title: "Help (?)", onclick: () => this.help() }, "Keys"),
    );
  }

  private updateHeader(view: View): void {
    const { views, state, selection, profile } = this.app;
    const tabs = views.map(({ id, title }) =>
      h("a", { href: state.href({ view: id }), "aria-current": id === view.id && "page" }, title),
    );
    fill(this.tabs, tabs);
    const { caveats } = selection;
    this.warnings.hidden = !caveats.length;
    this.warnings.href = state.href({ view: "summary", at: "caveats" });
    this.warnings.title = caveats.map(({ text }) => printable(text)).join("\n");
    fill(this.warnings, plural(caveats.length, "warning"));
    document.title = `${view.title} · ${printable(profile.facts.inputs[0].name)} · Scorch`;
  }

  private switchTheme(): void {
    switchTheme();
    void this.show();
  }

  private keyGroups(): [string, Key[]][] {
    const { views, state } = this.app;
    const open = (place: number): void =>
      state.go({ view: views[(place + views.length) % views.length].id });
    const pageKeys: Key[] = [
      {
        keys: views.slice(0, 9).map((_, place) => String(place + 1)),
        does: "Open that tab",
        run: (key) => open(+key - 1),
      },
      {
        keys: ["<", ">"],
        does: "Open the tab beside",
        run: (key) => open(views.indexOf(this.view) + (key === ">" ? 1 : -1)),
      },
      ...this.search.keys,
      { keys: ["t"], does: "Light or dark", run: () => this.switchTheme() },
      { keys: ["?"], does: "This help", run: () => this.help() },
    ];
    return [
      [this.view.title, this.pane?.keys ?? []],
      ["The selected function", this.inspector.keys],
      ["The page", pageKeys],
      [
        "Filters",
        [...this.filters.keys, ...(this.app.profile.facts.has_times ? timeKeys(this.app) : [])],
      ],
    ];
  }

  private help(): void {
    showHelp(this.keyGroups());
  }

  private press(event: KeyboardEvent): void {
    const target = event.target as Element;
    const isPressed =
      ["Enter", " "].includes(event.key) && target.closest("a, button, input, summary");
    if (target.id === "event" && event.key === "Escape") this.focusPane();
    else if (!target.closest(TYPING) && !isPressed)
      pressKey(
        this.keyGroups().flatMap(([, keys]) => keys),
        event,
      );
  }
}
