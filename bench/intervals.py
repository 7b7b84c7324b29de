"""Confidence intervals of a mean, a median and a rate. `tails` is the chance of missing."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from statistics import stdev

TAILS = 0.05


def crossing(falling: Callable[[float], float], level: float, high: float) -> float:
    """Where between 0 and `high` a falling function comes down to `level`."""
    low = 0.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if falling(middle) > level else (low, middle)
    return high


@cache
def student_bound(tails: float, freedom: int) -> float:
    """As in src/analysis/diff/student.c: a series in the angle atan(t / sqrt(freedom))."""

    def tails_at(angle: float) -> float:
        cosine, is_odd = math.cos(angle), freedom % 2
        term, total = cosine if is_odd else 1.0, 0.0
        for power in range(is_odd, freedom - 1, 2):
            total += term
            term *= cosine**2 * (power + 1) / (power + 2)
        total *= math.sin(angle)
        return 1 - ((angle + total) / (math.pi / 2) if is_odd else total)

    return math.tan(crossing(tails_at, tails, math.pi / 2)) * math.sqrt(freedom)


def margin_of_mean(values: Sequence[float], tails: float = TAILS) -> float:
    return student_bound(tails, len(values) - 1) * stdev(values) / math.sqrt(len(values))


def chance_of_at_most(hits: int, trials: int, rate: float) -> float:
    return sum(math.comb(trials, n) * rate**n * (1 - rate) ** (trials - n) for n in range(hits + 1))


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """By the sign test. With fewer than nine values, that leaves none out."""
    ordered, left_out = sorted(values), 0
    while chance_of_at_most(left_out + 1, len(ordered), 0.5) <= TAILS / 2:
        left_out += 1
    return ordered[left_out], ordered[-1 - left_out]


def rate_interval(hits: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's, which holds however few the trials are."""

    def highest(seen: int) -> float:
        return crossing(lambda rate: chance_of_at_most(seen, trials, rate), TAILS / 2, 1)

    return 1 - highest(trials - hits), highest(hits)
