"""Whether a run of points is a new level, or a visit to one that the series has always had.

A job that lands on two or three kinds of machine has as many levels, and can stay on a rare one for several nights.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dashboards.benchmarks.steps.noise import WINDOW, Indexes, Values, median

REMEMBERED = 100  # points
LASTING = 10  # points, after which a stretch was a level of its own rather than a visit
NEAR = 0.25  # of the step; a point this close to the run's level is a precedent for it

SHORTEST_VISIT = 3  # that can have been a change
LONGEST_WAIT = 7  # points; a run must outnumber its precedents by three, up to this length
RARITY = 18.0  # the G statistic by which a run must be denser at its level than the past was

# Removing spikes makes a neat run of points that only come and go, so a run is checked as it was measured.
SHORT_RUN = 8
LEAST_MOVED_IF_SHORT = 0.8
LEAST_MOVED = 0.7


class Past(NamedTuple):
    """The points before the present stretch."""

    values: Values = np.empty(0)
    lasted: NDArray[np.bool_] = np.empty(0, dtype=bool)  # whether each one's stretch did

    def after(self, stretch: Values) -> Self:
        values = np.concatenate([self.values, stretch])
        is_first = not len(self.values)  # and may have lasted long before the series began
        has_lasted = is_first or len(stretch) >= LASTING
        lasted = np.concatenate([self.lasted, np.full(len(stretch), has_lasted)])
        return type(self)(values[-REMEMBERED:], lasted[-REMEMBERED:])


def is_new_level(past: Past, stretch: Values, run: Values, level: float) -> bool:
    """The run follows the stretch, and `level` is its own."""
    old_level = median(stretch[-WINDOW:])
    moved = int(_is_nearer(run, level, old_level).sum())
    least_share = LEAST_MOVED_IF_SHORT if len(run) <= SHORT_RUN else LEAST_MOVED
    if moved < least_share * len(run):
        return False

    usual = _usual_points(past, stretch, old_level, level)
    visits = np.flatnonzero(np.abs(usual - level) < NEAR * abs(level - old_level))
    precedents = len(visits)
    if not precedents or _was_one_regression(visits, points_in_past=len(usual) - len(stretch)):
        return True

    if len(run) < min(precedents + 3, LONGEST_WAIT):
        return False
    apart = _log_likelihood(precedents, len(usual)) + _log_likelihood(moved, len(run))
    together = _log_likelihood(precedents + moved, len(usual) + len(run))
    return 2 * (apart - together) >= RARITY


def _was_one_regression(visits: Indexes, points_in_past: int) -> bool:
    """A rarer machine comes for single nights too. One visit that was a change may be a commit that lands again."""
    is_unbroken = visits[-1] - visits[0] + 1 == len(visits)
    return bool(is_unbroken and len(visits) >= SHORTEST_VISIT and visits[-1] < points_in_past)


def _usual_points(past: Past, stretch: Values, old_level: float, level: float) -> Values:
    """Those that show how often the series strays from the old level."""
    recent = np.concatenate([past.values, stretch])[-REMEMBERED:]
    is_return = _is_nearer(recent, level, old_level).mean() > 0.5
    if is_return:  # what came before a regression must not count against its fix
        return stretch[-REMEMBERED:]

    was_a_level = past.lasted & _is_nearer(past.values, level, old_level)
    return np.concatenate([past.values[~was_a_level], stretch])[-REMEMBERED:]


def _is_nearer(values: Values, level: float, other_level: float) -> NDArray[np.bool_]:
    return np.abs(values - level) < np.abs(values - other_level)


def _log_likelihood(hits: int, tries: int) -> float:
    return sum(count * math.log(count / tries) for count in (hits, tries - hits) if count)
