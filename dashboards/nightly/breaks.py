"""Which of a nightly's red jobs need a person, and which of them are one trouble."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from dashboards.nightly.legs import LATELY, STAYS_RED, Leg, Result
from dashboards.nightly.strands import strands_of
from dashboards.verdicts.types import RED

STEADY_PASSES = 3  # the least record from which one unexplained failure stands out
TOGETHER = 2  # nights
RESTLESS_NIGHTS = 2  # lately, on which some job began to fail and soon passed again


@dataclass(kw_only=True)
class Break:
    legs: list[Leg]  # or strands of them; those that it began with come first; none if the nights list no job
    signature_id: int | None = None  # of their one error
    is_first: bool = False  # it is what no error explains of the nightly's own streak
    is_whole: bool = False  # it has kept the nightly red for all of that streak
    is_relay: bool = False  # no one job has: they take turns
    known_on: int = 0  # the night that showed it as it is now


@dataclass
class Standing:
    breaks: list[Break] = field(default_factory=list)
    unsteady: list[Leg] = field(default_factory=list)  # the nightly itself, if none of its jobs is to blame


def standing_of(
    nightly: Leg, legs: Sequence[Leg], blames_release: Callable[[Leg], bool] = lambda _leg: False
) -> Standing:
    """`nightly` has the verdicts of the whole nights."""
    return _Sorting(nightly, [leg for leg in legs if leg.is_answerable], blames_release).standing()


class _Sorting:
    def __init__(self, nightly: Leg, legs: Sequence[Leg], blames_release: Callable[[Leg], bool]) -> None:
        self.nightly = nightly
        self.legs = legs
        self.red = [leg for leg in legs if leg.streak]
        self.broken_on = {leg.name: night for leg in self.red if (night := self._broken_on(leg)) is not None}
        broken = [leg for leg in self.red if leg.name in self.broken_on]
        self.strands = [strand for leg in broken for strand in strands_of(leg, blames_release)]

    def standing(self) -> Standing:
        breaks = self._breaks_of_jobs()
        if relay := self._relay(breaks):
            breaks = [relay, *(other for other in breaks if not other.is_first)]

        unsteady = [leg for leg in self.legs if leg.name not in self.broken_on and leg.comes_and_goes()]
        if not (unsteady or breaks) and self.nightly.comes_and_goes():
            unsteady = [self.nightly]
        return Standing(breaks, unsteady)

    def _breaks_of_jobs(self) -> list[Break]:
        """Jobs belong together if they have one error or, where none is known, if they broke on one night."""
        by_error: dict[int, list[Leg]] = defaultdict(list)
        by_night: dict[datetime | int, list[Leg]] = defaultdict(list)
        first = []
        for leg in sorted(self.strands, key=lambda leg: (leg.onset_night, leg.name)):
            if leg.fault.way.signature_id:
                by_error[leg.fault.way.signature_id].append(leg)
            elif not self._began_later(leg) and self._has_not_passed_in(leg, self.nightly.streak):
                first.append(leg)
            else:
                by_night[leg.earlier.began_at or leg.streak[0].night].append(leg)

        breaks = [Break(legs=first, is_first=True)] if first else []
        for signature_id, alike in by_error.items():
            breaks += [Break(legs=legs, signature_id=signature_id) for legs in _events(alike)]
        breaks += [Break(legs=legs) for legs in by_night.values()]

        first_with_jobs = self._first_red_night_with_jobs()
        for found in breaks:
            from_the_start = [leg for leg in found.legs if not self._began_later(leg)]
            found.is_whole = any(leg.streak[0].night <= first_with_jobs for leg in from_the_start)
            found.known_on = min(
                max(leg.onset.night, leg.part.known_on, self.broken_on[leg.name]) for leg in found.legs
            )
        return breaks

    def _began_later(self, leg: Leg) -> bool:
        """Though its job may be red on every night of the nightly's streak that is analysed."""
        passed_at = leg.earlier.passed_at
        red_since = self.nightly.earlier.began_at
        return leg.part.is_later or bool(passed_at and red_since and passed_at >= red_since)

    def _first_red_night_with_jobs(self) -> int:
        """Of the nightly's streak. Before any night, if it has none."""
        with_jobs = {result.night for leg in self.legs for result in leg.results}
        return next((result.night for result in self.nightly.streak if result.night in with_jobs), -1)

    def _relay(self, breaks: Sequence[Break]) -> Break | None:
        """A nightly that stays red is a problem, even if no one job is."""
        streak = self.nightly.streak
        if not streak or any(found.is_whole for found in breaks):
            return None

        first = [leg for found in breaks if found.is_first for leg in found.legs]
        waiting = [leg for leg in self.red if leg.name not in self.broken_on]
        has_lasted = self.nightly.streak_length >= STAYS_RED
        if first:
            is_due = True
        elif breaks:
            is_due = has_lasted and self._is_restless(streak[-1].night)
        else:
            is_habit = self.nightly.comes_and_goes(streak[0]) or any(leg.comes_and_goes() for leg in waiting)
            is_due = has_lasted or not is_habit

        if not is_due:
            return None
        return Break(legs=[*first, *waiting], is_first=True, is_whole=True, is_relay=True, known_on=streak[0].night)

    def _broken_on(self, leg: Leg) -> int | None:
        """The night from which its streak counts as a break. Later nights cannot take that back."""
        for length, result in enumerate(leg.streak, start=1 + leg.earlier.nights):
            if length >= STAYS_RED or self._stands_out(leg, result):
                return result.night
        return None

    def _stands_out(self, leg: Leg, result: Result) -> bool:
        start = leg.streak[0]
        errors = _errors_in([result])
        if leg.comes_and_goes(start):
            # It has a habitual error, and this is another.
            earlier = [_errors_in(spell) for spell in leg.spells_lately(start)[:-1]]
            return bool(set.intersection(*earlier) and errors.difference(*earlier))
        if errors:
            return True

        # With no error to go by, one night says little where jobs often fail for a night.
        red_nights = next((spell for spell in self.nightly.spells if spell[-1].night >= start.night), [])
        if self._has_not_passed_in(leg, red_nights):
            return not self.nightly.comes_and_goes(red_nights[0])

        record = leg.lately(start)[:-1]
        is_steady = len(record) >= STEADY_PASSES and not any(earlier.verdict in RED for earlier in record)
        return is_steady and not self._is_restless(start.night)

    def _has_not_passed_in(self, leg: Leg, red_nights: Sequence[Result]) -> bool:
        if not red_nights or leg.streak[-1].night < red_nights[0].night:
            return False
        return not leg.last_pass or leg.last_pass.night < red_nights[0].night

    def _is_restless(self, night: int) -> bool:
        """As things stood on that night."""
        return len({first for first, last in self._blips if night - LATELY < first and last < night}) >= RESTLESS_NIGHTS

    @cached_property
    def _blips(self) -> set[tuple[int, int]]:
        """The first and the last night of each spell that soon ended."""
        ended = [spell for leg in self.legs for spell in leg.spells if spell is not leg.streak]
        return {(spell[0].night, spell[-1].night) for spell in ended if len(spell) < STAYS_RED}


def _events(alike: list[Leg]) -> list[list[Leg]]:
    """Of legs with one error, oldest first. A symptom joins only those that began together or fail the same test."""
    if not alike[0].fault.way.is_symptom:
        return [alike]

    def belongs(leg: Leg, other: Leg) -> bool:
        shares_test = bool(leg.streak[-1].tests.keys() & other.streak[-1].tests.keys())
        return shares_test or leg.name == other.name or leg.onset_night - other.onset_night <= TOGETHER

    events: list[list[Leg]] = []
    for leg in alike:
        if event := next((event for event in events if belongs(leg, event[0])), None):
            event.append(leg)
        else:
            events.append([leg])
    return events


def _errors_in(results: Sequence[Result]) -> set[int]:
    return {fault.way.signature_id for result in results for fault in result.faults if fault.way.signature_id}
