/** What every profile can tell in a few sentences. */
import { flatRows, moduleRows, threadRows } from "../data/flat";
import type { Selection } from "../data/selection";
import type { App } from "../shell/app";
import { h } from "../ui/dom";
import { durationText, plural, shareText } from "../ui/format";
import { nameWithin } from "../ui/names";
import { nameOf, threadName, toFunction } from "./function_cell";
import type { Finding } from "./view";

/** Below this share, the hottest function is no hotspot. */
const HOTSPOT = 0.05;
const NOTABLE_KERNEL = 0.2;
const DOMINANT_THREAD = 0.8;
const SHORTEST_RUN_NS = 1e8;
/** With fewer, which part comes first is chance. */
const LEAST_SAMPLES = 20;

/** Waits are measured, not sampled. */
function hasEnoughSamples({ total, event }: Selection): boolean {
  return total.samples >= LEAST_SAMPLES || event.is_of_waits;
}

function hottest(app: App): Finding | undefined {
  const { selection } = app;
  const rows = flatRows(selection);
  if (!rows.length) return undefined;
  const { fn, self } = rows[0];
  const figure = shareText(selection.share(self));
  const name = h("b", "", nameWithin(nameOf(app, fn), 480));
  if (/^\[[^[\]]*\]$/.test(nameOf(app, fn)))
    return {
      figure,
      text: ["is in ", name, ", which stands for all the functions there that have no name"],
      link: { at: "caveats" },
    };
  if (selection.share(self) >= HOTSPOT)
    return { figure, text: ["is in ", name, " itself"], link: toFunction(app, fn) };
  let count = 0;
  for (let sum = 0; 2 * sum < selection.total.weight && count < rows.length;)
    sum += rows[count++].self.weight;
  return {
    figure,
    text: [
      "is in the hottest function, ",
      name,
      `; it takes ${plural(count, "function")} to make half`,
    ],
    advice: "There is no single hotspot, so look for a caller with a large total.",
    link: { view: "flame" },
  };
}

function kernel({ selection }: App): Finding | undefined {
  const rows = moduleRows(selection).filter((row) => row.kernel);
  const share = rows.reduce((sum, { self }) => sum + selection.share(self), 0);
  if (share < NOTABLE_KERNEL || selection.filtered || !selection.event.is_cpu_time)
    return undefined;
  const link = { view: "flame", module: rows.length === 1 ? rows[0].module : "" };
  return { figure: shareText(share), text: "is in the kernel", link };
}

function oneThread({ selection }: App): Finding | undefined {
  const rows = threadRows(selection);
  const share = rows.length > 1 ? selection.share(rows[0].total) : 0;
  if (share < DOMINANT_THREAD || !selection.profile.hasTimes) return undefined;
  const text = [
    `is in one of ${plural(rows.length, "thread")}, `,
    h("b", "", threadName(rows[0].thread)),
  ];
  return { figure: shareText(share), text, link: { view: "timeline" } };
}

function offCpu({ profile: { facts } }: App): Finding | undefined {
  const wall = facts.duration_ns - (facts.paused_ns ?? 0);
  if (facts.target_kind !== "command" || facts.events.some((event) => event.is_of_waits))
    return undefined;
  if (!facts.cpu_ns || wall < SHORTEST_RUN_NS || 2 * facts.cpu_ns >= wall) return undefined;
  return {
    figure: durationText(facts.cpu_ns),
    text: `of CPU time in ${durationText(wall)}: it mostly waited, or was waiting for a CPU`,
    advice: "Waiting is not in these samples. Record with -A waits to see where and why.",
    link: { view: "timeline" },
  };
}

export function generalFindings(app: App): Finding[] {
  const ofShares = hasEnoughSamples(app.selection) ? [hottest, kernel, oneThread] : [];
  return [...ofShares, offCpu].flatMap((find) => find(app) ?? []);
}
