"""Whether a session in a log and one in a report are one invocation, found without comparing every pair."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from pyroaring import FrozenBitMap

from ingest.parsers.identity import tail
from ingest.parsers.types import FAILING, Session

SAME_TOTALS = 1.0  # worth as much as agreeing on every test
SAME_TESTS = 0.01  # so that sessions which share their tests match, however the outcomes differ


class Totals(NamedTuple):
    passed: int
    failed: int

    @classmethod
    def of(cls, session: Session) -> "Totals":
        counts = session.counts
        return cls(
            passed=counts.get("passed", 0) + counts.get("xpassed", 0),
            failed=counts.get("failed", 0) + counts.get("error", 0),
        )


class Outline(NamedTuple):
    """All of a session that decides its likeness to another. Tests are numbered by an `Outlines`."""

    totals: Totals
    tests: FrozenBitMap
    failed: FrozenBitMap


def likeness(logged: Outline, reported: Outline) -> float:
    """Above 0 if the two may be one invocation, and higher the better they agree."""
    same_totals = logged.totals == reported.totals and any(logged.totals)
    for_totals = SAME_TOTALS if same_totals else 0.0
    if not logged.tests:
        return for_totals

    shared = logged.tests & reported.tests
    sizes = (len(logged.tests), len(reported.tests))
    if not shared or len(shared) < min(sizes) / 2:
        return 0
    disagreeing = shared.intersection_cardinality(logged.failed ^ reported.failed)
    return (len(shared) - disagreeing) / max(sizes) + for_totals + SAME_TESTS


class Outlines:
    """Those of logged sessions. The jobs of a matrix, and a suite that is repeated, share one."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = defaultdict(count().__next__)
        self._suites: list[set[Outline]] = []  # the outlines that name the same tests
        self._suite_numbers: dict[FrozenBitMap, int] = {}
        self._suites_by_test: dict[int, list[int]] = defaultdict(list)
        self._nameless: set[Totals] = set()

    def outline(self, session: Session) -> Outline:
        has_failed = {self._numbers[tail(test.id)]: test.outcome in FAILING for test in session.tests}
        failed = [number for number in has_failed if has_failed[number]]
        return Outline(Totals.of(session), FrozenBitMap(has_failed), FrozenBitMap(failed))

    def add(self, logged: Session) -> Outline:
        outline = self.outline(logged)
        if not outline.tests:
            self._nameless.add(outline.totals)
            return outline

        suite = self._suite_numbers.setdefault(outline.tests, len(self._suites))
        if suite == len(self._suites):
            self._suites.append(set())
            for test in outline.tests:
                self._suites_by_test[test].append(suite)
        self._suites[suite].add(outline)
        return outline

    def like(self, reported: Outline) -> dict[Outline, float]:
        """Those that may be the same invocation, and the likeness of each."""
        scores = {logged: likeness(logged, reported) for logged in self._near(reported)}
        return {logged: score for logged, score in scores.items() if score > 0}

    def _near(self, reported: Outline) -> Iterator[Outline]:
        if reported.totals in self._nameless:
            yield Outline(reported.totals, FrozenBitMap(), FrozenBitMap())

        suites: set[int] = set()
        for test in reported.tests:
            suites.update(self._suites_by_test.get(test, ()))
            if len(suites) == len(self._suites):
                break
        for suite in suites:
            yield from self._suites[suite]
