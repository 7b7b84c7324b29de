/** Data objects, as `scorch report --view memory` has them. */
import type { Place, Placed, Report } from "./reports";
import { type Amount, heavierFirst } from "./selection";
import { analysis, groupsOf, type Part, rowsWith, sumOf, type Term } from "./tally";

/** As in src/analysis/memory.c. */
const LEAST_VOTING_PART = 5;

export interface Use {
  samples: number;
  /** Of an object, in all; of a field or line, in its object. */
  share: number;
}

export interface Pattern {
  pattern: string | null;
  stride: number | null;
}

interface Field {
  name: string;
  type: string;
  offset: number;
  size: number;
}

export interface DataObject extends Use, Pattern {
  object: string;
  kind: string;
  size: number;
  write_samples: number;
  page_faults: number;
  fields: (Use & Field)[];
  lines: (Use & Pattern & Place)[];
  /** Null where the selected accesses have another pattern than the one that it was for. */
  advice: string | null;
  /** These are there only if the processor measured them. */
  levels?: Record<string, number>;
  load_samples: number;
  store_samples: number;
  store_share: number;
  mean_latency_cycles: number | null;
  remote_samples: number;
  tlb_miss_samples: number;
  contended_samples: number;
}

export type Fault = Place & Placed & { object: string | null; samples: number; faults: number };

export interface Memory extends Report<DataObject> {
  method: "hardware" | "estimated";
  share_of: "page-faults" | "latency" | "stores" | "cpu-time";
  located_share: number;
  unknown_share: number;
  own_samples: number;
  total_samples: number;
  heap_note: string | null;
  page_faults: Fault[];
}

/** A fault has a place and an object; a located access has all but the object. */
interface MemoryTerm extends Term, Pattern {
  is: "total" | "located" | "unknown" | "own" | "fault" | "latency" | "store" | "any-store";
  place: Place;
  object: string | null;
  field?: Field;
  writes: boolean;
  level: string;
  remote: boolean;
  tlb_miss: boolean;
  contended: boolean;
}

type Parts = Part<MemoryTerm>[];

function only(role: MemoryTerm["is"], parts: Parts): Parts {
  return parts.filter(({ term }) => term.is === role);
}

function heaviestGroups(parts: Parts, key: (term: MemoryTerm) => unknown): [Parts, Amount][] {
  return groupsOf(parts, ({ term }) => JSON.stringify(key(term)))
    .map((group): [Parts, Amount] => [group, sumOf(group)])
    .sort(([, a], [, b]) => heavierFirst(a, b));
}

/** The heaviest, unless too few of the samples have one. */
function patternOf(accesses: Parts): Pattern {
  const [best] = heaviestGroups(accesses, ({ pattern }) => pattern ?? undefined);
  const unknown = sumOf(accesses, ({ pattern }) => !pattern).weight;
  if (!best || best[1].weight <= unknown / LEAST_VOTING_PART)
    return { pattern: null, stride: null };
  const [[[{ term }]]] = heaviestGroups(best[0], ({ stride }) => stride);
  return { pattern: term.pattern, stride: term.stride };
}

function narrowObject(row: DataObject, parts: Parts, total: Amount, allStores: Amount): DataObject {
  const accesses = only("located", parts);
  const all = sumOf(accesses);
  const use = ({ samples, weight }: Amount, of = all): Use => ({
    samples,
    share: weight / of.weight || 0,
  });
  const count = (test: (term: MemoryTerm) => boolean): number => sumOf(accesses, test).samples;
  const latency = sumOf(only("latency", parts));
  const stores = sumOf(only("store", parts));
  const pattern = patternOf(accesses);
  const levels = Object.keys(row.levels ?? {});
  return {
    ...row,
    ...use(all, total),
    ...pattern,
    advice:
      pattern.pattern === row.pattern &&
      (row.pattern !== "strided" || pattern.stride === row.stride)
        ? row.advice
        : null,
    write_samples: count(({ writes }) => writes),
    page_faults: sumOf(only("fault", parts)).weight,
    fields: heaviestGroups(accesses, ({ field }) => field).map(([[{ term }], sum]) => ({
      ...term.field!,
      ...use(sum),
    })),
    lines: heaviestGroups(accesses, ({ place }) => place).map(([line, sum]) => ({
      ...line[0].term.place,
      ...use(sum),
      ...patternOf(line),
    })),
    levels:
      row.levels &&
      Object.fromEntries(levels.map((name) => [name, count(({ level }) => level === name)])),
    load_samples: all.samples - stores.samples,
    store_samples: stores.samples,
    store_share: use(stores, allStores).share,
    mean_latency_cycles: latency.samples ? latency.weight / latency.samples : null,
    remote_samples: count(({ remote }) => remote),
    tlb_miss_samples: count(({ tlb_miss }) => tlb_miss),
    contended_samples: count(({ contended }) => contended),
  };
}

function faultKey(fault: Fault): string {
  return JSON.stringify([fault.function, fault.file, fault.line, fault.object]);
}

export const memoryAnalysis = analysis<Memory, MemoryTerm>("memory", (whole, parts) => {
  const total = sumOf(only("total", parts));
  const allStores = sumOf(only("any-store", parts));
  const shareOf = (role: MemoryTerm["is"]): number =>
    sumOf(only(role, parts)).weight / total.weight || 0;
  const places = new Map(whole.page_faults.map((fault, place) => [faultKey(fault), place]));
  const faults = groupsOf(only("fault", parts), ({ term }) => term).map((own): Fault => {
    const [{ term }, { samples, weight }] = [own[0], sumOf(own)];
    const fault = { ...term.place, object: term.object, samples, faults: weight };
    return { ...fault, place: places.get(faultKey(fault)) };
  });
  return {
    ...whole,
    rows: rowsWith(whole.rows, parts)
      .map(([row, own]) => narrowObject(row, own, total, allStores))
      .filter(({ samples }) => samples)
      .sort((a, b) => b.share - a.share || b.samples - a.samples),
    total_samples: total.samples,
    located_share: shareOf("located"),
    unknown_share: shareOf("unknown"),
    own_samples: sumOf(only("own", parts)).samples,
    page_faults: faults.sort((a, b) => b.faults - a.faults),
  };
});
