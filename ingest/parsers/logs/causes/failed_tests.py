"""Which failed test, if any, is why a job failed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ingest.parsers.logs.sessions import is_unexplained
from ingest.parsers.types import FAILING, PASSING, Error, Session, TestResult


@dataclass(slots=True)
class FailedTests:
    lasting: list[TestResult] = field(default_factory=list)
    # A later session passed them, but it may have been another configuration, as under tox, and no retry.
    doubtful: list[TestResult] = field(default_factory=list)
    unnamed: Session | None = None  # the first that counts failures and names none


def failed_count(session: Session) -> int:
    return session.counts.get("failed", 0) + session.counts.get("error", 0)


def _size(session: Session) -> int:
    return failed_count(session) + session.counts.get("passed", 0)


def failed_tests(sessions: Sequence[Session]) -> FailedTests:
    """A test that passed on its retry is left out, and so is one that was only interrupted."""
    failures = [[test for test in session.tests if test.outcome in FAILING] for session in sessions]

    failed_ids: set[str] = set()  # in the sessions so far, since only a later pass can be a retry
    last_pass = {}
    for index, session in enumerate(sessions):
        for test in session.tests if failed_ids else ():
            if test.id in failed_ids and test.outcome in PASSING:
                last_pass[test.id] = index
        failed_ids.update(test.id for test in failures[index])

    found = FailedTests()
    for index, session in enumerate(sessions):
        named = failures[index]
        quietly_retried = index + 1 < len(sessions) and _is_quiet_retry(sessions[index + 1], session)
        if failed_count(session) and not named and not quietly_retried:
            found.unnamed = found.unnamed or session

        for test in named:
            passed_in = last_pass.get(test.id, -1)
            if test.interrupted or (passed_in > index and _is_retry(sessions[passed_in], session)):
                continue
            if passed_in > index or quietly_retried:
                found.doubtful.append(test)
            else:
                found.lasting.append(test)

    return found


def _is_retry(later: Session, earlier: Session) -> bool:
    """A retry runs less than the whole suite."""
    return _size(later) < _size(earlier) or _size(later) <= failed_count(earlier)


def _is_quiet_retry(later: Session, earlier: Session) -> bool:
    """It names no test, and passes as many as had failed, as `pytest --last-failed` does."""
    is_green = later.complete and not later.tests and not failed_count(later)
    return is_green and later.framework == earlier.framework and _size(later) == failed_count(earlier)


def error_of_first(tests: Sequence[TestResult]) -> Error | None:
    """That of the first test to fail, or of the first whose failure the log explains."""
    explained = [test for test in tests if not is_unexplained(test.error)]
    for test in explained or tests:
        if test.error:
            return replace(test.error, test_id=test.id)
    return None


def unexplained_failures(sessions: Sequence[Session]) -> list[TestResult]:
    found = []
    for session in sessions:
        failed = [test for test in session.tests if test.outcome in FAILING]
        found += [test for test in failed if not test.interrupted and is_unexplained(test.error)]
    return found
