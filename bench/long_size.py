"""The size after repeating a workload, with both profilers on one run.

Repeats bring fewer new stacks than varied work.
"""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bench import workloads
from bench.lab import RATE, Lab
from bench.process import Command, Unavailable
from bench.results import Figure, Row, ratio_row, size

REPEATER = """
import os, subprocess, sys
while sum(os.times()[2:4]) < int(sys.argv[1]):
    subprocess.run(sys.argv[2:], check=True)
"""
COUNTING_BYTES = ["bash", "-o", "pipefail", "-c", '"$@" | wc -c', "bash"]


def sizes(lab: Lab, name: str, program: Command) -> tuple[float, float]:
    """perf also samples Scorch, so that share of its bytes is taken off."""
    path = lab.folder / f"{name}-long.scorch"
    perf = [*lab.perf, "record", "-F", RATE, "--call-graph", "dwarf", "-m", "8M", "-o", "-", "--"]
    repeated = [sys.executable, "-c", REPEATER, str(lab.soak), *program]
    recorder = lab.scorch_record(path, "--no-resolve", "--no-runtimes")
    run = lab.run([*COUNTING_BYTES, *perf, *recorder, *repeated])
    lab.run([lab.scorch, "resolve", path])
    info = lab.info(path)
    own = info["recorder_cpu_ns"] / (info["recorder_cpu_ns"] + info["cpu_ns"])
    return path.stat().st_size, int(run.output) * (1 - own)


def measure(lab: Lab) -> Iterator[Row]:
    """Sizes owe nothing to speed, so the workloads run side by side."""
    title = f"Size after {lab.soak} s"
    programs = {}
    for name in filter(lab.wants, workloads.AS_INSTALLED):
        try:
            programs[name] = workloads.prepare(lab, workloads.AS_INSTALLED[name]).command
        except Unavailable as reason:
            yield Row(title, name, skipped=str(reason))
    print(f"bench: {title.lower()}", file=sys.stderr)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rounds = [
            list(pool.map(lambda name: sizes(lab, name, programs[name]), programs))
            for _ in range(max(1, lab.repeats // 2))
        ]
    for name, pairs in zip(programs, zip(*rounds)):
        ours, theirs = (Figure(side, size) for side in zip(*pairs))
        row = ratio_row(title, name, ours, theirs, 1 / 150)
        yield row if lab.soak >= 60 else replace(row, target=None)  # the target is for a minute
