"""The points around a change that is too small to see on the scale of its whole history."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dashboards.benchmarks.axes import value_range
from dashboards.benchmarks.detection import Detection, Level
from dashboards.benchmarks.models import LevelChange
from dashboards.benchmarks.series import Point

VISIBLE_SHARE = 0.05  # of the axis
POINTS_A_SIDE = 40


class CloseUp(NamedTuple):
    start: int
    end: int
    detection: Detection  # of those points alone


def close_up(points: Sequence[Point], detection: Detection, change: LevelChange) -> CloseUp | None:
    """The levels on its two sides, and no others."""
    later = [number for number, level in enumerate(detection.levels) if points[level.start].at == change.at]
    if not later or not later[0] or _share_of_axis(points, detection, change) >= VISIBLE_SHARE:
        return None

    before, after, *following = detection.levels[later[0] - 1 :]
    start = max(before.start, after.start - POINTS_A_SIDE)
    end = min(following[0].start if following else len(points), after.start + POINTS_A_SIDE)
    if end - start == len(points):
        return None
    levels = [Level(0, before.value), Level(after.start - start, after.value)]
    return CloseUp(start, end, replace(detection, levels=levels))


def _share_of_axis(points: Sequence[Point], detection: Detection, change: LevelChange) -> float:
    numbers = [point.value for point in points if point.value is not None]
    shown = value_range([numbers], [level.value for level in detection.levels])
    if not shown or shown.low == shown.high:
        return 1
    if shown.is_logarithmic and min(change.before, change.after) > 0:
        return abs(math.log(change.after) - math.log(change.before)) / (math.log(shown.high) - math.log(shown.low))
    return abs(change.after - change.before) / (shown.high - shown.low)
