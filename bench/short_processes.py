"""How much of short processes' time in user code an ordinary user's samples cover.

The truth is the share that root's samples, taken per CPU, find outside the kernel.
"""

import json
import os
from collections.abc import Iterator

from bench import ordinary_user, paired, workloads
from bench.lab import Lab
from bench.process import Command, Unavailable
from bench.results import Figure, Row, Target, percent

COVERAGE = "Time in user code that samples cover"
CAUSE = (
    "Each process copies the events and sets their timers, "
    "and the faster timer interrupts it five times as often."
)
CONFIGURE = """AC_INIT([sample], [1])
AC_PROG_CC
AC_CHECK_HEADERS([fcntl.h absent.h])
AC_CHECK_FUNCS([mmap absent])
AC_OUTPUT
"""
MAKEFILE = """all: $(patsubst %,part%.o,$(shell seq 40))
part%.o:
\t@echo 'int part$*(int x) { return x * $*; }' | sed s/x/value/g >part$*.c
\t@cc -O2 -c part$*.c
"""


def loop(lab: Lab) -> workloads.Workload:
    script = "for _ in $(seq 1000); do /bin/true; done"
    return workloads.Workload(["sh", "-c", script], workloads.tool("true"))


def configure(lab: Lab) -> workloads.Workload:
    (ordinary_user.home(lab) / "configure.ac").write_text(CONFIGURE)
    lab.run([*ordinary_user.prefix(lab), workloads.tool("autoconf")])
    return workloads.Workload(["./configure", "--quiet"], workloads.tool("sh"))


def make(lab: Lab) -> workloads.Workload:
    (ordinary_user.home(lab) / "Makefile").write_text(MAKEFILE)
    return workloads.Workload(["make", "--always-make"], workloads.tool("make"))


CASES = {"loop of /bin/true": (loop, 0.5), "configure": (configure, 0.9), "make": (make, 0.9)}


def true_user_share(lab: Lab, command: Command) -> float:
    """The kernel's own accounts give a process that met no tick wholly to user code."""
    path = lab.folder / "short.scorch"
    options = ["--per-cpu", "--no-resolve", "-F", "4000"]
    lab.run([*lab.scorch_record(path, *options), *ordinary_user.prefix(lab), *command])
    report = lab.run([lab.scorch, "report", path, "--by", "module", "--format", "json"])
    rows = json.loads(report.output)["rows"]
    return 1 - float(sum(row["self_share"] for row in rows if row["name"] == "[kernel]"))


def rows(lab: Lab, name: str, command: Command, least: float) -> Iterator[Row]:
    sampled: list[float] = []

    def cost_of(side: str) -> float:
        if side == paired.BARE:
            return lab.run(ordinary_user.prefix(lab), command).program_seconds
        run = lab.run(ordinary_user.scorch_record(lab), command)
        time = lab.info(ordinary_user.recording(lab))["cpu_time"]
        sampled.append(time["sampled_ns"] / time["total_ns"])
        return run.program_seconds

    claim = paired.Claim("Slowdown", name, 0.1, cause=CAUSE)
    slowdown = paired.contest(cost_of, [claim], lab.patience)
    truth = Figure([true_user_share(lab, command) for _ in lab.turns(name, [None])], percent).value
    covered = Figure([share / truth for share in sampled], percent)
    yield Row(COVERAGE, name, covered, target=Target(least, at_least=True))
    yield from slowdown


def measure(lab: Lab) -> Iterator[Row]:
    if os.geteuid() != 0:
        raise Unavailable("the truth needs root")
    for name, (prepare, least) in CASES.items():
        try:
            yield from rows(lab, name, prepare(lab).command, least)
        except Unavailable as reason:
            yield Row(COVERAGE, name, skipped=str(reason))
