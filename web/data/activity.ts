/** The weight of samples along the time of a run, in equal bins: see src/engine/timeline.c. */
import { askNumbers, list } from "./engine";
import type { Range } from "./selection";

/** What a thread did in a sample, in the order of `enum state`. */
export const STATES = [
  "running",
  "spinning",
  "lost",
  "idle",
  "lock",
  "io",
  "sleep",
  "preempted",
  "other",
];
/** Of `laneSums`. */
export const SUMS = [...STATES, "waiting", "all"];

export interface Bins extends Range {
  count: number;
}

/**
 * Of some threads, or of all if there are none. Unless `passing`, no filter applies; otherwise those
 * on code do, and if it is a function, only the stacks that have it count; "spinning" keeps
 * those that spin.
 */
export function activity(
  event: number,
  threads: number[],
  { from, to, count }: Bins,
  passing: boolean | number | "spinning",
): Float64Array {
  const scope =
    typeof passing === "number" ? [2, passing] : [passing === "spinning" ? 3 : +passing];
  return askNumbers("activity", [event, ...list(threads), from, to, count, ...scope]);
}

/** The bins of each of STATES. */
export function wallTime(event: number, threads: number[], bins: Bins): Float64Array[] {
  const { from, to, count } = bins;
  const all = askNumbers("wall-time", [event, ...list(threads), from, to, count]);
  return STATES.map((_, state) => all.subarray(state * count, (state + 1) * count));
}

/** The most that any thread has in one bin. */
export function busiest(event: number, { from, to, count }: Bins): number {
  return askNumbers("busiest", [event, from, to, count])[0];
}

export function threadsWith(event: number): number[] {
  return [...askNumbers("lanes", [event])];
}

/** By index in SUMS, within the selection's time and filters on code. */
export function laneSums(event: number, threads: number[]): Float64Array {
  return askNumbers("lane-sums", [event, ...list(threads)]);
}

/** By bin, the longest instance of one of the facts' `regions` in the selected threads. */
export function regionBins(kind: number, { from, to, count }: Bins): Float64Array {
  return askNumbers("region-bins", [kind, from, to, count]);
}
