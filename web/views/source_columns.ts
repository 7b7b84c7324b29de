/** What the tables of source and of assembly share. */
import type { Counted, Listing } from "../data/code";
import type { Amount, Selection } from "../data/selection";
import { h } from "../ui/dom";
import { plural, shareText, weightText } from "../ui/format";
import type { Column } from "../ui/table";

/** The pixels of one character of code, at most. */
export const CHARACTER = 7.3;

export function fileName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** "1,200 samples, 1.20 s" */
export function amountText({ event }: Selection, { weight, samples }: Amount): string {
  const size = (event.estimated || event.scaled ? "~" : "") + weightText(event.unit, weight);
  if (event.is_of_waits) return size;
  return `${plural(samples, "sample")}, ${size}${event.unit === "events" ? ` ${event.name}` : ""}`;
}

/** Self and Total, as shares of the function. A total shows only where it is more. */
export function shareColumns<Row>(
  listing: Listing,
  selection: Selection,
  countsOf: (row: Row) => Counted | undefined,
): Column<Row>[] {
  const column = (
    title: string,
    hint: string,
    pick: (counts: Counted) => Amount | false,
  ): Column<Row> => {
    const amountOf = (row: Row): Amount | undefined => {
      const counts = countsOf(row);
      const amount = counts && pick(counts);
      return amount && amount.samples ? amount : undefined;
    };
    const share = (row: Row): number =>
      (amountOf(row)?.weight ?? 0) / (listing.whole.total.weight || 1);
    return {
      title,
      hint,
      width: 60,
      class: "number",
      bar: share,
      cell(row: Row) {
        const amount = amountOf(row);
        return amount && h("span", { title: amountText(selection, amount) }, shareText(share(row)));
      },
    };
  };
  return [
    column("Self", "Where the processor was", ({ self }) => self),
    column(
      "Total",
      "With what it calls and what is inlined at it",
      ({ self, total }) => total.samples > self.samples && total,
    ),
  ];
}
