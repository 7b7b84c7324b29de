"""The recorder's CPU time from its start, as a share of the program's. Runtimes are not read."""

from collections.abc import Iterator

from bench import trials
from bench.lab import Lab
from bench.results import Figure, Row, Target, count, percent, seconds

TITLE = "The recorder's own CPU"
CAUSE = (
    "Setting up has a fixed cost, and between wake-ups the caches go cold. "
    "A compiler's stacks also keep reaching code whose unwind rules are yet to be read."
)


def rows(trial: trials.Trial) -> Iterator[Row]:
    shares = [info["recorder_cpu_ns"] / info["cpu_ns"] for info in trial.infos]
    yield Row(TITLE, trial.workload, Figure(shares, percent), target=Target(0.005), cause=CAUSE)
    lost = Figure([sum(info["lost_samples"] for info in trial.infos)], count)
    yield Row("Lost samples", trial.workload, lost, target=Target(0), minor=True)


def measure(lab: Lab) -> Iterator[Row]:
    yield from trials.for_each(lab, TITLE, rows)
    path, fixed = lab.folder / "true.scorch", []
    for _ in lab.turns("recording true", [None]):
        lab.run([*lab.scorch_record(path, "--no-resolve"), "true"])
        fixed.append(lab.info(path)["recorder_cpu_ns"] / 1e9)
    yield Row("Its fixed part", "true", Figure(fixed, seconds))
