"""The detector's verdict on a series, given its machines and the other timings of its job. All of it is pure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dashboards.benchmarks.detection import Detection, Shift, detect
from dashboards.benchmarks.machines.levelling import levelled
from dashboards.benchmarks.machines.naming import Machine, machines_of
from dashboards.benchmarks.machines.speeds import APART, era_starts
from dashboards.benchmarks.machines.terms import Doubt, Excuse, Machines, Spell
from dashboards.benchmarks.machines.together import CONFIRMING, Company, Witness, company_of
from dashboards.benchmarks.series import Point

MAX_ROUNDS = 4  # leaving out one spell may bring another to light
NEAR = 2  # points, by which a faint change may be misplaced
RECENT = 20  # points, within which another machine is still in use


class Circumstance(NamedTuple):
    doubt: Doubt = Doubt.NONE
    machine: str = ""


class Judged(NamedTuple):
    points: list[Point]  # as on one machine, and with no value where the machine is to blame
    detection: Detection
    circumstances: list[Circumstance]  # one for each shift
    machines: Machines


class Peers(NamedTuple):
    """A timing's witnesses, which are asked for only if it has moved."""

    witnesses: Callable[[], Sequence[Witness]] = list
    sign: int = 1  # -1 for a rate


ALONE = Peers()


def machines_in(points: Sequence[Point]) -> list[Machine]:
    return machines_of([point.runner for point in points], [point.processor for point in points])


def witness_of(points: Sequence[Point], sign: int, min_change: float) -> Witness:
    on_one = levelled(points, [machine.name for machine in machines_in(points)], min_change).points
    return {point.at: sign * math.log(point.value) for point in on_one if point.value and point.value > 0}


def judge(points: Sequence[Point], min_change: float, peers: Peers = ALONE) -> Judged:
    machines = machines_in(points)
    kept, known = levelled(points, [machine.name for machine in machines], min_change)
    spells = list(known.spells)

    for rounds_left in reversed(range(MAX_ROUNDS)):
        detection = detect([point.value for point in kept], min_change)
        companies = _companies(kept, detection.shifts, peers)
        excused = _excused(kept, machines, detection.shifts, companies)
        if not (excused and rounds_left):
            break
        for shift, company in excused:
            times = [kept[index].at for index in company.explained]
            spells.append(Spell(company.excuse or Excuse.HABIT, times[0], times[-1], shift.percent or 0, times=times))
            for index in company.explained:
                kept[index] = kept[index]._replace(value=None)

    shifts = _at_common_starts(kept, detection, companies)
    arrivals = _arrivals(kept, machines) if shifts else []
    circumstances = []
    for shift, end, company in zip(shifts, _ends(kept, shifts), companies, strict=True):
        arrival = _arrival_at(kept, shift, arrivals, detection)
        circumstances.append(_circumstance(machines, shift, end, company, arrival))
    found = Machines(known.speeds, known.reference, sorted(spells, key=lambda spell: spell.first_at))
    return Judged(kept, replace(detection, shifts=shifts), circumstances, found)


def _ends(points: Sequence[Point], shifts: Sequence[Shift]) -> list[int]:
    return [*(shift.index for shift in shifts), len(points)][1:]


def _companies(points: Sequence[Point], shifts: Sequence[Shift], peers: Peers) -> list[Company]:
    starts = [0, *(shift.index for shift in shifts)]
    return [
        company_of(points, shift, previous, end, peers.sign, peers.witnesses())
        for shift, previous, end in zip(shifts, starts, _ends(points, shifts), strict=False)
    ]


def _excused(
    points: Sequence[Point], machines: Sequence[Machine], shifts: Sequence[Shift], companies: Sequence[Company]
) -> list[tuple[Shift, Company]]:
    excused: list[tuple[Shift, Company]] = []
    follows_spell = False  # the way back from one is no spell of its own
    for shift, end, company in zip(shifts, _ends(points, shifts), companies, strict=True):
        is_spell = bool(company.excuse and company.explained) and not follows_spell
        if company.excuse == Excuse.CAME_BACK and _may_have_been_mended(points, machines, shift.index, end):
            is_spell = False
        if is_spell:
            excused.append((shift, company))
        follows_spell = is_spell
    return excused


def _may_have_been_mended(points: Sequence[Point], machines: Sequence[Machine], start: int, end: int) -> bool:
    """On a steady machine, what came with one commit and went with another is as likely the code's."""
    has_new_code = all(points[edge].sha != points[edge - 1].sha for edge in (start, end))
    return has_new_code and _is_on_known_machines(machines, start, end)


def _is_on_known_machines(machines: Sequence[Machine], start: int, end: int) -> bool:
    known = {machine for machine in machines[:start] if machine.is_lasting}
    return sum(machine in known for machine in machines[start:end]) >= min(CONFIRMING, end - start)


def _at_common_starts(points: Sequence[Point], detection: Detection, companies: Sequence[Company]) -> list[Shift]:
    """So that a common move is one problem. A series whose own points say otherwise stays where it is."""
    shifts: list[Shift] = []
    for shift, end, company in zip(detection.shifts, _ends(points, detection.shifts), companies, strict=True):
        previous = shifts[-1].index if shifts else 0
        has_room = previous + CONFIRMING <= company.start < end
        is_moved = company.is_together and has_room and _could_begin_at(points, shift, company.start, detection)
        shifts.append(replace(shift, index=company.start) if is_moved else shift)
    return shifts


def _could_begin_at(points: Sequence[Point], shift: Shift, start: int, detection: Detection) -> bool:
    """Whether the points between could as well be at the other level."""
    level = shift.after if start < shift.index else shift.before
    between = [point.value for point in points[min(start, shift.index) : max(start, shift.index)]]
    reach = APART * abs(detection.noise_at(level))
    return points[start].value is not None and all(value is None or abs(value - level) <= reach for value in between)


def _arrivals(points: Sequence[Point], machines: Sequence[Machine]) -> list[int]:
    """The points at which new machines took over from all the earlier ones."""
    measured = [index for index, point in enumerate(points) if point.value is not None]
    return [measured[start] for start in era_starts([machines[index].name for index in measured])[1:]]


def _arrival_at(points: Sequence[Point], shift: Shift, arrivals: Sequence[int], detection: Detection) -> int | None:
    near = [start for start in arrivals if abs(start - shift.index) <= NEAR]
    possible = [start for start in near if _could_begin_at(points, shift, start, detection)]
    return min(possible, key=lambda start: abs(start - shift.index), default=None)


def _circumstance(
    machines: Sequence[Machine], shift: Shift, end: int, company: Company, arrival: int | None
) -> Circumstance:
    if shift.drift:
        return Circumstance()
    if arrival is not None:
        return Circumstance(Doubt.NEW_MACHINE, machines[arrival].name)
    if company.is_together and not _is_on_known_machines(machines, shift.index, end):
        return Circumstance(Doubt.TOGETHER)
    if _is_on_one_of_several(machines, shift.index, end):
        return Circumstance(Doubt.ONE_MACHINE, machines[shift.index].name)
    return Circumstance(Doubt.SAME_MACHINE) if company.is_together else Circumstance()


def _is_on_one_of_several(machines: Sequence[Machine], start: int, end: int) -> bool:
    """And that one has not measured since."""
    own = machines[start]
    if not own.name or end - start > RECENT or set(machines[start:end]) != {own}:
        return False
    others = {machine for machine in machines[max(0, start - RECENT) : start] if machine.name} - {own}
    return bool(others) and own not in machines[end:]
