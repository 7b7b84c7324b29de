/** What the page knows of its profile, whatever is selected: see src/engine/facts.c. */
import { printable } from "../ui/format";
import { askJson, askNumbers, startEngine } from "./engine";
import { hasSection, section } from "./sections";

/** The function that stands for the callers that are not known. */
export const TRUNCATED = 0;

export type Unit = "nanoseconds" | "bytes" | "events";

export interface EventFacts {
  name: string;
  unit: Unit;
  /** Such as "1,200 of cycles at 999 Hz". */
  sampling: string;
  is_cpu_time: boolean;
  /** Measured, so that the number of its samples means nothing. */
  is_of_waits: boolean;
  /** By a timer or a counter, and not at each wait or allocation. */
  is_sampled: boolean;
  is_wall_time: boolean;
  /** The event that the timeline's lanes show for it. */
  lane_event: number;
  /** Whether chance has no part in its shares, however few the samples. */
  is_exact: boolean;
  estimated: boolean;
  scaled: boolean;
  samples: number;
}

export interface Thread {
  /** Its number in the engine's profile. */
  id: number;
  name: string;
  tid: number;
  process: number;
  process_name: string;
  pid: number;
  input: number;
}

export interface Input {
  name: string;
  host: string;
  arch: string;
  kernel: string;
  cpu_model: string;
  cpus: number;
  started_unix_ms: number;
  rank?: number;
}

export interface Facts {
  target_kind: string;
  target: string;
  duration_ns: number;
  idle_ns: number | null;
  inputs: Input[];
  /** Whether the page was made with filters. */
  filtered: boolean;
  has_inlines: boolean;
  /** The page was made with --own. */
  own: boolean;
  /** The one to start with. */
  event: number;
  events: EventFacts[];
  /** The grain of time. A range of whole steps selects exactly. */
  step_ns: number;
  /** Where the timeline ends, after a whole number of steps. */
  end_ns: number;
  /** Folded stacks, for one, do not say when their samples were taken. */
  has_times: boolean;
  /** The views of `scorch report` that have something to show, each with the name of its event. */
  views: Record<string, string | undefined>;
  threads: Thread[];
  /** The names of the program's regions, the longest in total first, and then of its marks. */
  regions: { name: string; is_mark: boolean }[];
  /** From function 1 on. The module and the file are in `strings`. */
  functions: [
    name: string,
    module: number,
    file: number,
    line: number,
    kernel: 0 | 1,
    unnamed: 0 | 1,
    qualifier?: string,
  ][];
  strings: string[];
}

export interface Fn {
  name: string;
  /** As it is shown: a runtime's function that has namesakes gains its qualifier, as others have. */
  label: string;
  module: string;
  file: string;
  line: number;
  kernel: boolean;
  /** It has no symbol, and goes by its address or its module. */
  unnamed: boolean;
}

export interface Profile {
  facts: Facts;
  functions: Fn[];
}

export function qualified(name: string, qualifier?: string): string {
  return qualifier ? `${name} [${qualifier}]` : name;
}

export async function loadProfile(): Promise<Profile> {
  const [bytes] = await Promise.all([section("profile"), startEngine()]);
  askNumbers("open", [], bytes);
  if (hasSection("old")) askNumbers("open-old", [], await section("old"));
  const facts = askJson<Facts>("facts");
  const strings = facts.strings.map(printable);
  const name = "[truncated]";
  const functions: Fn[] = [
    { name, label: name, module: "", file: "", line: 0, kernel: false, unnamed: false },
  ];
  for (const [name, module, file, line, kernel, unnamed, qualifier] of facts.functions)
    functions.push({
      name: printable(name),
      label: printable(qualified(name, qualifier)),
      module: strings[module],
      file: strings[file],
      line,
      kernel: kernel === 1,
      unnamed: unnamed === 1,
    });
  return { facts, functions };
}
