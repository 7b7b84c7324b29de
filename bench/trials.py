"""Each workload run under Scorch and under perf, by turns. Several measures read these runs."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from bench import workloads
from bench.lab import Lab
from bench.process import Command, Run
from bench.results import Row


@dataclass
class Side:
    """One profiler's repeats. Only the last recording is kept."""

    recording: Path
    records: list[Run] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)

    def record(self, lab: Lab, recorder: Command, program: Command) -> None:
        self.records.append(lab.run(recorder, program))
        self.sizes.append(self.recording.stat().st_size)


@dataclass(eq=False)
class Trial:
    workload: str
    scorch: Side
    perf: Side
    infos: list[dict[str, Any]] = field(default_factory=list)  # from `scorch info`


@cache
def run_trial(lab: Lab, name: str, preparation: workloads.Preparation) -> Trial:
    program = workloads.prepare(lab, preparation).command
    ours, theirs = Side(lab.folder / f"{name}.scorch"), Side(lab.folder / f"{name}.data")
    trial = Trial(name, ours, theirs)
    for turn in lab.turns(f"recording {name}", ["scorch", "perf"]):
        if turn == "scorch":
            # perf reads no Python either.
            ours.record(lab, lab.scorch_record(ours.recording, "--no-runtimes"), program)
            info = lab.run([lab.scorch, "info", ours.recording, "--format", "json"])
            trial.infos.append(json.loads(info.output))
        else:
            theirs.record(lab, lab.perf_record(theirs.recording, "--call-graph", "dwarf"), program)
    return trial


@cache
def tree_reports(lab: Lab, trial: Trial) -> tuple[list[Run], list[Run]]:
    """Scorch's and perf's runs that print the call tree of their last recording."""
    ours: list[Run] = []
    theirs: list[Run] = []
    for turn in lab.turns(f"reporting {trial.workload}", ["scorch", "perf"]):
        if turn == "scorch":
            ours.append(lab.run([lab.scorch, "report", trial.scorch.recording, "--view", "tree"]))
        else:
            theirs += lab.perf_report(trial.perf.recording, theirs)
    return ours, theirs


def for_each(lab: Lab, title: str, rows: Callable[[Trial], Iterator[Row]]) -> Iterator[Row]:
    table = workloads.AS_INSTALLED
    return workloads.for_each(
        lab, title, table, lambda name, _: rows(run_trial(lab, name, table[name]))
    )
