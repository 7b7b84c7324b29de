"""What this machine can do, and how busy it is, found out without Scorch.

A test skips only on such an answer. If it asked Scorch, a fault would turn into a skip.
"""

import functools
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import WORKLOADS


@functools.cache
def allows(what: str) -> bool:
    """`what` is one of the questions in kernel_allows.c."""
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "kernel_allows")
        subprocess.run(["gcc", WORKLOADS / "kernel_allows.c", "-o", probe], check=True)
        status = subprocess.call([probe, what])
    assert status in (0, 1), what
    return status == 0


def need(what: str) -> None:
    if not allows(what):
        pytest.skip(f"the kernel does not let this user {what}")


def setting(path: str) -> str:
    """Empty if this kernel has no such file."""
    return Path(path).read_text().strip() if Path(path).exists() else ""


def samples_memory_accesses() -> bool:
    units = Path("/sys/bus/event_source/devices")
    return (units / "ibs_op").exists() or any(units.glob("cpu*/events/mem-loads"))


class Load(NamedTuple):
    seconds: float
    worked_ticks: int
    stolen_ticks: int
    waited_seconds: float  # in which some task could have run, and had no CPU

    @classmethod
    def now(cls) -> "Load":
        user, nice, system, _, _, irq, softirq, stolen = setting("/proc/stat").split()[1:9]
        worked = sum(map(int, (user, nice, system, irq, softirq)))
        # A kernel that does not tell counts as always busy.
        _, _, pressure = setting("/proc/pressure/cpu").partition("total=")
        waited = int(pressure.split()[0]) / 1e6 if pressure else time.monotonic()
        return cls(time.monotonic(), worked, int(stolen), waited)

    def until_now(self) -> "Load":
        return Load(*(now - before for now, before in zip(Load.now(), self)))

    def stolen_share(self) -> float:
        return self.stolen_ticks / max(self.worked_ticks + self.stolen_ticks, 1)


# The kernel counts in ticks of 10 ms, which tell nothing about a shorter time than this.
LEAST_SECONDS = 0.2

at_test_start = Load.now()
fixtures_in_use: list[str] = []
load_by_fixture: dict[str, Load] = {}


def start_test(fixtures: list[str]) -> None:
    global at_test_start, fixtures_in_use
    at_test_start, fixtures_in_use = Load.now(), fixtures


def load_in_this_test() -> Load:
    return at_test_start.until_now()


def loads_that_matter() -> list[Load]:
    """A test may judge a recording that a fixture made during an earlier test."""
    earlier = [load_by_fixture[name] for name in fixtures_in_use if name in load_by_fixture]
    return [load_in_this_test(), *(load for load in earlier if load.seconds > LEAST_SECONDS)]


def stolen_share() -> float:
    """How much of the time in which this virtual machine wanted to run went to others."""
    return max(load.stolen_share() for load in loads_that_matter())


def skip_if_busy() -> None:
    queued = any(load.waited_seconds > 0.1 * load.seconds for load in loads_that_matter())
    if queued or stolen_share() > 0.1:
        pytest.skip("the machine is too busy")
