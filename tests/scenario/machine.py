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


at_test_start = Load.now()


def start_test() -> None:
    global at_test_start
    at_test_start = Load.now()


def load_in_this_test() -> Load:
    return Load(*(now - before for now, before in zip(Load.now(), at_test_start)))


def stolen_share() -> float:
    """How much of the time in which this virtual machine wanted to run went to others."""
    load = load_in_this_test()
    return load.stolen_ticks / max(load.worked_ticks + load.stolen_ticks, 1)


def skip_if_busy() -> None:
    load = load_in_this_test()
    if load.waited_seconds > 0.1 * load.seconds or stolen_share() > 0.1:
        pytest.skip("the machine is too busy")
