/** The search field, and the share of the samples that it matches. */
import { rowsByTotal } from "../data/selection";
import { fill, h } from "../ui/dom";
import { plural, shareText } from "../ui/format";
import type { Key } from "../ui/keys";
import type { Pane } from "../views/view";
import type { App } from "./app";

export class Search {
  readonly element: HTMLElement;
  readonly keys: Key[] = [
    { keys: ["/"], does: "Search for functions", run: () => this.begin() },
    {
      keys: ["n", "N"],
      does: "Select the next or the previous match",
      run: (key) => void this.step(key === "n" ? 1 : -1),
    },
  ];
  private readonly result = h("output", { id: "matched" });
  private readonly field: HTMLInputElement;

  /** `leave` gives the keyboard back to the view. */
  constructor(
    private readonly app: App,
    private readonly pane: () => Pane | undefined,
    leave: () => void,
  ) {
    const { state } = app;
    this.field = h("input", {
      id: "search",
      type: "search",
      placeholder: "Search functions  /",
      title: "A part of a name, a module or a regular expression. Capitals make it mind the case.",
      "aria-label": "Search functions",
      spellcheck: "false",
      autocomplete: "off",
      oninput: () => state[state.get("search") ? "adjust" : "go"]({ search: this.field.value }),
      onkeydown: (event) => {
        if (event.key === "Enter") void this.step(1, true);
        else if (event.key === "Escape") state.go({ search: "" });
        else return;
        event.preventDefault();
        leave();
      },
    });
    this.element = h("div", "search", this.result, this.field);
  }

  update(): void {
    const { matches, found, selection, state } = this.app;
    if (this.field.value !== state.get("search")) this.field.value = state.get("search");
    if (!matches) return fill(this.result);
    const { amount, count } = selection.search(matches);
    const share = shareText(selection.share(amount));
    this.result.title = "Of the samples, those that have a match anywhere in their stack";
    fill(
      this.result,
      found?.isTooSlow && "Too slow as a pattern. As a text: ",
      count ? [h("mark", "", share), ` in ${plural(count, "function")}`] : "No match",
    );
  }

  private begin(): void {
    this.field.focus();
    this.field.select();
  }

  /** Through the matches: that of exactly this name, and then from the heaviest. */
  private async step(step: number, closer = false): Promise<void> {
    await this.app.search();
    const { matches, selection, state, fn, profile } = this.app;
    const isExact = (one: number): boolean =>
      [profile.functions[one].name, profile.functions[one].label].includes(state.get("search"));
    const all = rowsByTotal(selection)
      .map((row) => row.fn)
      .filter((one) => matches?.[one])
      .sort((a, b) => +isExact(b) - +isExact(a));
    // The zoom stays for as long as it has another match.
    const near = all.filter(this.pane()?.hasInZoom?.() ?? (() => true));
    const found = near.some((one) => one !== fn) ? near : all;
    if (!found.length) return;
    const place = closer ? -1 : found.indexOf(fn ?? -1);
    const next = found[place < 0 ? 0 : (place + step + found.length) % found.length];
    const changes = this.pane()?.toMatch?.(next, closer) ?? { fn: next, path: "" };
    const keepsZoom = (changes.zoom ?? state.get("zoom")) === state.get("zoom");
    state[keepsZoom ? "adjust" : "go"](changes);
  }
}
