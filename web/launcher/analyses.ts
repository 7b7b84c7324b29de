/** The choice of an analysis, with the doctor's word on each. */
import { type Child, fill, h } from "../ui/dom";
import { printable } from "../ui/format";
import { printableLines } from "./parts";

export interface Check {
  name: string;
  ok: boolean;
  detail: string;
  fix: string;
}

const ANALYSES = [
  { name: "hotspots", title: "Hotspots", finds: "where the CPU time goes", check: "hotspots" },
  { name: "waits", title: "Waits", finds: "where threads block", check: "waits" },
  { name: "memory", title: "Memory", finds: "hot data, sharing, the heap", check: "memory" },
  { name: "heap", title: "Heap", finds: "allocations and leaks", check: "hotspots" },
  { name: "uarch", title: "Microarchitecture", finds: "why the CPU stalls", check: "counters" },
];

function verdict(check: Check): Child {
  const detail = printable(check.detail);
  if (check.ok) return h("div", "if-chosen dim", detail);
  return h(
    "details",
    "refusal",
    h("summary", "", h("b", "", "Cannot run: "), detail),
    h("pre", "", printableLines(check.fix)),
  );
}

export class Analyses {
  private readonly choices = ANALYSES.map((analysis, index) => ({
    ...analysis,
    input: h("input", { type: "radio", name: "analysis", value: analysis.name, checked: !index }),
    note: h("div", "note"),
  }));

  readonly elements = this.choices.map(({ name, title, finds, input, note }) =>
    h(
      "div",
      { class: "analysis", id: `analysis-${name}` },
      h("label", "", input, h("span", "", title), h("span", "dim", finds)),
      note,
    ),
  );

  /** One that cannot run can still be chosen, since the machine may have been fixed meanwhile. */
  show(checks: Check[]): void {
    for (const choice of this.choices) {
      const check = checks.find(({ name }) => name === choice.check);
      fill(choice.note, check && verdict(check));
    }
  }
}
