/** The tab of the counters' ratios and top-down slots. */
import type { Place, Report } from "../data/reports";
import type { App } from "../shell/app";
import { type Child, h } from "../ui/dom";
import { fixed, shareText } from "../ui/format";
import type { Column } from "../ui/table";
import {
  emptyText,
  estimatedTag,
  functionNamed,
  placeCell,
  samplesNote,
  type Slice,
  smallTable,
  splitBar,
  swatch,
  toSource,
} from "./report_parts";
import { numberColumn, ReportTable, shareColumn, textColumn } from "./report_table";
import { type ReportPane, reportView } from "./report_view";

interface Figure {
  key: string;
  title: string;
  meaning: string;
  is_share: boolean;
}

/** By a figure's key; null for too few samples. */
type Figures = Record<string, number | null>;

type CountedRow = Figures & Place & { name: string; module: string; self_share: number };

interface Counters extends Report<CountedRow> {
  processor: string | null;
  performance_cores_only: boolean;
  advice: string;
  overall: Figures & { scaled: boolean };
  ratios: Figure[];
  slots: Figure[];
}

const SLOT_COLORS = ["--sleep", "--lock", "--io", "--running", "--other"];

function figureText({ is_share }: Figure, value: number | null): string {
  return value === null ? "–" : is_share ? shareText(value) : fixed(value, 2);
}

function slicesOf({ slots }: Counters, figures: Figures): Slice[] {
  return slots.map((slot, i) => ({
    title: slot.title,
    share: figures[slot.key] ?? 0,
    color: SLOT_COLORS[i],
  }));
}

function overview(uarch: Counters): Child {
  const { overall: figures, processor, ratios, slots } = uarch;
  const cores = uarch.performance_cores_only ? " (performance cores only)" : "";
  return [
    figures.scaled &&
      h("p", "", estimatedTag(), "Events shared counters, so the figures are from scaled counts."),
    h(
      "div",
      "split-legend",
      ratios.map((ratio) =>
        h("span", "", h("b", "", figureText(ratio, figures[ratio.key])), ` ${ratio.meaning}`),
      ),
    ),
    processor
      ? [
          splitBar(slicesOf(uarch, figures)),
          smallTable(
            "Slots",
            [
              "#Slots",
              "Fate",
              `What became of each chance to start an operation, on ${processor}${cores}`,
            ],
            slots.map((slot, i) => [
              h("b", "", figureText(slot, figures[slot.key])),
              [swatch(SLOT_COLORS[i]), ` ${slot.title}`],
              h("span", "dim", slot.meaning),
            ]),
          ),
        ]
      : h(
          "p",
          "dim",
          "Slots were not recorded: top-down analysis needs -A uarch on a processor that has it.",
        ),
    h("p", "dim", uarch.advice),
  ];
}

function placeOf({ name, module, file }: CountedRow): Place & { module: string } {
  return { function: name, module, file, line: 0 };
}

function columns(app: App, uarch: Counters): Column<CountedRow>[] {
  const figures = [...uarch.ratios, ...uarch.slots].map((term) => ({
    ...numberColumn<CountedRow>(
      term.title,
      (row) => row[term.key],
      (value) => figureText(term, value),
      Math.max(60, 32 + 6.2 * term.title.length),
    ),
    hint: term.meaning,
  }));
  const bar = {
    title: "Slots",
    width: 120,
    cell: (row: CountedRow) => splitBar(slicesOf(uarch, row), 0.55),
  };
  return [
    { ...shareColumn<CountedRow>("Self", (row) => row.self_share), hint: `Of ${uarch.event}` },
    {
      ...textColumn<CountedRow>("Function", (row) => row.name),
      cell: (row, room) => placeCell(app, placeOf(row), room),
    },
    ...figures,
    ...(uarch.slots.length ? [bar] : []),
  ];
}

function createPane(app: App): ReportPane<Counters> {
  const table = new ReportTable<CountedRow>(app, {
    label: "Counters",
    key: "counted",
    empty: emptyText(app, "No samples"),
    name: ({ name }) => name,
    onSelect: (row) => ({ fn: functionNamed(app, row.name, row) }),
    link: (row) => toSource(app, placeOf(row)),
  });
  return {
    overview: (uarch) => [overview(uarch), samplesNote(app, uarch.total_samples, uarch.margin)],
    body: table.element,
    tables: [table],
    draw: (uarch) =>
      table.update(
        columns(app, uarch),
        uarch.rows.filter((row) => row.self_samples),
      ),
  };
}

export const uarchView = reportView("uarch", "Counters", createPane);
