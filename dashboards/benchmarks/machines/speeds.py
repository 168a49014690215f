"""How much faster or slower each machine is, measured where one takes over from another.

A step in the code can fall on one handover, but not on most of them. Values are logarithms here, so a machine adds an
offset. Machines are numbered in the order in which they first appear.
"""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

MAD_TO_DEVIATION = 1.4826
LEAST_NOISE = 1e-6
APART = 3.0  # standard errors, from which on two figures differ
NEAR_POINTS = 3  # on each side of a handover, while the steps are not yet known
FAR_POINTS = 15  # once they are
SWEEPS = 3
LEVEL_POINTS = 5


class _Handover(NamedTuple):
    """As one of its two machines sees it."""

    other: int
    difference: float  # its own value, less the other's
    weight: float
    precision: float  # as of so many points


def noise_within(values: Sequence[float], machines: Sequence[int]) -> float:
    """One standard deviation, from each point and the last on the same machine."""
    last: dict[int, float] = {}
    moves = []
    for value, machine in zip(values, machines, strict=True):
        if machine in last:
            moves.append(abs(value - last[machine]))
        last[machine] = value
    return max(LEAST_NOISE, MAD_TO_DEVIATION * median(moves) / math.sqrt(2)) if moves else math.inf


def era_starts(machines: Sequence[Hashable]) -> list[int]:
    """The points from which on no earlier machine is seen again. Nothing can be compared across one."""
    last_use = {machine: index for index, machine in enumerate(machines)}
    starts = []
    reach = -1
    for index, machine in enumerate(machines):
        if index > reach:
            starts.append(index)
        reach = max(reach, last_use[machine])
    return starts


def offsets_of(
    values: Sequence[float], machines: Sequence[int], least: float, steps: Collection[int] | None = None
) -> dict[int, float]:
    """By machine. Those that are closer than `least`, or than their noise can show, get the same."""
    noise = noise_within(values, machines)
    offsets: dict[int, float] = {}
    for start, end in pairwise([*era_starts(machines), len(values)]):
        own_steps = None if steps is None else {step - start for step in steps}
        era = _within_era(values[start:end], machines[start:end], noise, least, own_steps)
        if start:
            before = [values[index] - offsets[machines[index]] for index in range(max(0, start - LEVEL_POINTS), start)]
            after = [values[index] - era[machines[index]] for index in range(start, min(end, start + LEVEL_POINTS))]
            as_measured = -era[machines[start]]
            reach = max(least, APART * noise * math.sqrt(1 / len(before) + 1 / len(after)))
            link = _link(median(after) - median(before), as_measured, offsets, era, reach)
            era = {machine: offset + link for machine, offset in era.items()}
        offsets |= era
    return offsets


def _link(move: float, as_measured: float, earlier: dict[int, float], era: dict[int, float], reach: float) -> float:
    """New machines are taken for ones of a known speed if they measure like those, and else are left as they are."""
    alike = [old - new for old in set(earlier.values()) for new in set(era.values())]
    nearest = min(alike, key=lambda link: abs(move - link))
    return nearest if abs(move - nearest) <= reach < abs(move - as_measured) else as_measured


def _within_era(
    values: Sequence[float], machines: Sequence[int], noise: float, least: float, steps: Collection[int] | None
) -> dict[int, float]:
    if len(set(machines)) == 1:
        return {machines[0]: 0.0}

    # Machines of one speed are measured again as one, which has far more handovers to go by.
    handovers = _handovers(values, machines, steps)
    group_of = _groups(_solve(handovers, noise), handovers, machines, noise, least)
    groups = [group_of[machine] for machine in machines]
    handovers = _handovers(values, groups, steps)
    offsets = _solve(handovers, noise)
    kept = _groups(offsets, handovers, groups, noise, least)
    return {machine: offsets[kept[group]] for machine, group in group_of.items()}


def _handovers(
    values: Sequence[float], machines: Sequence[int], steps: Collection[int] | None
) -> dict[int, list[_Handover]]:
    changes = {index for index in range(1, len(values)) if machines[index] != machines[index - 1]}
    edges = sorted({0, len(values), *changes, *(step for step in steps or () if 0 < step < len(values))})
    reach = NEAR_POINTS if steps is None else FAR_POINTS

    handovers: dict[int, list[_Handover]] = {machine: [] for machine in machines}
    for start, index, end in zip(edges, edges[1:], edges[2:], strict=False):
        if index not in changes:
            continue
        before = values[max(start, index - reach) : index]
        after = values[index : min(end, index + reach)]
        difference = median(after) - median(before)
        # A lone point makes two handovers, and may be an outlier.
        has_lone_point = len(before) == 1 or (len(after) == 1 and end < len(values))
        weight = 0.5 if has_lone_point else 1.0
        precision = 1 / (1 / min(index - start, FAR_POINTS) + 1 / min(end - index, FAR_POINTS))
        handovers[machines[index]].append(_Handover(machines[index - 1], difference, weight, precision))
        handovers[machines[index - 1]].append(_Handover(machines[index], -difference, weight, precision))
    return handovers


def _solve(handovers: dict[int, list[_Handover]], noise: float) -> dict[int, float]:
    """Each machine is placed among those before it, and then again among all."""
    offsets: dict[int, float] = {}
    for _ in range(SWEEPS):
        for machine, own in handovers.items():
            usable = [handover for handover in own if handover.other in offsets]
            offsets[machine] = _consensus(usable, offsets, noise) if usable else 0.0
    first = next(iter(offsets.values()))
    return {machine: offset - first for machine, offset in offsets.items()}


def _consensus(handovers: Sequence[_Handover], offsets: dict[int, float], noise: float) -> float:
    """The mean about the median. Where they are evenly split, as little as possible is put down to the machine."""
    claims = sorted((offsets[each.other] + each.difference, each.weight) for each in handovers)
    no_difference = median(offsets[each.other] for each in handovers)
    middles = (_halfway(claims), _halfway(claims[::-1]))
    middle = min(middles, key=lambda offset: abs(offset - no_difference))

    near = [(offset, weight) for offset, weight in claims if abs(offset - middle) <= APART * noise]
    return sum(offset * weight for offset, weight in near) / sum(weight for _, weight in near)


def _halfway(claims: Sequence[tuple[float, float]]) -> float:
    left = sum(weight for _, weight in claims) / 2
    for offset, weight in claims:
        left -= weight
        if left <= 0:
            return offset
    return claims[-1][0]


def _groups(
    offsets: dict[int, float],
    handovers: dict[int, list[_Handover]],
    machines: Sequence[int],
    noise: float,
    least: float,
) -> dict[int, int]:
    """For each machine, the most used of those from which it does not differ."""
    points = Counter(machines)
    leaders: list[int] = []
    group_of = {}
    for machine in sorted(offsets, key=lambda machine: -points[machine]):
        nearest = min(leaders, key=lambda leader: abs(offsets[leader] - offsets[machine]), default=machine)
        precision = sum(handover.precision for handover in handovers[machine]) or 1
        error = noise * math.sqrt(1 / points[machine] + 1 / points[nearest] + 1 / precision)
        if not leaders or abs(offsets[nearest] - offsets[machine]) > max(least, APART * error):
            leaders.append(machine)
            nearest = machine
        group_of[machine] = nearest
    return group_of
