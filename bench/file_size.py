"""The recording's size. Scorch's includes names, lines and hot code."""

from collections.abc import Iterator

from bench import trials
from bench.lab import Lab
from bench.results import Figure, Row, ratio_row, size

TITLE = "Size"


def rows(trial: trials.Trial) -> Iterator[Row]:
    scorch, perf = Figure(trial.scorch.sizes, size), Figure(trial.perf.sizes, size)
    yield ratio_row(TITLE, trial.workload, scorch, perf, 1 / 50)


def measure(lab: Lab) -> Iterator[Row]:
    return trials.for_each(lab, TITLE, rows)
