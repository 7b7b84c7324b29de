/** The first view: what was found and what to doubt, then the heaviest of everything. */
import "./summary.css";
import { askJson } from "../data/engine";
import { UNNAMED } from "../data/matching";
import { TRUNCATED } from "../data/profile";
import { type Caveat, type Finding, makePrintable } from "../data/reports";
import {
  type Amount,
  oncePerSelection,
  type Ranked,
  type Ranking,
  rowsBySelf,
} from "../data/selection";
import { heaviestPath, isFunction } from "../data/trees";
import type { App } from "../shell/app";
import type { Changes } from "../shell/state";
import { type Child, fill, h } from "../ui/dom";
import { countText, plural, printable } from "../ui/format";
import { nameWithin } from "../ui/names";
import { toChangeOf } from "./diff";
import {
  functionCell,
  moduleCell,
  nameOf,
  threadName,
  toFunction,
  weightOf,
} from "./function_cell";
import { estimatedTag, oneRunTag } from "./report_parts";
import { cpuTimeRows, rankRow, recordingFacts, timesText } from "./summary_facts";
import type { View } from "./view";

const WIDEST = 1240;

/** `key` is that of the function in which its place is. */
type Linked = Finding & { key?: number };

/** The answer of ask_summary in src/engine/calls.c. */
interface Summary {
  functions: Ranking;
  modules: Ranking;
  threads: Ranking;
  /** The last function of each line, and how many come before it there. */
  hot_path: (Ranked & { through: number })[];
  /** `callee` is the function in which most of it is spent, or 0. */
  own_lines: (Amount & { key: number; file: string; line: number; callee: number })[];
  findings: Linked[];
  /** These two describe: the first rows of tables, and what differs from the old run. */
  headlines: Linked[];
  changes: Linked[];
  times: string;
  cpu_time: Record<string, number> | null;
}

const summaryOf = oncePerSelection(() => {
  const summary = makePrintable(askJson<Summary>("summary"));
  return { ...summary, paths: summary.hot_path.map(({ key }) => heaviestPath(key).join(".")) };
});

function caveatLink({ code }: Caveat, app: App): Changes {
  if (code === "truncated-stacks") return { view: "flame", inverted: "", zoom: TRUNCATED };
  if (code === "folded-code") return { view: "bottom-up", search: " [or " };
  const isUnnamed = ({ fn }: { fn: number }): boolean => app.profile.functions[fn].unnamed;
  if (/symbols|unnamed/.test(code) && rowsBySelf(app.selection).some(isUnnamed))
    return { view: "bottom-up", search: UNNAMED };
  if (/cpu-time|not-sampled|short-tasks|lost-samples|throttled|counter-shared/.test(code))
    return { at: summaryOf(app.selection).cpu_time ? "cpu-time" : "recording" };
  return { at: "recording" };
}

function findingLink(app: App, { code, view, subject, key, line }: Linked): Changes {
  if (view === "source" && key !== undefined) return toLine(app, { key, line });
  if (code === "hotspot") {
    const { functions, own_lines } = summaryOf(app.selection);
    const hottest = functions.rows[0].key;
    const cause = own_lines.find(({ callee }) => callee === hottest);
    return cause ? toLine(app, cause) : toFunction(app, hottest);
  }
  if (code === "unnamed-code") return { at: "caveats" };
  if (code === "kernel-time") return { view: "flame", module: subject ?? "" };
  if (code === "changed-function") return toChangeOf(app, subject);
  if (code === "one-busy-thread" || code === "mostly-waiting") return { view: "timeline" };
  if (view === "memory") return { view, memory: "", object: subject ?? "" };
  if (view === "sharing") return { view, shared: subject ?? "" };
  if (view === "heap" || view === "leaks") return { view, site: subject ?? "" };
  return { view: app.views.some(({ id }) => id === view) && view !== "summary" ? view : "flame" };
}

function caveatRow(app: App, caveat: Caveat): Child {
  const { text, hint } = caveat;
  return h(
    "div",
    "warning",
    h("a", { href: app.state.href(caveatLink(caveat, app)) }, printable(text)),
    hint?.split("\n").map((line, i) => h("div", "dim", !i && "Try: ", printable(line))),
  );
}

function findingRow(app: App, finding: Linked): Child {
  const { figure, subject, place, advice, command, view } = finding;
  const text = finding.text.slice(figure.length).trimStart();
  const at = subject ? text.lastIndexOf(subject) : -1;
  const words =
    subject && at >= 0
      ? [text.slice(0, at), h("b", "", nameWithin(subject, 480)), text.slice(at + subject.length)]
      : text;
  return h(
    "a",
    { class: "finding", href: app.state.href(findingLink(app, finding)) },
    h("span", "figure number", figure),
    h(
      "span",
      "",
      words,
      finding.estimated && [" ", estimatedTag()],
      view === "diff" && oneRunTag(app.selection),
      advice && place && h("div", "", place),
      advice && h("div", "dim", advice),
      command && h("div", "", h("code", "", command)),
    ),
  );
}

function section(id: string, title: string, ...content: Child[]): HTMLElement {
  return h("section", { id }, h("h2", "", title), content);
}

function linkRow(app: App, amount: Amount, link: Changes, label: Child, aside?: Child): Child {
  return rankRow(
    app.selection.share(amount),
    weightOf(app, amount.weight),
    h("a", { class: "cell label", href: app.state.href(link) }, label),
    aside && h("span", "cell aside dim", aside),
  );
}

/** The first rows, and one for all the rest. */
function ranking(
  app: App,
  { rows, rest }: Ranking,
  view: string,
  show: (row: Ranked) => Child,
): Child {
  const label = h("span", "dim", `in ${countText(rest.count)} more`);
  return [rows.map(show), rest.count > 0 && linkRow(app, rest, { view, search: "" }, label)];
}

function pathRows(app: App, room: number): Child {
  const { hot_path, paths } = summaryOf(app.selection);
  return hot_path.map((step, i) => {
    const [path, fn] = [paths[i], isFunction(step.key) ? step.key : ""];
    return linkRow(
      app,
      step,
      { view: "flame", inverted: "", zoom: path, path, fn },
      functionCell(app, step.key, room, step.inlined),
      step.through ? `through ${plural(step.through, "frame")}` : " ",
    );
  });
}

function toLine(app: App, { key: fn, line }: { key: number; line: number }): Changes {
  return { ...toFunction(app, fn), at: line ? `${fn}.n${line}` : "" };
}

function ownRows(app: App, room: number): Child {
  return summaryOf(app.selection).own_lines.map((own) => {
    const callee = own.callee && nameWithin(nameOf(app, own.callee), room / 3);
    return linkRow(
      app,
      own,
      toLine(app, own),
      [functionCell(app, own.key, room / 2), !!callee && h("span", "dim clip", `→ ${callee}`)],
      own.line ? `${own.file}:${own.line}` : " ",
    );
  });
}

function rankings(app: App, summary: Summary, room: number): Child {
  const { facts } = app.profile;
  const functions = ranking(app, summary.functions, "bottom-up", (row) =>
    linkRow(
      app,
      row,
      toFunction(app, row.key),
      functionCell(app, row.key, room, row.inlined),
      moduleCell(app, row.module),
    ),
  );
  const modules = ranking(app, summary.modules, "bottom-up", (row) =>
    linkRow(
      app,
      row,
      { view: "bottom-up", module: row.module, search: "" },
      moduleCell(app, row.module),
    ),
  );
  const byThread = facts.has_times ? "timeline" : "flame";
  const threads = ranking(app, summary.threads, byThread, (row) => {
    const thread = facts.threads.find(({ id }) => id === row.key)!;
    return linkRow(app, row, { view: byThread, threads: row.key }, threadName(thread));
  });
  return [
    summary.own_lines.length > 0 &&
      section("own-lines", "Your own lines, with the libraries that they call", ownRows(app, room)),
    section("functions", "Hottest functions, by their own code", functions),
    section("hot-path", "Hottest path, with all that it calls", pathRows(app, room)),
    h(
      "div",
      "pair",
      section("modules", "Modules", modules),
      section("threads", "Threads", threads),
    ),
  ];
}

function content(app: App, width: number): Child {
  const { selection, profile } = app;
  const { facts } = profile;
  const { caveats } = selection;
  const summary = summaryOf(selection);
  const { headlines } = summary;
  const findings = [...summary.changes, ...summary.findings];
  const cpuTime = cpuTimeRows(summary.cpu_time);
  const whole = selection.filtered ? ", for the whole recording" : "";
  const target = facts.target || (facts.target_kind === "system" ? "Every process" : "");
  return [
    h("h1", "", printable(target || facts.inputs[0].name)),
    h("p", { id: "times", class: "dim" }, timesText(facts, summary.times)),
    findings.length > 0 &&
      section(
        "findings",
        "Findings",
        findings.map((finding) => findingRow(app, finding)),
      ),
    caveats.length > 0 &&
      section(
        "caveats",
        "Warnings",
        caveats.map((caveat) => caveatRow(app, caveat)),
      ),
    headlines.length > 0 &&
      section(
        "headlines",
        "At a glance",
        headlines.map((headline) => findingRow(app, headline)),
      ),
    selection.total.samples
      ? rankings(app, summary, Math.min(width, WIDEST) - 440)
      : h(
          "p",
          "empty",
          selection.filtered ? "No sample passes the filters." : "There are no samples.",
        ),
    h(
      "div",
      "pair",
      cpuTime.length > 0 && section("cpu-time", `CPU time${whole}`, cpuTime),
      section("recording", "Recording", recordingFacts(app)),
    ),
  ];
}

export const summaryView: View = {
  id: "summary",
  title: "Summary",
  create(app) {
    const element = h("div", { class: "sheet summary", tabindex: -1 });
    function update(): void {
      const widest = weightOf(app, app.selection.total.weight).length;
      element.style.setProperty("--amount-width", `${widest + 2}ch`);
      fill(element, content(app, element.clientWidth));
      const marked = [...element.querySelectorAll("section")].find(
        ({ id }) => id === app.state.get("at"),
      );
      marked?.classList.add("marked");
      marked?.scrollIntoView({ block: "nearest" });
    }
    return { element, update, focus: () => element.focus() };
  },
};
