"""The parts of GitHub's JSON that ciwatch uses. Unknown fields and unknown states are let through."""

import logging
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")
log = logging.getLogger(__name__)


class Reference(Struct):
    id: int | None = None
    login: str = ""


class Side(Struct):
    ref: str = ""
    sha: str = ""
    repo: Reference | None = None


class PullRequestLink(Struct):
    number: int
    base: Side


class RepositoryPayload(Struct):
    id: int
    full_name: str
    html_url: str = ""
    default_branch: str = "main"
    private: bool = True
    archived: bool = False


class WorkflowPayload(Struct):
    id: int
    name: str
    path: str = ""
    state: str = "active"
    updated_at: datetime | None = None


class RunPayload(Struct):
    id: int
    workflow_id: int
    event: str
    head_sha: str
    created_at: datetime
    updated_at: datetime
    status: str | None = None
    conclusion: str | None = None
    name: str | None = None
    path: str = ""
    display_title: str = ""
    head_branch: str | None = None
    head_repository: Reference | None = None
    actor: Reference | None = None
    run_number: int = 0
    run_attempt: int = 1
    run_started_at: datetime | None = None
    pull_requests: list[PullRequestLink] | None = None


class StepPayload(Struct):
    number: int
    name: str
    conclusion: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None


class JobPayload(Struct):
    id: int
    run_id: int
    name: str
    status: str
    created_at: datetime | None = None
    conclusion: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    run_attempt: int = 1
    labels: list[str] | None = None
    runner_name: str | None = None
    runner_group_name: str | None = None
    steps: list[StepPayload] | None = None


class ArtifactPayload(Struct):
    id: int
    name: str
    size_in_bytes: int
    created_at: datetime
    workflow_run: Reference
    expired: bool = False


class PullRequestPayload(Struct):
    number: int
    title: str
    head: Side
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None = None
    user: Reference | None = None


def parsed(rows: Iterable[Any], shape: type[T]) -> list[T]:
    """A row that makes no sense is left out, and the rest go on."""
    good = []
    for row in rows:
        try:
            good.append(msgspec.convert(row, shape))
        except msgspec.ValidationError as error:
            log.warning("GitHub sent a %s that was left out: %s", shape.__name__, error)
    return good
