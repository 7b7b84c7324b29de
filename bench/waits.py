"""`-A waits`: blocked time by function against the program's own clocks, and the slowdown."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import paired
from bench.lab import ROOT, Lab
from bench.postgres import owner_prefix
from bench.process import Command, Run
from bench.results import Figure, Row, Target, percent

# By mode of the workload: its rounds, and its waits.
MODES = {"kinds": (10, "20 and 60 ms"), "short": (4000, "0.15 and 0.55 ms")}
SWITCHES = "10000"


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

    def recorded(program: Command) -> Run:
        path.unlink(missing_ok=True)
        return lab.run(record, program)

    for mode, (rounds, waits) in MODES.items():
        program: Command = [folder / "waits", mode, str(rounds // (4 if lab.quick else 1))]
        turns = lab.turns(f"waits, {mode}, {user}", [None])
        errors = Figure([worst_error(lab, recorded(program), path) for _ in turns], percent)
        yield Row(f"Worst error, waits of {waits}", user, errors, target=Target(0.05))

    # The thread's CPU clock, which the answer rests on, is too coarse to judge such waits.
    def cost_of(side: str) -> float:
        switching: Command = [folder / "waits", "pingpong", SWITCHES]
        return (recorded(switching) if side == "scorch" else lab.run([], switching)).program_seconds

    claim = paired.Claim("Slowdown, threads that only switch", user, None)
    yield from paired.contest(cost_of, [claim], lab.patience / 2)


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
    yield from measure_as(lab, "user", owner_prefix(folder), folder)
