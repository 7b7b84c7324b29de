"""The CPU time that sampling adds to equal slices of work, turned off and on by turns.

The peer is the kernel's floor: a timer that copies no stack and has no reader.
"""

import shlex
from collections.abc import Iterator

from bench import paired
from bench.lab import Lab
from bench.results import Row
from bench.workloads import SOURCES

DEPTHS = {"shallow stack": "0", "60 KB of stack": "61440"}
COPYING = "The kernel copies the whole stack at each sample; a smaller copy would truncate it."


def measure(lab: Lab) -> Iterator[Row]:
    program, path = lab.folder / "floor", lab.folder / "floor.scorch"
    lab.run(["cc", "-O2", "-g", SOURCES / "floor.c", "-o", program])
    steering = [
        shlex.join([str(lab.scorch), "control", verb, str(path)]) + " >/dev/null"
        for verb in ("resume", "pause")
    ]

    def cost_of(side: str) -> float:
        """The program has its own bare slices, and gives its cost in units of those."""
        if side == paired.BARE:
            return 1
        if side == "floor":
            return 1 + float(lab.run([], [program, "0"]).output)
        recorder = lab.scorch_record(path, "-e", "cpu-clock", "--no-resolve")
        return 1 + float(lab.run(recorder, [program, DEPTHS[side], *steering]).output)

    claims = [
        paired.Claim("Slowdown", name, 0.01, name, "floor", cause=COPYING if int(depth) else "")
        for name, depth in DEPTHS.items()
    ]
    yield from paired.contest(cost_of, claims, 2.5 * lab.patience)
