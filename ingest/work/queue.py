"""Adding work, and asking what is owed. Enqueue in the transaction that stores the facts, and nothing can be lost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from ingest.models import Repository, Work
from ingest.models.base import batches
from ingest.work.types import K, Piece, WorkKind

ROWS_A_STATEMENT = 100

# The ORM's upsert cannot keep the lesser of two values.
_ADD_WORK = """
    INSERT INTO ingest_work (kind, key, repository_id, priority, age, due_at, leased_until, essential,
                             generation, done, claimed, tries, lapses, waits, set_aside, error)
    VALUES {rows}
    ON CONFLICT (kind, key) DO UPDATE SET
        generation = ingest_work.generation + 1,
        done = false,
        essential = excluded.essential OR (ingest_work.essential AND NOT ingest_work.done),
        priority = CASE WHEN excluded.priority < ingest_work.priority THEN excluded.priority
                        ELSE ingest_work.priority END,
        due_at = CASE WHEN excluded.due_at < ingest_work.due_at OR ingest_work.done THEN excluded.due_at
                      ELSE ingest_work.due_at END
"""
_WORK_SLOTS = "(%s, %s, %s, %s, %s, %s, %s, %s, 0, false, false, 0, 0, 0, false, '')"
_ADD_PARTS = "INSERT INTO ingest_workpart (kind, key, part) VALUES {rows}"
_PART_SLOTS = "(%s, %s, %s)"


class _Identity(NamedTuple):
    kind: str
    key: str


class _Row(NamedTuple):
    """In the order of _ADD_WORK's columns."""

    kind: str
    key: str
    repository_id: int | None
    priority: int
    age: int
    due_at: object
    leased_until: object
    essential: bool


def enqueue(kind: WorkKind[K], *pieces: Piece[K]) -> None:
    enqueue_all((kind, piece) for piece in pieces)


def enqueue_all(work: Iterable[tuple[WorkKind[Any], Piece[Any]]]) -> None:
    now = timezone.now()
    alike: dict[_Identity, list[_Row]] = defaultdict(list)
    parts: set[tuple[str, ...]] = set()
    for kind, piece in work:
        identity = _Identity(kind.name, str(piece.key))
        alike[identity].append(_row(identity, kind, piece, now))
        parts.update((*identity, str(part)) for part in piece.parts)

    # Always in one order, so that writers never deadlock.
    rows = [_merged(alike[identity]) for identity in sorted(alike)]
    _insert(_ADD_PARTS, _PART_SLOTS, list(parts))
    _insert(_ADD_WORK, _WORK_SLOTS, rows)


def _row(identity: _Identity, kind: WorkKind[K], piece: Piece[K], now: datetime) -> _Row:
    stored_time = connection.ops.adapt_datetimefield_value
    priority = kind.priority if piece.priority is None else piece.priority
    happened_at = piece.at or now
    return _Row(
        kind=identity.kind,
        key=identity.key,
        repository_id=piece.repository_id,
        priority=int(priority),
        age=-int(happened_at.timestamp()),
        due_at=stored_time(now),
        leased_until=stored_time(now - timedelta(days=1)),  # in the past by any host's clock
        essential=piece.essential,
    )


def _merged(rows: Sequence[_Row]) -> _Row:
    """One statement cannot change a row twice."""
    return rows[0]._replace(
        priority=min(row.priority for row in rows),
        essential=any(row.essential for row in rows),
    )


def _insert(statement: str, slots: str, rows: Sequence[tuple[object, ...]]) -> None:
    for batch in batches(rows, ROWS_A_STATEMENT):
        values: list[Any] = []
        for row in batch:
            values.extend(row)
        with connection.cursor() as cursor:
            cursor.execute(statement.format(rows=", ".join([slots] * len(batch))), values)


def unpaused() -> QuerySet[Work]:
    """A paused repository's work waits with it."""
    paused = Repository.objects.filter(paused=True).values("id")
    return Work.objects.filter(done=False).exclude(repository_id__in=paused)


def pending() -> QuerySet[Work]:
    """What `sync`, analyses and alerts wait for. Work that was set aside holds up none of them."""
    return unpaused().filter(essential=True, set_aside=False)


def is_on_its_way(kind: WorkKind[K], keys: Iterable[K]) -> bool:
    """Whether any of these is owed, and has not been set aside."""
    owed = Work.objects.filter(kind=kind.name, done=False, set_aside=False)
    stored_keys = [str(key) for key in keys]
    return any(owed.filter(key__in=batch).exists() for batch in batches(stored_keys))


def end_wait(kind: WorkKind[K], keys: Iterable[K]) -> None:
    """For pieces whose handler said "not yet", when what they waited for has come."""
    waiting = Work.objects.filter(kind=kind.name, waits__gt=0, error="")
    for batch in batches([str(key) for key in keys]):
        waiting.filter(key__in=batch).update(due_at=timezone.now())


def names_of(kinds: Iterable[WorkKind[Any]]) -> list[str]:
    return [kind.name for kind in kinds]


def try_again_now(rows: QuerySet[Work]) -> None:
    """For when a cause may have been cured. Lapses stay counted, so work that kills its worker gets one more try."""
    now = timezone.now()
    rows.filter(claimed=False).update(
        due_at=now, leased_until=now, tries=0, waits=0, error="", set_aside=False, essential=True
    )


def hasten_failed() -> None:
    """Each keeps its error until it succeeds, and nothing waits for it. Harmful work is still held by its lease."""
    now = timezone.now()
    Work.objects.filter(done=False, claimed=False, due_at__gt=now).exclude(error="").update(due_at=now)
