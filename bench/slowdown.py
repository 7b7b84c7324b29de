"""How much longer the program takes, by the wall clock, than without a profiler."""

from collections.abc import Iterator
from statistics import median

from bench import trials
from bench.lab import Lab
from bench.results import Figure, Row, Target, percent, points

TITLE = "Slowdown of the program"


def rows(trial: trials.Trial) -> Iterator[Row]:
    bare = median(run.program_seconds for run in trial.bare)
    ours, theirs = (
        [run.program_seconds / bare - 1 for run in side.records]
        for side in (trial.scorch, trial.perf)
    )
    gap = Figure([a - b for a, b in zip(ours, theirs)], points)
    yield Row(
        TITLE, trial.workload, Figure(ours, percent), Figure(theirs, percent), gap, Target(0.01)
    )


def measure(lab: Lab) -> Iterator[Row]:
    return trials.for_each(lab, TITLE, rows)
