"""A red job can hold several troubles, which begin and end on nights of their own. Each is a strand of its streak.

A test belongs to the strand that has its error, or else to the one that it was in the night before. All else that
begins on one night is one strand, since one break can show as many messages.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from dashboards.nightly.legs import LATELY, STAYS_RED, FailedTest, Fault, Leg, Part, Reach, Result, Way
from dashboards.verdicts.types import Verdict

CONFIRMED_AFTER = 2  # nights, for what begins in a job that is red already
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
        self.recovered_on: dict[str, int] = {}  # by the test's name
        self.accident_on: int | None = None  # the latest night on which tests soon stopped failing

    def take(self, result: Result) -> None:
        fresh = _Strand()
        failing = self._share_out(result, fresh)
        self._place_faults(result, fresh)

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
        earlier_results = [result for result in self.leg.results if result.night < start]
        part = Part(
            is_later=is_later, is_alone=len(self.open) == 1, before=strand.before, known_on=strand.known_on or 0
        )
        found = replace(self.leg, results=[*earlier_results, *strand.results], part=part)
        return found.without_earlier_nights() if is_later else found

    def _share_out(self, result: Result, fresh: _Strand) -> dict[_Strand, dict[str, FailedTest]]:
        by_error = {test.signature_id: strand for strand in reversed(self.open) for test in strand.tests.values()}
        by_name = {name: strand for strand in self.open for name in strand.tests}
        new_errors = {test.signature_id for name, test in result.tests.items() if name not in by_name}
        for_newcomers = fresh if len(self.open) < MAX_STRANDS else self.open[-1]

        failing: dict[_Strand, dict[str, FailedTest]] = {}
        for name, test in sorted(result.tests.items()):
            if name in by_name and by_name[name].tests[name].signature_id == test.signature_id:
                strand = by_name[name]
            elif test.signature_id in by_error:
                strand = by_error[test.signature_id]
            else:
                strand = for_newcomers if test.signature_id in new_errors else by_name[name]
            failing.setdefault(strand, {})[name] = test
        return failing

    def _place_faults(self, result: Result, fresh: _Strand) -> None:
        """Those that are no test's, such as a hang or a failed build. They are one strand while they last."""
        holder = next((strand for strand in self.open if strand.faults), fresh)
        if not (result.tests or any(strand.tests for strand in self.open)):
            holder.faults = result.faults
            return

        of_tests = {test.signature_id for test in result.tests.values()}
        holder.faults = [
            fault
            for fault in result.faults
            if fault.way.verdict != Verdict.FAILED
            or (fault.way.signature_id and not fault.test_name and fault.way.signature_id not in of_tests)
        ]

    def _advance(self, strand: _Strand, result: Result, failing: dict[str, FailedTest]) -> None:
        others = {name: test for name, test in strand.tests.items() if name not in result.tests}
        is_full_night = result.reach.covers(strand.reach)
        unreached = {
            name: test for name, test in others.items() if not (is_full_night or test.id in result.reach.passed)
        }
        self.recovered_on |= dict.fromkeys(others.keys() - unreached.keys(), result.night)
        strand.tests = failing | unreached

        if failing or strand.faults:
            faults = strand.faults or [_leading_fault(strand, result, failing)]
            strand.results.append(replace(result, faults=faults, tests=strand.tests))
            strand.nights_seen += 1
            if failing and not unreached:
                strand.reach = result.reach
        elif unreached:
            last = strand.results[-1]
            strand.results.append(replace(last, night=result.night, tests=unreached, is_carried=True))

    def _begin(self, fresh: _Strand, result: Result, ended: Sequence[_Strand]) -> None:
        is_all_there_is = all(strand.known_on is None for strand in self.open)
        replaced = next((strand for strand in ended if strand.known_on is not None), None)
        if is_all_there_is and replaced:
            # The job's one trouble has changed, and keeps its problem.
            fresh.results = [*replaced.results, *fresh.results]
            fresh.before = replaced.before
            fresh.known_on = replaced.known_on
            fresh.nights_seen += replaced.nights_seen
            self.open.insert(0, fresh)
            return

        fresh.before = self._last_night_without(fresh, result)
        self.open.append(fresh)
        if result is not self.leg.streak[0]:
            fresh.nights_needed = self._nights_needed(fresh, result)

    def _last_night_without(self, fresh: _Strand, onset: Result) -> Result | None:
        """Of the streak. One that did not reach its tests may have had the trouble already."""
        for earlier in reversed(self.leg.streak):
            if earlier.night >= onset.night or earlier.verdict == Verdict.STARVED:
                continue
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
        is_recent = result.night >= self.leg.streak[-CONFIRMED_AFTER:][0].night
        return 1 if sharing and is_recent and self.blames_release(self.as_leg(fresh)) else CONFIRMED_AFTER

    def _confirm(self, result: Result) -> None:
        for strand in self.open:
            if strand.known_on is None and strand.nights_seen >= strand.nights_needed:
                strand.known_on = result.night

        if not self.open:  # every test passed, and no error stands out
            self.open = [_Strand(results=[result], faults=result.faults, nights_seen=1)]
        if all(strand.known_on is None for strand in self.open):
            self.open[0].known_on = result.night  # a red job always has a problem


def _leading_fault(strand: _Strand, result: Result, failing: dict[str, FailedTest]) -> Fault:
    """The error that led before, or else the commonest, unless another came before it and may have set it off."""
    led_before = strand.results[-1].faults[0].way.signature_id if strand.results else None
    times = Counter(test.signature_id for test in failing.values())
    own_causes = {fault.way.signature_id for fault in result.faults}
    triggers = own_causes if max(times.values()) > 1 else set()

    def rank(name: str) -> tuple[bool, bool, bool, bool, int, str]:
        test = failing[name]
        return (
            test.signature_id != led_before,
            test.is_known_flake,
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
