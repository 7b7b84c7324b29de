"""A report by line, on programs with full debug information.

Scorch starts from unresolved whole stacks, `perf report --sort srcline` from none. PostgreSQL needs
its debug package, or `--postgres`.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bench import workloads
from bench.lab import Lab, lower_bound
from bench.process import Run
from bench.results import Figure, Row, ratio_row, seconds

TITLE = "Time"


@cache
def unresolved_recording(lab: Lab, name: str) -> Path:
    path = lab.folder / f"{name}-lines.scorch"
    program = workloads.prepare(lab, workloads.WITH_LINES[name]).command
    lab.run(lab.scorch_record(path, "--no-resolve", "--no-runtimes"), program)
    return path


def times(runs: list[Run]) -> Figure:
    return Figure([run.seconds for run in runs], seconds, lower_bound(runs))


def measure(lab: Lab) -> Iterator[Row]:
    def rows(name: str, workload: workloads.Workload) -> Iterator[Row]:
        recording, perf_data = unresolved_recording(lab, name), lab.folder / "lines.data"
        lab.run(lab.perf_record(perf_data), workload.command)
        ours: list[Run] = []
        theirs: list[Run] = []
        for turn in lab.turns(f"reporting {name} by line", ["scorch", "perf"]):
            if turn == "scorch":
                options = ["--view", "flat", "--by", "line", "--format", "csv"]
                ours.append(lab.run([lab.scorch, "report", recording, *options]))
            else:
                theirs += lab.perf_report(perf_data, theirs, "--sort", "srcline")
        yield ratio_row(TITLE, name, times(ours), times(theirs), 1 / 20)

    return workloads.for_each(lab, TITLE, workloads.WITH_LINES, rows)
