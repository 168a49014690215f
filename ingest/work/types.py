"""The words of the queue: a kind of work, a piece of it to enqueue, and the task that its handler is given."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import Enum, IntEnum, StrEnum
from typing import Generic, TypeVar

from ingest.models import Repository
from ingest.work.keys import Key

K = TypeVar("K", bound=Key)


class Stage(StrEnum):
    """Each has a Celery task and a queue of this name, so it can be given hosts of its own."""

    FETCH = "fetch"
    READ = "read"
    ANALYSE = "analyse"
    NOTIFY = "notify"


class Priority(IntEnum):
    """The order in which work is done. The numbers are stored."""

    URGENT = 0  # polls, deliveries, and what a person is waiting for
    NEW_RUN = 10
    NEW_FILE = 20
    ROUTINE = 30  # live, but it can wait when the quota is short: runs that are going, and what has passed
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


class Lane(Enum):
    """Live work always goes first. The other two lanes share a worker's time, so that neither starves."""

    LIVE = (Priority.URGENT, Priority.ROUTINE)
    ANALYSIS = (Priority.ROLL_UP, Priority.ANNOUNCE)
    HISTORY = (Priority.READ, Priority.REPARSE)

    def __init__(self, first: Priority, last: Priority) -> None:
        self.first = first
        self.last = last

    def holds(self, priority: int) -> bool:
        return self.first <= priority <= self.last


@dataclass(frozen=True, eq=False)
class WorkKind(Generic[K]):
    name: str  # stored, and a label in /metrics
    title: str  # for people
    key_type: type[K]
    stage: Stage
    priority: Priority  # of a piece that has none of its own
    time_limit: timedelta
    needs_github: bool = False  # so it waits while the quota is used up
    slow: bool = False  # so one process of each worker leaves it to the others
    has_parts: bool = False


@dataclass(frozen=True)
class Piece(Generic[K]):
    """A piece of work to enqueue."""

    key: K
    repository_id: int | None = None  # it waits while this repository is paused
    priority: Priority | None = None
    at: datetime | None = None  # when the facts behind it happened; within a priority, the newest goes first
    parts: Collection[int | date | str] = ()  # the days or ids to look at again; they gather until the work is done
    essential: bool = True  # `sync` waits for it


@dataclass(frozen=True)
class Task(Generic[K]):
    """What a handler is given. Handlers are idempotent: after a crash one runs again from its start."""

    key: K
    repository_id: int | None
    priority: Priority
    tries: int = 0  # that have failed in a row
    waits: int = 0  # times that the handler has raised NotYet
    parts: frozenset[str] = frozenset()

    def repository(self) -> Repository:
        return Repository.objects.get(pk=self.repository_id or 0)

    def ids(self) -> list[int]:
        return sorted(map(int, self.parts))

    def days(self) -> list[date]:
        """Newest first."""
        return sorted(map(date.fromisoformat, self.parts), reverse=True)
