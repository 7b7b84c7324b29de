"""How far chance takes a count of samples, in all but one comparison of a million."""

import math
from statistics import NormalDist

FALSE_FAILURE = 1e-6
DEVIATIONS = NormalDist().inv_cdf(1 - FALSE_FAILURE / 2)  # 4.9
# What a thread's clock and the timer disagree on: interrupts, switches, a spinner's last round.
CLOCK_ERROR = 0.02


def margin(variance: float) -> float:
    """For a count of samples. The second term covers the longer tail of a small count."""
    return DEVIATIONS * math.sqrt(variance) + (DEVIATIONS**2 - 1) / 6
