"""Lasting slowdowns in a job's or a step's durations.

The benchmark detector proposes them. Durations are far less orderly than benchmarks: caches go cold for a day, and
machines differ. So each proposal must also pass the plain tests here.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

import numpy as np

from dashboards.benchmarks.detection import detect
from dashboards.kit.words import DAY_S

LEAST_RISE = 0.2
LEAST_RISE_S = 60
LEAST_POINTS = 4  # on each side
LEAST_DAYS = 3  # on which it ran, on each side
LEAST_SPAN_S = 3 * DAY_S - DAY_S // 4  # which is more than a weekend
LEAST_BRANCHES = 4  # off the default branch, where one pull request may be slow by itself
NEWEST_POINTS = 5  # of which most must be slow
SETTLED_S = 14 * DAY_S  # a quicker spell that was shorter may have been the exception
REGULAR_POINTS = 3  # that show a machine to be more than a one-job runner
MOSTLY = 0.5
LEAST_STREAK = 8  # of slow runs, where some were slow before
MOST_SLOW_BEFORE = 0.4  # of the runs before a streak
MOST_STREAK_CHANCE = 1e-5
STREAK_RATIO = 2  # to the longest before it, since a cache's misses come in spells
SURE_SHARE = 0.45  # of the way to the other level, within which a run fits its own
MOST_DOUBT = 0.01  # that the change lies beyond an end of its range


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
            found.append(_rise(before, after, is_gradual=shift.drift))
    return found or _slow_for_good(points, on_default)


def _slow_for_good(points: Sequence[Point], on_default: bool) -> list[Rise]:
    """What was an occasional slow run is now every run, as when a cache breaks. The two sides overlap."""
    quickest = points[-1].seconds  # of the streak
    for start in reversed(range(LEAST_STREAK, len(points))):
        quickest = min(quickest, points[start].seconds)
        if len(points) - start < LEAST_STREAK or points[start - 1].seconds >= quickest:
            continue

        before = points[:start]
        streak = points[start:]
        if not (_is_enough(before, on_default) and _is_enough(streak, on_default)):
            continue
        if _is_no_chance(before, len(streak), quickest) and _shows_on_same_machines(before, streak):
            return [_rise(before, streak, is_gradual=False)]
    return []


def _is_no_chance(before: Sequence[Point], streak: int, quickest: float) -> bool:
    old = _level(before)
    was_slow = [point.seconds > (old + quickest) / 2 for point in before]
    if not _matters(old, quickest) or was_slow[-1]:
        return False

    share = (sum(was_slow) + 1) / (len(was_slow) + 2)
    longest = _longest_spell(was_slow)
    return share <= MOST_SLOW_BEFORE and share**streak <= MOST_STREAK_CHANCE and streak >= STREAK_RATIO * longest


def _longest_spell(was_slow: Sequence[bool]) -> int:
    return max((len(list(spell)) for is_slow, spell in groupby(was_slow) if is_slow), default=0)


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
    is_new = len(later) > _longest_spell([point.seconds > (old + _level(later)) / 2 for point in usual])
    return is_apart and is_new and _shows_on_same_machines(before, later)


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


def _rise(before: Sequence[Point], after: Sequence[Point], is_gradual: bool) -> Rise:
    old = _level(before)
    new = _level(after)
    last_quick = _bound(before[::-1], after, fits=lambda point: point.seconds <= old + SURE_SHARE * (new - old))
    first_slow = _bound(after, before, fits=lambda point: point.seconds >= new - SURE_SHARE * (new - old))
    return Rise(old, new, last_quick, first_slow, is_gradual=is_gradual, moved=_has_moved(before, after))


def _bound(outwards: Sequence[Point], others: Sequence[Point], fits: Callable[[Point], bool]) -> Point:
    """The nearest run that is surely on its side of the change.

    If runs of the other side sometimes fit this side's level, one that fits may be such a stray. So the range widens
    until it is unlikely that all of them are.
    """
    stray_rate = sum(map(fits, others)) / len(others)
    doubt = 1.0
    for point in filter(fits, outwards):
        doubt *= stray_rate
        if doubt <= MOST_DOUBT:
            return point
    return outwards[-1]
