/** Ratios of counters and top-down slots, as `scorch report --view uarch` works them out. */
import { flatRows } from "./flat";
import { type Report, reportLoader } from "./reports";
import { jsonSection } from "./sections";
import { type Amount, oncePerSelection, Selection } from "./selection";

export interface Figure {
  key: string;
  title: string;
  meaning: string;
  is_share: boolean;
}

/** By a figure's key; null for too few samples. */
export type Figures = Record<string, number | null>;

export interface CountedRow {
  /** The function. */
  place: number;
  self_share: number;
  figures: Figures;
}

interface Uarch extends Report<object> {
  processor: string | null;
  performance_cores_only: boolean;
  overall: { scaled: boolean };
  ratios: Figure[];
  slots: Figure[];
}

export interface Counters extends Uarch {
  rows: CountedRow[];
  figures: Figures;
  /** Of the event that ranks the rows; left out if chance has no part in them. */
  samples?: number;
}

/** By column: a figure is one weighted sum of the events over another. */
type Formula = number[][];

interface Column {
  event: number;
  has_every_occurrence: boolean;
  typical_weight: number;
}

/** The section of src/output/page/tally_uarch.c. */
interface Formulas {
  /** The first is the event that ranks the rows. */
  columns: Column[];
  ratios: Record<string, Formula>;
  /** For a thread that has its core to itself, and for one that never has. */
  slots_alone: Record<string, Formula>;
  slots_beside: Record<string, Formula>;
  /** Without both of its events, a thread counts as alone. */
  time_alone: Formula;
  /** The greatest standard errors of figures that are shown. */
  relative_error: number;
  share_error: number;
  slot_share_error: number;
}

interface Measure {
  value: number;
  variance: number;
}

const NOTHING: Amount = { weight: 0, samples: 0 };

/** As measure_of in src/analysis/event_table.c. */
function measureOf(amount: Amount, total: Amount, column: Column): Measure {
  if (column.has_every_occurrence) return { value: amount.weight, variance: 0 };
  const typical = amount.samples ? amount : total;
  const period = Math.max(typical.weight / typical.samples, column.typical_weight);
  const variance = period * Math.max(amount.weight, period);
  return { value: typical.samples ? amount.weight : NaN, variance };
}

/** With its standard error, and the relative one of what it is divided by. */
function quotient(formula: Formula, measures: Measure[]): number[] {
  const sum = (term: (above: number, below: number, measure: Measure) => number): number =>
    formula.reduce((all, [a, b], i) => all + (a !== 0 || b !== 0 ? term(a, b, measures[i]) : 0), 0);
  const divisor = sum((_, below, { value }) => below * value);
  const result = divisor > 0 ? sum((above, _, { value }) => above * value) / divisor : NaN;
  const variances = [
    sum((above, below, { variance }) => (above - result * below) ** 2 * variance),
    sum((_, below, { variance }) => below ** 2 * variance),
  ];
  return [result, ...variances.map((variance) => Math.sqrt(variance) / divisor)];
}

function slotFormula(rules: Formulas, key: string, whole: Measure[]): Formula {
  const isKnown = [0, 1].every((side) => rules.time_alone.some((factors) => factors[side]));
  const alone = isKnown ? Math.min(1, quotient(rules.time_alone, whole)[0]) : 1;
  return rules.slots_beside[key].map((factors, column) =>
    factors.map((beside, side) => beside + alone * (rules.slots_alone[key][column][side] - beside)),
  );
}

/** As trusted_ratio and trusted_topdown in src/analysis/event_table.c. */
function figuresOf(
  { ratios, slots }: Uarch,
  rules: Formulas,
  measures: Measure[],
  whole: Measure[],
): Figures {
  const figures: Figures = {};
  for (const { key, is_share } of ratios) {
    const [value, error, divisorError] = quotient(rules.ratios[key], measures);
    const isPrecise =
      error <= rules.relative_error * value ||
      (is_share && error <= rules.share_error && divisorError <= rules.relative_error);
    figures[key] = isPrecise && (!is_share || value <= 1) ? value : null;
  }
  const shares = slots.map(({ key }) => quotient(slotFormula(rules, key, whole), measures));
  const arePrecise = shares.every(([, error]) => error <= rules.slot_share_error);
  slots.forEach(({ key }, i) => {
    figures[key] = arePrecise ? Math.min(1, Math.max(0, shares[i][0])) : null;
  });
  return figures;
}

const loadUarch = reportLoader<Uarch>("uarch");
let formulas: Promise<Formulas> | undefined;

export const countersOf = oncePerSelection(async ({ profile, filter }): Promise<Counters> => {
  const uarch = await loadUarch();
  const rules = await (formulas ??= jsonSection<Formulas>("uarch-tally"));
  const events = rules.columns.map(
    ({ event }) => new Selection(profile, { ...filter, inlines: true, event }),
  );
  const selves = events.map((event) => new Map(flatRows(event).map(({ fn, self }) => [fn, self])));
  const measures = (amounts: Amount[]): Measure[] =>
    amounts.map((amount, i) => measureOf(amount, events[i].total, rules.columns[i]));
  const whole = measures(events.map(({ total }) => total));
  const rows = flatRows(events[0])
    .filter(({ self }) => self.samples)
    .map(({ fn, self }) => ({
      place: fn,
      self_share: events[0].share(self),
      figures: figuresOf(
        uarch,
        rules,
        measures(selves.map((column) => column.get(fn) ?? NOTHING)),
        whole,
      ),
    }));
  return {
    ...uarch,
    rows,
    isCut: false,
    figures: figuresOf(uarch, rules, whole, whole),
    samples: events[0].event.is_exact ? undefined : events[0].total.samples,
  };
});
