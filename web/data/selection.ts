/** The samples that pass the page's filters. The engine holds one selection at a time. */
import { askJson, askNumbers, askRows, list } from "./engine";
import type { EventFacts, Profile } from "./profile";
import { type Caveat, makePrintable } from "./reports";

/** Shares come from weights; counts are samples. */
export interface Amount {
  weight: number;
  samples: number;
}

/** In nanoseconds; `to` is past the end. */
export interface Range {
  from: number;
  to: number;
}

/** A sample must pass every part, and any one item of a list. An empty list passes all. */
export interface Filter {
  event: number;
  inlines: boolean;
  /** Libraries and runtimes count for the nearest caller in own code. */
  own: boolean;
  time?: Range;
  threads: number[];
  /** Functions: one of them is in the stack. */
  focus: number[];
  /** Functions: none of them is in the stack. */
  ignore: number[];
  /** Functions: the module of one of them was running. */
  modules: number[];
  /** One of the facts' `regions`, and how many of its slowest instances, or 0 for all. */
  region?: [kind: number, slowest: number];
  /** In a comparison, the page's own profile is the old side. */
  swapped?: boolean;
}

export function wholeEvent(event: number): Filter {
  return { event, inlines: true, own: false, threads: [], focus: [], ignore: [], modules: [] };
}

export function amountAt(numbers: Float64Array, at: number): Amount {
  return { weight: numbers[at], samples: numbers[at + 1] };
}

interface Selected extends Amount {
  share_of_all: number;
  margin: number;
  caveats: Caveat[];
}

export class Selection {
  private static latest?: Selection;
  readonly event: EventFacts;
  readonly total: Amount;
  /** Of the event's samples before any filter, also one that the page was made with. */
  readonly shareOfAll: number;
  /** How far chance can move a share, if there are too few samples; otherwise 0. */
  readonly margin: number;
  readonly caveats: Caveat[];
  private searched?: { marked: Uint8Array; amount: Amount; count: number };

  constructor(
    readonly profile: Profile,
    readonly filter: Filter,
  ) {
    const { event, inlines, own, time, threads, focus, ignore, modules, region } = filter;
    const lists = [threads, focus, ignore, modules].flatMap(list).concat(region ?? []);
    const range = [time?.from ?? 0, time?.to ?? 0];
    const answer = askJson<Selected>("select", [event, +inlines, +own, ...range, ...lists]);
    if (filter.swapped !== undefined) askNumbers("swap", [+filter.swapped]);
    this.event = profile.facts.events[event];
    this.total = answer;
    this.shareOfAll = answer.share_of_all;
    this.margin = answer.margin;
    this.caveats = answer.caveats;
    Selection.latest = this;
  }

  /** A pane that is out of sight may still hold an earlier one, which the engine has forgotten. */
  get isLatest(): boolean {
    return this === Selection.latest;
  }

  /** Whether the page's own filters could have left samples out. */
  get filtered(): boolean {
    const { time, threads, focus, ignore, modules, region } = this.filter;
    return !!time || !!region || threads.length + focus.length + ignore.length + modules.length > 0;
  }

  share(amount: Amount): number {
    return this.total.weight ? amount.weight / this.total.weight : 0;
  }

  /** Tells the engine of a search. Gives the samples with a match, and how many functions match. */
  search(marked: Uint8Array): { amount: Amount; count: number } {
    if (this.searched?.marked !== marked) {
      const functions: number[] = [];
      marked.forEach((matches, fn) => matches && fn && functions.push(fn));
      const answer = askNumbers("search", functions);
      this.searched = { marked, amount: amountAt(answer, 0), count: answer[2] };
    }
    return this.searched;
  }

  /** The function with the most weight of its own: of the marked ones, if any has samples. */
  hottest(marked?: Uint8Array): number | undefined {
    if (marked) this.search(marked);
    return askNumbers("hottest", [+!!marked])[0];
  }
}

/** Makes a function of a selection ask only once for each. */
export function oncePerSelection<T>(
  make: (selection: Selection) => T,
): (selection: Selection) => T {
  const made = new WeakMap<Selection, T>();
  return (selection) => {
    if (!made.has(selection)) made.set(selection, make(selection));
    return made.get(selection) as T;
  };
}

export interface FlatRow {
  fn: number;
  /** Where it was the leaf. */
  self: Amount;
  /** Where it was anywhere in the stack; recursion counts once. */
  total: Amount;
  /** In every sample. */
  inlined: boolean;
  hasCallers: boolean;
}

function functionRows(byTotal: boolean): FlatRow[] {
  return askRows("functions", [+byTotal], 7, (numbers, at) => ({
    fn: numbers[at],
    self: amountAt(numbers, at + 1),
    total: amountAt(numbers, at + 3),
    inlined: !!numbers[at + 5],
    hasCallers: !!numbers[at + 6],
  }));
}

export const rowsBySelf = oncePerSelection(() => functionRows(false));
export const rowsByTotal = oncePerSelection(() => functionRows(true));

/** `key` is a function or a thread. */
export interface Ranked extends Amount {
  key: number;
  module: string;
  kernel: boolean;
  inlined: boolean;
}

export interface Ranking {
  rows: Ranked[];
  rest: Amount & { count: number };
}

/** The modules that were running, heaviest first. */
export const moduleRows = oncePerSelection(
  () => makePrintable(askJson<{ modules: Ranking }>("modules")).modules.rows,
);
