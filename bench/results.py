"""What a measure finds, how it is judged, and the Markdown table that shows it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from bench.intervals import median_interval, rate_interval

Spelling = Callable[[float], str]

MET, MISSED, UNDECIDED = "met", "MISSED", "undecided"


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.0f} ms"


def microseconds(value: float) -> str:
    return f"{value * 1e6:.1f} µs"


def nanoseconds(value: float) -> str:
    return f"{value * 1e9:.1f} ns"


def size(value: float) -> str:
    return f"{value / 2**20:.1f} MB" if value >= 2**20 else f"{value / 2**10:.0f} KB"


def percent(value: float) -> str:
    """Has more digits near 0% and 100%, where they matter."""
    distance = min(abs(value), abs(1 - value))
    digits = 2 if distance < 0.01 else 1 if distance < 0.1 and value <= 1.01 else 0
    return f"{round(value * 100, digits):g}%"


def points(value: float) -> str:
    return f"{value * 100:.1f} points"


def count(value: float) -> str:
    return f"{value:,.0f}"


def decimal(value: float) -> str:
    return f"{value:.1f}"


def fraction(value: float) -> str:
    if not 0 < value < 0.5:
        return f"{value:.2f}"
    return f"1/{1 / value:.0f}" if value <= 0.1 else f"1/{round(1 / value, 1):g}"


def with_interval(value: float, low: float, high: float, spell: Spelling) -> str:
    """No cost is negative, so one whose interval reaches below zero is given as a bound."""
    if low < 0:
        return f"under {spell(high)}" if high > 0 else "none"
    text, ends = spell(value), [spell(low), spell(high)]
    if ends[0] == ends[1]:
        return text
    unit = text.lstrip("0123456789.,/")
    if all(end.endswith(unit) for end in ends):
        ends = [end.removesuffix(unit) for end in ends]
    return f"{text} ({'–'.join(ends)})"


@dataclass(frozen=True)
class Figure:
    """One value for each repeat. `bound` is ">" or "<" if a run was stopped at the time limit."""

    values: Sequence[float]
    spell: Spelling
    bound: str = ""

    @property
    def value(self) -> float:
        return median(self.values)

    @property
    def interval(self) -> tuple[float, float]:
        return median_interval(self.values)

    def __str__(self) -> str:
        return f"{self.bound} {with_interval(self.value, *self.interval, self.spell)}".strip()


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval; see paired.py."""

    value: float
    interval: tuple[float, float]
    spell: Spelling = percent

    def __str__(self) -> str:
        return with_interval(self.value, *self.interval, self.spell)


@dataclass(frozen=True)
class Tally:
    """The outcomes of independent trials. A target applies to the rate that lies behind them."""

    outcomes: Sequence[bool]
    spell: Spelling = percent

    @property
    def value(self) -> float:
        return sum(self.outcomes) / len(self.outcomes)

    @property
    def interval(self) -> tuple[float, float]:
        return rate_interval(sum(self.outcomes), len(self.outcomes))

    def __str__(self) -> str:
        return f"{sum(self.outcomes)} of {len(self.outcomes)}"


Quantity = Figure | Estimate | Tally


@dataclass(frozen=True)
class Target:
    limit: float
    at_least: bool = False
    text: str = ""  # stands in the table for the limit, where that alone would say nothing

    def holds(self, value: float) -> bool:
        return value >= self.limit if self.at_least else value <= self.limit

    def verdict(self, judged: Quantity) -> str:
        """Decides only if the whole interval lies on one side."""
        sides = [self.holds(end) for end in judged.interval]
        if all(sides):
            return MET
        is_bound = isinstance(judged, Figure) and judged.bound
        return UNDECIDED if any(sides) or is_bound else MISSED


@dataclass(frozen=True)
class Row:
    """The target applies to the first there is of `excess`, `compared` and Scorch's own figure."""

    measure: str
    workload: str
    scorch: Quantity | None = None
    peer: Quantity | None = None  # perf, unless the measure names another
    compared: Figure | None = None
    target: Target | None = None
    skipped: str = ""
    cause: str = ""  # what is known to make it miss its target; printed only if it does
    minor: bool = False  # docs/performance.md has it only if it misses its target
    excess: Estimate | None = None  # of Scorch's cost over a share of the peer's; not printed

    @property
    def judged(self) -> Quantity | None:
        return self.excess or self.compared or self.scorch

    @property
    def verdict(self) -> str:
        return self.target.verdict(self.judged) if self.target and self.judged else ""

    @property
    def goal(self) -> str:
        if not self.target or not self.judged:
            return ""
        limit = self.target.text or re.sub(r"\.0+\b", "", self.judged.spell(self.target.limit))
        return f"{'≥' if self.target.at_least else '≤'} {limit}"

    def cells(self) -> list[str]:
        def cell(shown: Quantity | None) -> str:
            if isinstance(shown, Figure) and self.compared and shown.interval[0] >= 0:
                return f"{shown.bound} {shown.spell(shown.value)}".strip()  # the ratio has a range
            return str(shown or "")

        figures = [cell(self.scorch), cell(self.peer), str(self.compared or "")]
        result = f"not measured: {self.skipped}" if self.skipped else self.verdict
        return [self.measure, self.workload, *figures, self.goal, result]


def ratio_row(
    measure: str, workload: str, scorch: Figure, peer: Figure, limit: float, cause: str = ""
) -> Row:
    """Divides repeat by repeat. Where peer was stopped, only its earliest repeats exist."""
    theirs = [min(peer.values)] * len(scorch.values) if peer.bound else peer.values
    ratios = [ours / other for ours, other in zip(scorch.values, theirs, strict=True)]
    compared = Figure(ratios, fraction, "<" if peer.bound else "")
    return Row(measure, workload, scorch, peer, compared, Target(limit), cause=cause)


def by_measure(rows: Iterable[Row]) -> list[list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.measure, []).append(row)
    return list(groups.values())


def markdown(rows: Iterable[Row]) -> str:
    """The table, and below it the causes of its misses. What all rows share goes in the heads."""
    rows = [row for group in by_measure(rows) for row in group]
    titles, cases, ours, peers, ratios, goals, results = zip(*(row.cells() for row in rows))
    columns: list[tuple[str, Sequence[str]]]
    if len(set(titles)) == 1 and any(cases):
        columns = [(titles[0], cases)]
    elif len(set(cases)) == 1:
        columns = [(cases[0] or "Measure", titles)]
    else:
        firsts = [title if title != above else "" for above, title in zip(("", *titles), titles)]
        columns = [("Measure", firsts), ("Case", cases)]
    columns += [("Scorch", ours), ("Peer", peers), ("Ratio", ratios)]
    if len(set(goals)) == 1:
        columns.append((f"Target {goals[0]}" if goals[0] else "Result", results))
    else:
        columns.append(("Target", [": ".join(filter(None, pair)) for pair in zip(goals, results)]))
    head, *body = (
        "".join(f"| {cell} " if cell else "| " for cell in cells) + "|"
        for cells in zip(*((head, *cells) for head, cells in columns if any(cells)))
    )
    table = "\n".join([head, "|---" * (head.count("|") - 1) + "|", *body])
    causes: dict[str, str] = {}
    for row in rows:
        if row.cause and row.verdict == MISSED:
            causes.setdefault(row.cause, f"Missed ({row.measure}): {row.cause.rstrip('.')}.")
    return "\n\n".join([table, *causes.values()])
