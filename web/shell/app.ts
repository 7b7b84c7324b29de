/** What every part of the page reads: the profile, and what the URL selects of it. */
import { findMatches, type Matches } from "../data/matching";
import type { Profile } from "../data/profile";
import { hasSection } from "../data/sections";
import { type Filter, moduleRows, type Range, Selection, wholeEvent } from "../data/selection";
import { isFunction } from "../data/trees";
import type { View } from "../views/view";
import { type Changes, State } from "./state";

export const NO_FILTERS: Changes = {
  time: "",
  threads: "",
  focus: "",
  ignore: "",
  module: "",
  region: "",
  slowest: "",
};

/** Seconds, as `--time` takes them. */
export function rangeValue({ from, to }: Range): string {
  return [from, to].map((ns) => String(+(ns / 1e9).toFixed(6))).join("-");
}

const FILL_COUNT = 7;

/** The heaviest modules get the colours. */
function chooseFills(whole: Selection): Map<string, string> {
  const fills = new Map([["", "--fill-other"]]);
  let used = 0;
  for (const { module, kernel } of [...moduleRows(whole), ...whole.profile.functions]) {
    if (fills.has(module)) continue;
    if (kernel) fills.set(module, "--fill-kernel");
    else fills.set(module, used < FILL_COUNT ? `--fill-${used++}` : "--fill-other");
  }
  return fills;
}

export class App {
  readonly state: State;
  /** Those that have something to show. */
  views: View[] = [];
  /** Of the search that is shown. */
  found?: Matches;
  private readonly fills: Map<string, string>;
  private latest: Selection;

  constructor(
    readonly profile: Profile,
    onChange: () => void,
  ) {
    const { inputs, events } = profile.facts;
    const stamp = [inputs[0].started_unix_ms, profile.functions.length, events[0].samples];
    this.state = new State(stamp.join(), onChange);
    this.latest = new Selection(profile, wholeEvent(profile.facts.event));
    this.fills = chooseFills(this.latest);
  }

  /** The same object until a filter changes. */
  get selection(): Selection {
    const filter = this.filter();
    if (JSON.stringify(filter) !== JSON.stringify(this.latest.filter))
      this.latest = new Selection(this.profile, filter);
    return this.latest;
  }

  /** A module's colour token, whatever the filters are. */
  fillOf(module: string): string {
    return this.fills.get(module) ?? "--fill-other";
  }

  /** The selected function. To select one: `state.adjust({ fn })`. */
  get fn(): number | undefined {
    return this.functions("fn")[0];
  }

  /** By function, whether the search matches its name; the same array until the search changes. */
  get matches(): Uint8Array | undefined {
    return this.found?.marked;
  }

  /** Brings `found` up to the URL, unless the search changes meanwhile. */
  async search(): Promise<void> {
    const text = this.state.get("search");
    const found = text ? await findMatches(this.profile.functions, text) : undefined;
    if (text === this.state.get("search")) this.found = found;
  }

  /** A range of time in the URL, within the run and in whole steps. */
  range(key: string): Range | undefined {
    const { step_ns: step, end_ns: duration } = this.profile.facts;
    const [from, to] = this.state
      .get(key)
      .split("-")
      .map((seconds) => Math.min(duration, Math.round((+seconds * 1e9) / step) * step));
    return from < to ? { from, to } : undefined;
  }

  private functions(key: string): number[] {
    return this.state.numbers(key, this.profile.functions.length).filter(isFunction);
  }

  private filter(): Filter {
    const { state } = this;
    const { facts, functions } = this.profile;
    const wanted = state.get("module");
    const inModule = wanted ? functions.findIndex(({ module }) => module === wanted) : -1;
    const event = facts.events.findIndex(({ name }) => name === state.get("event"));
    const [kind] = state.numbers("region", facts.regions.length);
    const [slowest = 0] = state.numbers("slowest", 2 ** 31);
    return {
      ...wholeEvent(event < 0 ? facts.event : event),
      inlines: state.get("inlined") !== "no",
      own: state.get("own") ? state.get("own") === "yes" : facts.own,
      time: this.range("time"),
      threads: state.numbers("threads", 2 ** 31),
      focus: this.functions("focus"),
      ignore: this.functions("ignore"),
      modules: inModule < 0 ? [] : [inModule],
      region: facts.regions[kind]?.is_mark === false ? [kind, slowest] : undefined,
      swapped: hasSection("old") ? state.get("swapped") === "yes" : undefined,
    };
  }
}
