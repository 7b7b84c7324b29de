/** The rows of the timeline: threads under their processes, each with a picture of its time. */
import {
  activity,
  type Bins,
  busiest,
  regionBins,
  STATES,
  threadsWith,
  wallTime,
} from "../data/activity";
import type { Profile, Thread } from "../data/profile";
import type { Range, Selection } from "../data/selection";
import { paint, prepare, type Texture, textured } from "../ui/canvas";
import { h } from "../ui/dom";
import { printable } from "../ui/format";
import { drawBins } from "../ui/time_axis";

const HEIGHT = 19;
const BIN_WIDTH = 2;
const MOST_REGIONS = 8;
const MOST_MARKS = 4;
/** From the bottom of a lane up. */
const ORDER = ["running", "spinning", "preempted", "lock", "io", "sleep", "other", "lost", "idle"];
const TEXTURES: Record<string, Texture> = {
  spinning: "crossed",
  preempted: "upright",
  lock: "rising",
  io: "falling",
  sleep: "level",
  other: "dots",
  lost: "crossed",
};

export interface Lane {
  key: string;
  name: string;
  /** Its pid or tid. */
  number: number;
  threads: number[];
  children: Lane[];
  /** In place of threads, it shows that one of the facts' `regions`. */
  region?: number;
}

/** Of the regions that take longest in all, and of some marks. */
export function regionLanes({ facts }: Profile): Lane[] {
  const lanes = facts.regions.map(({ name }, region): Lane => {
    return {
      key: `r${region}`,
      name: printable(name),
      number: 0,
      threads: [],
      children: [],
      region,
    };
  });
  const first = (marks: boolean, count: number): Lane[] =>
    lanes.filter((_, kind) => facts.regions[kind].is_mark === marks).slice(0, count);
  return [...first(false, MOST_REGIONS), ...first(true, MOST_MARKS)];
}

/** The event that the lanes show: wall time in place of its parts, if it was recorded. */
export function laneEvent({ profile, event }: Selection): { event: number; wall: boolean } {
  return { event: event.lane_event, wall: profile.facts.events[event.lane_event].is_wall_time };
}

/** A process of one thread is that thread's lane. */
export function makeLanes({ facts }: Profile, event: number): Lane[] {
  const threads = new Map(facts.threads.map((thread) => [thread.id, thread]));
  const processes = new Map<number, [Thread, Lane[]]>();
  for (const id of threadsWith(event)) {
    const thread = threads.get(id)!;
    const { name, tid: number, process } = thread;
    if (!processes.has(process)) processes.set(process, [thread, []]);
    const lane = { key: `t${id}`, name: printable(name), number, threads: [id] };
    processes.get(process)![1].push({ ...lane, children: [] });
  }
  return [...processes.values()].map(([{ process, process_name, pid, input }, children]) => {
    const { rank, name: file } = facts.inputs[input];
    const origin =
      facts.inputs.length < 2 ? "" : rank === undefined ? `${file}: ` : `rank ${rank}: `;
    if (children.length === 1)
      return { ...children[0], name: printable(origin) + children[0].name };
    return {
      key: `p${process}`,
      name: printable(origin + process_name),
      number: pid,
      threads: children.flatMap((lane) => lane.threads),
      children,
    };
  });
}

function stateFill(state: string): string | CanvasPattern {
  const color = `--${state}`;
  const light = `color-mix(in srgb, var(${color}) 45%, var(--page))`;
  return state in TEXTURES ? textured(light, color, TEXTURES[state]) : paint(color);
}

export function stateSwatch(state: string): HTMLElement {
  const canvas = h("canvas", "swatch");
  const context = prepare(canvas, 12, 12);
  context.fillStyle = stateFill(state);
  context.fillRect(0, 0, 12, 12);
  return canvas;
}

export function statesInOrder(sums: Float64Array): string[] {
  return ORDER.filter((state) => sums[STATES.indexOf(state)] > 0);
}

/** The pictures of the lanes, for one span, width and set of filters on code. */
export class Pictures {
  private readonly made = new Map<Lane, HTMLCanvasElement>();
  private readonly fills = ORDER.map(stateFill);
  private readonly bins: Bins;
  private busiest?: number;

  constructor(
    private readonly selection: Selection,
    span: Range,
    readonly width: number,
  ) {
    const steps = (span.to - span.from) / selection.profile.facts.step_ns;
    this.bins = { ...span, count: Math.max(1, Math.floor(Math.min(width / BIN_WIDTH, steps))) };
  }

  of(lane: Lane): HTMLCanvasElement {
    if (!this.made.has(lane))
      this.made.set(
        lane,
        lane.region === undefined ? this.draw(lane) : this.drawRegion(lane.region),
      );
    return this.made.get(lane)!;
  }

  /** The longer an instance is, the taller. */
  private drawRegion(kind: number): HTMLCanvasElement {
    const longest = regionBins(kind, this.bins);
    const most = Math.max(1, ...longest);
    const canvas = h("canvas");
    const context = prepare(canvas, this.width, HEIGHT);
    context.fillStyle = paint("--accent");
    drawBins(
      context,
      [this.width, HEIGHT],
      longest.map((ns) => ns / most),
    );
    return canvas;
  }

  /** The first of STATES, as far as the event tells them apart. */
  private runningStates({ threads }: Lane, event: number): Float64Array[] {
    const all = activity(event, threads, this.bins, true);
    if (!this.selection.event.is_cpu_time) return [all];
    const spinning = activity(event, threads, this.bins, "spinning");
    return [all.map((weight, bin) => Math.max(0, weight - spinning[bin])), spinning];
  }

  private draw(lane: Lane): HTMLCanvasElement {
    const { selection, bins, width } = this;
    const { from, to, count } = bins;
    const { event, wall } = laneEvent(selection);
    const states = wall ? wallTime(event, lane.threads, bins) : this.runningStates(lane, event);

    // A thread's full height is all of its time, or else the busiest moment of any thread.
    const isTime = selection.profile.facts.events[event].unit === "nanoseconds";
    let full = isTime ? (to - from) / count : (this.busiest ??= busiest(event, bins));
    for (let bin = 0; lane.children.length && bin < count; bin++)
      full = Math.max(
        full,
        states.reduce((sum, bins) => sum + bins[bin], 0),
      );

    const canvas = h("canvas");
    const context = prepare(canvas, width, HEIGHT);
    const bases = new Float64Array(count);
    ORDER.slice(0, states.length).forEach((state, i) => {
      context.fillStyle = this.fills[i];
      const heights = states[STATES.indexOf(state)].map((weight) => weight / full);
      drawBins(context, [width, HEIGHT], heights, bases);
    });
    return canvas;
  }
}
