"""Lasting slowdowns in a job's or a step's durations.

The benchmark detector proposes them. Durations are far less orderly than benchmarks: caches go cold for a day, and
machines differ. So each proposal must also pass the plain tests here.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from dashboards.benchmarks.detection import Shift, detect
from dashboards.kit.words import DAY_S

LEAST_RISE = 0.2
LEAST_RISE_S = 60
LEAST_POINTS = 5  # on each side
LEAST_DAYS = 3  # on which it ran, on each side
LEAST_SPAN_S = 3 * DAY_S - DAY_S // 4  # which is more than a weekend
LEAST_BRANCHES = 4  # off the default branch, where one pull request may be slow by itself
NEWEST_POINTS = 5  # of which most must still be slow
SETTLED_S = 14 * DAY_S  # a quicker spell that was shorter may have been the exception
REGULAR_POINTS = 3  # that show a machine to be more than a one-job runner
MOSTLY = 0.5


class Point(NamedTuple):
    """One run's duration."""

    seconds: float
    run: int
    at: int  # seconds since the epoch
    branch: int
    pool: int
    machine: int


class Rise(NamedTuple):
    before_s: float
    after_s: float
    last_quick: Point
    first_slow: Point
    is_gradual: bool
    moved: bool


def rises(points: Sequence[Point], on_default: bool) -> list[Rise]:
    """The points are oldest first."""
    seconds = [max(point.seconds, 1) for point in points]  # without zeros, noise is taken as relative
    if len(points) < 2 * LEAST_POINTS or not _matters(min(seconds), median(seconds[-NEWEST_POINTS:])):
        return []

    shifts = detect(seconds, LEAST_RISE).shifts
    starts = [0, *(shift.index for shift in shifts)]
    found = []
    for start, shift, end in zip(starts, shifts, [*starts[2:], len(points)], strict=False):
        before = points[start : shift.index]
        after = points[shift.index : end]
        if _holds(points[: shift.index], before, after, points[shift.index :], on_default):
            found.append(_rise(shift, before, after))
    return found


def _level(points: Sequence[Point], percent: float = 50) -> float:
    return float(np.percentile([point.seconds for point in points], percent))


def _matters(before_s: float, after_s: float) -> bool:
    return after_s - before_s >= max(LEAST_RISE_S, LEAST_RISE * before_s)


def _holds(
    earlier: Sequence[Point], before: Sequence[Point], after: Sequence[Point], later: Sequence[Point], on_default: bool
) -> bool:
    """`before` and `after` are the level stretches beside the shift; `earlier` and `later` are all on each side."""
    if not (_is_enough(before, on_default) and _is_enough(later, on_default)):
        return False

    usual = before if before[-1].at - before[0].at >= SETTLED_S else earlier
    old = max(_level(before), _level(usual))
    if not all(_matters(old, _level(points)) for points in (after, later, later[-NEWEST_POINTS:])):
        return False

    # If the two overlap, a slow mode has only become more common.
    is_apart = _level(later, 20) > _level(usual, 80) and _level(later) > _level(before, 90)
    return is_apart and _shows_on_same_machines(before, later)


def _is_enough(points: Sequence[Point], on_default: bool) -> bool:
    if len(points) < LEAST_POINTS or points[-1].at - points[0].at < LEAST_SPAN_S:
        return False
    if len({point.at // DAY_S for point in points}) < LEAST_DAYS:
        return False
    return on_default or len({point.branch for point in points}) >= LEAST_BRANCHES


def _by_machine(points: Sequence[Point]) -> dict[int, list[float]]:
    seconds = defaultdict(list)
    for point in points:
        seconds[point.machine].append(point.seconds)
    return seconds


def _shows_on_same_machines(before: Sequence[Point], after: Sequence[Point]) -> bool:
    """Otherwise a slower machine has only taken more of the work."""
    old = _by_machine(before)
    new = _by_machine(after)
    gains = [median(new[machine]) - median(old[machine]) for machine in old.keys() & new.keys()]
    return not gains or median(gains) >= MOSTLY * (_level(after) - _level(before))


def _has_moved(before: Sequence[Point], after: Sequence[Point]) -> bool:
    old_pools = {point.pool for point in before}
    if sum(point.pool not in old_pools for point in after) > MOSTLY * len(after):
        return True

    old = _by_machine(before)
    new_regulars = [each for machine, each in _by_machine(after).items() if machine not in old]
    return sum(len(each) for each in new_regulars if len(each) >= REGULAR_POINTS) > MOSTLY * len(after)


def _rise(shift: Shift, before: Sequence[Point], after: Sequence[Point]) -> Rise:
    """A run that could belong to either level cannot bound the change, so the range widens past it."""
    old = _level(before)
    new = _level(after)
    surely_quick = min(_level(after, 5), old + (new - old) / 3)
    surely_slow = max(_level(before, 95), new - (new - old) / 3)

    quick = [point for point in before if point.seconds <= max(old, surely_quick)]
    slow = [point for point in after if point.seconds >= min(new, surely_slow)]
    return Rise(old, new, quick[-1], slow[0], is_gradual=shift.drift, moved=_has_moved(before, after))
