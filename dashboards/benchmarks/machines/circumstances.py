"""What the machines have to do with each change that stands, and how surely its start is known."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

from dashboards.benchmarks.detection import Detection, Shift
from dashboards.benchmarks.machines import handovers
from dashboards.benchmarks.machines.handovers import Stay
from dashboards.benchmarks.machines.naming import Machine
from dashboards.benchmarks.machines.speeds import APART, era_starts
from dashboards.benchmarks.machines.terms import Doubt, Excuse, Spell
from dashboards.benchmarks.machines.together import CONFIRMING, Company, Peers, paces_of
from dashboards.benchmarks.series import Point

NEAR = 2  # points, by which a faint change may be misplaced
RECENT = 20  # points, within which another machine is still in use


class Circumstance(NamedTuple):
    doubt: Doubt = Doubt.NONE
    machine: str = ""
    stay: Stay | None = None  # at either end of which it may have begun


def could_begin_at(points: Sequence[Point], shift: Shift, start: int, detection: Detection) -> bool:
    """Whether the points between could as well be at the other level."""
    level = shift.after if start < shift.index else shift.before
    between = [point.value for point in points[min(start, shift.index) : max(start, shift.index)]]
    reach = APART * abs(detection.noise_at(level))
    return points[start].value is not None and all(value is None or abs(value - level) <= reach for value in between)


def is_on_known_machines(machines: Sequence[Machine], start: int, end: int) -> bool:
    known = {machine for machine in machines[:start] if machine.is_lasting}
    return sum(machine in known for machine in machines[start:end]) >= min(CONFIRMING, end - start)


@dataclass
class Setting:
    """A series, once its changes are found."""

    points: Sequence[Point]  # as on one machine
    machines: Sequence[Machine]
    factors: Sequence[float]  # by which each point was divided
    detection: Detection
    peers: Peers

    def circumstance_of(self, shift: Shift, end: int, company: Company) -> Circumstance:
        if shift.drift:
            return Circumstance()
        if arrivals := self._near(shift, self._arrivals):
            doubt = Doubt.BEYOND_MACHINE if self._is_beyond(shift, arrivals[0]) else Doubt.NEW_MACHINE
            return Circumstance(doubt, self.machines[arrivals[0]].name)
        if stay := self._stay_at(shift):
            return Circumstance(Doubt.UNPLACED, self.machines[stay.start].name, stay)
        if company.is_together and self._is_at_same_commit(shift.index):
            return Circumstance(Doubt.SAME_COMMIT)
        if company.is_together and not is_on_known_machines(self.machines, shift.index, end):
            return Circumstance(Doubt.TOGETHER)
        if self._is_on_one_of_several(shift, end):
            doubt = Doubt.ALL_ON_ONE if company.is_together else Doubt.ONE_MACHINE
            return Circumstance(doubt, self.machines[shift.index].name)
        return Circumstance(Doubt.SAME_MACHINE) if company.is_together else Circumstance()

    def left_behind(self) -> Iterator[Spell]:
        """Where a faster machine took over, and may hide a regression."""
        for arrival in self._arrivals:
            own = handovers.move_at(self.points, arrival, paces_of(self.points, self.peers.sign))
            has_shift = any(self._near(shift, [arrival]) and self._is_slower(shift) for shift in self.detection.shifts)
            if own is None or has_shift or len(self.points) - arrival < CONFIRMING:
                continue
            theirs = handovers.moves_at(self.points, arrival, self.peers.witnesses())
            if handovers.is_left_behind(own, theirs, APART * self.detection.noise):
                at = self.points[arrival].at
                percent = 100 * math.expm1(self.peers.sign * (own - median(theirs)))
                yield Spell(Excuse.LEFT_BEHIND, at, at, percent, self.machines[arrival].name)

    @cached_property
    def _measured(self) -> list[int]:
        return [index for index, point in enumerate(self.points) if point.value is not None]

    @cached_property
    def _names(self) -> list[str]:
        return [self.machines[index].name for index in self._measured]

    @cached_property
    def _arrivals(self) -> list[int]:
        """The points at which new machines took over from all the earlier ones."""
        return [self._measured[start] for start in era_starts(self._names)[1:]]

    @cached_property
    def _handovers(self) -> dict[int, int]:
        """By each point at which the machine changed, its place among those that have a value."""
        places = range(1, len(self._names))
        return {self._measured[place]: place for place in places if self._names[place] != self._names[place - 1]}

    def _near(self, shift: Shift, starts: Sequence[int]) -> list[int]:
        """Those at which it could have begun, the nearest first."""
        near = [start for start in starts if abs(start - shift.index) <= NEAR]
        possible = [start for start in near if could_begin_at(self.points, shift, start, self.detection)]
        return sorted(possible, key=lambda start: abs(start - shift.index))

    def _is_slower(self, shift: Shift) -> bool:
        return self.peers.sign * (shift.after - shift.before) > 0

    def _is_beyond(self, shift: Shift, arrival: int) -> bool:
        if min(shift.before, shift.after) <= 0:
            return False
        move = self.peers.sign * math.log(shift.after / shift.before)
        theirs = handovers.moves_at(self.points, arrival, self.peers.witnesses())
        return handovers.is_beyond(move, theirs, APART * self.detection.noise)

    def _stay_at(self, shift: Shift) -> Stay | None:
        """All those together at whose other end it would fit as well."""
        edges = [shift.index]
        for handover in self._near(shift, list(self._handovers)):
            for stay in handovers.stays_beside(self._names, self._handovers[handover]):
                times = {self.points[index].at for index in self._measured[stay.start : stay.end]}
                factors = {self.points[index].at: self.factors[index] for index in self._measured}
                if handovers.has_own_speed(times, factors, self.peers.witnesses()):
                    edges += [self._measured[stay.start], self._measured[stay.end]]
        return Stay(min(edges), max(edges)) if len(edges) > 1 else None

    def _is_at_same_commit(self, start: int) -> bool:
        previous = max(index for index in self._measured if index < start)
        return bool(self.points[start].sha) and self.points[start].sha == self.points[previous].sha

    def _is_on_one_of_several(self, shift: Shift, end: int) -> bool:
        """Of machines that take turns, only one shows the new level, and that one has not measured since."""
        own = self.machines[shift.index]
        if not own.name or own in self.machines[end:]:
            return False

        for point, machine in zip(self.points[shift.index : end], self.machines[shift.index : end], strict=True):
            shows_it = point.value is not None and abs(point.value - shift.after) < abs(point.value - shift.before)
            if shows_it and machine != own:
                return False
        since = max(self.machines.index(own), shift.index - RECENT)
        return any(machine.name and machine != own for machine in self.machines[since : end + 1])
