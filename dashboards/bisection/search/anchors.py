"""A benchmark's levels as they are today. Since its history, a machine or a package may have moved them both."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

from dashboards.bisection.search.noise import Levels, Reading

MOVED = 2.5  # standard deviations, by which the last good commit may miss its old level
STEP_REMAINS = 0.5  # of the old step, or else the two ends count as alike
ANCHORS_NOISE = 1.25  # levels from a run or two are less sure than those from a history


def level_at(position: int, readings: Sequence[Reading]) -> float | None:
    values = [each.value for each in readings if each.position == position and each.value is not None]
    return mean(values) if values else None


def has_moved(levels: Levels, readings: Sequence[Reading]) -> bool:
    """If so, no value means anything until the other end of the range has been measured too."""
    first = level_at(0, readings)
    return first is not None and abs(first - levels.good) > MOVED * levels.usual_spread


def of_today(levels: Levels, readings: Sequence[Reading], commits: int) -> Levels:
    first = level_at(0, readings)
    last = level_at(commits, readings)
    if first is None or last is None or not has_moved(levels, readings):
        return levels

    # A faster machine shrinks the step of a duration along with the duration itself.
    scale = first / levels.good if first * levels.good > 0 else 1
    old_step = levels.bad - levels.good
    step = old_step * min(scale, 1)
    spread = levels.usual_spread * scale
    if (last - first) / step >= STEP_REMAINS:
        return Levels(good=first, bad=last, spread=spread * ANCHORS_NOISE)

    level = mean([first, last])
    is_worse = (level - levels.good) / old_step >= STEP_REMAINS
    if is_worse:
        return replace(levels, good=level - old_step, bad=level)
    return replace(levels, good=level, bad=level + old_step)


def share_of_change(levels: Levels, readings: Sequence[Reading], before: int, after: int) -> float | None:
    """That lies between two positions, if it is clearly not all of it."""
    earlier = level_at(before, readings)
    later = level_at(after, readings)
    if earlier is None or later is None:
        return None
    step = levels.bad - levels.good
    share = (later - earlier) / step
    is_partial = (1 - share) * abs(step) > MOVED * 2**0.5 * levels.usual_spread
    return share if is_partial else None
