/** The strip above the views: the whole run, and in it what is selected. */
import { activity } from "../data/activity";
import type { Selection } from "../data/selection";
import { onResize, paint, prepare, textured } from "../ui/canvas";
import { fill, h } from "../ui/dom";
import { drawBins, timeAxis, veil } from "../ui/time_axis";
import type { App } from "./app";
import { dragTime, wholeRun } from "./time_range";

const HEIGHT = 26;
const BIN_WIDTH = 3;

export class Overview {
  readonly element: HTMLElement;
  private readonly canvas = h("canvas");
  private readonly labels = h("div");
  private readonly layers = new Map<string, { key: string; bins: Float64Array }>();

  constructor(private readonly app: App) {
    const strip = h(
      "div",
      {
        class: "veiled",
        role: "img",
        "aria-label": "Activity over the run",
        title: "Drag to filter by time. The selected function is hatched.",
        onpointerdown: (event) => dragTime(app, event, this.element, wholeRun(app)),
      },
      this.canvas,
    );
    this.element = h("div", { id: "overview" }, strip, this.labels);
    onResize(this.element, () => this.update());
  }

  update(): void {
    const { app } = this;
    const { selection, fn } = app;
    const { filter } = selection;
    const width = this.labels.clientWidth;
    const count = Math.max(1, Math.min(width / BIN_WIDTH, this.grains(selection))) | 0;
    const layer = (name: string, passing: boolean | number): Float64Array => {
      const of = passing ? { ...filter, time: undefined } : filter.event;
      const key = JSON.stringify([of, count, passing]);
      if (this.layers.get(name)?.key !== key) {
        const threads = passing ? filter.threads : [];
        const bins = activity(filter.event, threads, { ...wholeRun(app), count }, passing);
        this.layers.set(name, { key, bins });
      }
      return this.layers.get(name)!.bins;
    };
    const all = layer("all", false);
    const narrowed = [filter.threads, filter.focus, filter.ignore, filter.modules].flat().length;

    const context = prepare(this.canvas, width, HEIGHT);
    const most = Math.max(...all) || 1;
    const draw = (bins: Float64Array, style: string | CanvasPattern): void => {
      context.fillStyle = style;
      drawBins(
        context,
        [width, HEIGHT],
        bins.map((weight) => weight / most),
      );
    };
    if (narrowed) draw(all, paint("--line"));
    draw(narrowed ? layer("passing", true) : all, paint("--fill-0"));
    if (fn !== undefined) draw(layer("function", fn), textured("--heat", "--brand", "rising"));
    fill(this.labels, timeAxis(wholeRun(app), width));
    veil(this.element, wholeRun(app), filter.time);
  }

  /** Bins that hold under a few samples each would show chance as a pattern. */
  private grains({ event, profile }: Selection): number {
    const steps = profile.facts.end_ns / profile.facts.step_ns;
    return Math.min(steps, event.is_exact ? Infinity : Math.max(50, event.samples / 4));
  }
}
