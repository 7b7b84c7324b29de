"""How often `diff --fail-above 5` raises a false alarm, and how often it finds a slower function.

The program does a fixed amount of work, so its time varies as the machine's speed does. Every
unchanged run is compared with every other run, in both orders where both are unchanged.
"""

import itertools
import json
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from bench.lab import Lab
from bench.process import BenchError
from bench.results import Figure, Row, Target, percent
from bench.workloads import SOURCES

UNCHANGED = "none"
SLOWER = ("large", "small")
RUNS_A_REPEAT = 4
ROUNDS = "1000"

Comparison = dict[str, Any]


def compare(lab: Lab, pairs: Iterable[tuple[Path, ...]]) -> list[Comparison]:
    command = [str(lab.scorch), "diff", "--fail-above", "5", "--format", "json"]
    results = []
    for pair in pairs:
        run = subprocess.run([*command, *map(str, pair)], capture_output=True, check=False)
        if run.returncode not in (0, 3):
            raise BenchError(run.stderr.decode(errors="replace"))
        results.append(json.loads(run.stdout))
    return results


def record_runs(lab: Lab) -> dict[str, list[Path]]:
    program = lab.folder / "many_parts"
    lab.run(["gcc", "-O2", "-g", SOURCES / "many_parts.c", "-o", program])
    runs: dict[str, list[Path]] = {kind: [] for kind in (UNCHANGED, *SLOWER)}
    for kind in lab.turns("runs to compare", list(runs) * (1 if lab.quick else RUNS_A_REPEAT)):
        path = lab.folder / f"{kind}-{len(runs[kind])}.scorch"
        lab.run([*lab.scorch_record(path), program, ROUNDS, kind])
        runs[kind].append(path)
    return runs


def rate(outcomes: Sequence[bool]) -> Figure:
    return Figure([fmean(outcomes)], percent)


def measure(lab: Lab) -> Iterator[Row]:
    runs = record_runs(lab)
    same = compare(lab, itertools.permutations(runs[UNCHANGED], 2))
    samples = median(result["old_samples"] for result in same)
    workload = f"{len(same)} pairs of {len(runs[UNCHANGED])} runs, {samples:,.0f} samples each"
    drift = [abs(result["change"]) for result in same]
    yield Row("diff: change in total time between equal runs", workload, Figure(drift, percent))
    alarms = [result["gate"]["failed"] for result in same]
    yield Row("diff: false alarms", workload, rate(alarms), target=Target(0.01))
    marked = [any(row["significant"] for row in result["rows"]) for result in same]
    yield Row("diff: equal runs with a row marked significant", workload, rate(marked))

    for name in SLOWER:
        results = compare(lab, itertools.product(runs[UNCHANGED], runs[name]))
        rows = [row for result in results for row in result["rows"] if row["name"] == name]
        share = median(row["old_share"] for row in rows)
        yield Row(
            "diff: a function a third slower is found",
            f"{len(results)} pairs, a function with {share:.0%} of the time",
            rate([name in result["gate"]["functions"] for result in results]),
            target=Target(0.9, at_least=True) if name == "large" else None,
        )
