"""Allowing for the machine wherever a value is held against a series: a pull request's, a bisection's, a chart's."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from dashboards.benchmarks.machines.naming import possible_names
from dashboards.benchmarks.machines.terms import Machines, Speed
from dashboards.benchmarks.models import Trend
from dashboards.benchmarks.series import Point
from dashboards.queue.nodes import machine_of

ALIKE_FLEET = 3  # machines that all measure alike, after which one more is taken to do so too


def machines_of_series(series_id: int) -> Machines:
    return Trend.objects.filter(pk=series_id).values_list("machines", flat=True).first() or Machines()


def on_nodes(points: Sequence[Point]) -> list[Point]:
    """Where the settings say on which machine a runner stands, that takes the runner's place."""
    nodes = {runner: machine_of(runner) for runner in {point.runner for point in points}}
    if all(runner == node for runner, node in nodes.items()):
        return list(points)
    return [point._replace(runner=nodes[point.runner]) for point in points]


def speed_of(machines: Machines, runner: str, processor: str, at: datetime | None = None) -> Speed | None:
    """None if the default branch was never measured there. Without a time, it is the latest."""
    for name in possible_names(machine_of(runner), processor) or [""]:
        if own := [speed for speed in machines.speeds if speed.machine == name]:
            return next((speed for speed in reversed(own) if at is None or speed.since <= at), own[0])
    return None


def factor_of(machines: Machines, runner: str, processor: str, at: datetime | None = None) -> float:
    """A value that is divided by it is as on the series' reference."""
    if not machines.differ:
        return 1
    speed = speed_of(machines, runner, processor, at) or speed_of(machines, "", "", at)
    return speed.factor if speed else 1


def on_reference(machines: Machines, points: Sequence[Point]) -> list[Point]:
    """As the machine would have measured them in which the series' levels and noise are given."""
    if not machines.differ:
        return list(points)

    allowed = []
    for point in points:
        factor = factor_of(machines, point.runner, point.processor, point.at)
        allowed.append(point if point.value is None else point._replace(value=point.value / factor))
    return allowed


def as_judged(series_id: int, points: Sequence[Point]) -> list[Point]:
    """The default branch's points as the detector last had them, with no value where the machine was to blame."""
    machines = machines_of_series(series_id)
    left_out = {time for spell in machines.spells for time in spell.times}
    return [point._replace(value=None) if point.at in left_out else point for point in on_reference(machines, points)]


class Alike(NamedTuple):
    """The two sides of a comparison, as on the machine that measured the head last."""

    base: Sequence[Point]
    head: Sequence[Point]
    noise: float | None
    is_doubtful: bool  # the head's machine has never measured the base's code


def on_one_machine(
    machines: Machines | None, base: Sequence[Point], head: Sequence[Point], noise: float | None
) -> Alike:
    """`machines` and `noise` are the trend's."""
    last = head[-1]
    if not machines:
        return Alike(base, head, noise, is_doubtful=False)

    has_measured_base = any((point.runner, point.processor) == (last.runner, last.processor) for point in base)
    is_doubtful = not has_measured_base and (_is_stranger(machines, last) or _is_uncompared(machines, base, last))
    if not machines.differ:
        return Alike(base, head, noise, is_doubtful)

    factor = factor_of(machines, last.runner, last.processor, last.at)
    sides = [
        [point._replace(value=point.value and point.value * factor) for point in on_reference(machines, side)]
        for side in (base, head)
    ]
    return Alike(sides[0], sides[1], noise and noise * factor, is_doubtful)


def _is_uncompared(machines: Machines, base: Sequence[Point], head: Point) -> bool:
    """Whether its machine is known, but its speed against the base's is only assumed."""
    own = speed_of(machines, head.runner, head.processor)
    if not own or not own.machine or own.is_compared:
        return False
    theirs = [speed_of(machines, point.runner, point.processor) for point in base]
    return any(theirs) and own not in theirs


def _is_stranger(machines: Machines, point: Point) -> bool:
    """Whether its machine may be faster or slower than those of the default branch, by nobody knows how much."""
    named = {speed.machine for speed in machines.speeds if speed.machine}
    if not named or speed_of(machines, point.runner, point.processor):
        return False
    if not point.processor and speed_of(machines, "", ""):
        return False  # one more pod
    if not (point.runner or point.processor):
        return machines.differ
    return machines.differ or len(named) < ALIKE_FLEET
