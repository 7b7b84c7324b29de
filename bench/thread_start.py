"""The time to start and join a thread that inherits the events of 256 CPUs.

A program opens 256 times the events that an ordinary user's recorder keeps on each CPU in a storm
of threads. The peer is release 0.1.0's three for each.
"""

import os
from collections.abc import Iterator

from bench import ordinary_user
from bench.lab import Lab
from bench.results import Figure, Row, count, microseconds, ratio_row
from bench.workloads import SOURCES

CPUS = 256
PEER_EVENTS = 3  # the timer, a slower one to adapt with, and the one for forks and mappings
CAUSE = "A thread must inherit one event for each CPU, and its start has a cost of its own."


def events_for_each_cpu(lab: Lab) -> int:
    """Without locked memory of its own, a user has the rings here that 256 CPUs would get."""
    program = ordinary_user.home(lab) / "brief_threads"
    lab.run(["cc", "-O2", "-pthread", SOURCES / "brief_threads.c", "-o", program])
    run = lab.run(["prlimit", "--memlock=0", *ordinary_user.scorch_record(lab), program, "20000"])
    rings = os.sysconf("SC_NPROCESSORS_ONLN")  # each has an event that is not inherited
    return (int(run.output.split()[1]) - rings) // rings


def measure(lab: Lab) -> Iterator[Row]:
    ours, program = events_for_each_cpu(lab), lab.folder / "inherits"
    lab.run(["cc", "-O2", "-pthread", SOURCES / "inherits.c", "-o", program])
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    events = {"bare": 0, "scorch": ours * CPUS, "peer": PEER_EVENTS * CPUS}
    taken: dict[str, list[float]] = {side: [] for side in events}
    for side in lab.turns("starting threads", list(events)):
        run = lab.run([*pinned, program, str(events[side]), "500" if lab.quick else "2000"])
        taken[side].append(float(run.output))
    bare, scorch, peer = (Figure(values, microseconds) for values in taken.values())
    yield ratio_row("Starting a thread", f"{CPUS} CPUs", scorch, peer, 1 / 3, CAUSE)
    yield Row("Starting a thread", "no events", bare, minor=True)
    figures = Figure([ours], count), Figure([PEER_EVENTS], count)
    yield Row("Events that it inherits", "for each CPU", *figures, minor=True)
