/** Answers that are the JSON of `scorch report`, with the page's filters. */
import { printable } from "../ui/format";
import { askJson } from "./engine";

export interface Caveat {
  code: string;
  text: string;
  hint: string | null;
}

export interface Finding {
  code: string;
  text: string;
  /** The number that the text starts with, or "". */
  figure: string;
  advice: string | null;
  estimated: boolean;
  /** Its line and function, in words. */
  place: string | null;
  line: number;
  /** A recording that would tell more. */
  command: string | null;
  /** Where its detail is, and the row there. */
  view: string;
  subject: string | null;
}

export interface Report<Row> {
  event: string;
  total_samples: number;
  /** How far chance can move a share, if there are too few samples; otherwise 0. */
  margin: number;
  caveats: Caveat[];
  rows: Row[];
  /** Whether rows were left out of the page. */
  isCut: boolean;
}

/** A line of source, by the name of its innermost function. */
export interface Place {
  function: string;
  file: string;
  line: number;
}

/** As PAGE_ROWS in src/engine/query.h. A report with more rows has just one more, to say so. */
export const ROW_LIMIT = 5000;

export function makePrintable<T extends object>(holder: T): T {
  for (const [key, value] of Object.entries(holder) as [string, unknown][]) {
    if (typeof value === "string" && key !== "hint") Reflect.set(holder, key, printable(value));
    else if (value && typeof value === "object") makePrintable(value);
  }
  return holder;
}

export function askReport<T extends Report<object>>(name: string, view = ""): T {
  return withinLimit(makePrintable(askJson<T>(name, [], view)));
}

export function withinLimit<T extends Report<object>>(report: T): T {
  return {
    ...report,
    rows: report.rows.slice(0, ROW_LIMIT),
    isCut: report.rows.length > ROW_LIMIT,
  };
}
