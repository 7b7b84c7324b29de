"""The method of every slowdown, which is that of `scorch compare`.

The sides run by turns, in rounds. A slowdown is the mean logarithm of one side's cost over the bare
side's in the same round, which cancels a machine's drift, and has Student's interval.
"""

import math
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from bench.intervals import TAILS, margin_of_mean
from bench.results import UNDECIDED, Estimate, Row, Spelling, Target, percent

BARE = "bare"
LEAST_ROUNDS = 4
FIRST_LOOK = 6
# Each look may stop the series by chance. At this level, all of them together add under one
# false verdict in a hundred to those of the last interval.
EARLY_TAILS = 0.002


@dataclass(frozen=True)
class Series:
    """Each side's cost, round by round. The intervals miss with a chance of `tails`."""

    costs: Mapping[str, Sequence[float]]
    tails: float = TAILS

    def logs(self, side: str) -> list[float]:
        pairs = zip(self.costs[side], self.costs[BARE], strict=True)
        return [math.log(cost / bare) for cost, bare in pairs]

    def slowdown(self, side: str, spell: Spelling | None = None) -> Estimate:
        """As a share of the bare cost, or with `spell` in the cost's own unit."""
        logs = self.logs(side)
        mean, margin = fmean(logs), margin_of_mean(logs, self.tails)
        unit = geometric_mean(self.costs[BARE]) if spell else 1
        value, low, high = (unit * math.expm1(mean + step) for step in (0, -margin, margin))
        return Estimate(value, (low, high), spell or percent)

    def excess(self, side: str, peer: str, share: float) -> Estimate:
        """One slowdown less a share of another, which unlike their ratio holds up near zero.

        Each round moves it by its logarithms times their slopes (the delta method).
        """
        ours, theirs = self.logs(side), self.logs(peer)
        our_factor, their_factor = math.exp(fmean(ours)), math.exp(fmean(theirs))
        value = our_factor - 1 - share * (their_factor - 1)
        moves = [our_factor * a - share * their_factor * b for a, b in zip(ours, theirs)]
        margin = margin_of_mean(moves, self.tails)
        return Estimate(value, (value - margin, value + margin))


@dataclass(frozen=True)
class Claim:
    """The slowdown of `side` is at most `limit`, plus `share` of that of `peer` if there is one."""

    measure: str
    workload: str
    limit: float | None = 0  # None: there is no target
    side: str = "scorch"
    peer: str = ""
    share: float = 1
    spell: Spelling | None = None  # gives the added cost in its own unit, and the limit too
    cause: str = ""

    def row(self, series: Series) -> Row:
        ours = series.slowdown(self.side, self.spell)
        theirs = series.slowdown(self.peer, self.spell) if self.peer else None
        target = excess = None
        if self.limit is not None:
            target = Target(self.limit)
            if self.peer:
                part = "peer" if self.share == 1 else f"peer/{1 / self.share:g}"
                allowance = f" + {percent(self.limit)}" if self.limit else ""
                target = Target(self.limit, text=part + allowance)
                excess = series.excess(self.side, self.peer, self.share)
        return Row(
            self.measure, self.workload, ours, theirs, None, target, cause=self.cause, excess=excess
        )


def order(sides: Sequence[str], done: int) -> list[str]:
    """Each second round mirrors the one before, and each such pair starts with the next side."""
    first = done // 2 % len(sides)
    rotated = [*sides[first:], *sides[:first]]
    return rotated[::-1] if done % 2 else rotated


def contest(
    cost_of: Callable[[str], float],
    claims: Sequence[Claim],
    seconds: float,
    clock: Callable[[], float] = time.monotonic,
) -> list[Row]:
    """Runs the sides that the claims name, and BARE, until all are decided or the time is over.

    `cost_of` runs a side once. The first round only warms up.
    """
    named = (side for claim in claims for side in (claim.side, claim.peer) if side)
    costs: dict[str, list[float]] = {side: [] for side in (BARE, *named)}
    began = clock()
    for side in costs:
        cost_of(side)
    done, next_look = 0, FIRST_LOOK
    while done < LEAST_ROUNDS or (clock() - began) * (done + 3) / (done + 1) <= seconds:
        for side in (*order(list(costs), done), *order(list(costs), done + 1)):
            costs[side].append(cost_of(side))
        done += 2
        if done == next_look:
            next_look += 2 * (done // 6)
            verdicts = {claim.row(Series(costs, EARLY_TAILS)).verdict for claim in claims}
            if UNDECIDED not in verdicts and any(verdicts):
                break
    name = f"{claims[0].measure} {claims[0].workload}".strip()
    print(f"bench: {name}: {done} rounds in {clock() - began:.0f} s", file=sys.stderr)
    return [claim.row(Series(costs)) for claim in claims]
