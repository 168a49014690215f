"""Kinds of work, and owing it. Call `owe` in the transaction that stores the facts, and nothing can be lost."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import IntEnum
from itertools import groupby
from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from ingest.models import Repository, Work
from ingest.models.base import batches


class Priority(IntEnum):
    URGENT = 0  # polls, deliveries, and what a person is waiting for
    NEW_RUN = 10
    NEW_FILE = 20
    ROLL_UP = 50
    ANALYSIS = 60
    CONCLUSION = 70  # builds on other analyses
    ANNOUNCE = 80
    READ = 100
    LISTING = 110
    RUN = 120
    FAILED_LOG = 130
    DEFAULT_LOG = 140
    OTHER_LOG = 150
    REPARSE = 160


LIVE = (Priority.URGENT, Priority.NEW_FILE)
ANALYSES = (Priority.ROLL_UP, Priority.ANNOUNCE)
BACKFILL = (Priority.READ, Priority.REPARSE)


@dataclass(frozen=True)
class Task:
    """What a handler is given."""

    key: str
    repository_id: int | None
    priority: Priority
    tries: int = 0
    parts: frozenset[str] = frozenset()

    def repository(self) -> Repository:
        return Repository.objects.get(pk=self.repository_id or 0)


@dataclass(frozen=True)
class Owed:
    kind: str
    key: str
    repository_id: int | None
    priority: Priority
    at: datetime | None = None
    delay: timedelta = timedelta()
    parts: tuple[str, ...] = ()
    essential: bool = True


@dataclass(frozen=True)
class Kind:
    """Handlers are idempotent: after a crash one runs again from its start."""

    name: str
    handler: Callable[[Task], None]
    needs_github: bool
    slow: bool

    def owed(
        self,
        key: object,
        repository_id: int | None,
        priority: Priority,
        *,
        at: datetime | None = None,
        delay: timedelta = timedelta(),
        parts: Iterable[object] = (),
        essential: bool = True,
    ) -> Owed:
        return Owed(self.name, str(key), repository_id, priority, at, delay, tuple(map(str, parts)), essential)


@dataclass
class Change:
    """Facts that are new or different. The analyses say what work each change gives them."""

    repository_id: int
    workflow_id: int | None = None
    scheduled: bool = False
    polled: bool = False  # nothing new, perhaps, but GitHub has just been asked
    run_id: int | None = None
    event: str = ""
    pull_request: int | None = None
    default_failed_at: datetime | None = None  # a job on the default branch has a new cause
    days: set[date] = field(default_factory=set)  # on which the changed jobs were created
    variants: set[int] = field(default_factory=set)
    series: set[int] = field(default_factory=set)


KINDS: dict[str, Kind] = {}
PERIODIC: list[Callable[[], None]] = []
_listeners: list[Callable[[Change], Iterable[Owed]]] = []


def kind(name: str, *, needs_github: bool = False, slow: bool = False) -> Callable[[Callable[[Task], None]], Kind]:
    def register(handler: Callable[[Task], None]) -> Kind:
        KINDS[name] = Kind(name, handler, needs_github, slow)
        return KINDS[name]

    return register


def later(name: str, key: object, repository_id: int | None, priority: Priority, at: datetime | None = None) -> Owed:
    """Work by its name, for a stage that hands over to one that imports it."""
    return KINDS[name].owed(key, repository_id, priority, at=at)


def periodic(function: Callable[[], None]) -> Callable[[], None]:
    """Called every few seconds by each worker, to owe what time alone makes due."""
    PERIODIC.append(function)
    return function


def on_change(listener: Callable[[Change], Iterable[Owed]]) -> Callable[[Change], Iterable[Owed]]:
    _listeners.append(listener)
    return listener


def consequences(change: Change) -> list[Owed]:
    return [owed for listener in _listeners for owed in listener(change)]


# The ORM's upsert cannot keep the lesser of two values.
_UPSERT = """
    INSERT INTO ingest_work (kind, key, repository_id, priority, age, due_at, leased_until, essential,
                             generation, done, tries, error)
    VALUES {}
    ON CONFLICT (kind, key) DO UPDATE SET
        generation = ingest_work.generation + 1,
        done = false,
        essential = excluded.essential OR (ingest_work.essential AND NOT ingest_work.done),
        priority = CASE WHEN excluded.priority < ingest_work.priority THEN excluded.priority
                        ELSE ingest_work.priority END,
        due_at = CASE WHEN excluded.due_at < ingest_work.due_at OR ingest_work.done THEN excluded.due_at
                      ELSE ingest_work.due_at END
"""


def owe(*owed: Owed) -> None:
    def identity(each: Owed) -> tuple[str, str]:
        return each.kind, each.key

    now = timezone.now()
    # One order, so that writers never deadlock.
    rows = [_row(list(alike), now) for _, alike in groupby(sorted(owed, key=identity), identity)]
    parts = {(*identity(each), part) for each in owed for part in each.parts}
    _insert("INSERT INTO ingest_workpart (kind, key, part) VALUES {}", "(%s, %s, %s)", list(parts))
    _insert(_UPSERT, "(%s, %s, %s, %s, %s, %s, %s, %s, 0, false, 0, '')", rows)


def _row(alike: Sequence[Owed], now: datetime) -> tuple[Any, ...]:
    first, stored = alike[0], connection.ops.adapt_datetimefield_value
    priority, age = int(min(each.priority for each in alike)), -int((first.at or now).timestamp())
    due, never_leased = stored(now + min(each.delay for each in alike)), stored(now - timedelta(days=1))
    essential = any(each.essential for each in alike)
    return first.kind, first.key, first.repository_id, priority, age, due, never_leased, essential


def _insert(statement: str, slots: str, rows: Sequence[tuple[Any, ...]]) -> None:
    for batch in batches(rows, 100):
        with connection.cursor() as cursor:
            cursor.execute(statement.format(", ".join([slots] * len(batch))), [each for row in batch for each in row])


def pending() -> QuerySet[Work]:
    """What `sync` waits for. A paused repository's work waits with it."""
    paused = Repository.objects.filter(paused=True).values("id")
    return Work.objects.filter(essential=True, done=False).exclude(repository_id__in=paused)
