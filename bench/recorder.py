"""The recorder's own CPU time while sampling, as a share of the program's, and lost samples."""

from collections.abc import Iterator

from bench import trials
from bench.lab import Lab
from bench.results import Figure, Row, Target, count, percent

TITLE = "The recorder's own CPU"


def rows(trial: trials.Trial) -> Iterator[Row]:
    shares = [info["recorder_cpu_ns"] / info["cpu_ns"] for info in trial.infos]
    yield Row(TITLE, trial.workload, Figure(shares, percent), target=Target(0.01))
    lost = Figure([sum(info["lost_samples"] for info in trial.infos)], count)
    yield Row("Lost samples, in all repeats", trial.workload, lost, target=Target(0))


def measure(lab: Lab) -> Iterator[Row]:
    return trials.for_each(lab, TITLE, rows)
