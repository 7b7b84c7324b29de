/** The section that src/output/page/facts.c writes. */

export type Unit = "nanoseconds" | "bytes" | "events";

export interface Caveat {
  code: string;
  text: string;
  hint: string | null;
}

export interface EventFacts {
  name: string;
  unit: Unit;
  /** Such as "1,200 of cycles at 999 Hz". */
  sampling: string;
  is_cpu_time: boolean;
  /** Measured, so that the number of its samples means nothing. */
  is_of_waits: boolean;
  /** Whether chance has no part in its shares, however few the samples. */
  is_exact: boolean;
  estimated: boolean;
  scaled: boolean;
  samples: number;
  weight: number;
  /** Before the filters that the page was made with. */
  unfiltered_weight: number;
  /** As in `scorch report --format json`. */
  cpu_time: Record<string, number> | null;
  caveats: Caveat[];
}

export interface Thread {
  /** Its index in the C profile. */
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
  duration_ns: number;
  rank?: number;
}

export interface Facts {
  target_kind: string;
  target: string;
  duration_ns: number;
  cpu_ns: number | null;
  idle_ns: number | null;
  paused_ns: number | null;
  exit_status?: number;
  signal?: number;
  inputs: Input[];
  /** Whether the page was made with filters. */
  filtered: boolean;
  /** The one to start with. */
  event: number;
  events: EventFacts[];
  threads: Thread[];
  /** From function 1 on. The module and the file are in `strings`. */
  functions: [name: string, module: number, file: number, line: number, kernel: 0 | 1][];
  strings: string[];
}
