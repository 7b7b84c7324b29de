/** Source and assembly, from the JSON of `scorch annotate`: see src/engine/source.c. */
import { printable } from "../ui/format";
import { askJson, askNumbers, askRows } from "./engine";
import type { Caveat } from "./reports";
import { section } from "./sections";
import { type Amount, amountAt } from "./selection";

interface Counts {
  samples: number;
  weight: number;
  total_samples: number;
  total_weight: number;
}

interface Annotation {
  self_samples: number;
  self_weight: number;
  total_samples: number;
  total_weight: number;
  caveats: Caveat[];
  files: { path: string; state: string; tab_columns: number }[];
  /** As read: what is inlined at a line follows that line. */
  lines: (Counts & {
    function: string;
    file: string;
    line: number;
    text: string;
    inlined_at: number | null;
  })[];
  parts: { name: string; inlined: boolean }[];
  instructions: (Counts & {
    address: string;
    size: number;
    text: string;
    flow: string;
    target?: string;
    target_name?: string;
    line_index: number | null;
    part: number;
  })[];
}

/** Why a function's code is not to be had. Without a `problem`, it was left out of the page. */
export interface Problem {
  problem?: string;
  hint: string | null;
}

export interface CodeSection {
  no_sources: boolean;
  /** How many functions it has. */
  held: number;
}

export async function loadCode(): Promise<CodeSection> {
  return askJson("open-source", [], await section("source"));
}

export function listingOf(fn: number): Listing | Problem {
  const answer = askJson<Annotation | Problem>("annotation", [fn]);
  return "lines" in answer ? new Listing(answer) : answer;
}

/** The hottest functions whose code the page has. */
export function offeredFunctions(): { fn: number; self: Amount }[] {
  return askRows("offered", [], 3, (numbers, at) => ({
    fn: numbers[at],
    self: amountAt(numbers, at + 1),
  }));
}

/** What the samples show an instruction of `fn` to call most, also through a pointer. */
export function calleeAt(fn: number, { index }: Instruction): number | undefined {
  return askNumbers("callee", [fn, index])[0];
}

export interface Counted {
  self: Amount;
  /** With what it calls and what is inlined at it; recursion counts once. */
  total: Amount;
}

/** A line as one call of a function has it: code that is inlined twice has its lines twice. */
export interface SourceLine extends Counted {
  /** The same under every filter, while its place among the lines is not. */
  id: number;
  function: string;
  file: string;
  /** 0 for code that has no line. */
  number: number;
  text?: string;
  /** The line at which its function is inlined. */
  caller?: SourceLine;
  inlined: SourceLine[];
}

export interface Instruction extends Counted {
  index: number;
  address: bigint;
  line?: SourceLine;
  text: string;
  targetName: string;
  /** Where it jumps to, or what it calls. */
  target?: bigint;
  isCall: boolean;
  /** Code of another function is left out before it. */
  afterGap: boolean;
}

/** An unbroken stretch of code: the function, its cold part, or one that it is inlined into. */
export interface Part {
  name: string;
  inlined: boolean;
  instructions: Instruction[];
}

function counted({ samples, weight, total_samples, total_weight }: Counts): Counted {
  return { self: { samples, weight }, total: { samples: total_samples, weight: total_weight } };
}

function expandTabs(text: string, columns: number): string {
  return text
    .split("\t")
    .reduce((done, next) => done + " ".repeat(columns - (done.length % columns)) + next);
}

function hash(text: string, seed: number): number {
  for (let i = 0; i < text.length; i++) seed = Math.imul(seed ^ text.charCodeAt(i), 0x1000193);
  return seed >>> 0;
}

export class Listing {
  readonly caveats: Caveat[];
  readonly lines: SourceLine[] = [];
  readonly instructions: Instruction[] = [];
  readonly parts: Part[];
  /** Here self includes what is inlined into the function. */
  readonly whole: Counted;

  constructor(annotation: Annotation) {
    const { self_samples: samples, self_weight: weight, files } = annotation;
    this.caveats = annotation.caveats;
    this.whole = counted({ ...annotation, samples, weight });
    this.parts = annotation.parts.map(({ name, inlined }) => ({
      name: printable(name),
      inlined,
      instructions: [],
    }));
    const withText = files.filter(({ state }) => state !== "missing");
    const tabs = new Map(withText.map(({ path, tab_columns }) => [path, tab_columns]));
    for (const line of annotation.lines) this.addLine(line, tabs.get(line.file));
    annotation.instructions.forEach((one, i, all) => this.addInstruction(one, all[i - 1]));
  }

  private addLine(line: Annotation["lines"][0], tabColumns: number | undefined): void {
    const caller = this.lines[line.inlined_at ?? -1] as SourceLine | undefined;
    const added: SourceLine = {
      ...counted(line),
      id: hash(`${line.function} ${line.file} ${line.line}`, caller?.id ?? 1),
      function: printable(line.function),
      file: printable(line.file),
      number: line.line,
      text: tabColumns && line.line ? printable(expandTabs(line.text, tabColumns)) : undefined,
      caller,
      inlined: [],
    };
    caller?.inlined.push(added);
    this.lines.push(added);
  }

  private addInstruction(one: Annotation["instructions"][0], before?: typeof one): void {
    const address = BigInt(one.address);
    const name = one.target_name ?? "";
    const added: Instruction = {
      ...counted(one),
      index: this.instructions.length,
      address,
      line: this.lines[one.line_index ?? -1],
      text: name ? one.text.slice(0, -` <${name}>`.length) : one.text,
      targetName: printable(name),
      target: one.target && one.flow !== "next" ? BigInt(one.target) : undefined,
      isCall: one.flow === "call",
      afterGap: before?.part === one.part && BigInt(before.address) + BigInt(before.size) < address,
    };
    this.instructions.push(added);
    this.parts[one.part].instructions.push(added);
  }
}

/** The line, after those at which it is inlined. */
export function chainOf(line: SourceLine | undefined): SourceLine[] {
  const chain = [];
  for (let at = line; at; at = at.caller) chain.push(at);
  return chain.reverse();
}

export function heaviest<T extends Counted>(items: T[]): T | undefined {
  let best: T | undefined;
  for (const item of items) if (!best || item.total.weight > best.total.weight) best = item;
  return best;
}
