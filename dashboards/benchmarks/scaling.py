"""What a comparison says of machines, so that no figure in it silently differs from what a job printed."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from dashboards.benchmarks.machines.allowance import speed_of
from dashboards.benchmarks.machines.terms import Machines
from dashboards.benchmarks.series import Point
from dashboards.kit import words
from dashboards.queue.nodes import machine_of

_UNNAMED = "an unnamed machine"


class Scaling(NamedTuple):
    """A note under each side's value."""

    of_base: str = ""
    of_head: str = ""
    is_scaled: bool = False


class Shown(NamedTuple):
    """One side."""

    value: float | None
    measured: Sequence[Point]


def scaling_of(machines: Machines | None, unit: str, base: Shown, head: Shown) -> Scaling:
    """Nothing while one machine measured it all, or the machines are known to be alike."""
    if not (machines and base.measured):
        return Scaling()

    last = head.measured[-1]
    speed = speed_of(machines, last.runner, last.processor, last.at)
    is_named = any(each.machine for each in machines.speeds)
    if not machines.differ and (speed or not is_named):
        return Scaling()

    # The speed of a stranger is not known, so the sides are then scaled as for a point that names no machine.
    target = speed or speed_of(machines, "", "", last.at)
    scaled_to = (target.machine if target else machines.reference) or _UNNAMED
    of_base = _scaled(base, unit, scaled_to)
    of_head = _scaled(head, unit, scaled_to)

    own = (speed.machine if speed else "") or machine_of(last.runner) or last.processor or _UNNAMED
    where = f"on {own}" if speed else f"on {own}, whose speed is not known"
    return Scaling(of_base, of_head or where, is_scaled=bool(of_base or of_head))


def _scaled(side: Shown, unit: str, machine: str) -> str:
    numbers = [point.value for point in side.measured if point.value is not None]
    if side.value is None or not numbers or math.isclose(median(numbers), side.value):
        return ""
    return f"scaled to {machine} from {words.quantity(median(numbers), unit)}"
