/** Source beside assembly. In the URL, `at` is FUNCTION.lID of a line, .iADDRESS or .nNUMBER. */
import "./source.css";
import {
  calleeAt,
  type CodeSection,
  heaviest,
  type Instruction,
  Listing,
  listingOf,
  loadCode,
  offeredFunctions,
  type Problem,
  type SourceLine,
} from "../data/code";
import { hasSection } from "../data/sections";
import { oncePerSelection, type Selection } from "../data/selection";
import type { App } from "../shell/app";
import { divider } from "../ui/divider";
import { type Child, fill, h } from "../ui/dom";
import { countText, printable, shareText } from "../ui/format";
import type { Key } from "../ui/keys";
import { nameWithin } from "../ui/names";
import { caveatNotes, choices, commandFor } from "./report_parts";
import { AssemblyTable, isOfLine } from "./source_assembly";
import { amountText } from "./source_columns";
import { SourceTable } from "./source_lines";
import type { Pane, View } from "./view";

const LAYOUTS = { "": "Both", source: "Source", assembly: "Assembly" };
const offeredOf = oncePerSelection(offeredFunctions);

class SourcePane implements Pane {
  readonly element: HTMLElement;
  readonly keys: Key[];
  private readonly toolbar = h("div", "toolbar");
  private readonly notes = h("div", "notes");
  private readonly wholeLine = h("code", "whole-line");
  private readonly absence = h("div", "empty absence");
  private readonly source = new SourceTable(({ id }) => this.select(`l${id}`));
  private readonly assembly = new AssemblyTable(
    ({ address }) => this.select(`i${address}`),
    (instruction) => this.follow(instruction),
  );
  private readonly divider = divider("Between source and assembly", 0.58);
  private readonly halves = h(
    "div",
    "halves",
    this.source.table.element,
    this.divider,
    this.assembly.element,
  );
  private shown?: { fn: number; selection: Selection; listing: Listing };

  constructor(
    private readonly app: App,
    private readonly code: CodeSection,
  ) {
    this.element = h(
      "div",
      "column source",
      this.toolbar,
      this.notes,
      this.halves,
      this.wholeLine,
      this.absence,
    );
    const layouts = Object.keys(LAYOUTS);
    this.keys = [
      {
        keys: ["h", "H"],
        does: "Go to the next hottest instruction, or back",
        run: (key) => this.step(key === "h" ? 1 : -1),
      },
      {
        keys: ["a"],
        does: "Show source, assembly or both",
        run: () => {
          app.state.adjust({ code: layouts[layouts.indexOf(app.state.get("code")) + 1] });
          setTimeout(() => this.focus());
        },
      },
      ...this.source.table.keys.filter(({ keys }) => keys[0] !== "Enter"),
      {
        keys: ["Enter"],
        does: "Unfold the line, or follow the call or jump",
        run: () => this.follow(this.position().instruction),
      },
    ];
  }

  focus(): void {
    (this.source.table.element.hidden ? this.assembly : this.source).table.element.focus();
  }

  update(): void {
    const { app } = this;
    const { selection } = app;
    const offered = offeredOf(selection);
    const fn = app.fn ?? offered[0]?.fn ?? selection.hottest();
    const isShown = this.shown?.fn === fn && this.shown?.selection === selection;
    const listing = isShown ? this.shown!.listing : fn === undefined ? undefined : listingOf(fn);
    this.shown = listing instanceof Listing ? { fn, selection, listing } : undefined;
    this.halves.hidden = this.notes.hidden = !this.shown;
    this.absence.hidden = !!this.shown;
    fill(this.toolbar, fn !== undefined && this.heading(fn, offered), this.layoutChoice());
    this.wholeLine.hidden = true;
    if (this.shown) this.showListing(this.shown);
    else
      fill(this.absence, fn === undefined ? "No samples" : this.whyAbsent(fn, listing as Problem));
  }

  private showListing({ fn, listing, selection }: NonNullable<typeof this.shown>): void {
    const layout = !listing.lines.length
      ? "assembly"
      : listing.parts.length
        ? this.app.state.get("code")
        : "source";
    this.source.table.element.hidden = layout === "assembly";
    this.assembly.element.hidden = layout === "source";
    this.divider.hidden = layout === "source" || layout === "assembly";
    fill(this.notes, this.remarks(listing, selection));
    const { line, instruction } = this.position();
    this.source.show(fn, listing, selection, line);
    this.assembly.show(fn, listing, selection, instruction, line);
    this.showWholeLine(line);
  }

  /** Below the tables, wrapped, if its end is out of sight. */
  private showWholeLine(line?: SourceLine): void {
    const table = this.source.table.element;
    const end = table.querySelector("[aria-selected=true] code")?.getBoundingClientRect().right;
    this.wholeLine.hidden = !end || end + table.scrollLeft <= table.getBoundingClientRect().right;
    fill(this.wholeLine, h("span", "dim", `${line?.number}  `), line?.text?.trim());
  }

  private heading(fn: number, offered: ReturnType<typeof offeredOf>): Child {
    const { profile, selection, state } = this.app;
    const { label: name, module } = profile.functions[fn];
    const options = offered.map((row) =>
      h(
        "option",
        { value: row.fn, selected: row.fn === fn },
        `${shareText(selection.share(row.self))} ${nameWithin(profile.functions[row.fn].label, 600)}`,
      ),
    );
    const list: HTMLSelectElement = h(
      "select",
      {
        "aria-label": "The hottest functions, by self",
        onchange: () => state.go({ fn: list.value, at: "" }),
      },
      !offered.some((row) => row.fn === fn) &&
        h("option", { disabled: true, selected: true }, "Hottest functions"),
      options,
    );
    return [
      h("h2", { class: "clip", title: name }, nameWithin(name, innerWidth - 600)),
      h("span", "dim clip module", module),
      offered.length > 0 && list,
    ];
  }

  private layoutChoice(): Child {
    const listing = this.shown?.listing;
    return (
      !!listing?.lines.length && listing.parts.length > 0 && choices(this.app, "code", LAYOUTS)
    );
  }

  private remarks({ whole, lines, parts, caveats }: Listing, selection: Selection): Child {
    const inCallees = 1 - whole.self.weight / whole.total.weight;
    const figures = whole.total.samples
      ? [
          h("b", "", shareText(selection.share(whole.total))),
          ` of ${selection.filtered ? "the selection" : "all"}: ${amountText(selection, whole.total)}`,
          inCallees > 0 && `, ${shareText(inCallees)} of it in what it calls`,
          ". Shares below are of this. ",
          selection.event.is_sampled &&
            parts.length > 0 &&
            h("span", "dim", "Where paths join, a sample lands after the costly instruction."),
        ]
      : `It has no samples of ${printable(selection.event.name)} that pass the filters.`;
    const lack = !lines.length
      ? "There is no line information for it, and so no source. Build with -g, or install the debug symbols and run `scorch resolve`."
      : this.code.no_sources &&
        "This page has only line numbers. For the text, use `scorch view` or `scorch export --sources` where the recording was made.";
    return [
      h("p", "figures", figures),
      lack && h("p", "dim", lack),
      caveatNotes(caveats, "With scorch annotate: "),
    ];
  }

  private whyAbsent(fn: number, { problem, hint }: Problem): Child {
    const { name } = this.app.profile.functions[fn];
    if (problem)
      return [
        caveatNotes([{ code: "", text: problem, hint }]),
        commandFor(this.app, "annotate", name),
      ];
    const held = countText(this.code.held);
    const sources = this.code.no_sources ? [] : ["--sources"];
    return [
      h("p", "", `To stay small, the page has only the ${held} hottest functions. For this one:`),
      commandFor(this.app, "annotate", name),
      h("p", "", "Or make a page of just the stacks that have it:"),
      commandFor(this.app, "export", "-o", "page.html", ...sources, "--focus", name),
    ];
  }

  /** What the URL selects, with what goes with it on the other side. */
  private position(): { line?: SourceLine; instruction?: Instruction } {
    if (!this.shown) return {};
    const { lines, instructions } = this.shown.listing;
    const [, fn, kind, number] = /^(\d+)\.([lin])(\d+)$/.exec(this.app.state.get("at")) ?? [];
    const wanted = +fn === this.shown.fn ? kind : "";
    const instruction =
      wanted === "i" && instructions.find(({ address }) => address === BigInt(number));
    if (instruction) return { line: instruction.line, instruction };
    const own = lines.filter(({ caller }) => !caller);
    const line =
      lines.find(({ id }) => wanted === "l" && id === +number) ??
      heaviest(own.filter((line) => wanted === "n" && line.number === +number)) ??
      heaviest(own);
    return {
      line,
      instruction: heaviest(
        line ? instructions.filter((one) => isOfLine(one, line)) : instructions,
      ),
    };
  }

  private select(at: string, how: "adjust" | "go" = "adjust"): void {
    const { fn } = this.shown!;
    this.app.state[how]({ fn, at: `${fn}.${at}` });
  }

  private step(direction: number): void {
    const hot = (this.shown?.listing.instructions ?? [])
      .filter(({ total }) => total.samples)
      .sort((a, b) => b.total.weight - a.total.weight);
    const isOnOne = this.app.state.get("at").startsWith(`${this.shown?.fn}.i`);
    const place = isOnOne ? hot.indexOf(this.position().instruction!) : -1;
    const next = hot[place < 0 ? 0 : (place + direction + hot.length) % hot.length];
    if (next) this.select(`i${next.address}`);
  }

  private follow(from: Instruction | undefined): void {
    if (!from) return;
    const { fn, listing } = this.shown!;
    const target = listing.instructions.find(({ address }) => address === from.target);
    if (target) return this.select(`i${target.address}`, "go");
    const callee = calleeAt(fn, from);
    if (callee === undefined) return;
    this.select(`i${from.address}`);
    this.app.state.go({ fn: callee, at: "" });
  }
}

export const sourceView: View = {
  id: "source",
  title: "Source",
  functionKey: "s",
  applies: () => hasSection("source"),
  create: async (app) => new SourcePane(app, await loadCode()),
};
