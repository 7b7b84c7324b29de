"""How far a figure may be from the truth. Each function gives a value to compare with `==`.

By the models below, a correct profiler fails one comparison in a million, so a suite with 1,500 of
them fails one run in 700. To see a smaller error, take more samples; do not pick a tolerance.
"""

from harness import Recording
from machine import stolen_share
from pytest import approx

from survey.sampling import CLOCK_ERROR, margin

# The CPU time in which a workload starts and ends, with a shell before it.
START_UP_SECONDS = 0.01
# Stretches in which a spinning thread keeps its CPU are at least this long on average.
STRETCH_SECONDS = 0.001
# How long the scheduler lets each thread run while others wait for its CPU.
TURN_SECONDS = 0.004


def between(low: float, high: float):
    return approx((low + high) / 2, abs=(high - low) / 2)


def clock_error() -> float:
    """The timer runs on while the host has the CPU, and a thread's clock does not."""
    return CLOCK_ERROR + stolen_share()


def share(expected: float, samples: float):
    """Of work that changes faster than the timer ticks, so that each sample is a draw of its own.
    A hundredth of the samples may have gone to starting up."""
    return approx(expected, abs=margin(samples * expected * (1 - expected)) / samples + 0.01)


def count(expected: float):
    """Samples of tasks that run for less than a period at a time, each hit or missed by chance."""
    return approx(expected, abs=margin(expected) + clock_error() * expected)


def ticks(expected: float):
    """Samples of one thread by a timer of its own, which leaves nothing to chance."""
    return approx(expected, abs=margin(0) + clock_error() * expected)


def spin_margin(seconds: float, period: float) -> float:
    """A stretch of running gets the samples that fit in it, and perhaps one more, so each adds a
    variance of 1/6 on average. That is far less than for samples drawn at random."""
    return margin(seconds / STRETCH_SECONDS / 6) * period + clock_error() * seconds


def seconds_range(expected: float, recording: Recording) -> tuple[float, float]:
    """The time that samples give threads that spin for `expected` seconds of their own clocks.

    Samples that the kernel dropped for a starved recorder may be missing, up to half of all."""
    info = recording.info()
    period = info["event_details"][0]["period"] / 1e9
    lost = min(info["lost_samples"] * period, expected / 2)
    error = spin_margin(expected, period)
    return expected - lost - error, expected + error


def sampled_seconds(expected: float, recording: Recording):
    return between(*seconds_range(expected, recording))


def measured_seconds(spun: float):
    """The CPU time that the kernel counts for a workload that spins so long. No sample is in it."""
    return between(spun * (1 - CLOCK_ERROR), spun * (1 + clock_error()) + START_UP_SECONDS)


def phase_margin(seconds: float, changes: int, cpu: float) -> float:
    """Samples cannot tell on which side of a change between two phases a thread was preempted. So
    each change may be off by a wait for a CPU, which grows with the `seconds` that `cpu` took."""
    return changes * TURN_SECONDS * max(seconds / cpu, 1) + clock_error() * seconds


def phase_seconds(expected: float, changes: int, cpu: float):
    """The elapsed time of some phases, which a program measured itself."""
    return approx(expected, abs=phase_margin(expected, changes, cpu))


def phase_share(part: float, whole: float, recorded: float, changes: int, cpu: float):
    """Likewise as a share of the `recorded` time, whose start and end may be of that phase too."""
    error = phase_margin(whole, changes, cpu)
    return between((part - error) / recorded, (part + error + recorded - whole) / recorded)
