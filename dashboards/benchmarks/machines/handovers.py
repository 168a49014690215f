"""A change of level that falls on a change of machine: where it can have begun, and what the witnesses say of it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from statistics import median
from typing import NamedTuple

from dashboards.benchmarks.machines.speeds import LEVEL_POINTS
from dashboards.benchmarks.machines.together import DISSENT, LEAST_WITNESSES, Witness
from dashboards.benchmarks.series import Point

FAR_MORE = 2  # times the witnesses' move
LEAST_EXCESS = math.log(1.08)  # no two benchmarks take to a machine quite alike
LONGEST_STAY = 200  # points


class Stay(NamedTuple):
    """Points on machines that measured no others. A step at one of its ends fits the other end as well."""

    start: int
    end: int  # the first point after it


def stays_beside(names: Sequence[str], edge: int) -> Iterator[Stay]:
    """Those that begin or end at `edge`. `names` has each point's machine."""
    first_use = {name: index for index, name in reversed(list(enumerate(names)))}
    last_use = {name: index for index, name in enumerate(names)}

    reach = edge
    for index in range(edge, min(edge + LONGEST_STAY, len(names) - 1)):
        if first_use[names[index]] < edge:
            break
        reach = max(reach, last_use[names[index]])
        if reach == index:
            yield Stay(edge, index + 1)

    reach = edge
    for index in range(edge - 1, max(edge - LONGEST_STAY, 0), -1):
        if last_use[names[index]] >= edge:
            break
        reach = min(reach, first_use[names[index]])
        if reach == index:
            yield Stay(index, edge)


def has_own_speed(times: set[datetime], factors: Mapping[datetime, float], witnesses: Sequence[Witness]) -> bool:
    """Of a stay's machines. If they measure just like others, that is taken for no accident, and places the step."""
    if _is_unlike_the_rest(times, factors):
        return True
    unlike = sum(_is_unlike_the_rest(times, witness.factors) for witness in witnesses)
    return len(witnesses) >= LEAST_WITNESSES and unlike > len(witnesses) / 2


def _is_unlike_the_rest(times: set[datetime], factors: Mapping[datetime, float]) -> bool:
    inside = {factor for at, factor in factors.items() if at in times}
    return bool(inside - {factor for at, factor in factors.items() if at not in times})


def move_at(points: Sequence[Point], index: int, paces: Mapping[datetime, float]) -> float | None:
    """How much slower a timing is just after the point than just before it."""
    before = [paces[point.at] for point in points[max(0, index - LEVEL_POINTS) : index] if point.at in paces]
    after = [paces[point.at] for point in points[index : index + LEVEL_POINTS] if point.at in paces]
    return median(after) - median(before) if before and after else None


def moves_at(points: Sequence[Point], index: int, witnesses: Sequence[Witness]) -> list[float]:
    moves = (move_at(points, index, witness.paces) for witness in witnesses)
    return [move for move in moves if move is not None]


def is_beyond(move: float, theirs: Sequence[float], reach: float) -> bool:
    """Whether a timing moved far more than the machine moved the others. All are logarithms; `reach` is its noise's."""
    if len(theirs) < LEAST_WITNESSES:
        return False
    way = math.copysign(1, move)
    furthest = _highest([way * each for each in theirs])
    return abs(move) > FAR_MORE * furthest and abs(move) - furthest > max(LEAST_EXCESS, reach)


def is_left_behind(move: float, theirs: Sequence[float], reach: float) -> bool:
    """Whether the others got faster, and this one far less so."""
    if len(theirs) < LEAST_WITNESSES:
        return False
    least_gain = -_highest(theirs)
    return least_gain > max(0, -FAR_MORE * move) and move + least_gain > max(LEAST_EXCESS, reach)


def _highest(moves: Sequence[float]) -> float:
    """But for a few, which the same commit may have moved."""
    return sorted(moves)[-1 - int(DISSENT * len(moves))]
