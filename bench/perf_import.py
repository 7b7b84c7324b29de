"""`report` on a perf.data of g++ with DWARF stacks, beside `perf report --no-inline`.

`info` unwinds and names; `samply import`, if on the `PATH`, only unwinds. Targets are for 50,000
samples.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench import workloads
from bench.lab import Lab, lower_bound
from bench.process import Command, Run
from bench.results import Figure, Row, ratio_row, seconds, size

TITLE = "Reading a perf.data"


def sample_count(lab: Lab, path: Path) -> int:
    info = lab.run([lab.scorch, "info", path, "--format", "json"])
    return int(json.loads(info.output)["samples"])


def record(lab: Lab, program: Command) -> Path:
    """Repeats the program until there are enough samples."""
    path = lab.folder / "import.data"
    lab.run(lab.perf_record(path), program)
    rounds = -(-(10_000 if lab.quick else 50_000) // sample_count(lab, path))
    loop = ["sh", "-c", f'for _ in $(seq {rounds}); do "$@" || exit; done', "sh", *program]
    lab.run(lab.perf_record(path, "--call-graph", "dwarf"), loop)
    return path


def times(runs: list[Run]) -> Figure:
    return Figure([run.seconds for run in runs], seconds, lower_bound(runs))


def peaks(runs: list[Run]) -> Figure:
    return Figure([run.peak_bytes for run in runs], size, lower_bound(runs))


def measure(lab: Lab) -> Iterator[Row]:
    def rows(name: str, workload: workloads.Workload) -> Iterator[Row]:
        path = record(lab, workload.command)
        name = f"{name}, {sample_count(lab, path):,} samples"
        commands: dict[str, Command] = {
            "report": [lab.scorch, "report", path],
            "info": [lab.scorch, "info", path],
        }
        if samply := shutil.which("samply"):
            commands["samply"] = [samply, "import", "--save-only", "-o", "samply.json", path]
        runs: dict[str, list[Run]] = {turn: [] for turn in ("perf", *commands)}
        for turn in lab.turns("reading a perf.data", list(runs)):
            if turn == "perf":
                runs[turn] += lab.perf_report(path, runs[turn], "--no-inline")
            else:
                runs[turn].append(lab.run(commands[turn]))
        path.unlink()

        yield ratio_row("Time", name, times(runs["report"]), times(runs["perf"]), 1 / 20)
        yield ratio_row("Memory", name, peaks(runs["report"]), peaks(runs["perf"]), 0.1)
        for turn, limit in ("report", 1.0), ("info", 1 / 3):
            title = f"`{turn}` beside samply"
            if samply:
                yield ratio_row(title, name, times(runs[turn]), times(runs["samply"]), limit)
            else:
                yield Row(title, name, skipped="samply is not installed")

    for row in workloads.for_each(lab, TITLE, {"g++": workloads.compiler}, rows):
        yield replace(row, target=None) if lab.quick else row  # targets are for 50,000 samples
