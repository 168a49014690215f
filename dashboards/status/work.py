"""What the Status page says of the workers: each stage's progress, and the work that is going wrong."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, QuerySet
from django.utils import timezone

from dashboards.kit import words
from dashboards.kit.scope import link
from ingest.github.listing import POLL_EVERY
from ingest.models import Quota, Work
from ingest.work.activity import activity
from ingest.work.keys import JobKey, RunKey
from ingest.work.kinds import POLL
from ingest.work.naming import piece_in_words
from ingest.work.queue import pending, unpaused
from ingest.work.types import Stage
from ingest.work.wiring import pipeline

MAX_LISTED = 20


class StageStatus(NamedTuple):
    stage: Stage
    owed: dict[str, int]  # by the title of the kind
    finished_at: datetime | None
    stalled: bool


class RunningPiece(NamedTuple):
    name: str
    url: str


class TroubledPiece(NamedTuple):
    name: str
    url: str  # of the job or run that it is about, if it is about one
    error: str
    tries: int
    next_try_at: datetime | None  # None if it is due, or being tried

    @property
    def tries_in_words(self) -> str:
        next_try = f"next by {words.moment(self.next_try_at)}" if self.next_try_at else "due again now"
        return f"Tried {words.count(self.tries, 'time')}; {next_try}."


class Trouble(NamedTuple):
    pieces: list[TroubledPiece]
    unlisted: int


def stages() -> list[StageStatus]:
    owed: dict[Stage, dict[str, int]] = {stage: {} for stage in Stage}
    for name, count in pending().values_list("kind").annotate(Count("id")).order_by("kind"):
        kind = pipeline().handlers_by_kind[name].kind
        owed[kind.stage][kind.title] = count
    return [StageStatus(each.stage, owed[each.stage], each.finished_at, each.stalled) for each in activity()]


def running() -> list[RunningPiece]:
    held = Work.objects.filter(claimed=True, leased_until__gt=timezone.now())
    return [RunningPiece(_name(row), _subject_url(row)) for row in held.order_by("priority", "age")[:MAX_LISTED]]


def set_aside() -> Trouble:
    return _trouble(unpaused().filter(set_aside=True))


def being_retried() -> Trouble:
    return _trouble(unpaused().filter(set_aside=False).exclude(error=""))


def _trouble(rows: QuerySet[Work]) -> Trouble:
    blocked_until = Quota.current().blocked_until
    pieces = []
    for row in rows.order_by("priority", "age")[:MAX_LISTED]:
        error = row.error if row.error.endswith(".") else f"{row.error}."
        next_try_at = _next_try_at(row, blocked_until)
        pieces.append(TroubledPiece(_name(row), _subject_url(row), error, row.tries, next_try_at))
    return Trouble(pieces, unlisted=rows.count() - len(pieces))


def _next_try_at(row: Work, blocked_until: datetime | None) -> datetime | None:
    if row.claimed:
        return None
    now = timezone.now()
    due_at = row.due_at
    if row.kind == POLL.name:  # each new poll brings it forward
        due_at = min(due_at, now + POLL_EVERY)
    if blocked_until and pipeline().handlers_by_kind[row.kind].kind.needs_github:
        due_at = max(due_at, blocked_until)
    next_try_at = max(due_at, row.leased_until)
    return next_try_at if next_try_at > now else None


def _name(row: Work) -> str:
    return piece_in_words(row.kind, row.key, row.repository_id)


def _subject_url(row: Work) -> str:
    key_type = pipeline().handlers_by_kind[row.kind].kind.key_type
    if key_type is JobKey:
        return link("job", JobKey.parse(row.key).job_id)
    if key_type is RunKey:
        return link("run", RunKey.parse(row.key).run_id)
    return ""
