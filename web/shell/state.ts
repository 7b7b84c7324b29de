/** All that the user chose, kept in the URL's fragment, so that Back and shared links work. */

/** An empty or undefined value removes its key. */
export type Changes = Record<string, string | number | undefined>;

/** These mean something to one view only, and stay behind when it is left. */
const OF_THE_VIEW: Changes = { zoom: "", path: "", sort: "", at: "" };

/** These mean the same for any profile. Functions, threads and times belong to one. */
const OF_ANY_PROFILE =
  /^(view|search|event|inlined|own|module|inverted|sort|code|callers|swapped)$/;

export class State {
  private values = new URLSearchParams();

  /** `stamp` tells this profile from another that a reload finds at the same address. */
  constructor(
    private readonly stamp: string,
    private readonly onChange: () => void,
  ) {
    this.read();
    addEventListener("hashchange", () => {
      this.read();
      onChange();
    });
  }

  /** "" if it is not set. A URL is anybody's to write, so check what comes back. */
  get(key: string): string {
    return this.values.get(key) ?? "";
  }

  /** The whole numbers below `limit` in a list such as "3.14.15". */
  numbers(key: string, limit = Infinity): number[] {
    const words = this.get(key).split(".");
    return words.filter((word) => /^\d{1,10}$/.test(word) && +word < limit).map(Number);
  }

  /** For a link to the present state with some changes. */
  href(changes: Changes): string {
    const values = new URLSearchParams(this.values);
    const leaves = "view" in changes && changes.view !== this.get("view");
    for (const [key, value] of Object.entries({ ...(leaves && OF_THE_VIEW), ...changes })) {
      if (value === undefined || value === "") values.delete(key);
      else values.set(key, String(value));
    }
    return `#${values.toString()}`;
  }

  /** A step that Back undoes. */
  go(changes: Changes): void {
    this.change(changes, "pushState");
  }

  /** For what changes with every key, such as the selected row: Back passes over it. */
  adjust(changes: Changes): void {
    this.change(changes, "replaceState");
  }

  private change(changes: Changes, how: "pushState" | "replaceState"): void {
    const href = this.href(changes);
    if (href === this.href({})) return;
    this.values = new URLSearchParams(href.slice(1));
    this.write(how, href);
    this.onChange();
  }

  private read(): void {
    const isOfAnother = history.state !== null && history.state !== this.stamp;
    const entries = [...new URLSearchParams(location.hash.slice(1))];
    this.values = new URLSearchParams(
      entries.filter(([key]) => !isOfAnother || OF_ANY_PROFILE.test(key)),
    );
    this.write("replaceState", isOfAnother ? this.href({}) : undefined);
  }

  private write(how: "pushState" | "replaceState", href?: string): void {
    try {
      history[how](this.stamp, "", href);
    } catch {
      // Safari refuses past a hundred changes in some seconds. The next change catches up.
    }
  }
}
