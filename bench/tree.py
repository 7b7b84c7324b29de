"""The time from the program's exit to a printed call tree with inlined functions.

That is what the recorder still takes after the exit, plus the report.
"""

from collections.abc import Iterator

from bench import trials
from bench.lab import Lab, lower_bound
from bench.process import Run
from bench.results import Figure, Row, ratio_row, seconds

TITLE = "From exit to call tree"


def waiting(side: trials.Side, reports: list[Run]) -> Figure:
    times = [record.closing_seconds + run.seconds for record, run in zip(side.records, reports)]
    return Figure(times, seconds, lower_bound(reports))


def measure(lab: Lab) -> Iterator[Row]:
    def rows(trial: trials.Trial) -> Iterator[Row]:
        ours, theirs = trials.tree_reports(lab, trial)
        scorch, perf = waiting(trial.scorch, ours), waiting(trial.perf, theirs)
        yield ratio_row(TITLE, trial.workload, scorch, perf, 1 / 5)

    return trials.for_each(lab, TITLE, rows)
