"""What pytest prints once its tests have run, and how that is tied to the tests."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from ingest.parsers.identity import match_key
from ingest.parsers.logs.clues import Clue, is_wrapper
from ingest.parsers.logs.clues.ranking import roots_in_order
from ingest.parsers.logs.sessions import RunnerReader, is_unexplained
from ingest.parsers.types import FAILING, Category, Outcome, TestResult

COLLECTING = "collecting"


@dataclass(slots=True)
class FailureReport:
    """A test's traceback and captured output."""

    title: str  # the end of its node id, with dots for `::`
    phase: str  # empty for the test's own body
    line: int
    file: str = ""  # from the traceback, when no line has named a test
    test_id: str = ""  # where the report itself gives it, as that of a crashed worker does
    clue: Clue | None = None


class ListedMessage(NamedTuple):
    text: str
    line: int


class Timing(msgspec.Struct, gc=False):
    seconds: float = 0.0
    fixture_s: float = 0
    was_called: bool = False


@dataclass(slots=True)
class Recap:
    reports: list[FailureReport] = field(default_factory=list)
    messages: dict[str, ListedMessage] = field(default_factory=dict)  # from the short summary
    timings: dict[str, Timing] = field(default_factory=dict)
    confirmed: set[str] = field(default_factory=set)  # the tests that it says failed
    quarantined: dict[str, Clue] = field(default_factory=dict)  # the errors in the quarantine plugin's reports
    first_line: int = 0

    def add_duration(self, test_id: str, seconds: float, phase: str) -> None:
        timing = self.timings.get(test_id)
        if timing is None:
            timing = self.timings[test_id] = Timing()
        timing.seconds += seconds
        if phase != "call":
            timing.fixture_s += seconds
        timing.was_called = timing.was_called or phase == "call"

    def attach_failures(self, reader: RunnerReader) -> None:
        explained = self._attach_reports(reader)
        for test_id, clue in self.quarantined.items():
            if test := reader.tests.get(test_id):
                test.error = clue.error(Category.TEST, test_id)

        for test_id, message in self.messages.items():
            test = reader.tests.get(test_id)
            if test and message.text and test_id not in explained and _says_more(message.text, test):
                test.error = reader.clues.error_of_message(message.text, test_id, message.line)

    def _attach_reports(self, reader: RunnerReader) -> set[str]:
        """Returns the ids of the tests that a report explains."""
        by_title = _failures_by_title(reader) if self.reports else {}
        explained: set[str] = set()
        wrapped: list[TestResult] = []

        for report in self.reports:
            test = self._test_of(report, by_title, reader)
            if not test:
                continue

            self.confirmed.add(test.id)
            if test.id in explained or not report.clue:
                continue

            explained.add(test.id)
            printed_live = test.error and not is_unexplained(test.error) and not is_wrapper(test.error.text)
            if report.clue.is_wrapper and printed_live:  # under -s the real error was printed earlier
                continue

            test.error = report.clue.error(Category.TEST, test.id)
            if report.clue.is_wrapper:
                wrapped.append(test)

        if wrapped and reader.session:
            _explain_by_order(wrapped, reader.clues.between(reader.session.line or 1, self.first_line))
        return explained

    def _test_of(
        self, report: FailureReport, by_title: dict[str, list[TestResult]], reader: RunnerReader
    ) -> TestResult | None:
        if report.test_id:
            return reader.tests.get(report.test_id) or reader.record(report.test_id, Outcome.FAILED)

        title = report.title.removeprefix("[doctest] ")
        without_subtest = title.partition(" [")[0].partition(" (")[0]
        if namesakes := by_title.get(title) or by_title.get(without_subtest):
            return namesakes.pop() if len(namesakes) > 1 else namesakes[0]

        if report.phase != COLLECTING and not report.file and self.messages:
            return None

        test = reader.record(_id_from(report), Outcome.ERROR if report.phase else Outcome.FAILED)
        test.line = report.line
        return test

    def reconcile(self, tests: dict[str, TestResult], counts: dict[str, int]) -> None:
        """A test's own output can look like an outcome. The session's totals say how many really failed."""
        total = counts.get("failed", 0) + counts.get("error", 0)
        named = [test for test in tests.values() if test.outcome in FAILING and not test.interrupted]
        if len(named) <= total or (total and not self.confirmed):
            return

        for test in named:
            if total and test.id in self.confirmed:
                continue
            test.outcome = Outcome.PASSED if counts.get("passed") else Outcome.SKIPPED
            if not test.retries:
                test.error = None

    def attach_durations(self, reader: RunnerReader, complete: bool) -> None:
        """Durations may spell an id from another folder, and are all that quiet output says of a pass."""
        by_name: dict[str, TestResult] = {}
        for test_id, timing in self.timings.items():
            test = reader.tests.get(test_id)
            if not test:
                by_name = by_name or {_from_file_name(known.id): known for known in reader.tests.values()}
                test = by_name.get(_from_file_name(test_id))

            if test and (test_id.endswith(test.id) or test.id.endswith(test_id)):
                test.seconds = timing.seconds
                test.fixture_s = timing.fixture_s
            elif timing.was_called and complete:
                reader.record(test_id, Outcome.PASSED, timing.seconds).fixture_s = timing.fixture_s


def _says_more(message: str, test: TestResult) -> bool:
    """Whether the summary's message beats what the test printed as it ran."""
    if not test.error or is_unexplained(test.error):
        return True
    return test.error.category == Category.TEST and not is_wrapper(message)


def _failures_by_title(reader: RunnerReader) -> dict[str, list[TestResult]]:
    """Tests of different files can share a title. The first of them to run is last in its list."""
    by_title = defaultdict(list)
    for test in reversed(reader.tests.values()):
        if test.outcome in FAILING or test.retries:
            name, bracket, parameters = (test.id.partition("::")[2] or test.id).partition("[")
            by_title[name.replace("::", ".") + bracket + parameters].append(test)
    return by_title


def _id_from(report: FailureReport) -> str:
    if report.phase == COLLECTING or not report.file:
        return report.title

    name, bracket, parameters = report.title.partition("[")
    return f"{report.file}::{name.replace('.', '::')}{bracket}{parameters}"


def _explain_by_order(wrapped: list[TestResult], printed: list[Clue]) -> None:
    """Under -s without -v, nothing says which test printed what. Match errors to tests only if the numbers agree."""
    roots = roots_in_order(printed)
    if len(roots) == 1:
        roots *= len(wrapped)

    if len(roots) == len(wrapped):
        for test, root in zip(wrapped, roots, strict=True):
            test.error = root.error(Category.TEST, test.id)


def _from_file_name(test_id: str) -> str:
    path, _, name = test_id.partition("::")
    return match_key(f"{path.rpartition('/')[2]}::{name}")
