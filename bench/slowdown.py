"""The wall time that a profiler adds to runs of about half a second."""

from collections.abc import Iterator
from pathlib import Path

from bench import paired, workloads
from bench.lab import PERF_ENDS_AT_ONCE, Lab
from bench.process import Command
from bench.results import Row
from bench.tree import BRIEF

TITLE = "Slowdown"


def recording(lab: Lab, side: str) -> Path:
    return lab.folder / f"slowdown-{side}.recording"


def recorder(lab: Lab, side: str, *options: str) -> Command:
    """Both leave out the work that they do only after the program's exit."""
    path = recording(lab, side)
    if side == "scorch":
        return lab.scorch_record(path, "--no-resolve", "--no-runtimes", *options)
    if side == "perf":
        return lab.perf_record(path, *PERF_ENDS_AT_ONCE, "--call-graph", "dwarf", *options)
    return []


def measure(lab: Lab) -> Iterator[Row]:
    def rows(name: str, workload: workloads.Workload) -> Iterator[Row]:
        yield from paired.contest(
            lambda side: lab.run(recorder(lab, side), workload.command).program_seconds,
            [paired.Claim(TITLE, name, 0.01, peer="perf")],
            4 * lab.patience,
        )

    # PostgreSQL is left to the measure of servers.
    table = {name: BRIEF[name] for name in ("g++", "python", "xz")}
    return workloads.for_each(lab, TITLE, table, rows)
