"""The stored failures and sessions that judging reads. There are too many of them to load as models."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from ingest.models import Session, TestFailure
from ingest.models.base import batches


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


_FAILURE_JOINS = {
    "category": "signature__category",
    "generic": "signature__generic",
    "variant_id": "session__variant_id",
    "runner": "session__job__runner",
    "at": "session__at",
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

    attempt: int | None
    job_name: str | None
    runner: str | None
    pool: str | None
    job_seconds: int | None
    job_created_at: datetime | None
    job_category: str | None
    packages: int | None

    run_id: int | None
    last_attempt: int | None
    workflow: str | None
    event: str | None
    sha: str | None
    branch: str | None
    head_repository_id: int | None
    on_default: bool | None
    pull_request: int | None

    file_sha: str | None
    file_pull_request: int | None


_SESSION_JOINS = {
    "attempt": "job__attempt",
    "job_name": "job__name",
    "runner": "job__runner",
    "pool": "job__pool",
    "job_seconds": "job__duration_s",
    "job_created_at": "job__created_at",
    "job_category": "job__failure__signature__category",
    "packages": "job__environment__packages_digest",
    "last_attempt": "run__attempt",
    "workflow": "run__workflow__name",
    "event": "run__event",
    "sha": "run__sha",
    "branch": "run__branch",
    "head_repository_id": "run__head_repository_id",
    "on_default": "run__on_default",
    "pull_request": "run__pull_request",
    "file_sha": "file__sha",
    "file_pull_request": "file__pull_request",
}


def failures_of(repository_id: int) -> list[FailureRow]:
    lookups = [_FAILURE_JOINS.get(name, name) for name in FailureRow._fields]
    failures = TestFailure.objects.filter(session__repository_id=repository_id)
    return [FailureRow._make(values) for values in failures.values_list(*lookups)]


def sessions_of(variant_ids: Iterable[int]) -> Iterator[SessionRow]:
    lookups = [_SESSION_JOINS.get(name, name) for name in SessionRow._fields]
    for batch in batches(list(variant_ids)):
        sessions = Session.objects.filter(variant__in=batch)
        yield from map(SessionRow._make, sessions.values_list(*lookups).iterator())
