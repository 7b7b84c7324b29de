/** Live bytes over time, stacked by allocation site. */
import "./live_chart.css";
import { type Child, h } from "../ui/dom";
import { bytesText, durationText } from "../ui/format";
import { swatch } from "./report_parts";

export interface LiveSite {
  site: string;
  /** The most that it held in each step. Sites of little weight have none. */
  live_bytes?: number[];
}

export interface LiveHistory {
  from_ns: number;
  to_ns: number;
  live_bytes?: number[];
  rows: LiveSite[];
}

const COLORS = ["--fill-0", "--fill-1", "--fill-2", "--fill-3", "--fill-4", "--fill-5"];
const OTHERS = "--fill-other";

function mostOf({ live_bytes: steps = [] }: LiveSite): number {
  return Math.max(0, ...steps);
}

/** All sites together, or only `chosen`, on a scale of its own. */
export function liveChart(history: LiveHistory, chosen?: LiveSite): Child {
  const isAlone = !!chosen && mostOf(chosen) > 0;
  const all = isAlone ? chosen.live_bytes : history.live_bytes;
  if (!all) return false;
  const sites = isAlone
    ? [chosen]
    : history.rows
        .filter(mostOf)
        .sort((a, b) => mostOf(b) - mostOf(a))
        .slice(0, COLORS.length);
  const top = Math.max(1, ...all);
  const length = history.to_ns - history.from_ns;
  const columns = all.map((total, step) => {
    const held = sites.map((site) => site.live_bytes![step]);
    const named = held.reduce((sum, bytes) => sum + bytes, 0);
    // Two sites may have held their most at different moments of one step.
    const scale = named > total ? total / named : 1;
    const part = (bytes: number, color: string): Child =>
      h("div", { style: { height: `${(100 * bytes) / top}%`, background: `var(${color})` } });
    const time = durationText(history.from_ns + (length * step) / all.length);
    const lines = sites.flatMap(({ site }, i) => (held[i] ? `${bytesText(held[i])} ${site}` : []));
    return h(
      "div",
      { title: [`${bytesText(total)} at ${time}`, ...lines].join("\n") },
      held.map((bytes, i) => part(bytes * scale, COLORS[i])),
      part(Math.max(0, total - named), OTHERS),
    );
  });
  const label = `Live bytes, up to ${bytesText(top)}`;
  return h(
    "div",
    "",
    h("div", { class: "live-chart", role: "img", "aria-label": label }, columns),
    h(
      "div",
      "live-axis dim",
      h("span", "", durationText(history.from_ns)),
      h("span", "", label),
      h("span", "", durationText(history.to_ns)),
    ),
    h(
      "div",
      "live-legend",
      sites.map(({ site }, i) =>
        h("span", { class: "clip", title: site }, swatch(COLORS[i]), site),
      ),
    ),
  );
}
