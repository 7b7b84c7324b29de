/** Two runs side by side: see src/engine/comparison.c. */
import { askJson, askNumbers, askRows } from "./engine";
import { qualified, TRUNCATED, type Unit } from "./profile";
import { makePrintable, type Report, withinLimit } from "./reports";
import { oncePerSelection, type Selection } from "./selection";

export const OLD = 0;
export const NEW = 1;
export type Side = typeof OLD | typeof NEW;

export interface Verdict {
  /** Null where there was none before. */
  change: number | null;
  significant: boolean;
}

interface Change extends Verdict {
  old_samples: number;
  new_samples: number;
  old_weight: number;
  new_weight: number;
}

export interface DiffRow extends Change {
  name: string;
  module: string;
  file: string;
  old_share: number;
  new_share: number;
  presence: "both" | "old" | "new";
  old_total_weight: number;
  new_total_weight: number;
  total_change: number | null;
  total_significant: boolean;
}

/** The elapsed time, the CPU time or the sampled total, in words. */
export interface Whole extends Verdict {
  title: string;
  old: string;
  new: string;
  change_text: string;
  interval: string;
  verdict: string;
}

interface Answer extends Report<DiffRow>, Change {
  unit: Unit;
  compared: "weights" | "shares";
  old_runs: number;
  new_runs: number;
  /** The time is that of the first run, or 0. */
  sides: { text: string; started_unix_ms: number }[];
  wholes: Whole[];
  total_text: string;
  functions_text: string;
  /** The row of the function that explains most of the change. */
  cause_row?: number;
  all_rows: [number, string, string, string, string, string, string][];
}

/** A row as the text of `scorch diff` has it. Changes are as "+33%", or "". */
export interface RowWords {
  /** It lasts from one filter to the next, and is the page's own function if it has one. */
  id: number;
  place: number;
  name: string;
  label: string;
  verdict: string;
  change: string;
  interval: string;
  totalChange: string;
}

export interface Diff extends Answer {
  selection: Selection;
  /** Also for those past `rows`. */
  words: RowWords[];
}

/** Why there is no comparison under the present filters. */
export interface NoDiff {
  problem: string;
  hint: string | null;
}

export const diffOf = oncePerSelection((selection): Diff | NoDiff => {
  const answer = makePrintable(askJson<Answer | NoDiff>("comparison"));
  if ("problem" in answer) return answer;
  const words = answer.all_rows.map(
    ([id, name, file, verdict, change, interval, totalChange], place): RowWords => {
      const label = qualified(name, file);
      return { id, place, name, label, verdict, change, interval, totalChange };
    },
  );
  return { ...withinLimit(answer), selection, words };
});

export function rose({ change }: Verdict): boolean {
  return change === null || change > 0;
}

/** For a key of the engine's trees, which is 1 + a row. */
function idOf(diff: Diff, key: number): number {
  return key > TRUNCATED ? diff.words[key - 1].id : key;
}

/** A call path of either run or of both. Its lists are by side. */
export class Frame {
  /** As a function of a call tree, but the `id` of a row stands for the function. */
  readonly fn: number;
  /** Negative for the root, and for the callers that are not known. */
  readonly row: number;
  /** Its row changed by more than noise, and its own part went the same way. */
  readonly showsChange: boolean;
  readonly self: number[];
  readonly total: number[];
  private readonly nodes: number[];
  private found?: Frame[];

  private constructor(
    private readonly diff: Diff,
    numbers: Float64Array,
    at: number,
    readonly parent?: Frame,
  ) {
    const bySide = (offset: number): number[] => [numbers[at + offset], numbers[at + offset + 3]];
    this.fn = idOf(diff, numbers[at]);
    this.row = numbers[at] - 1;
    this.showsChange = !!numbers[at + 1];
    [this.nodes, this.self, this.total] = [2, 3, 4].map(bySide);
  }

  /** Without a parent, the root. */
  static ask(diff: Diff, parent?: Frame): Frame[] {
    if (!diff.selection.isLatest) return [];
    const frame = (numbers: Float64Array, at: number): Frame =>
      new Frame(diff, numbers, at, parent);
    return askRows("compared-children", parent?.nodes ?? [], 8, frame);
  }

  /** In one order for both runs. */
  children(): Frame[] {
    return (this.found ??= Frame.ask(this.diff, this));
  }
}

/** The path of the row's heaviest call in one run; empty if it has none there. */
export function heaviestPathOfRow(diff: Diff, side: Side, row: number): number[] {
  return [...askNumbers("compared-path", [side, row])].map((key) => idOf(diff, key));
}
