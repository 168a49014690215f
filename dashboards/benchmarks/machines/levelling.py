"""A series as if one machine had measured all of it."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from dashboards.benchmarks.detection import MAX_VALUE, detect
from dashboards.benchmarks.machines.slowed import OwnChange, own_changes
from dashboards.benchmarks.machines.speeds import era_starts, offsets_of
from dashboards.benchmarks.machines.terms import Excuse, Machines, Speed, Spell
from dashboards.benchmarks.series import Point

REFERENCE_POINTS = 3  # the first machine with so many is the reference, so that levels keep their scale
LEAST_DIFFERENCE = 1 / 2  # of the smallest change; machines that are closer cannot cause one
DIGITS = 6  # of a factor, so that machines of one speed have the same


class Levelled(NamedTuple):
    points: list[Point]
    machines: Machines
    factors: list[float]  # by which each point was divided


def levelled(points: Sequence[Point], names: Sequence[str], min_change: float) -> Levelled:
    """`names` has the machine of each point."""
    places = [place for place, point in enumerate(points) if point.value is not None]
    measured = [points[place] for place in places]
    own_names = [names[place] for place in places]
    if not any(own_names):
        return Levelled(list(points), Machines(), [1.0] * len(points))

    numbers = {name: number for number, name in enumerate(dict.fromkeys(own_names))}
    machines = [numbers[name] for name in own_names]
    offsets = dict.fromkeys(machines, 0.0)
    changes: list[OwnChange] = []
    if len(numbers) > 1 and all(1 / MAX_VALUE < (point.value or 0) < MAX_VALUE for point in measured):
        values = [math.log(point.value or 1) for point in measured]
        changes = list(own_changes(values, machines, min_change))
        machines = _as_other_machines(machines, changes)
        offsets = _offsets(values, machines, min_change)

    uses = Counter(machines)
    reference = next((machine for machine in uses if uses[machine] >= REFERENCE_POINTS), machines[0])
    factors = {machine: _factor(offset - offsets[reference]) for machine, offset in offsets.items()}
    on_reference = list(points)
    own_factors = [1.0] * len(points)
    for place, point, machine in zip(places, measured, machines, strict=True):
        own_factors[place] = factors[machine]
        if factors[machine] != 1:
            on_reference[place] = point._replace(value=(point.value or 0) / factors[machine])

    found = Machines(
        speeds=_speeds(measured, own_names, machines, factors),
        reference=own_names[machines.index(reference)],
        spells=[_spell(change, measured, own_names) for change in changes],
    )
    return Levelled(on_reference, found, own_factors)


def _factor(offset: float) -> float:
    return float(f"{math.exp(offset):.{DIGITS}g}")


def _as_other_machines(machines: Sequence[int], changes: Sequence[OwnChange]) -> list[int]:
    """One that has changed its speed counts as another from then on."""
    renumbered = list(machines)
    for number, change in enumerate(changes, max(machines) + 1):
        for index in range(change.first, len(machines)):
            if machines[index] == change.machine:
                renumbered[index] = number
    return renumbered


def _offsets(values: Sequence[float], machines: Sequence[int], min_change: float) -> dict[int, float]:
    """Roughly at first, and then from longer stretches, once it is known where the series steps."""
    least = LEAST_DIFFERENCE * min_change
    rough = offsets_of(values, machines, least)
    if not any(rough.values()):
        return rough

    on_one = [math.exp(value - rough[machine]) for value, machine in zip(values, machines, strict=True)]
    steps = [shift.index for shift in detect(on_one, min_change).shifts]
    return offsets_of(values, machines, least, steps)


def _speeds(
    points: Sequence[Point], names: Sequence[str], machines: Sequence[int], factors: dict[int, float]
) -> list[Speed]:
    uses = Counter(machines)
    eras = pairwise([*era_starts(machines), len(machines)])
    lone = {machines[start] for start, end in eras if end - start == uses[machines[start]]}

    speeds: dict[int, Speed] = {}
    for point, name, machine in zip(points, names, machines, strict=True):
        if machine not in speeds:
            speeds[machine] = Speed(name, point.at, factors[machine], uses[machine], is_compared=machine not in lone)
    return list(speeds.values())


def _spell(change: OwnChange, points: Sequence[Point], names: Sequence[str]) -> Spell:
    return Spell(
        excuse=Excuse.SLOWED,
        first_at=points[change.first].at,
        last_at=points[change.last].at,
        percent=100 * math.expm1(change.move),
        machine=names[change.first],
    )
