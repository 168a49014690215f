"""Each time that an error was stored: as a job's cause, or as a test's failure."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import NamedTuple, TypeVar

from django.db.models import Min, QuerySet

from dashboards.failures.terms import Terms
from dashboards.kit.scope import Scope
from ingest.models import Failure, TestFailure
from ingest.parsers.types import Category

Stored = TypeVar("Stored", Failure, TestFailure)

# No index serves a search for part of a text, so only the newest rows are read. A cause has up to 5 kB, a test 0.5.
MAX_CAUSES_SEARCHED = 50_000
MAX_TEST_FAILURES_SEARCHED = 200_000
MAX_HITS = 5000  # of each of the two kinds, since they are summed up in memory


class Hit(NamedTuple):
    signature_id: int
    at: datetime
    repository_id: int
    session_id: int | None  # None for a job's cause
    # The rest of its place can be None for a test report whose job or run is not known.
    run_id: int | None
    job_id: int | None
    job: str | None
    machine: str | None
    workflow: str | None
    branch: str | None
    head_repository_id: int | None
    pull_request: int | None
    event: str | None
    text: str

    @property
    def day(self) -> date:
        return self.at.astimezone(UTC).date()

    @property
    def is_cause(self) -> bool:
        return self.session_id is None

    @property
    def is_from_fork(self) -> bool:
        return self.head_repository_id not in (None, self.repository_id)


class Hits(NamedTuple):
    newest_first: list[Hit]
    cut_at: datetime | None  # set if a limit was reached: older ones may be missing


@dataclass(frozen=True)
class Selection:
    """Which errors are meant, at any time up to the window's end."""

    scope: Scope
    workflow: str = ""
    category: str = ""
    signature_id: int | None = None


def find_hits(selection: Selection, terms: Terms | None = None) -> Hits:
    causes = _causes(selection)
    tests = _test_failures(selection)
    cuts = []

    if terms:
        if cut := _time_of_row(causes, "at", MAX_CAUSES_SEARCHED):
            causes = causes.filter(at__gte=cut)
            cuts.append(cut)
        if cut := _time_of_row(tests, "session__at", MAX_TEST_FAILURES_SEARCHED):
            tests = tests.filter(session__at__gte=cut)
            cuts.append(cut)

        causes = causes.filter(terms.condition("text", "detail"))
        tests = tests.filter(terms.condition("text"))

    # An ordinary cancellation has a cause too, but is no error.
    if selection.signature_id is None:
        causes = causes.exclude(signature__category=Category.CANCELLED)
    if selection.category:
        causes = causes.filter(signature__category=selection.category)
        tests = tests.filter(signature__category=selection.category)

    hits = []
    for of_kind in (_cause_hits(causes), _test_hits(tests)):
        hits += of_kind[:MAX_HITS]
        if len(of_kind) > MAX_HITS:
            cuts.append(of_kind[MAX_HITS].at)

    hits.sort(key=lambda hit: hit.at, reverse=True)
    return Hits(hits, max(cuts, default=None))


def _causes(selection: Selection) -> QuerySet[Failure]:
    causes = Failure.objects.filter(repository_id__in=selection.scope.ids)
    if selection.scope.is_past:
        causes = causes.filter(at__lt=selection.scope.end)
    if selection.workflow:
        causes = causes.filter(job__run__workflow__name=selection.workflow)
    if selection.signature_id is not None:
        causes = causes.filter(signature_id=selection.signature_id)
    return causes


def _test_failures(selection: Selection) -> QuerySet[TestFailure]:
    failures = TestFailure.objects.filter(session__repository_id__in=selection.scope.ids, interrupted=False)
    if selection.scope.is_past:
        failures = failures.filter(session__at__lt=selection.scope.end)
    if selection.workflow:
        failures = failures.filter(session__run__workflow__name=selection.workflow)
    if selection.signature_id is not None:
        failures = failures.filter(signature_id=selection.signature_id)
    return failures


def _time_of_row(rows: QuerySet[Stored], time_field: str, number: int) -> datetime | None:
    """Counting from the newest, which is 1. None unless more rows follow it."""
    times = rows.order_by(f"-{time_field}").values_list(time_field, flat=True)
    last_and_next = list(times[number - 1 : number + 1])
    return last_and_next[0] if len(last_and_next) > 1 else None


def _cause_hits(causes: QuerySet[Failure]) -> list[Hit]:
    fields = {
        "signature_id": "signature_id",
        "at": "at",
        "repository_id": "repository_id",
        "run_id": "job__run_id",
        "job_id": "job_id",
        "job": "job__name",
        "machine": "job__runner",
        "workflow": "job__run__workflow__name",
        "branch": "job__run__branch",
        "head_repository_id": "job__run__head_repository_id",
        "pull_request": "job__run__pull_request",
        "event": "job__run__event",
        "text": "text",
    }
    # A re-run copies the jobs that it does not run again.
    rows = causes.filter(job__is_copy=False).order_by("-at").values_list(*fields.values())
    return [Hit(session_id=None, **dict(zip(fields, row, strict=True))) for row in rows[: MAX_HITS + 1]]


def _test_hits(failures: QuerySet[TestFailure]) -> list[Hit]:
    """One for each session and signature, since one fault often fails hundreds of tests."""
    fields = {
        "signature_id": "signature_id",
        "at": "session__at",
        "repository_id": "session__repository_id",
        "session_id": "session_id",
        "run_id": "session__run_id",
        "job_id": "session__job_id",
        "job": "session__job__name",
        "machine": "session__job__runner",
        "workflow": "session__run__workflow__name",
        "branch": "session__run__branch",
        "head_repository_id": "session__run__head_repository_id",
        "pull_request": "session__run__pull_request",
        "event": "session__run__event",
    }
    by_session = failures.exclude(session__job__is_copy=True).values_list(*fields.values())
    rows = by_session.annotate(example=Min("text")).order_by("-session__at")

    names = [*fields, "text"]
    return [Hit(**dict(zip(names, row, strict=True))) for row in rows[: MAX_HITS + 1]]
