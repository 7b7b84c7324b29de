/** The event, the filters in force, and what 100% stands for. */
import { threadsWith } from "../data/activity";
import type { Profile } from "../data/profile";
import type { Selection } from "../data/selection";
import { type Child, fill, h } from "../ui/dom";
import { plural, printable, shareText } from "../ui/format";
import type { Key } from "../ui/keys";
import { nameWithin } from "../ui/names";
import { rangeText } from "../ui/time_axis";
import { nameOf, threadName, weightOf } from "../views/function_cell";
import { fewSamplesTag, oneRunTag } from "../views/report_parts";
import type { View } from "../views/view";
import { type App, NO_FILTERS } from "./app";
import type { Changes } from "./state";

/** By their name, where they are one thread, or are of one process. */
function threadsText({ profile, selection }: App, threads: number[]): string {
  const picked = new Set(threads);
  const known = profile.facts.threads.filter(({ id }) => picked.has(id));
  if (threads.length === 1 && known.length) return `Thread ${threadName(known[0])}`;
  const processes = new Set(known.map(({ process }) => process));
  const drawn = new Set(threadsWith(selection.event.lane_event));
  const areWhole = profile.facts.threads.every(
    ({ id, process }) => picked.has(id) || !processes.has(process) || !drawn.has(id),
  );
  const count = plural(threads.length, "thread");
  if (processes.size !== 1)
    return processes.size && areWhole ? plural(processes.size, "process") : count;
  const name = threadName({ ...known[0], name: known[0].process_name, tid: known[0].pid });
  return areWhole ? `Process ${name}` : `${count} of ${name}`;
}

function chips(app: App): Child {
  const { time, threads, focus, ignore, modules, region } = app.selection.filter;
  const chip = (text: string, without: Changes): Child =>
    h(
      "a",
      { class: "chip", href: app.state.href(without), title: `Remove the filter: ${text}` },
      h("span", "clip", text),
    );
  const functions = (word: string, key: string, list: number[]): Child =>
    list.map((fn) =>
      chip(`${word} ${nameWithin(nameOf(app, fn), 170)}`, {
        [key]: list.filter((other) => other !== fn).join("."),
      }),
    );
  return [
    time && chip(rangeText(time), { time: "" }),
    threads.length > 0 && chip(threadsText(app, threads), { threads: "" }),
    modules.map((fn) => chip(`In ${app.profile.functions[fn].module}`, { module: "" })),
    region &&
      chip(
        `${region[1] ? `Slowest ${region[1]} of` : "Region"} ${printable(app.profile.facts.regions[region[0]].name)}`,
        { region: "", slowest: "" },
      ),
    functions("With", "focus", focus),
    functions("Without", "ignore", ignore),
  ];
}

function scopeText(app: App): string {
  const { event, total, filtered, shareOfAll } = app.selection;
  const weight = weightOf(app, total.weight) + (event.unit === "events" ? " events" : "");
  const samples = event.is_of_waits ? "" : ` in ${plural(total.samples, "sample")}`;
  const isPart = (filtered || app.profile.facts.filtered) && event.samples > 0;
  const part = isPart ? `, ${shareText(shareOfAll)} of all` : "";
  return `100% is ${weight}${samples}${part}`;
}

function wholeRecordingNote(app: App): Child {
  const what = app.profile.facts.filtered ? "all that the page holds" : "the whole recording";
  return h("span", "dim", `This view is of ${what}`);
}

function tag(text: string, title: string): Child {
  return h("span", { class: "tag doubt", title }, text);
}

function pageFilterTag({ facts }: Profile): Child {
  return facts.filtered && tag("filtered", "The page was made with filters, and holds no more");
}

function doubts({ event, margin, profile, filter }: Selection): Child {
  return [
    event.estimated && tag("estimated", "The summary says how"),
    event.scaled && tag("scaled up", "The counter was shared with other events"),
    pageFilterTag(profile),
    !!filter.time &&
      event.is_of_waits &&
      tag("by start", "A wait, or a piece of up to half a second, counts whole where it starts"),
    fewSamplesTag(margin),
  ];
}

export class FilterBar {
  readonly element = h("div", { id: "filters" });
  readonly keys: Key[];

  constructor(private readonly app: App) {
    const { facts } = app.profile;
    const nextEvent = (): void =>
      this.chooseEvent((app.selection.filter.event + 1) % facts.events.length);
    this.keys = [
      { keys: ["e"], does: "Switch to the next event", run: nextEvent },
      { keys: ["i"], does: "Show or hide inlined functions", run: () => this.toggleInlines() },
      { keys: ["o"], does: "Show only your own code, or all", run: () => this.toggleOwn() },
      { keys: ["r"], does: "Remove all filters", run: () => app.state.go(NO_FILTERS) },
    ];
  }

  update(view: View): void {
    const { app } = this;
    const { selection } = app;
    if (view.filters === "of-code") {
      const switches = [this.eventSwitch(), this.inlineSwitch(), this.ownSwitch()];
      return fill(
        this.element,
        switches,
        chips(app),
        oneRunTag(selection),
        pageFilterTag(app.profile),
      );
    }
    if (view.filters === "own-events") {
      const scope = selection.filtered ? chips(app) : wholeRecordingNote(app);
      return fill(this.element, this.inlineSwitch(), scope, pageFilterTag(app.profile));
    }
    fill(
      this.element,
      this.eventSwitch(),
      this.inlineSwitch(),
      this.ownSwitch(),
      chips(app),
      h("span", { id: "scope", class: "dim" }, scopeText(app)),
      doubts(selection),
    );
  }

  private inlineSwitch(): Child {
    const { profile, selection } = this.app;
    const box = h("input", {
      type: "checkbox",
      checked: selection.filter.inlines,
      onchange: () => this.toggleInlines(),
    });
    const title = "Show inlined functions as frames of their own (i)";
    return profile.facts.has_inlines && h("label", { title }, box, "Inlined");
  }

  private ownSwitch(): Child {
    const box = h("input", {
      type: "checkbox",
      checked: this.app.selection.filter.own,
      onchange: () => this.toggleOwn(),
    });
    const title = "Charge libraries and runtimes to the nearest caller in your own code (o)";
    return h("label", { title }, box, "Own code");
  }

  private eventSwitch(): Child {
    const { event: chosen, profile } = this.app.selection;
    const { events } = profile.facts;
    if (events.length === 1) return h("b", { title: chosen.sampling }, printable(chosen.name));
    const list: HTMLSelectElement = h(
      "select",
      {
        id: "event",
        "aria-label": "Event",
        title: `${chosen.sampling} (e)`,
        onchange: () => this.chooseEvent(list.selectedIndex),
      },
      events.map((event) => h("option", { selected: event === chosen }, printable(event.name))),
    );
    return list;
  }

  private chooseEvent(event: number): void {
    const { facts } = this.app.profile;
    this.app.state.go({ event: event === facts.event ? "" : facts.events[event].name });
  }

  private toggleOwn(): void {
    const { profile, selection, state } = this.app;
    const wanted = !selection.filter.own;
    const own = wanted === profile.facts.own ? "" : wanted ? "yes" : "no";
    state.go({ own, zoom: "", path: "" });
  }

  private toggleInlines(): void {
    const inlined = this.app.selection.filter.inlines ? "no" : "";
    this.app.state.go({ inlined, zoom: "", path: "" });
  }
}
