"""What the Status page says of the workers: each stage's progress, and the work that is going wrong."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, QuerySet

from dashboards.kit.scope import link
from ingest.models import Work
from ingest.work.activity import activity
from ingest.work.keys import JobKey, RunKey
from ingest.work.queue import pending, unpaused
from ingest.work.types import Stage
from ingest.work.wiring import pipeline

MAX_LISTED = 20


class StageStatus(NamedTuple):
    stage: Stage
    owed: dict[str, int]  # by kind
    finished_at: datetime | None
    stalled: bool


class TroubledPiece(NamedTuple):
    kind: str
    key: str
    url: str  # of the job or run that it is about, if it is about one
    error: str
    tries: int
    next_try_at: datetime


class Trouble(NamedTuple):
    pieces: list[TroubledPiece]
    unlisted: int


def stages() -> list[StageStatus]:
    owed: dict[Stage, dict[str, int]] = {stage: {} for stage in Stage}
    for name, count in pending().values_list("kind").annotate(Count("id")).order_by("kind"):
        kind = pipeline().handlers_by_kind[name].kind
        owed[kind.stage][name] = count
    return [StageStatus(each.stage, owed[each.stage], each.finished_at, each.stalled) for each in activity()]


def set_aside() -> Trouble:
    return _trouble(unpaused().filter(set_aside=True))


def being_retried() -> Trouble:
    return _trouble(unpaused().filter(set_aside=False).exclude(error=""))


def _trouble(rows: QuerySet[Work]) -> Trouble:
    pieces = []
    for row in rows.order_by("priority", "age")[:MAX_LISTED]:
        next_try_at = max(row.due_at, row.leased_until)
        pieces.append(TroubledPiece(row.kind, row.key, _subject_url(row), row.error, row.tries, next_try_at))
    return Trouble(pieces, unlisted=rows.count() - len(pieces))


def _subject_url(row: Work) -> str:
    key_type = pipeline().handlers_by_kind[row.kind].kind.key_type
    if key_type is JobKey:
        return link("job", JobKey.parse(row.key).job_id)
    if key_type is RunKey:
        return link("run", RunKey.parse(row.key).run_id)
    return ""
