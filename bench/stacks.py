"""The share of user stacks that reach the C library's start of a process or thread.

One rule judges both profilers.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from bench import trials
from bench.lab import Lab
from bench.results import Figure, Row, Target, percent

TITLE = "Whole stacks"
ROOT_FRAME = re.compile(r"\b(_start|_dl_start\w*|__libc_start_\w+|start_thread)\b")
PERF_USER_FRAME = re.compile(r"^\s*(?!ffff[0-9a-f]{12} )[0-9a-f]+ ", re.M)


def scorch_share(lab: Lab, recording: Path) -> float:
    whole = total = 0
    folded = lab.run([lab.scorch, "export", recording, "--format", "folded"]).output
    for line in folded.splitlines():
        stack, samples = line.rsplit(" ", 1)
        frames = stack.split(";")[1:]
        if all(frame.endswith("_[k]") or frame == "[truncated]" for frame in frames):
            continue
        total += int(samples)
        if frames[0] != "[truncated]" and ROOT_FRAME.search(stack):
            whole += int(samples)
    return whole / total


def perf_share(lab: Lab, recording: Path) -> float:
    options = ["-F", "ip,sym", "--no-inline", "--max-stack", "10000"]
    samples = lab.run([*lab.perf, "script", "-i", recording, *options]).output.split("\n\n")
    stacks = [stack for stack in samples if PERF_USER_FRAME.search(stack)]
    return sum(1 for stack in stacks if ROOT_FRAME.search(stack)) / len(stacks)


def measure(lab: Lab) -> Iterator[Row]:
    def rows(trial: trials.Trial) -> Iterator[Row]:
        yield Row(
            TITLE,
            trial.workload,
            Figure([scorch_share(lab, trial.scorch.recording)], percent),
            Figure([perf_share(lab, trial.perf.recording)], percent),
            target=Target(0.97 if trial.workload == "g++" else 0.99, at_least=True),
        )

    return trials.for_each(lab, TITLE, rows)
