"""One job of a nightly, over its nights. The shards of a suite are one such leg."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from pyroaring import FrozenBitMap

from dashboards.verdicts.types import RED, Verdict

LATELY = 14  # results: two weeks of nights
UNSTEADY_SPELLS = 3  # two breaks in two weeks can be bad luck
STAYS_RED = 3  # nights in a row, after which what might have come back by itself is taken to be broken
SAME_SUITE = 0.8  # of its tests; a night that ran fewer may have left out any one
NO_ERROR = 0  # among signatures' ids, stands for a hang or a failure whose log names nothing


class Way(NamedTuple):
    """How a job fails."""

    verdict: Verdict
    signature_id: int | None = None  # if its log names an error
    is_specific: bool = False  # that error alone identifies a fault, wherever it occurs
    is_symptom: bool = False  # yet unrelated mistakes give it, as they do a full GPU


class Fault(NamedTuple):
    """Of one red job."""

    job_id: int
    way: Way
    test_name: str = ""
    failure_id: int | None = None  # the TestFailure that shows it, unless it is the job's own cause


class FailedTest(NamedTuple):
    id: int
    signature_id: int
    is_specific: bool = False
    is_symptom: bool = False
    is_known_flake: bool = False  # it has flaked with this error
    job_id: int = 0
    failure_id: int | None = None
    position: int = 0  # how many tests had failed in its session before it
    follows: str = ""  # the first of those
    is_victim: bool = False  # see cascades.py; only the results of a strand know


class Reach(NamedTuple):
    """How far a night's tests got."""

    sessions: int = 0
    executed: int = 0
    is_complete: bool = False  # no session was cut short
    passed: FrozenBitMap = FrozenBitMap()  # the ids of the tests whose pass is named
    has_unnamed_passes: bool = False
    pass_count: int = 0
    excused: int = 0  # how many were skipped, deselected or expected to fail

    def covers(self, other: "Reach") -> bool:
        """Whether it can be taken to have run what the other did."""
        return self.is_complete and self.sessions >= other.sessions and self.executed >= SAME_SUITE * other.executed


@dataclass(kw_only=True)
class Result:
    """Of a night on which the leg passed, was red or did not test."""

    night: int  # an index among the schedule's nights
    verdict: Verdict
    job_id: int | None = None  # None if only its run's verdict is known
    faults: list[Fault] = field(default_factory=list)  # one for each red shard
    tests: Mapping[str, FailedTest] = field(default_factory=dict)  # by name; looked up for the present streak only
    reach: Reach = Reach()  # noqa: RUF009 - a tuple; looked up with the tests
    wasted_s: float = 0
    is_carried: bool = False  # the night did not reach these tests, so it repeats the one before

    def shows(self, fault: Fault) -> bool:
        """Tests take turns at failing first, so an error may have been there before it was the cause."""
        if any(own.way == fault.way for own in self.faults):
            return True
        if not fault.way.signature_id or fault.test_name not in self.tests:
            return False
        return not fault.way.is_specific or self.tests[fault.test_name].signature_id == fault.way.signature_id


class Earlier(NamedTuple):
    """The part of a streak that lies before the nights that are analysed."""

    nights: int = 0
    began_at: datetime | None = None
    passed_at: datetime | None = None  # a job's last pass before those
    starts: tuple[datetime, ...] = ()  # of a job's runs on those nights

    def since(self, began_at: datetime) -> "Earlier":
        return Earlier(nights=sum(start >= began_at for start in self.starts), began_at=began_at)


class OldTrouble(NamedTuple):
    """A strand that was there by the first night that is analysed. See memory.py."""

    errors: list[int]  # the one that leads comes first
    is_later: bool
    earlier: Earlier


class Part(NamedTuple):
    """Where one strand stands in its job's streak. See strands.py."""

    is_later: bool = False  # the job was red before it began
    is_alone: bool = True  # nothing else fails in the job now
    before: Result | None = None  # the job's last red night without it
    known_on: int = 0  # the night that showed it to be more than an accident


@dataclass(kw_only=True)
class Leg:
    name: str
    results: list[Result]  # oldest first
    follows: bool = False  # it last failed only because another job had
    is_gone: bool = False  # removed or renamed
    is_allowed_to_fail: bool = False
    earlier: Earlier = Earlier()  # noqa: RUF009 - a tuple
    former_names: list[str] = field(default_factory=list)  # oldest first
    old_troubles: list[OldTrouble] = field(default_factory=list)  # oldest first
    part: Part = Part()  # noqa: RUF009 - a tuple

    @property
    def names(self) -> list[str]:
        return [*self.former_names, self.name]

    @cached_property
    def spells(self) -> list[list[Result]]:
        """Each is the red results between two passes."""
        tested = [result for result in self.results if result.verdict != Verdict.UNTESTED]
        return [list(spell) for is_red, spell in groupby(tested, key=lambda result: result.verdict in RED) if is_red]

    @cached_property
    def passes(self) -> list[Result]:
        return [result for result in self.results if result.verdict == Verdict.PASSED]

    @property
    def last_pass(self) -> Result | None:
        return self.passes[-1] if self.passes else None

    @property
    def streak(self) -> list[Result]:
        if not self.spells or (self.last_pass and self.last_pass.night > self.spells[-1][-1].night):
            return []
        return self.spells[-1]

    @property
    def streak_length(self) -> int:
        return len(self.streak) + self.earlier.nights

    @property
    def is_answerable(self) -> bool:
        """Whether its failures are anybody's problem."""
        return not (self.follows or self.is_gone or self.is_allowed_to_fail)

    @cached_property
    def fault(self) -> Fault:
        """Of a leg that is red. Among its shards, the one that began last is the news."""
        return max(self.streak[-1].faults, key=lambda fault: self.onset_of(fault).night)

    @property
    def onset(self) -> Result:
        """The first night of its streak on which it failed as it does now."""
        return self.onset_of(self.fault)

    @property
    def onset_night(self) -> int:
        """Below zero if it may lie before the nights that are analysed."""
        return self.onset.night - (self.earlier.nights if self.onset is self.streak[0] else 0)

    def onset_of(self, fault: Fault) -> Result:
        return next(result for result in self.streak if result.shows(fault))

    def before_onset(self) -> Result | None:
        """Its last pass, or the night before it began to fail in another way."""
        earlier = [result for result in self.streak if result.night < self.onset.night]
        # A night without a runner has nothing to compare.
        ran = [result for result in earlier if result.verdict != Verdict.STARVED and not result.is_carried]
        return ran[-1] if ran else self.part.before or self.last_pass

    def lately(self, until: Result | None = None) -> list[Result]:
        return [result for result in self.results if not until or result.night <= until.night][-LATELY:]

    def spells_lately(self, until: Result | None = None) -> list[list[Result]]:
        lately = self.lately(until)
        return [
            spell for spell in self.spells if spell[-1].night >= lately[0].night and spell[0].night <= lately[-1].night
        ]

    def comes_and_goes(self, until: Result | None = None) -> bool:
        return len(self.spells_lately(until)) >= UNSTEADY_SPELLS
