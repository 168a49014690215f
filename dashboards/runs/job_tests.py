"""The tests of one job: those that failed, in their order, then those that passed, by name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from dashboards.kit.scope import log_link
from ingest.models import Job, Session, Test, TestFailure
from ingest.models.base import batches
from ingest.models.results import QUARANTINED
from ingest.parsers.types import FAILING
from ingest.results.passes import load_sets, seconds_of

MAX_LISTED = 900  # on the page, of failures and of passes


@dataclass
class TestRow:
    id: int
    name: str
    outcome: str
    error: str = ""
    seconds: float | None = None
    log_url: str = ""


@dataclass
class SessionSummary:
    session: Session
    counts: list[tuple[str, int]]  # by outcome


def summaries_of(sessions: Sequence[Session]) -> list[SessionSummary]:
    """A session stores the test that was running when it was stopped among its failures."""
    stopped = TestFailure.objects.filter(session__in=sessions, interrupted=True)
    interrupted = Counter(stopped.values_list("session_id", flat=True))

    summaries = []
    for session in sessions:
        counts = Counter(session.counts)
        counts["failed"] -= interrupted[session.pk]
        counts["interrupted"] = interrupted[session.pk]
        summaries.append(SessionSummary(session, [(name, count) for name, count in counts.items() if count > 0]))
    return summaries


def tests_of(job: Job, sessions: Sequence[Session], search: str, most: int = MAX_LISTED) -> list[TestRow]:
    """A test that both failed and passed is listed by its failure."""
    failed = _failed(job, sessions, search, most)
    failed_ids = {test.id for test in failed}
    passed = [test for test in _passed(job, sessions, search, most) if test.id not in failed_ids]
    return failed + passed


def outcome_of(failure: TestFailure) -> str:
    if failure.interrupted:
        return "interrupted"
    if failure.outcome in (*FAILING, QUARANTINED):
        return failure.outcome
    return "retried"


def _failed(job: Job, sessions: Sequence[Session], search: str, most: int) -> list[TestRow]:
    failures = TestFailure.objects.filter(session__in=sessions, test__name__icontains=search)
    failures = failures.select_related("test").order_by("session__position", "position")
    return [
        TestRow(
            id=failure.test_id,
            name=failure.test.name,
            outcome=outcome_of(failure),
            error=failure.text,
            log_url=log_link(job.pk, failure.line) if failure.line else "",
        )
        for failure in failures[:most]
    ]


def _passed(job: Job, sessions: Sequence[Session], search: str, most: int) -> list[TestRow]:
    passed_sets = load_sets(session.passed_id for session in sessions)
    session_of: dict[int, Session] = {}
    for session in sessions:
        session_of.update(dict.fromkeys(passed_sets[session.passed_id], session))

    if search:
        queries = [Test.objects.filter(repository_id=job.repository_id, name__icontains=search)]
    else:
        queries = [Test.objects.filter(pk__in=batch) for batch in batches(list(session_of)[:most])]
    candidates = [test for query in queries for test in query.values_list("id", "name")]

    rows = []
    for test_id, name in sorted(candidates, key=itemgetter(1)):
        if test_id in session_of:
            session = session_of[test_id]
            seconds = seconds_of(test_id, passed_sets[session.passed_id], session.durations)
            rows.append(TestRow(id=test_id, name=name, outcome="passed", seconds=seconds))
    return rows
