"""Checks that the samples add up to the CPU time that the kernel counted."""

import re
from dataclasses import dataclass
from pathlib import Path

from survey.sampling import CLOCK_ERROR, margin
from survey.stacks import Stack

TICK_SECONDS = 0.01  # of /proc/stat, and the longest that a kernel's own tick is


@dataclass(frozen=True)
class CpuTime:
    user: float
    system: float
    stolen: float  # by the host, from any CPU: the timer runs on then, and a thread's clock stops


def stolen_seconds() -> float:
    return int(Path("/proc/stat").read_text().split()[8]) * TICK_SECONDS


def read_times(text: str, stolen: float) -> CpuTime:
    """From a shell's `times`: its own user and system time, then its children's."""
    times = [60 * int(whole) + float(rest) for whole, rest in re.findall(r"(\d+)m([\d.]+)s", text)]
    return CpuTime(sum(times[0::2]), sum(times[1::2]), stolen)


def wrong_sum(
    stacks: list[Stack], counted: CpuTime, has_kernel: bool, lost: float = 0, apart: float = 0
) -> list[str]:
    """`lost` is the time of the samples that the kernel dropped for a starved recorder, and `apart`
    that of those in the heap library, which Scorch keeps out of the stacks."""
    sampled = sum(stack.nanoseconds for stack in stacks) / 1e9
    if not sampled:
        return ["there are no samples"]
    period = sampled / sum(stack.samples for stack in stacks)
    sampled += apart
    total = counted.user + counted.system
    expected = total if has_kernel else counted.user
    variance = expected * period
    if not has_kernel:
        # The kernel splits the total by where its ticks fell, which is sampling too.
        variance += max(total - sampled, counted.system) * min(sampled / total, 1) * TICK_SECONDS
    error = margin(variance / period**2) * period + CLOCK_ERROR * total
    if expected - error - min(lost, expected / 2) <= sampled <= expected + error + counted.stolen:
        return []
    kind = "CPU" if has_kernel else "user"
    return [f"the samples stand for {sampled:.3f} s, of {expected:.3f} s of {kind} time"]
