"""Errors of `--view threads` against an OpenMP program's own clocks.

It runs under libgomp and libomp, waiting actively and passively.
"""

import json
from collections.abc import Iterator
from itertools import product

from bench.lab import ROOT, Lab
from bench.process import Command
from bench.results import Figure, Row, Target, points

RUNTIMES = {"libgomp": "gcc", "libomp": "clang"}
TARGET = Target(0.03)


def measure(lab: Lab) -> Iterator[Row]:
    source, path = ROOT / "tests" / "workloads" / "teams.c", lab.folder / "teams.scorch"
    for compiler in RUNTIMES.values():
        lab.run([compiler, "-O2", "-g", "-fopenmp", source, "-o", lab.folder / compiler])
    for runtime, policy in product(RUNTIMES, ["active", "passive"]):
        steps = "8" if lab.quick else "30"
        built = lab.folder / RUNTIMES[runtime]
        program: Command = ["env", f"OMP_WAIT_POLICY={policy}", built, steps, "0.01"]
        view: Command = [lab.scorch, "report", path, "--view", "threads", "--format", "json"]
        workload = f"{runtime}, {policy}"
        serial, imbalance = [], []
        for _ in lab.turns(f"threads, {workload}", [None]):
            own = json.loads(lab.run(lab.scorch_record(path, "-q"), program).output)
            report = json.loads(lab.run(view).output)
            serial.append(abs(report["serial_share"] - own["serial"] / own["elapsed"]))
            imbalance.append(abs(report["regions"][0]["imbalance"] - own["imbalance"]))
        for name, errors in ("Serial share", serial), ("Imbalance", imbalance):
            yield Row(name, workload, Figure(errors, points), target=TARGET)
