"""Jobs that have only names and times, in minutes."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count

from tests.support.building import NOW

_ids = count(1)


def minute(number):
    return NOW + timedelta(minutes=number)


@dataclass
class Timed:
    name: str
    created_at: datetime
    started_at: datetime
    completed_at: datetime
    wait_s: int | None
    conclusion: str = "success"
    is_copy: bool = False
    pool: str = "cpu"
    id: int = field(default_factory=lambda: next(_ids))


def timed(name, created, runs, waits=0, **more):
    return Timed(name, minute(created), minute(created + waits), minute(created + waits + runs), 60 * waits, **more)
