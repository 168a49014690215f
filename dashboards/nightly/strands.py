"""A red job can hold several troubles, which begin and end on nights of their own. Each is a strand of its streak.

A test belongs to the strand that has its error, or else to the one that it was in the night before. All else that
begins on one night is one strand, since one break can show as many messages. The victims of a cascade go with
the failure that they follow.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from dashboards.nightly.cascades import Cascades
from dashboards.nightly.legs import (
    LATELY,
    NO_ERROR,
    STAYS_RED,
    Earlier,
    FailedTest,
    Fault,
    Leg,
    OldTrouble,
    Part,
    Reach,
    Result,
    Way,
)
from dashboards.verdicts.mass_failure import is_mass_failure
from dashboards.verdicts.types import Verdict

CONFIRMED_AFTER = 2  # nights, for what begins in a job that is red already
ROTATING_ERRORS = 3  # lately, in one strand; two may be a fix that uncovered the next fault
MAX_STRANDS = 5  # of one job at a time; tests that begin to fail after those join the newest


@dataclass(eq=False)
class _Strand:
    results: list[Result] = field(default_factory=list)  # each as if nothing else had failed
    tests: dict[str, FailedTest] = field(default_factory=dict)  # that are not known to have stopped failing
    faults: list[Fault] = field(default_factory=list)  # tonight's, of the job and not of a test
    reach: Reach = field(default_factory=Reach)  # of the last night on which a test of it failed
    before: Result | None = None
    nights_seen: int = 0
    nights_needed: int = 1
    known_on: int | None = None  # None until it is more than an accident
    may_be_victims: bool = False  # so it waits to see whether its error keeps to its tests
    old: OldTrouble | None = None  # if it began by the first night that is analysed
    first_leader: int | None = None  # the error that is to lead on its first night

    @property
    def leader(self) -> int | None:
        return self.results[-1].faults[0].way.signature_id if self.results else self.first_leader

    def has_had_tests(self) -> bool:
        return any(result.tests for result in self.results)


def strands_of(leg: Leg, blames_release: Callable[[Leg], bool]) -> list[Leg]:
    """Of a red leg, oldest first, and at least one. Each is the leg as it would be if nothing else had failed."""
    if not any(result.tests for result in leg.streak):
        return [leg]

    unravelling = _Unravelling(leg, blames_release)
    for result in leg.streak:
        unravelling.take(result)
    return [unravelling.as_leg(strand) for strand in unravelling.open if strand.known_on is not None]


class _Unravelling:
    def __init__(self, leg: Leg, blames_release: Callable[[Leg], bool]) -> None:
        self.leg = leg
        self.blames_release = blames_release
        self.open: list[_Strand] = []
        # Those that an earlier analysis told apart, until a night shows them.
        self.awaited = [
            _Strand(old=old, first_leader=old.errors[0], known_on=leg.streak[0].night, nights_seen=old.earlier.nights)
            for old in leg.old_troubles
        ]
        self.cascades = Cascades()
        self.recovered_on: dict[str, int] = {}  # by the test's name
        self.accident_on: int | None = None  # the latest night on which tests soon stopped failing

    def take(self, result: Result) -> None:
        fresh = _Strand()
        self.cascades.note(result)
        failing = self._share_out(result, fresh)
        self._place_faults(result, fresh)
        self.open += [strand for strand in self.awaited if strand in failing or strand.faults]
        self.awaited = [strand for strand in self.awaited if strand not in self.open]
        if result is self.leg.streak[0] and fresh in failing:
            fresh.first_leader = self._error_of_release(result, failing[fresh])

        for strand in [*self.open, fresh]:
            self._advance(strand, result, failing.get(strand, {}))
        ended = [strand for strand in self.open if not (strand.tests or strand.faults)]
        self.open = [strand for strand in self.open if strand not in ended]
        if any(strand.nights_seen < STAYS_RED and strand.results[-1].tests for strand in ended):
            self.accident_on = result.night

        if fresh.results:
            self._begin(fresh, result, ended)
        self._confirm(result)

    def as_leg(self, strand: _Strand) -> Leg:
        start = self.leg.streak[0].night
        is_later = strand.results[0].night > start
        earlier = Earlier() if is_later else self.leg.earlier
        results = strand.results
        if strand.old:
            is_later = strand.old.is_later
            earlier = strand.old.earlier
            unseen = [result.night for result in self.leg.streak if result.night < results[0].night]
            results = [*(replace(results[0], night=night, is_carried=True) for night in unseen), *results]

        earlier_results = [result for result in self.leg.results if result.night < start]
        part = Part(
            is_later=is_later, is_alone=len(self.open) == 1, before=strand.before, known_on=strand.known_on or 0
        )
        return replace(self.leg, results=[*earlier_results, *results], part=part, earlier=earlier)

    def _share_out(self, result: Result, fresh: _Strand) -> dict[_Strand, dict[str, FailedTest]]:
        victims = self._victims(result)
        tests = {name: test for name, test in result.tests.items() if name not in victims}
        by_error = self._by_error()
        by_name = {}
        for strand in self.open:
            for name, test in strand.tests.items():
                # A victim is any test. Only an error that says nothing is better placed by that than not at all.
                if name in tests and not (test.is_victim and tests[name].is_specific):
                    by_name[name] = strand
        new_errors = {test.signature_id for name, test in tests.items() if name not in by_name}
        for_newcomers = fresh if len(self.open) < MAX_STRANDS else self.open[-1]

        failing: dict[_Strand, dict[str, FailedTest]] = {}
        for name, test in sorted(tests.items()):
            if name in by_name and by_name[name].tests[name].signature_id == test.signature_id:
                strand = by_name[name]
            elif test.signature_id in by_error:
                strand = by_error[test.signature_id]
            else:
                strand = for_newcomers if test.signature_id in new_errors else by_name[name]
            failing.setdefault(strand, {})[name] = test

        placed = {name: strand for strand, own in failing.items() for name in own}
        held_by = {test.signature_id: each for each in self.open if each in failing for test in each.tests.values()}
        for name, test in victims.items():
            failing[held_by.get(test.signature_id) or placed[test.follows]][name] = test
        return failing

    def _victims(self, result: Result) -> dict[str, FailedTest]:
        """An error that has been given a problem of its own keeps it."""
        leaders = {strand.leader for strand in (*self.open, *self.awaited) if strand.known_on is not None}
        firsts = {name for name, test in result.tests.items() if not test.follows}
        return {
            name: test._replace(is_victim=True)
            for name, test in result.tests.items()
            if test.follows in firsts and test.signature_id not in leaders and self.cascades.is_victim(test)
        }

    def _by_error(self) -> dict[int, _Strand]:
        """What proves to be no victim after all is a newcomer, unless it began with its strand."""
        by_error: dict[int, _Strand] = {}
        for strand in self.open:
            from_the_start = {test.signature_id for test in strand.results[0].tests.values()}
            for test in strand.tests.values():
                if not test.is_victim or test.signature_id in from_the_start:
                    by_error.setdefault(test.signature_id, strand)

        for strand in (*self.open, *self.awaited):
            if strand.old and not strand.has_had_tests():
                by_error = dict.fromkeys(strand.old.errors, strand) | by_error
        return by_error

    def _place_faults(self, result: Result, fresh: _Strand) -> None:
        """Those that are no test's, such as a hang or a failed build. They are one strand while they last."""
        faults = result.faults
        if result.tests or any(strand.tests for strand in self.open):
            of_tests = {test.signature_id for test in result.tests.values()}
            faults = [
                fault
                for fault in result.faults
                if fault.way.verdict != Verdict.FAILED
                or (fault.way.signature_id and not fault.test_name and fault.way.signature_id not in of_tests)
            ]

        errors = {fault.way.signature_id or NO_ERROR for fault in faults}
        holders = [strand for strand in self.open if strand.faults]
        holders += [strand for strand in self.awaited if strand.old and strand.old.errors[0] in errors]
        holder = holders[0] if holders else fresh
        holder.faults = faults

    def _error_of_release(self, result: Result, failing: dict[str, FailedTest]) -> int | None:
        """One that names a package that has just changed leads an earlier failure that says nothing."""
        specific = {name: test for name, test in failing.items() if test.is_specific}
        if not specific or _leading_fault(None, result, failing).way.is_specific:
            return None

        fault = _leading_fault(None, result, specific)
        candidate = _Strand(results=[replace(result, faults=[fault])])
        return fault.way.signature_id if self.blames_release(self.as_leg(candidate)) else None

    def _advance(self, strand: _Strand, result: Result, failing: dict[str, FailedTest]) -> None:
        own = {name: test for name, test in strand.tests.items() if not test.is_victim}
        others = {name: test for name, test in own.items() if name not in result.tests}
        is_full_night = result.reach.covers(strand.reach)
        unreached = {
            name: test for name, test in others.items() if not (is_full_night or test.id in result.reach.passed)
        }
        self.recovered_on |= dict.fromkeys(others.keys() - unreached.keys(), result.night)
        strand.tests = failing | unreached

        if failing or strand.faults:
            faults = strand.faults or [_leading_fault(strand.leader, result, failing)]
            strand.results.append(replace(result, faults=faults, tests=strand.tests))
            strand.nights_seen += 1
            if failing and not unreached:
                strand.reach = result.reach
        elif unreached:
            last = strand.results[-1]
            faults = last.faults
            if unreached.keys() != last.tests.keys():  # the test that led may be among those that have passed
                faults = [_leading_fault(strand.leader, last, unreached)]
            strand.results.append(replace(last, night=result.night, faults=faults, tests=unreached, is_carried=True))

    def _begin(self, fresh: _Strand, result: Result, ended: Sequence[_Strand]) -> None:
        is_all_there_is = all(strand.known_on is None for strand in self.open)
        replaced = next((strand for strand in ended if strand.known_on is not None), None)
        if is_all_there_is and replaced and not self._is_unrelated(fresh, replaced, result):
            # The job's one trouble has changed, and keeps its problem.
            fresh.results = [*replaced.results, *fresh.results]
            fresh.before = replaced.before
            fresh.old = replaced.old
            fresh.known_on = replaced.known_on
            fresh.nights_seen += replaced.nights_seen
            self.open.insert(0, fresh)
            return

        fresh.before = self._last_night_without(fresh, result)
        self.open.append(fresh)
        if is_all_there_is and replaced:
            fresh.known_on = result.night
        elif result is not self.leg.streak[0]:
            fresh.nights_needed = self._nights_needed(fresh, result)
            if self._may_be_cascade(fresh, result):
                is_of_release = self._still_fails(fresh) and self.blames_release(self.as_leg(fresh))
                fresh.may_be_victims = not is_of_release

    def _is_unrelated(self, fresh: _Strand, ended: _Strand, result: Result) -> bool:
        """A settled trouble has ended, and other tests fail with an error that is new to the streak."""
        if fresh.faults or not _was_settled(ended):
            return False

        leading = fresh.results[0].faults[0]
        earlier = [each for each in self.leg.streak if each.night < result.night]
        if any(leading.way.signature_id == test.signature_id for each in earlier for test in each.tests.values()):
            return False

        had = {_function(name) for each in ended.results for name, test in each.tests.items() if not test.is_victim}
        # The tests of a file that could not be collected are not others.
        has = {part for name in fresh.tests for part in (_function(name), name.partition("::")[0])}
        own = [test for test in fresh.tests.values() if test.signature_id == leading.way.signature_id]
        return had.isdisjoint(has) and any(test.is_specific and not test.is_known_flake for test in own)

    def _still_fails(self, strand: _Strand) -> bool:
        """Otherwise it is not worth a comparison, which costs queries."""
        latest = next(result for result in reversed(self.leg.streak) if result.tests)
        return any(test.signature_id == strand.leader for test in latest.tests.values())

    def _may_be_cascade(self, fresh: _Strand, result: Result) -> bool:
        """A failure that has long spared the tests after it is unlikely to be what takes them down now."""
        if not (fresh.tests and all(map(self.cascades.may_be_victim, fresh.tests.values()))):
            return False

        firsts = {test.follows for test in fresh.tests.values()}
        triggers = [strand for strand in self.open if strand is not fresh and firsts & strand.tests.keys()]
        is_mass = is_mass_failure(executed=result.reach.executed, failed=len(result.tests))
        return any(is_mass or strand.nights_seen <= STAYS_RED for strand in triggers)

    def _last_night_without(self, fresh: _Strand, onset: Result) -> Result | None:
        """Of the streak. One that did not reach its tests may have had the trouble already."""
        for earlier in reversed(self.leg.streak):
            if earlier.night >= onset.night or earlier.verdict == Verdict.STARVED:
                continue
            if any(earlier.shows(fault) for fault in fresh.results[0].faults if fault.test_name in earlier.tests):
                continue  # where it was taken for a victim
            has_passed = any(test.id in earlier.reach.passed for test in fresh.tests.values())
            if has_passed or not fresh.tests or earlier.reach.covers(onset.reach):
                return earlier
        return None

    def _nights_needed(self, fresh: _Strand, result: Result) -> int:
        lately = result.night - LATELY
        steady = [
            test
            for name, test in fresh.tests.items()
            if not test.is_known_flake and self.recovered_on.get(name, lately) <= lately
        ]
        if fresh.tests and not steady:
            return STAYS_RED

        is_restless = self.accident_on is not None and self.accident_on > lately
        sharing = Counter(test.signature_id for test in steady if test.is_specific)
        if not is_restless and max(sharing.values(), default=0) > 1:
            return 1
        # Asked only while it still matters, since a comparison costs queries.
        is_recent = (
            sum(bool(later.tests) for later in self.leg.streak if later.night >= result.night) <= CONFIRMED_AFTER
        )
        return 1 if sharing and is_recent and self.blames_release(self.as_leg(fresh)) else CONFIRMED_AFTER

    def _confirm(self, result: Result) -> None:
        for strand in self.open:
            if strand.may_be_victims:
                is_unsettled = all(map(self.cascades.may_be_victim, strand.tests.values()))
                strand.may_be_victims = is_unsettled and strand.nights_seen <= STAYS_RED
            if strand.known_on is None and strand.nights_seen >= strand.nights_needed and not strand.may_be_victims:
                strand.known_on = result.night

        if not self.open:  # every test passed, and no error stands out
            self.open = [_Strand(results=[result], faults=result.faults, nights_seen=1)]
        if all(strand.known_on is None for strand in self.open):
            self.open[0].known_on = result.night  # a red job always has a problem


def _was_settled(strand: _Strand) -> bool:
    """Its tests had kept to one error, and that was no chance among errors that rotate."""
    seen = [result for result in strand.results if result.tests and not result.is_carried][-LATELY:]
    errors = [result.faults[0].way.signature_id for result in seen]
    has_lasted = errors[-CONFIRMED_AFTER:] == [strand.leader] * CONFIRMED_AFTER
    return has_lasted and len(set(errors)) < ROTATING_ERRORS


def _function(test_name: str) -> str:
    return test_name.partition("[")[0]


def _leading_fault(led_before: int | None, result: Result, failing: dict[str, FailedTest]) -> Fault:
    """The error that led before, or else the first to occur, which may have set off the rest; or else the commonest."""
    times = Counter(test.signature_id for test in failing.values())
    own_causes = {fault.way.signature_id for fault in result.faults}
    triggers = own_causes if max(times.values()) > 1 else set()

    def rank(name: str) -> tuple[bool, bool, bool, int, bool, bool, int, str]:
        test = failing[name]
        return (
            test.is_victim,
            test.signature_id != led_before,
            test.is_known_flake,
            test.position,
            not test.is_specific,
            test.signature_id not in triggers,
            -times[test.signature_id],
            name,
        )

    name = min(failing, key=rank)
    test = failing[name]
    for fault in result.faults:
        # The job's own cause has a traceback, and may have been corrected by a person.
        is_corrected = fault.test_name in failing and fault.way.signature_id not in times
        if is_corrected or fault.way.signature_id == test.signature_id:
            return fault

    way = Way(Verdict.FAILED, test.signature_id, is_specific=test.is_specific, is_symptom=test.is_symptom)
    return Fault(test.job_id, way, name, failure_id=test.failure_id)
