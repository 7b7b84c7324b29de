/** Two runs side by side: see src/engine/comparison.c. */
import { askNumbers, askRows } from "./engine";
import type { Unit } from "./profile";
import { askReport, type Report } from "./reports";

export const OLD = 0;
export const NEW = 1;
export type Side = typeof OLD | typeof NEW;

interface Change {
  old_samples: number;
  new_samples: number;
  old_weight: number;
  new_weight: number;
  /** Null where there was none before. */
  change: number | null;
  significant: boolean;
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
}

export interface Diff extends Report<DiffRow>, Change {
  unit: Unit;
  compared: "weights" | "shares";
  old_text: string;
  new_text: string;
  total_text: string;
  functions_text: string;
  /** Also those past `rows`. `fn` is of the new run, or 0. `change` is as "+33%", or "". */
  all_rows: [name: string, verdict: string, fn: number, change: string][];
}

let diff: Diff | undefined;

export function askDiff(): Diff {
  return (diff ??= askReport<Diff>("comparison"));
}

export function rose({ change }: Change): boolean {
  return change === null || change > 0;
}

/** A call path of either run or of both. Its lists are by side. */
export class Frame {
  /** As a function of a call tree, but 1 + a row of the diff stands for the function. */
  readonly fn: number;
  /** Its row changed by more than noise, and its own part went the same way. */
  readonly showsChange: boolean;
  readonly self: number[];
  readonly total: number[];
  private readonly nodes: number[];
  private found?: Frame[];

  private constructor(
    numbers: Float64Array,
    at: number,
    readonly parent?: Frame,
  ) {
    const bySide = (offset: number): number[] => [numbers[at + offset], numbers[at + offset + 3]];
    this.fn = numbers[at];
    this.showsChange = !!numbers[at + 1];
    [this.nodes, this.self, this.total] = [2, 3, 4].map(bySide);
  }

  /** Without a parent, the root. */
  static ask(parent?: Frame): Frame[] {
    const frame = (numbers: Float64Array, at: number): Frame => new Frame(numbers, at, parent);
    return askRows("compared-children", parent?.nodes ?? [], 8, frame);
  }

  /** Negative for the root, and for the callers that are not known. */
  get row(): number {
    return this.fn - 1;
  }

  /** In one order for both runs. */
  children(): Frame[] {
    return (this.found ??= Frame.ask(this));
  }
}

/** The path of the row's heaviest call in one run; empty if it has none there. */
export function heaviestPathOfRow(side: Side, row: number): number[] {
  return [...askNumbers("compared-path", [side, row])];
}
