"""A test seen in both a log and a report is one test with one result."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ingest.parsers.identity import match_key
from ingest.parsers.logs.sessions import tally
from ingest.parsers.types import FAILING, Session, TestResult

SAME_TOTALS = 1.0  # worth as much as agreeing on every test
SAME_TESTS = 0.01  # so that sessions which share their tests match, however the outcomes differ


@dataclass
class SourcedSession:
    session: Session
    file_id: int | None = None  # None for the job's log


class _Totals(NamedTuple):
    passed: int
    failed: int


class _Fit(NamedTuple):
    """A better fit compares as greater."""

    has_no_report_yet: bool
    likeness: float


def _totals(session: Session) -> _Totals:
    counts = session.counts
    return _Totals(
        passed=counts.get("passed", 0) + counts.get("xpassed", 0),
        failed=counts.get("failed", 0) + counts.get("error", 0),
    )


def _tail(test_id: str) -> str:
    """Logs and reports may be rooted in different folders, but agree from the file's name on."""
    path, separator, name = test_id.partition("::")
    if not separator:
        return test_id
    file_name = path.rpartition("/")[2]
    return match_key(f"{file_name}::{name}")


def likeness(logged: Session, reported: Session) -> float:
    """Above 0 if the two may be one invocation, and higher the better they agree."""
    same_totals = _totals(logged) == _totals(reported) and any(_totals(logged))
    for_totals = SAME_TOTALS if same_totals else 0.0
    failed_in_log = {_tail(test.id): test.outcome in FAILING for test in logged.tests}
    if not failed_in_log:
        return for_totals

    shared = 0
    agreeing = 0
    for test in reported.tests:
        failed = failed_in_log.get(_tail(test.id))
        if failed is not None:
            shared += 1
            if failed == (test.outcome in FAILING):
                agreeing += 1

    sizes = (len(failed_in_log), len(reported.tests))
    if not shared or shared < min(sizes) / 2:
        return 0
    return agreeing / max(sizes) + for_totals + SAME_TESTS


def merged(logged: list[Session], reports: list[SourcedSession]) -> list[SourcedSession]:
    sessions = [SourcedSession(session) for session in logged]
    have_a_report: set[int] = set()
    for report in reports:
        index = _best_fit(report.session, sessions, have_a_report)
        if index is None:
            sessions.append(report)
        else:
            have_a_report.add(index)
            _absorb(sessions[index].session, report.session)
    return sessions


def _best_fit(report: Session, sessions: Sequence[SourcedSession], have_a_report: Collection[int]) -> int | None:
    fits = {}
    for index, sourced in enumerate(sessions):
        is_reported = index in have_a_report or sourced.file_id is not None
        # One invocation may write several formats, and then they say the same.
        if is_reported and not _are_twins(sourced.session, report):
            continue
        fit = _Fit(has_no_report_yet=index not in have_a_report, likeness=likeness(sourced.session, report))
        if fit.likeness > 0:
            fits[index] = fit
    return max(fits, key=lambda index: fits[index], default=None)


def _are_twins(one: Session, other: Session) -> bool:
    return _totals(one) == _totals(other) and _test_keys(one) == _test_keys(other)


def _test_keys(session: Session) -> set[str]:
    return {match_key(test.id) for test in session.tests}


def _absorb(session: Session, report: Session) -> None:
    """The log knows the order, the lines and the retries; the report names every test."""
    by_tail = defaultdict(list)
    for test in session.tests:
        by_tail[_tail(test.id)].append(test)

    for reported in report.tests:
        namesakes = by_tail.get(_tail(reported.id), ())
        known = next((test for test in namesakes if _is_same_test(test.id, reported.id)), None)
        if known:
            _complete(known, reported)
        else:
            session.tests.append(reported)

    if report.complete and not session.complete:
        session.complete = True
        session.counts = tally(session.tests)


def _is_same_test(one_id: str, other_id: str) -> bool:
    one = match_key(one_id)
    other = match_key(other_id)
    return one.endswith(other) or other.endswith(one)


def _complete(known: TestResult, reported: TestResult) -> None:
    known.retries = max(known.retries, reported.retries)
    known.seconds = reported.seconds or known.seconds
    if reported.outcome in FAILING and known.outcome not in FAILING:
        known.outcome = reported.outcome
    if reported.error and (not known.error or (known.error.generic and not reported.error.generic)):
        known.error = reported.error
