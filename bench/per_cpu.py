"""Sampling per CPU, as root, on short processes and on context switches.

Samples count against the shell's `times`. A round trip is through a pipe, to an unprofiled process
on the same CPU.
"""

import os
import re
from collections.abc import Iterator

from bench import paired, slowdown, workloads
from bench.lab import RATE, Lab
from bench.process import Run, Unavailable
from bench.results import Figure, Row, Target, microseconds, percent

TIMER = ("-e", "cpu-clock")
WITH_ECHO = 'exec 3>&1; cat <"$0" | "$@" >"$0"'


def cpu_seconds(run: Run) -> float:
    """By the kernel's own accounts, as the shell's `times` printed them."""
    return sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", run.output))


def samples_of(lab: Lab, side: str) -> int:
    path = slowdown.recording(lab, side)
    if side == "scorch":
        return int(lab.info(path)["samples"])
    return len(lab.run([*lab.perf, "script", "-F", "tid", "-G", "-i", path]).output.split())


def coverage_row(lab: Lab) -> Row:
    loop = f"for i in {{1..{1500 if lab.quick else 5000}}}; do /bin/true; done; times"
    covered: dict[str, list[float]] = {"scorch": [], "perf": []}
    for name in lab.turns("a loop of /bin/true", list(covered)):
        run = lab.run([*slowdown.recorder(lab, name, *TIMER), "bash", "-c", loop])
        covered[name].append(samples_of(lab, name) / int(RATE) / cpu_seconds(run))
    ours, theirs = (Figure(values, percent) for values in covered.values())
    title = "CPU time sampled in a loop of `/bin/true`"
    return Row(title, "", ours, theirs, target=Target(0.95, True))


def switch_rows(lab: Lab) -> list[Row]:
    """Its partner is not profiled, so it leaves the CPU as a server does when that goes idle."""
    program, pipe = lab.folder / "round_trips", lab.folder / "round_trips.pipe"
    lab.run(["cc", "-O2", workloads.SOURCES / "round_trips.c", "-o", program])
    os.mkfifo(pipe)
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]

    def cost_of(side: str) -> float:
        recorder = slowdown.recorder(lab, side, *TIMER)
        return float(lab.run([*pinned, "sh", "-c", WITH_ECHO, pipe, *recorder, program]).output)

    claim = paired.Claim("Added to a round trip", "", peer="perf", share=1 / 2, spell=microseconds)
    return paired.contest(cost_of, [claim], lab.patience)


def measure(lab: Lab) -> Iterator[Row]:
    if os.geteuid() != 0:
        raise Unavailable("it needs root")
    yield coverage_row(lab)
    yield from switch_rows(lab)
