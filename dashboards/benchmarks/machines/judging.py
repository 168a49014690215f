"""The detector's verdict on a series, given its machines and the other timings of its job. All of it is pure."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from msgspec import structs

from dashboards.benchmarks.detection import Detection, Shift, detect
from dashboards.benchmarks.machines.circumstances import Circumstance, Setting, could_begin_at, is_on_known_machines
from dashboards.benchmarks.machines.levelling import levelled
from dashboards.benchmarks.machines.naming import Machine, machines_of
from dashboards.benchmarks.machines.speeds import APART
from dashboards.benchmarks.machines.terms import Excuse, Machines, Speed, Spell
from dashboards.benchmarks.machines.together import ALIKE, CONFIRMING, Company, Peers, Witness, company_of, paces_of
from dashboards.benchmarks.series import Point

MAX_ROUNDS = 4  # leaving out one spell may bring another to light
ALONE = Peers()


class Judged(NamedTuple):
    points: list[Point]  # as on one machine, and with no value where the machine is to blame
    detection: Detection
    circumstances: list[Circumstance]  # one for each shift
    machines: Machines


def machines_in(points: Sequence[Point]) -> list[Machine]:
    return machines_of([point.runner for point in points], [point.processor for point in points])


def witness_of(points: Sequence[Point], sign: int, min_change: float) -> Witness:
    on_one, _, factors = levelled(points, [machine.name for machine in machines_in(points)], min_change)
    paces = paces_of(on_one, sign)
    return Witness(
        paces, {point.at: factor for point, factor in zip(points, factors, strict=True) if point.at in paces}
    )


def judge(points: Sequence[Point], min_change: float, peers: Peers = ALONE) -> Judged:
    machines = machines_in(points)
    kept, known, factors = levelled(points, [machine.name for machine in machines], min_change)
    spells = list(known.spells)

    for rounds_left in reversed(range(MAX_ROUNDS)):
        detection = detect([point.value for point in kept], min_change)
        companies = _companies(kept, detection.shifts, peers)
        outlasting = _outlasting(detection, companies, min_change)
        excused = _excused(kept, machines, detection.shifts, companies, outlasting)
        if rounds_left < MAX_ROUNDS - 1:
            excused = [(shift, company) for shift, company in excused if not _wears_away(shift, company)]
        if not (excused and rounds_left):
            break
        for shift, company in excused:
            times = [kept[index].at for index in company.explained]
            spells.append(Spell(company.excuse or Excuse.HABIT, times[0], times[-1], shift.percent or 0, times=times))
            for index in company.explained:
                kept[index] = kept[index]._replace(value=None)

    shifts = _at_common_starts(kept, detection, companies)
    for number in sorted(outlasting, reverse=True):
        shift, way_back = shifts[number : number + 2]
        spells.append(Spell(Excuse.ON_TOP, kept[shift.index].at, kept[way_back.index - 1].at, shift.percent or 0))
        shifts[number : number + 2] = [_what_is_left(shift, way_back)]
        companies[number : number + 2] = [Company()]

    setting = Setting(kept, machines, factors, replace(detection, shifts=shifts), peers)
    circumstances = list(map(setting.circumstance_of, shifts, _ends(kept, shifts), companies))
    spells += setting.left_behind()
    speeds = _assumed_in_stays(known.speeds, machines, circumstances)
    found = Machines(speeds, known.reference, sorted(spells, key=lambda spell: spell.first_at))
    return Judged(kept, replace(detection, shifts=_after_stays(kept, shifts, circumstances)), circumstances, found)


def _ends(points: Sequence[Point], shifts: Sequence[Shift]) -> list[int]:
    return [*(shift.index for shift in shifts), len(points)][1:]


def _companies(points: Sequence[Point], shifts: Sequence[Shift], peers: Peers) -> list[Company]:
    starts = [0, *(shift.index for shift in shifts)]
    return [
        company_of(points, shift, previous, end, peers.sign, peers.witnesses())
        for shift, previous, end in zip(shifts, starts, _ends(points, shifts), strict=False)
    ]


def _outlasting(detection: Detection, companies: Sequence[Company], min_change: float) -> set[int]:
    """The numbers of the shifts that began in a spell of the whole job's, and of which a part outlasted it."""
    numbers = set()
    for number, (shift, following) in enumerate(pairwise(detection.shifts)):
        if not companies[number].passing or following.drift or following.after <= 0 or number - 1 in numbers:
            continue
        move = math.log(shift.after / shift.before)
        share_left = math.log(following.after / shift.before) / move
        is_plain = share_left * abs(move) > max(min_change, APART * detection.noise)
        went_with_them = 0 < ALIKE * (1 - share_left) <= companies[number].passing
        if is_plain and (went_with_them or companies[number].excuse == Excuse.CAME_BACK):
            numbers.add(number)
    return numbers


def _what_is_left(shift: Shift, way_back: Shift) -> Shift:
    margin = way_back.margin and way_back.margin * way_back.before / shift.before
    return replace(shift, after=way_back.after, percent=100 * (way_back.after / shift.before - 1), margin=margin)


def _excused(
    points: Sequence[Point],
    machines: Sequence[Machine],
    shifts: Sequence[Shift],
    companies: Sequence[Company],
    outlasting: set[int],
) -> list[tuple[Shift, Company]]:
    excused: list[tuple[Shift, Company]] = []
    follows_spell = False  # the way back from one is no spell of its own
    for number, (shift, end, company) in enumerate(zip(shifts, _ends(points, shifts), companies, strict=True)):
        is_spell = bool(company.excuse and company.explained) and not follows_spell
        if company.excuse == Excuse.CAME_BACK and number not in outlasting:
            is_spell = is_spell and not _may_have_been_mended(points, machines, shift.index, end)
        if is_spell:
            excused.append((shift, company))
        follows_spell = is_spell or number in outlasting
    return excused


def _wears_away(shift: Shift, company: Company) -> bool:
    """Done in every round, leaving out a change's first points would move it far from where it was found."""
    return company.excuse == Excuse.AT_START and company.explained[-1] >= shift.index


def _may_have_been_mended(points: Sequence[Point], machines: Sequence[Machine], start: int, end: int) -> bool:
    """On a steady machine, what came with one commit and went with another is as likely the code's."""
    has_new_code = all(points[edge].sha != points[edge - 1].sha for edge in (start, end))
    return has_new_code and is_on_known_machines(machines, start, end)


def _at_common_starts(points: Sequence[Point], detection: Detection, companies: Sequence[Company]) -> list[Shift]:
    """So that a common move is one problem. A series whose own points say otherwise stays where it is."""
    shifts: list[Shift] = []
    for shift, end, company in zip(detection.shifts, _ends(points, detection.shifts), companies, strict=True):
        previous = shifts[-1].index if shifts else 0
        has_room = previous + CONFIRMING <= company.start < end
        is_moved = company.is_together and has_room and could_begin_at(points, shift, company.start, detection)
        shifts.append(replace(shift, index=company.start) if is_moved else shift)
    return shifts


def _after_stays(
    points: Sequence[Point], shifts: Sequence[Shift], circumstances: Sequence[Circumstance]
) -> list[Shift]:
    """A change that may have begun at either end of a stay is put at the first point that surely has it."""
    return [
        replace(shift, index=each.stay.end) if each.stay and each.stay.end < end else shift
        for shift, end, each in zip(shifts, _ends(points, shifts), circumstances, strict=True)
    ]


def _assumed_in_stays(
    speeds: Sequence[Speed], machines: Sequence[Machine], circumstances: Sequence[Circumstance]
) -> list[Speed]:
    """How fast such a machine is depends on the end at which the change began."""
    stays = [each.stay for each in circumstances if each.stay]
    inside = {machine.name for stay in stays for machine in machines[stay.start : stay.end]}
    outside = {machines[edge].name for stay in stays for edge in (stay.start - 1, stay.end)}
    return [structs.replace(each, is_compared=False) if each.machine in inside - outside else each for each in speeds]
