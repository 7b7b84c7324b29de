/** What each thread did when, above the flame graph of what is picked there. */
import "./timeline.css";
import { laneSums, SUMS } from "../data/activity";
import { oncePerSelection, type Range } from "../data/selection";
import { type App, rangeValue } from "../shell/app";
import { dragTime, wholeRun } from "../shell/time_range";
import { onResize, paint } from "../ui/canvas";
import { type Child, fill, h } from "../ui/dom";
import { durationText, shareText, weightText } from "../ui/format";
import type { Key } from "../ui/keys";
import { type Column, Table } from "../ui/table";
import { rangeText, timeAxis, veil } from "../ui/time_axis";
import { UNIT_TITLES } from "./call_columns";
import { flamePane } from "./flame";
import {
  type Lane,
  laneEvent,
  makeLanes,
  Pictures,
  regionLanes,
  statesInOrder,
  stateSwatch,
} from "./timeline_lanes";
import type { Pane, View } from "./view";

/** Up to so many threads, processes start unfolded. */
const MOST_UNFOLDED = 200;
const knownSums = oncePerSelection(() => new Map<Lane | undefined, Float64Array>());

class Timeline implements Pane {
  readonly element: HTMLElement;
  readonly keys: Key[];
  readonly hasInZoom: Pane["hasInZoom"];
  readonly toMatch: Pane["toMatch"];
  private readonly toolbar = h("div", "toolbar");
  private readonly nothing = h("p", "empty", "No sample passes the filters.");
  private readonly table: Table<Lane>;
  private readonly flame: Pane;
  private event = -1;
  private lanes: Lane[] = [];
  private pictures?: { key: string; made: Pictures };

  constructor(private readonly app: App) {
    this.flame = flamePane(app);
    this.hasInZoom = this.flame.hasInZoom;
    this.toMatch = this.flame.toMatch;
    this.table = new Table<Lane>({
      label: "Processes and threads",
      empty: "There are no samples of this event",
      key: ({ key }) => key,
      children: ({ children }) => children,
      onOpen: (lane) => this.pick(lane, true),
      onSort: (sort) => app.state.adjust({ sort }),
    });
    const { element: lanes } = this.table;
    lanes.addEventListener("pointerdown", (event) => {
      if ((event.target as Element).matches(".veiled")) dragTime(app, event, lanes, this.span);
    });
    onResize(lanes, () => this.showLanes());
    this.element = h(
      "div",
      "column timeline",
      this.toolbar,
      lanes,
      this.flame.element,
      this.nothing,
    );
    const pickSelected = (): void => this.table.selected && this.pick(this.table.selected, false);
    this.keys = [
      ...this.table.keys.map((key) =>
        key.keys[0] === "Enter" ? { ...key, does: "Pick only this thread or process" } : key,
      ),
      { keys: [" "], does: "Pick it too, or no longer", run: pickSelected },
      { keys: ["z"], does: "Zoom to the range of time, or out again", run: () => this.zoom() },
      ...this.flame.keys!.filter(({ keys }) => keys[0].length === 1),
    ];
  }

  private get span(): Range {
    return this.app.range("span") ?? wholeRun(this.app);
  }

  focus(): void {
    this.table.element.focus();
  }

  update(): void | Promise<void> {
    const { selection, profile } = this.app;
    const { event } = laneEvent(selection);
    if (event !== this.event) {
      this.event = event;
      this.lanes = makeLanes(profile, event);
      if (profile.facts.threads.length <= MOST_UNFOLDED || this.lanes.length === 1)
        for (const { key, children } of this.lanes) if (children.length) this.table.unfold([key]);
      this.lanes.unshift(...regionLanes(profile));
    }
    fill(this.toolbar, this.tools());
    this.showLanes();
    this.nothing.hidden = selection.total.samples > 0;
    this.flame.element.hidden = !selection.total.samples;
    return selection.total.samples ? this.flame.update() : undefined;
  }

  private showLanes(): void {
    const { app, table, span } = this;
    table.show({ columns: this.columns(), rows: this.lanes, sort: app.state.get("sort") });
    veil(table.element, span, app.selection.filter.time);
  }

  /** Without a lane, of all threads. */
  private sums(lane?: Lane): Float64Array {
    const { selection } = this.app;
    const known = knownSums(selection);
    if (!known.has(lane)) known.set(lane, laneSums(this.event, lane?.threads ?? []));
    return known.get(lane)!;
  }

  private get spins(): boolean {
    const { selection } = this.app;
    const isOfTime = laneEvent(selection).wall || selection.event.is_cpu_time;
    return isOfTime && this.sums()[SUMS.indexOf("spinning")] > 0;
  }

  private tools(): Child {
    const { state, selection } = this.app;
    const { time } = selection.filter;
    const span = this.app.range("span");
    const states = laneEvent(selection).wall || this.spins ? statesInOrder(this.sums()) : [];
    const legend = states.map((name) => h("span", "", stateSwatch(name), name));
    return [
      h(
        "button",
        {
          disabled: !time || rangeValue(time) === state.get("span"),
          title: "Fill the lanes with the range of time (z)",
          onclick: () => this.zoom(),
        },
        "Zoom to range",
      ),
      laneEvent(selection).wall &&
        this.event !== selection.filter.event &&
        h("a", { class: "button", href: state.href({ event: "wall" }) }, "Graph all wall time"),
      span
        ? h("a", { class: "chip", href: state.href({ span: "" }) }, `Zoom: ${rangeText(span)}`)
        : h("span", "dim clip", "Drag across the lanes or tick threads to filter"),
      laneEvent(selection).wall
        ? h(
            "div",
            { class: "legend", title: "Waits under 1 ms are placed only to within 100 ms" },
            legend,
          )
        : selection.event.is_cpu_time &&
          (this.spins
            ? h("div", "legend", legend)
            : h("span", "dim clip aside", "To see waiting too, record with -A waits")),
    ];
  }

  private columns(): Column<Lane>[] {
    const { selection, profile } = this.app;
    const { wall } = laneEvent(selection);
    const { unit, estimated, scaled } = profile.facts.events[this.event];
    const amount = (title: string, of: string): Column<Lane> => {
      const sum = (lane: Lane): number =>
        lane.threads.length ? this.sums(lane)[SUMS.indexOf(of)] : 0;
      const about = !wall && (estimated || scaled) ? "~" : "";
      return {
        title,
        hint: wall ? "Within a range of time, a wait counts whole where it starts" : undefined,
        width: unit === "events" ? 124 : 80,
        class: "number",
        cell: (lane) => (sum(lane) ? about + weightText(unit, sum(lane)) : ""),
        sort: sum,
      };
    };
    const amounts = wall
      ? [amount("Running", "running"), amount("Waiting", "waiting"), amount("Idle", "idle")]
      : [amount(UNIT_TITLES[unit], "all")];
    if (this.spins) amounts.splice(1, 0, amount("Spinning", "spinning"));
    const picked = new Set(selection.filter.threads);
    const width = Math.max(
      200,
      this.table.element.clientWidth - 260 - amounts.length * amounts[0].width!,
    );
    return [
      { title: "Thread", cell: (lane) => this.label(lane, picked), sort: ({ name }) => name },
      ...amounts,
      {
        title: "Timeline",
        heading: timeAxis(this.span, width),
        width,
        cell: (lane, room) => {
          const isRegion = lane.region !== undefined;
          const isOut = !isRegion && picked.size > 0 && !lane.threads.some((id) => picked.has(id));
          const title = isRegion
            ? "The longer an instance, the taller"
            : wall && this.splitText(lane);
          return h(
            "div",
            { class: `veiled ${isOut ? "out" : ""}`, title },
            this.picture(lane, room),
          );
        },
      },
    ];
  }

  private splitText(lane: Lane): string {
    const sums = this.sums(lane);
    const all = sums[SUMS.indexOf("all")];
    return statesInOrder(sums)
      .map((state) => [state, sums[SUMS.indexOf(state)]] as const)
      .map(([state, ns]) => `${state} ${shareText(ns / all)} (${durationText(ns)})`)
      .join("\n");
  }

  private label(lane: Lane, picked: Set<number>): Child {
    if (lane.region !== undefined) {
      const { is_mark } = this.app.profile.facts.regions[lane.region];
      const href = is_mark ? undefined : this.app.state.href({ region: lane.region, slowest: "" });
      return [
        h(href ? "a" : "span", { class: "clip", title: lane.name, href, tabindex: -1 }, lane.name),
        h("span", "dim", is_mark ? "mark" : "region"),
      ];
    }
    const count = lane.threads.filter((id) => picked.has(id)).length;
    const box = h("input", {
      type: "checkbox",
      tabindex: -1,
      "aria-label": `Pick ${lane.name}`,
      checked: count === lane.threads.length,
      onmousedown: (event) => event.preventDefault(),
      onchange: () => this.pick(lane, false),
    });
    box.indeterminate = count > 0 && count < lane.threads.length;
    const name = h(
      lane.children.length ? "b" : "span",
      { class: "clip", title: lane.name },
      lane.name,
    );
    return [box, name, h("span", "dim", String(lane.number))];
  }

  /** Unlike the others, the lane of a region shows only the picked threads. */
  private pickedForRegions(): number[] {
    return this.app.profile.facts.regions.length ? this.app.selection.filter.threads : [];
  }

  private picture(lane: Lane, width: number): HTMLElement {
    const { selection } = this.app;
    const filter = { ...selection.filter, time: undefined, threads: undefined };
    const key = JSON.stringify([
      filter,
      this.pickedForRegions(),
      this.span,
      width,
      paint("--page"),
    ]);
    if (this.pictures?.key !== key)
      this.pictures = { key, made: new Pictures(selection, this.span, width) };
    return this.pictures.made.of(lane);
  }

  private pick({ threads, region }: Lane, alone: boolean): void {
    if (region !== undefined) return this.app.state.go({ region, slowest: "" });
    const picked = new Set(alone ? [] : this.app.selection.filter.threads);
    const had = threads.every((id) => picked.has(id));
    for (const id of threads) picked[had ? "delete" : "add"](id);
    this.app.state.go({ threads: [...picked].join(".") });
  }

  private zoom(): void {
    const { state } = this.app;
    state.go({ span: state.get("span") === state.get("time") ? "" : state.get("time") });
  }
}

export const timelineView: View = {
  id: "timeline",
  title: "Timeline",
  applies: ({ profile }) => profile.facts.has_times,
  create: (app) => new Timeline(app),
};
