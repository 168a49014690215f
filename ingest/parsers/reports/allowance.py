"""How much of a test report is read. Explaining a failure takes a hundred times as long as counting a pass."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from ingest.parsers import quarantine
from ingest.parsers.limits import MAX_EXPLAINED, MAX_RESULTS, TOO_MANY_RESULTS
from ingest.parsers.logs import describe
from ingest.parsers.logs.rules import Rules
from ingest.parsers.types import Error, Reading, Session, TestResult

T = TypeVar("T")


class Allowance:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.failures = 0
        self.is_cut = False

    def first(self, results: Iterable[T]) -> Iterator[T]:
        for count, result in enumerate(results):
            if not self.has_room(count):
                return
            yield result

    def has_room(self, count: int) -> bool:
        """For one more result, beside this many."""
        self.is_cut = self.is_cut or count >= MAX_RESULTS
        return not self.is_cut

    def describe(self, message: str, traceback: str, test_id: str) -> Error | None:
        self.failures += 1
        if self.failures > MAX_EXPLAINED:
            return None
        return describe(message, traceback, test_id, self.rules)

    def excuse(self, test: TestResult, reason: str) -> None:
        """Of an `xfailed` test."""
        test.excuse = quarantine.excuse_in(reason)
        if test.failed_in_quarantine and (message := quarantine.message_in(reason)):
            test.error = self.describe(message, "", test.id)

    def reading(self, kind: str, *sessions: Session) -> Reading:
        problems = []
        if self.failures > MAX_EXPLAINED:
            problems.append(f"Only the first {MAX_EXPLAINED:,} failures have their errors; split the file.")
        if self.is_cut:
            problems.append(TOO_MANY_RESULTS)
            sessions[-1].complete = False
        return Reading(kind, problems, sessions=list(sessions))
