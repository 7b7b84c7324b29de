"""The time that an attached profiler adds to a server's requests, as root.

Four clients read single keys and keep its one CPU busy: PostgreSQL's from another, Redis's from the
same. Sides take turns in slices of 0.2 s.
"""

import os
from collections.abc import Iterator

from bench import attached
from bench.lab import RATE, Lab
from bench.paired import Claim
from bench.process import Unavailable
from bench.results import Row

SERVERS = {"postgresql": attached.postgresql, "redis": attached.redis}
OPTIONS = {
    "scorch": (),
    "dwarf": ("-F", RATE, "--call-graph", "dwarf"),
    "pointers": ("-F", RATE, "-g"),
}
BESIDE_DWARF, BESIDE_POINTERS = "Beside perf's DWARF mode", "Beside `perf record -g`"
SWITCHES = "Much of the cost is at context switches, not samples: PostgreSQL's stays at 50 Hz."


def measure(lab: Lab) -> Iterator[Row]:
    if os.geteuid() != 0:
        raise Unavailable("it needs root")
    for name in filter(lab.wants, SERVERS):
        claims = [
            Claim(BESIDE_DWARF, name, peer="dwarf", share=1 / 3, cause=SWITCHES),
            Claim(BESIDE_POINTERS, name, peer="pointers"),
        ]
        try:
            with SERVERS[name](lab) as server:
                yield from attached.contest(lab, server, OPTIONS, claims, 8 * lab.patience)
        except Unavailable as reason:
            yield Row(BESIDE_DWARF, name, skipped=str(reason))
