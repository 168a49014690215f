"""The parts of GitHub's JSON that ciwatch uses. Unknown fields and unknown states are let through."""

import json
import logging
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import FieldInfo

from ingest.parsers.patterns import Match, Pattern

T = TypeVar("T", bound=Struct)
log = logging.getLogger(__name__)

# What the database's columns can hold.
Id = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Time = Annotated[datetime, Meta(tz=True)]

# An escaped backslash and a whole surrogate pair are matched only to be passed over.
_ESCAPE = Pattern(rb"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2}|\\u0000)")


class Reference(Struct):
    id: Id | None = None
    login: str = ""


class Side(Struct):
    ref: str = ""
    sha: str = ""
    repo: Reference | None = None


class PullRequestLink(Struct):
    number: Count
    base: Side


class Account(Struct):
    type: str = ""


class RolePayload(Struct):
    push: bool = True


class RepositoryPayload(Struct):
    id: Id
    full_name: str
    html_url: str = ""
    default_branch: str = "main"
    private: bool = True
    archived: bool = False
    owner: Account | None = None
    permissions: RolePayload | None = None  # of the token's owner, not of the token


class WorkflowPayload(Struct):
    id: Id
    name: str
    path: str = ""
    state: str = "active"
    updated_at: Time | None = None


class RunPayload(Struct):
    id: Id
    workflow_id: Id
    event: str
    head_sha: str
    created_at: Time
    updated_at: Time
    status: str | None = None
    conclusion: str | None = None
    name: str | None = None
    path: str = ""
    display_title: str = ""
    head_branch: str | None = None
    head_repository: Reference | None = None
    actor: Reference | None = None
    run_number: Id = 0
    run_attempt: Count = 1
    run_started_at: Time | None = None
    pull_requests: list[PullRequestLink] | None = None


class StepPayload(Struct):
    number: Count
    name: str
    conclusion: str | None = None
    started_at: Time | None = None
    completed_at: Time | None = None


class JobPayload(Struct):
    id: Id
    run_id: Id
    name: str
    status: str
    created_at: Time | None = None
    conclusion: str | None = None
    started_at: Time | None = None
    completed_at: Time | None = None
    run_attempt: Count = 1
    labels: list[str] | None = None
    runner_name: str | None = None
    runner_group_name: str | None = None
    steps: list[StepPayload] | None = None


class ArtifactPayload(Struct):
    id: Id
    name: str
    size_in_bytes: Id
    created_at: Time
    workflow_run: Reference
    expired: bool = False


class PullRequestPayload(Struct):
    number: Count
    title: str
    head: Side
    created_at: Time
    updated_at: Time
    base: Side | None = None
    closed_at: Time | None = None
    user: Reference | None = None


class Label(Struct):
    name: str


class RunnerPayload(Struct):
    name: str
    status: str = ""
    busy: bool = False
    labels: list[Label] = []


def storable_json(document: bytes) -> Any:
    """JSON can spell NUL and half a surrogate pair, as in a title cut within an emoji. No database takes both."""
    return json.loads(_ESCAPE.sub(_storable_escape, document))


def _storable_escape(escape: Match[bytes]) -> bytes:
    return rb"\ufffd" if escape[1] else escape[0]


def parsed(rows: Iterable[object], shape: type[T]) -> list[T]:
    """A value that makes no sense is left out if its row can do without it, and otherwise the row is."""
    good = []
    for row in rows:
        try:
            good.append(_converted(row, shape))
        except msgspec.ValidationError as error:
            log.warning("GitHub sent %s, which was left out: %s", _named(row, shape), error)
    return good


def _converted(row: object, shape: type[T]) -> T:
    try:
        return msgspec.convert(row, shape)
    except msgspec.ValidationError as error:
        if not isinstance(row, dict):
            raise
        fields = [field for field in msgspec.structs.fields(shape) if field.name in row]
        usable = {field.name: row[field.name] for field in fields if field.required or _fits(row[field.name], field)}
        mended = msgspec.convert(usable, shape)
        log.warning("GitHub sent %s with a value that was left out: %s", _named(row, shape), error)
        return mended


def _fits(value: object, field: FieldInfo) -> bool:
    try:
        msgspec.convert(value, field.type)
    except msgspec.ValidationError:
        return False
    return True


def _named(row: object, shape: type[T]) -> str:
    what = shape.__name__.removesuffix("Payload").lower()
    row_id = row.get("id") if isinstance(row, dict) else None
    return f"{what} {row_id}" if isinstance(row_id, int) else f"one {what}"
