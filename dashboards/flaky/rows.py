"""The stored failures and sessions that judging reads. There are too many of them to load as models."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from dashboards.flaky.windows import Window, sessions_in
from dashboards.verdicts.mass_failure import is_mass_failure
from ingest.models import Session, TestFailure


class FailureRow(NamedTuple):
    id: int
    test_id: int
    session_id: int
    outcome: str
    position: int
    interrupted: bool
    signature_id: int
    text: str
    category: str
    generic: bool
    variant_id: int
    runner: str | None
    at: datetime
    job_created_at: datetime | None
    tests_failed: int  # in its session
    tests_executed: int
    framework: str = ""

    @property
    def is_mass_victim(self) -> bool:
        """Then it is discounted, whatever the test does in other sessions."""
        return self.position > 0 and is_mass_failure(executed=self.tests_executed, failed=self.tests_failed)


_FAILURE_JOINS = {
    "category": "signature__category",
    "generic": "signature__generic",
    "variant_id": "session__variant_id",
    "runner": "session__job__runner",
    "at": "session__at",
    "job_created_at": "session__job__created_at",
    "tests_failed": "session__failed",
    "tests_executed": "session__executed",
    "framework": "session__framework",
}


class SessionRow(NamedTuple):
    """A session from an upload has no run, and one from an artifact may have no job."""

    id: int
    at: datetime
    variant_id: int
    position: int
    complete: bool
    stopped_early: bool
    unnamed_passes: int
    failed: int
    executed: int
    passed_id: int
    job_id: int | None
    skipped: int | None
    unexplained_xfails_id: int | None
    unnamed_xfails: int
    xpasses: int | None
    files_id: int | None

    attempt: int | None
    job_name: str | None
    pool: str | None
    runner: str | None
    gpu: str | None
    job_seconds: int | None
    job_category: str | None
    packages: int | None

    run_id: int | None
    run_created_at: datetime | None
    last_attempt: int | None
    event: str | None
    sha: str | None
    branch: str | None
    head_repository_id: int | None
    on_default: bool | None
    pull_request: int | None

    file_sha: str | None
    file_pull_request: int | None


_SESSION_JOINS = {
    "skipped": "counts__skipped",
    "xpasses": "counts__xpassed",
    "attempt": "job__attempt",
    "job_name": "job__name",
    "pool": "job__pool",
    "runner": "job__runner",
    "gpu": "job__environment__facts__gpu_model",
    "job_seconds": "job__duration_s",
    "job_category": "job__failure__signature__category",
    "packages": "job__environment__packages_digest",
    "run_created_at": "run__created_at",
    "last_attempt": "run__attempt",
    "event": "run__event",
    "sha": "run__sha",
    "branch": "run__branch",
    "head_repository_id": "run__head_repository_id",
    "on_default": "run__on_default",
    "pull_request": "run__pull_request",
    "file_sha": "file__sha",
    "file_pull_request": "file__pull_request",
}


def failures_of(windows: Iterable[Window]) -> list[FailureRow]:
    lookups = [_FAILURE_JOINS.get(name, name) for name in FailureRow._fields]
    rows: list[FailureRow] = []
    for sessions in sessions_in(windows):
        rows += map(FailureRow._make, TestFailure.objects.filter(session__in=sessions).values_list(*lookups))
    return rows


def sessions_of(windows: Iterable[Window]) -> Iterator[SessionRow]:
    for sessions in sessions_in(windows):
        yield from session_rows(sessions)


def session_rows(sessions: QuerySet[Session]) -> Iterator[SessionRow]:
    lookups = [_SESSION_JOINS.get(name, name) for name in SessionRow._fields]
    return map(SessionRow._make, sessions.values_list(*lookups))
