"""One machine that changed its speed while the others kept theirs."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from dashboards.benchmarks.detection import detect
from dashboards.benchmarks.machines.speeds import APART, LEVEL_POINTS, noise_within

MAX_MACHINES = 8  # the most used; each costs a detection
LEAST_POINTS = 8
LEAST_WITNESSES = 1  # point of another machine, between those at its new level
MOST_WITNESSES = 10
SHARED = 1 / 3  # of its move; if the others made more of it, it is not its own


class OwnChange(NamedTuple):
    machine: int
    first: int  # the indexes of its points at that speed
    last: int
    move: float


def own_changes(values: Sequence[float], machines: Sequence[int], min_change: float) -> Iterator[OwnChange]:
    """The values are logarithms."""
    indexes_of = defaultdict(list)
    for index, machine in enumerate(machines):
        indexes_of[machine].append(index)
    noise = noise_within(values, machines)

    for machine, own in sorted(indexes_of.items(), key=lambda item: -len(item[1]))[:MAX_MACHINES]:
        if len(own) < LEAST_POINTS or own[-1] - own[0] < len(own):  # or no other ran in its time
            continue
        shifts = detect([math.exp(values[index]) for index in own], min_change).shifts
        ends = [*(shift.index for shift in shifts[1:]), len(own)]
        for shift, end in zip(shifts, ends, strict=False):
            change = OwnChange(machine, own[shift.index], own[end - 1], math.log(shift.after / shift.before))
            others = _moves_of_others(values, machines, indexes_of, change, own[: shift.index])
            if len(others) >= LEAST_WITNESSES and _stood_still(others, change.move, noise):
                yield change


def _moves_of_others(
    values: Sequence[float],
    machines: Sequence[int],
    indexes_of: dict[int, list[int]],
    change: OwnChange,
    at_old_level: Sequence[int],
) -> list[float]:
    """Only points between its own count. After its last, the code may have been mended."""
    # Its last point at the old level may be misplaced, so the others are taken from before that.
    still_old = at_old_level[-2:][0]
    moves = []
    for index in range(change.first, change.last):
        theirs = indexes_of[machines[index]]
        earlier = theirs[: max(1, bisect_left(theirs, still_old))][-LEVEL_POINTS:]
        knew_old_level = earlier[0] < at_old_level[-1]  # one that came later may have had the step from its start
        if machines[index] != change.machine and knew_old_level:
            moves.append(values[index] - median(values[each] for each in earlier))
        if len(moves) == MOST_WITNESSES:
            break
    return moves


def _stood_still(others: Sequence[float], move: float, noise: float) -> bool:
    theirs = median(others)
    error = noise * math.sqrt(1 / len(others) + 2 / LEVEL_POINTS)
    return theirs / move < SHARED and abs(move - theirs) > APART * error
