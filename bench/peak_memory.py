"""The profiler's own peak resident memory, without perf's addr2line helpers."""

from collections.abc import Iterator

from bench import trials
from bench.lab import Lab, lower_bound
from bench.process import Run
from bench.results import Figure, Row, ratio_row, size


def peaks(runs: list[Run]) -> Figure:
    return Figure([run.peak_bytes for run in runs], size, lower_bound(runs))


def measure(lab: Lab) -> Iterator[Row]:
    def rows(trial: trials.Trial) -> Iterator[Row]:
        for title, (ours, theirs) in {
            "Recording": (trial.scorch.records, trial.perf.records),
            "Reporting": trials.tree_reports(lab, trial),
        }.items():
            yield ratio_row(title, trial.workload, peaks(ours), peaks(theirs), 1)

    return trials.for_each(lab, "Peak memory", rows)
