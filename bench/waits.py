"""record -A waits: blocked time against what the program measures itself, and the slowdown."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.lab import ROOT, Lab
from bench.postgres import owner_prefix
from bench.process import Command, Run
from bench.results import Figure, Row, Target, percent, size

# By mode of the workload: its rounds, and what it is.
MODES = {
    "kinds": (10, "waits of 20 and 60 ms"),
    "short": (4000, "waits of 0.15 and 0.55 ms"),
    "pingpong": (100_000, "two threads that only switch"),
}


def worst_error(lab: Lab, run: Run, recording: Path) -> float:
    view: Command = [lab.scorch, "report", recording, "--view", "waits", "--format", "json"]
    found: Counter[str] = Counter()
    for row in json.loads(lab.run(view).output)["rows"]:
        found[row["name"]] += row["wait_ns"]
    answers = [line.split() for line in run.output.splitlines()]
    return max(abs(found[name] / int(ns) - 1) for name, ns, *_ in answers if name != "whole")


def measure_as(lab: Lab, user: str, prefix: Command, folder: Path) -> Iterator[Row]:
    path = folder / "waits.scorch"
    record: Command = [*prefix, folder / "scorch", "record", "-q", "-A", "waits", "-o", path, "--"]
    for mode, (rounds, description) in MODES.items():
        program: Command = [folder / "waits", mode, str(rounds // (4 if lab.quick else 1))]
        bare, times, errors, sizes = [], [], [], []
        for records in lab.turns(f"waits, {mode}, {user}", [False, True]):
            if not records:
                bare.append(lab.run([], program).program_seconds)
                continue
            path.unlink(missing_ok=True)
            run = lab.run(record, program)
            times.append(run.program_seconds)
            errors.append(worst_error(lab, run, path))
            sizes.append(path.stat().st_size)
        workload = f"{description}, {user}"
        if mode == "pingpong":
            # The thread's CPU clock, which the answer rests on, is too coarse for such waits.
            yield Row("waits: size of the recording", workload, Figure(sizes, size))
        else:
            title = "waits: error of the worst function's blocked time"
            yield Row(title, workload, Figure(errors, percent), target=Target(0.05))
        slowdowns = [seconds / median(bare) - 1 for seconds in times]
        yield Row("waits: slowdown", workload, Figure(slowdowns, percent))


def measure(lab: Lab) -> Iterator[Row]:
    folder = lab.folder / "waits"
    folder.mkdir()
    source = ROOT / "tests" / "workloads" / "waits.c"
    lab.run(["gcc", "-O2", "-g", "-pthread", source, "-o", folder / "waits"])
    shutil.copy(lab.scorch, folder / "scorch")
    if os.geteuid() == 0:
        yield from measure_as(lab, "root", [], folder)
    else:
        yield Row("waits", "root", skipped="the benchmark does not run as root")
    yield from measure_as(lab, "ordinary user", owner_prefix(folder), folder)
