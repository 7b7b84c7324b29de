"""`-A heap` and `-A memory`, beside heaptrack. Costs are the program's CPU time.

Slowdowns include that of sampling it. Python runs with `PYTHONMALLOC=malloc`.
"""

import json
import platform
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import paired, workloads
from bench.lab import Lab
from bench.process import Command
from bench.results import Figure, Row, Target, count, nanoseconds, percent, size

MODES = {
    "sampled": ("-A", "heap"),
    "exact": ("-A", "heap", "--exact"),
    "-A memory": ("-A", "memory"),
    "afterwards": ("-A", "heap", "--exact", "-d", "100ms"),
}
# Prints the command's CPU time last.
TIMED = ["bash", "-c", 'TIMEFORMAT="cpu %3U %3S"; { time "$@"; } 2>&1', "timed"]
LARGE_SITE = 0.05


def program(lab: Lab, name: str) -> Path:
    binary = lab.folder / name
    if not binary.exists():
        lab.run(["gcc", "-O2", "-g", workloads.SOURCES / f"{name}.c", "-o", binary, "-ldl"])
    return binary


def recording(lab: Lab, mode: str) -> Path:
    return lab.folder / f"heap-{list(MODES).index(mode)}.scorch"


def run(lab: Lab, mode: str, command: Command) -> str:
    if mode == "bare":
        return lab.run([], command).output
    if mode == "heaptrack":
        return lab.run([], ["heaptrack", "-o", lab.folder / "tracked", *command]).output
    recorder = lab.scorch_record(recording(lab, mode), "-q", *MODES[mode])
    return lab.run([], [*recorder, *command]).output


def report(lab: Lab, mode: str, view: str) -> Any:
    words: Command = ["report", recording(lab, mode), "--view", view, "--format", "json"]
    return json.loads(lab.run([lab.scorch, *words]).output)


def last_numbers(pattern: str, output: str) -> float:
    return sum(map(float, list(re.finditer(pattern, output, re.M))[-1].groups()))


def pairs(lab: Lab, has_peer: bool) -> Iterator[Row]:
    def cost_of(mode: str) -> float:
        millions = {"heaptrack": 1, "exact": 3}.get(mode, 10) * (1 if lab.quick else 3)
        wait = "400" if mode == "afterwards" else "0"
        output = run(lab, mode, [program(lab, "malloc_pairs"), f"{millions}000000", wait])
        return last_numbers(r"^(\d+\.\d+)$", output) / 1e9

    def claim(mode: str, limit: float | None, peer: str = "") -> paired.Claim:
        return paired.Claim("Added to malloc and free", mode, limit, mode, peer, 1 / 4, nanoseconds)

    exact = claim("exact", 0, "heaptrack") if has_peer else claim("exact", None)
    claims = [claim("sampled", 3e-9), exact, claim("afterwards", 2e-9)]
    yield from paired.contest(cost_of, claims, 2 * lab.patience)


def by_line(lab: Lab, mode: str) -> Counter[tuple[str, int]]:
    sums: Counter[tuple[str, int]] = Counter()
    for row in report(lab, mode, "heap")["rows"]:
        sums[row["function"], row["line"]] += row["bytes"]
    return sums


def real_program(lab: Lab, name: str, command: Command, memory_limit: float) -> Iterator[Row]:
    limits = {"sampled": 0.05, "-A memory": memory_limit}
    if platform.machine() != "x86_64":
        del limits["-A memory"]
    yield from paired.contest(
        lambda mode: last_numbers(r"^cpu (\S+) (\S+)$", run(lab, mode, [*TIMED, *command])),
        [paired.Claim(f"Slowdown, {mode}", name, limit, mode) for mode, limit in limits.items()],
        2 * lab.patience,
    )
    run(lab, "exact", [*TIMED, *command])
    exact, sampled = by_line(lab, "exact"), by_line(lab, "sampled")
    large = [site for site, total in exact.items() if total >= LARGE_SITE * exact.total()]
    error = max((abs(sampled[site] / exact[site] - 1) for site in large), default=0)
    figure, minor = Figure([error], percent), name != "g++"
    yield Row("Worst error of a site above 5%", name, figure, target=Target(0.10), minor=minor)


def agreement(lab: Lab) -> Iterator[Row]:
    """heaptrack also counts what its own library allocates, so only the program's sites compare."""
    command: Command = [program(lab, "malloc_pairs"), "100000"]
    leaks: Command = [program(lab, "leaks"), "exits"]
    differing = 0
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
        differing += ours != theirs or not ours
    figure, case = Figure([differing], count), "allocations, temporaries, leaks"
    yield Row("Counts unlike heaptrack's", case, figure, target=Target(0))


def forks(lab: Lab) -> Iterator[Row]:
    run(lab, "-A memory", [program(lab, "leaks"), "forks", "100", "500000"])
    peak = Figure([lab.info(recording(lab, "-A memory"))["recorder_peak_bytes"]], size)
    case = "500,000 blocks, 100 children"
    yield Row("Recorder's memory", case, peak, target=Target(100 << 20), minor=True)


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
