"""docs/performance.md, which holds the latest results of every measure."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.results import MET, MISSED, Row, by_measure, markdown

WIDTH = 140
HEAD = """\
# Performance

`./dev bench --write [NAME...]` generates this page; each heading names a measure. It exits with 3 if a target is missed.

Machine: {machine}.

- Profilers sample at 999 Hz. Unless another is named, the peer is `perf record --call-graph dwarf` with `perf report --stdio`.
- The workloads are PostgreSQL under pgbench, g++ on a use of `<regex>`, recursive Python, and `xz -6`.
- A figure is the median of interleaved repeats, with their range. `>` and `<` mark a peer that was stopped.
- A slowdown is measured as by [`scorch compare`](diff.md): a warm-up, turns in balanced order, and the 95% interval of paired log
  ratios, until the target is decided or time is up. If that interval reaches zero, only its upper end is given.
- A target is *undecided* if it lies within the range, or if trials are too few.
- *Quick* means smaller workloads and fewer repeats. A *load* is given if other work ran.
"""  # noqa: E501
UNMEASURED = "Not measured yet."
SECTION = re.compile(
    r"^## (\S+)\n\n.*?\n\n(.*?)(?:\nMachine: ([^\n]*)\.)?\n(?=\n## |\Z)", re.M | re.S
)


@dataclass(frozen=True)
class Section:
    results: str  # all that follows the method
    machine: str


def worst_of(group: Sequence[Row]) -> Iterator[Row]:
    """Of one measure's rows, that which fares worst, with the number that miss their target."""

    def badness(row: Row) -> tuple[bool, bool, float]:
        assert row.target and row.judged
        gap = (row.judged.value - row.target.limit) / (abs(row.target.limit) or 1)
        return row.verdict == MISSED, row.verdict != MET, -gap if row.target.at_least else gap

    judged = [row for row in group if row.verdict]
    if len(judged) < 2:
        yield from judged
    else:
        worst, misses = max(judged, key=badness), sum(row.verdict == MISSED for row in judged)
        others = f"worst of {len(judged)}" + (f"; {misses} missed" if misses > 1 else "")
        yield replace(worst, workload=f"{worst.workload} ({others})")
    yield from (row for row in group if row.skipped)


def section(rows: Sequence[Row], conditions: str, machine: str, only_worst: bool) -> Section:
    shown = [row for row in rows if not row.minor or row.verdict == MISSED]
    if only_worst:
        shown = [row for group in by_measure(shown) for row in worst_of(group)]
    table, *causes = markdown(shown or rows).split("\n\n")
    return Section("\n\n".join([table, *map(paragraph, causes), conditions]), machine)


def paragraph(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), WIDTH, break_on_hyphens=False)


def parse(page: str) -> dict[str, Section]:
    usual = re.search(r"^Machine: (.*)\.$", page, re.M)
    return {
        name: Section(results, machine or usual[1])
        for name, results, machine in SECTION.findall(page)
        if usual and results != UNMEASURED
    }


def render(methods: Mapping[str, str], sections: Mapping[str, Section]) -> str:
    machines = Counter(sections[name].machine for name in methods if name in sections)
    usual = machines.most_common(1)[0][0]
    parts = [HEAD.format(machine=usual)]
    for name, method in methods.items():
        found = sections.get(name, Section(UNMEASURED, usual))
        machine = "" if found.machine == usual else f"\nMachine: {found.machine}."
        parts.append(f"## {name}\n\n{paragraph(method)}\n\n{found.results}{machine}\n")
    return "\n".join(parts)


def update(path: Path, methods: Mapping[str, str], name: str, measured: Section) -> None:
    """Replaces one measure's results, and keeps the others'."""
    sections = parse(path.read_text()) if path.exists() else {}
    draft = path.with_suffix(".new")
    draft.write_text(render(methods, {**sections, name: measured}))
    draft.replace(path)
