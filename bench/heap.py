"""`record -A heap` and `-A memory` beside heaptrack: what they cost, and whether they agree.

Costs are the CPU time of the program itself, which includes any waiting for the recorder.
"""

import json
import platform
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from bench import workloads
from bench.lab import Lab
from bench.process import Command
from bench.results import Figure, Row, Target, count, percent, ratio_row, size

MODES = {
    "sampled": ("-A", "heap"),
    "exact": ("-A", "heap", "--exact"),
    "-A memory": ("-A", "memory"),
    "after the recording": ("-A", "heap", "--exact", "-d", "100ms"),
}
# Prints the command's CPU time last.
TIMED = ["bash", "-c", 'TIMEFORMAT="cpu %3U %3S"; { time "$@"; } 2>&1', "timed"]
LARGE_SITE = 0.05


def nanoseconds(value: float) -> str:
    return f"{value:.1f} ns"


def program(lab: Lab, name: str) -> Path:
    binary = lab.folder / name
    if not binary.exists():
        lab.run(["gcc", "-O2", "-g", workloads.SOURCES / f"{name}.c", "-o", binary, "-ldl"])
    return binary


def recording(lab: Lab, mode: str) -> Path:
    return lab.folder / f"heap-{list(MODES).index(mode)}.scorch"


def run(lab: Lab, mode: str, command: Command) -> str:
    if mode == "bare":
        return lab.run(command).output
    if mode == "heaptrack":
        return lab.run(["heaptrack", "-o", lab.folder / "tracked", *command]).output
    return lab.run([*lab.scorch_record(recording(lab, mode), "-q", *MODES[mode]), *command]).output


def report(lab: Lab, mode: str, view: str) -> Any:
    words: Command = ["report", recording(lab, mode), "--view", view, "--format", "json"]
    return json.loads(lab.run([lab.scorch, *words]).output)


def last_numbers(pattern: str, output: str) -> float:
    return sum(map(float, list(re.finditer(pattern, output, re.M))[-1].groups()))


def pairs(lab: Lab, has_peer: bool) -> Iterator[Row]:
    modes = ["bare", "sampled", "exact", "after the recording", *["heaptrack"] * has_peer]
    costs: dict[str, list[float]] = {mode: [] for mode in modes}
    for mode in lab.turns("malloc and free", modes):
        many = 3 if mode == "heaptrack" else 20 if lab.quick else 100
        wait = "400" if mode == "after the recording" else "0"
        output = run(lab, mode, [program(lab, "malloc_pairs"), f"{many}000000", wait])
        costs[mode].append(last_numbers(r"^(\d+\.\d+)$", output))
    bare = median(costs["bare"])
    added = {mode: Figure([cost - bare for cost in costs[mode]], nanoseconds) for mode in modes}
    title = "Added to a malloc and free"
    yield Row(title, "sampled", added["sampled"], target=Target(3))
    if has_peer:
        yield ratio_row(title, "exact", added["exact"], added["heaptrack"], 0.25)
    else:
        yield Row(title, "exact", added["exact"], skipped="heaptrack is not installed")
    yield Row(title, "after the recording", added["after the recording"], target=Target(2))


def by_line(lab: Lab, mode: str) -> Counter[tuple[str, int]]:
    sums: Counter[tuple[str, int]] = Counter()
    for row in report(lab, mode, "heap")["rows"]:
        sums[row["function"], row["line"]] += row["bytes"]
    return sums


def real_program(lab: Lab, name: str, command: Command, memory_limit: float) -> Iterator[Row]:
    limits = {"sampled": 0.05, "-A memory": memory_limit}
    if platform.machine() != "x86_64":
        del limits["-A memory"]
    costs: dict[str, list[float]] = {mode: [] for mode in ("bare", *limits)}
    for mode in lab.turns(f"the heap of {name}", list(costs)):
        costs[mode].append(last_numbers(r"^cpu (\S+) (\S+)$", run(lab, mode, [*TIMED, *command])))
    for mode, limit in limits.items():
        slowdown = Figure([cost / median(costs["bare"]) - 1 for cost in costs[mode]], percent)
        yield Row(f"Slowdown, {mode}", name, slowdown, target=Target(limit))
    run(lab, "exact", [*TIMED, *command])
    exact, sampled = by_line(lab, "exact"), by_line(lab, "sampled")
    large = [site for site, total in exact.items() if total >= LARGE_SITE * exact.total()]
    error = max((abs(sampled[site] / exact[site] - 1) for site in large), default=0)
    figure = Figure([error], percent)
    yield Row("Worst error of a site with 5% or more", name, figure, target=Target(0.10))


def agreement(lab: Lab) -> Iterator[Row]:
    """heaptrack also counts what its own library allocates, so only the program's sites compare."""
    command: Command = [program(lab, "malloc_pairs"), "100000"]
    leaks: Command = [program(lab, "leaks"), "exits"]
    for view, field, cost, function, words in (
        ("heap", "blocks", "allocations", "churn", command),
        ("heap", "temporary_blocks", "temporary", "churn", command),
        ("leaks", "bytes", "leaked", "look_up", leaks),
    ):
        run(lab, "exact", words)
        run(lab, "heaptrack", words)
        rows = report(lab, "exact", view)["rows"]
        ours = sum(row[field] for row in rows if row["function"] == function)
        (tracked,) = lab.folder.glob("tracked.*")
        folded = lab.folder / "folded"
        lab.run(["heaptrack_print", "--flamegraph-cost-type", cost, "-F", folded, tracked])
        lines = [line for line in folded.read_text().splitlines() if function in line]
        theirs = sum(int(line.split()[-1]) for line in lines)
        own, peer, gap = (Figure([value], count) for value in (ours, theirs, abs(ours - theirs)))
        yield Row("Difference from heaptrack", cost, own, peer, gap, Target(0))


def forks(lab: Lab) -> Iterator[Row]:
    run(lab, "-A memory", [program(lab, "leaks"), "forks", "100", "500000"])
    peak = Figure([lab.info(recording(lab, "-A memory"))["recorder_peak_bytes"]], size)
    yield Row("Recorder's memory", "500,000 blocks, 100 children", peak, target=Target(100 << 20))


def measure(lab: Lab) -> Iterator[Row]:
    has_peer = bool(shutil.which("heaptrack"))
    yield from pairs(lab, has_peer)
    if has_peer:
        yield from agreement(lab)
    if lab.wants("python"):
        script = workloads.SOURCES / "parse_json.py"
        command: Command = ["env", "PYTHONMALLOC=malloc", "/usr/bin/python3", script]
        yield from real_program(lab, "python", command, 1.0)

    def on_compiler(name: str, workload: workloads.Workload) -> Iterator[Row]:
        return real_program(lab, name, workload.command, 0.15)

    yield from workloads.for_each(lab, "Slowdown", {"g++": workloads.compiler}, on_compiler)
    if platform.machine() == "x86_64":
        yield from forks(lab)
