"""`-A memory` on planted objects and sharing, under gcc and clang.

Slowdowns are in CPU time, but g++'s in wall time. Cachegrind runs once.
"""

import json
import os
import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

from bench import paired, workloads
from bench.lab import ROOT, Lab
from bench.process import Command, Run, Unavailable
from bench.results import Figure, Row, Target, count, percent

SOURCES = ROOT / "tests" / "workloads"
MEMORY = ("-A", "memory")
CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--trace-children=yes"]

# By mode: the object that must be on top. A name in brackets marks its line in the source.
OBJECTS = {
    "gather": "[big]",
    "matrix": "[matrix]",
    "chase": "[nodes]",
    "indirect": "[items]",
    "global": "table",
}
VERDICTS = {
    "adjacent store": ["false-sharing"],
    "adjacent atomic": ["false-sharing"],
    "heap atomic": ["false-sharing"],
    "same atomic": ["true-sharing"],
    "padded store": [],
    "padded atomic": [],
    "adjacent read": [],
}


def program(lab: Lab, source: str, compiler: str, case: str, seconds: float = 0) -> Command:
    binary = lab.folder / f"{source}-{compiler}"
    if not binary.exists():
        lab.run([compiler, "-O2", "-g", "-pthread", SOURCES / f"{source}.c", "-o", binary])
    return [binary, *case.split(), str(seconds or (0.4 if lab.quick else 1.5))]


def rows_of(lab: Lab, command: Command, view: str) -> list[dict[str, Any]]:
    path = lab.folder / "accesses.scorch"
    lab.run(lab.scorch_record(path, *MEMORY), command)
    report = lab.run([lab.scorch, "report", path, "--view", view, "--format", "json"])
    return list(json.loads(report.output)["rows"])


def is_on_top(name: str, rows: list[dict[str, Any]]) -> bool:
    lines = (SOURCES / "data_walks.c").read_text().split("\n")
    comment = f"/* site: {name[1:-1]} */"
    marks = [f"data_walks.c:{n})" for n, line in enumerate(lines, 1) if comment in line]
    return bool(rows) and (marks[0] in rows[0]["object"] if marks else name == rows[0]["object"])


def correctness(lab: Lab, compiler: str) -> Iterator[Row]:
    right = [
        is_on_top(name, rows_of(lab, program(lab, "data_walks", compiler, mode), "memory"))
        for mode, name in OBJECTS.items()
    ]
    figure = Figure([sum(right)], count)
    yield Row("Right object on top", compiler, figure, target=Target(len(right), at_least=True))
    if len(os.sched_getaffinity(0)) < 2:
        yield Row("Right sharing verdict", compiler, skipped="it needs two CPUs")
        return
    right = []
    for case, verdicts in VERDICTS.items():
        rows = rows_of(lab, program(lab, "neighbours", compiler, case), "sharing")
        right.append([row["verdict"] for row in rows] == verdicts)
    figure = Figure([sum(right)], count)
    yield Row("Right sharing verdict", compiler, figure, target=Target(len(right), at_least=True))


def slowdown(
    lab: Lab, name: str, command: Command, cost: Callable[[Run], float], limit: float
) -> Iterator[Row]:
    bare: list[float] = []

    def cost_of(side: str) -> float:
        if side == "scorch":
            return cost(lab.run(lab.scorch_record(lab.folder / "slowed.scorch", *MEMORY), command))
        bare.append(cost(lab.run([], command)))
        return bare[-1]

    (row,) = paired.contest(cost_of, [paired.Claim("Slowdown", name, limit)], lab.patience)
    if shutil.which("valgrind") and not (lab.quick and name == "g++"):
        theirs = cost(lab.run([], [*CACHEGRIND, *command])) / fmean(bare) - 1
        row = replace(row, peer=Figure([theirs], percent))
    yield row


def per_round(run: Run) -> float:
    return 1 / int(run.output.split()[0])


def measure(lab: Lab) -> Iterator[Row]:
    if platform.machine() != "x86_64":
        raise Unavailable("it needs x86-64")
    for compiler in ("gcc", "clang"):
        if shutil.which(compiler):
            yield from correctness(lab, compiler)
        else:
            yield Row("Right object on top", compiler, skipped="it is not installed")
    for mode in ("gather", "chase", "global"):
        walk = program(lab, "data_walks", "gcc", mode, 0.25)
        yield from slowdown(lab, mode, walk, per_round, 0.10)
    padded = program(lab, "neighbours", "gcc", "padded atomic", 0.25)
    yield from slowdown(lab, "two threads", padded, per_round, 0.10)

    def on_compiler(name: str, workload: workloads.Workload) -> Iterator[Row]:
        return slowdown(lab, name, workload.command, lambda run: run.program_seconds, 0.30)

    compilers = {"g++": workloads.compiler}
    yield from workloads.for_each(lab, "Slowdown", compilers, on_compiler)
