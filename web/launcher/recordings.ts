/** The list of recent recordings. Two that are ticked can be compared. */
import { fill, h } from "../ui/dom";
import { bytesText, plural, printable } from "../ui/format";
import { addressOf, remember } from "./server";

interface Listed {
  number: number;
  path: string;
  size: number;
  /** When the run began, or else when the file was written. */
  recorded_unix_ms: number;
  is_being_written: boolean;
  is_attached: boolean;
  target: string;
  host: string;
}

export interface Listing {
  host: string;
  folder: string;
  home: string | null;
  /** The latest file first. */
  recordings: Listed[];
  left_out: number;
}

export function shortPath(path: string, home: string | null): string {
  const isInHome = home && `${path}/`.startsWith(`${home}/`);
  return printable(isInHome ? `~${path.slice(home.length)}` : path);
}

function whenText(unixMs: number): string {
  const time = new Date(unixMs);
  const now = new Date();
  if (time.toDateString() === now.toDateString())
    return time.toLocaleTimeString([], { timeStyle: "short" });
  const year = time.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return time.toLocaleDateString([], { year, month: "short", day: "numeric" });
}

function origin(listed: Listed, listing: Listing): string {
  const folder = listed.path.slice(0, listed.path.lastIndexOf("/")) || "/";
  const parts = [
    listed.host && listed.host !== listing.host && `on ${listed.host}`,
    listed.is_attached ? `process ${listed.target}` : listed.target,
    folder !== listing.folder && `in ${shortPath(folder, listing.home)}`,
  ];
  return printable(parts.filter(Boolean).join(" · "));
}

export class RecordingList {
  private ticked: Listed[] = [];
  private readonly compare = h("span", "line");
  private readonly list = h("ul", { onkeydown: (event) => this.move(event) });
  private readonly rest = h("p", "dim");
  readonly element = h(
    "section",
    { id: "recordings", "aria-label": "Recent recordings" },
    h("div", "line", h("h2", "", "Recent recordings"), this.compare),
    this.list,
    this.rest,
  );

  show(listing: Listing): void {
    const { recordings, left_out } = listing;
    recordings.sort((a, b) => b.recorded_unix_ms - a.recorded_unix_ms);
    this.ticked = [];
    fill(
      this.list,
      recordings.map((listed) => this.item(listed, listing)),
    );
    const none = "None yet. Those in this folder appear here, and those that you make or open.";
    const more = `${plural(left_out, "older one")} left out. To open one: scorch view FILE`;
    fill(this.rest, !recordings.length && none, left_out > 0 && more);
    this.offerComparison(listing);
  }

  private item(listed: Listed, listing: Listing): HTMLElement {
    const name = printable(listed.path.slice(listed.path.lastIndexOf("/") + 1));
    const onchange = (): void => {
      this.ticked = this.ticked.filter((other) => other !== listed);
      if (tick.checked) this.ticked.push(listed);
      this.offerComparison(listing);
    };
    const tick = h("input", { type: "checkbox", "aria-label": `Compare ${name}`, onchange });
    const link = h(
      "a",
      {
        href: addressOf(listed.number),
        title: printable(`${listed.path} · ${listed.target}`),
        onclick: () => remember(listed.number),
      },
      h("span", "line", h("b", "clip", name), [
        listed.is_being_written && h("span", "tag", "still recording"),
      ]),
      h("span", "dim number", whenText(listed.recorded_unix_ms)),
      h("span", "dim clip mono", origin(listed, listing)),
      h("span", "dim number", bytesText(listed.size)),
    );
    return h("li", "", link, listing.recordings.length > 1 && tick);
  }

  private offerComparison({ recordings }: Listing): void {
    const ticked = recordings.filter((listed) => this.ticked.includes(listed));
    if (ticked.length !== 2) {
      fill(this.compare, recordings.length > 1 && h("span", "dim", "Tick two to compare"));
      return;
    }
    const href = addressOf(ticked[0].number, ticked[1].number);
    fill(
      this.compare,
      h("a", { id: "compare", class: "button", href }, "Compare older with newer"),
    );
  }

  private move(event: KeyboardEvent): void {
    const from = event.target as HTMLElement;
    const item = from.closest("li");
    const next = { ArrowDown: item?.nextElementSibling, ArrowUp: item?.previousElementSibling };
    const to = next[event.key as keyof typeof next]?.querySelector<HTMLElement>(from.tagName);
    if (!to) return;
    event.preventDefault();
    to.focus();
  }
}
