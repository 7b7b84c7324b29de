"""The recorder drains 256 busy CPUs.

They are [simulated](internals/sampling.md#large-machines).
"""

from collections.abc import Iterator
from dataclasses import dataclass

from bench import workloads
from bench.lab import RATE, Lab
from bench.results import Figure, Row, Target, count, percent

CPUS = 256
TITLE = "CPUs that one thread could drain"


@dataclass(frozen=True)
class Replay:
    """A line of tests/helpers/replay_rings.c."""

    cpus: int
    readers: int
    taken: int
    lost: int
    main_ns: int
    readers_ns: int

    def limit(self) -> float:
        """The CPUs at which the recorder would never rest."""
        return self.taken * 1e9 / (self.main_ns + self.readers_ns / self.readers) / int(RATE)

    def lost_share(self) -> float:
        return self.lost / (self.taken + self.lost)


def rows(lab: Lab, name: str, workload: workloads.Workload) -> Iterator[Row]:
    helper = lab.scorch.parent / "tests" / "replay_rings"
    pairs = [f"{CPUS}:1", f"{CPUS}:0"] * lab.repeats
    length = "200" if lab.quick else "1000"
    output = lab.run([helper, "replay", length, *pairs, "--", *workload.command]).output
    replays = [Replay(*map(int, line.split())) for line in output.splitlines()]
    minor = name != "g++"  # its stacks are the hardest
    for title, who, some, target in (
        (TITLE, "one thread", replays[0::2], None),
        ("CPUs that its readers could", "its readers", replays[1::2], Target(0)),
    ):
        yield Row(title, name, Figure([replay.limit() for replay in some], count), minor=minor)
        lost = Figure([replay.lost_share() for replay in some], percent)
        yield Row(f"Lost by {who}", name, lost, target=target, minor=minor or not target)


def measure(lab: Lab) -> Iterator[Row]:
    """The replay has one process, so PostgreSQL is left out."""
    table = {name: workloads.AS_INSTALLED[name] for name in ("g++", "python")}
    return workloads.for_each(lab, TITLE, table, lambda name, found: rows(lab, name, found))
