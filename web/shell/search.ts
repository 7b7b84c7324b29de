/** The search field, and the share of the samples that it matches. */
import { rowsByTotal } from "../data/selection";
import { fill, h } from "../ui/dom";
import { plural, shareText } from "../ui/format";
import type { Key } from "../ui/keys";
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
    leave: () => void,
  ) {
    const { state } = app;
    this.field = h("input", {
      id: "search",
      type: "search",
      placeholder: "Search functions  /",
      title: "A text or a regular expression. Capitals make it mind the case.",
      "aria-label": "Search functions",
      spellcheck: "false",
      autocomplete: "off",
      oninput: () => state[state.get("search") ? "adjust" : "go"]({ search: this.field.value }),
      onkeydown: (event) => {
        if (event.key === "Enter") void this.step(1);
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

  /** Through the matches, from the heaviest. */
  private async step(step: number): Promise<void> {
    await this.app.search();
    const { matches, selection, state, fn } = this.app;
    const found = rowsByTotal(selection).filter((row) => matches?.[row.fn]);
    const place = found.findIndex((row) => row.fn === fn);
    const next = found[place < 0 ? 0 : (place + step + found.length) % found.length];
    if (next) state.adjust({ fn: next.fn, path: "", zoom: "" });
  }
}
