"""What the demo's projects share: a calendar, machines that queue jobs, and the list of planted incidents."""

import heapq
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from itertools import count

from ciwatch.demo.world import Job, Step, World

DAYS = 60
AHEAD = 5  # days, so that a demo left running does not miss its nights


@dataclass(frozen=True)
class Incident:
    kind: str  # a findings.Kind
    subject: str  # part of the finding's subject
    ended: bool


@dataclass
class Fleet:
    """Each job goes to the machine that is free first."""

    labels: tuple[str, ...]
    machines: list[str]
    group: str = "Default"
    outages: dict[str, list[tuple[datetime, datetime]]] = field(default_factory=dict)
    free_at: dict[str, datetime] = field(default_factory=dict)

    def _start(self, machine: str, at: datetime) -> datetime:
        start = max(at, self.free_at.get(machine, at))
        return next((end for first, end in self.outages.get(machine, ()) if first <= start < end), start)

    def job(self, name: str, at: datetime, steps: Callable[[str], list[Step]], labels: tuple[str, ...] = ()) -> Job:
        """`steps` is given the machine, since what happens may depend on it."""
        machine = min(
            self.machines, key=lambda each: (self._start(each, at), self.free_at.get(each, at - timedelta(1)))
        )
        job = Job(name, at, steps(machine), machine, labels or self.labels, self.group)
        job.wait_s = (self._start(machine, at) - at).total_seconds() + 3
        self.free_at[machine] = job.completed
        return job


class Stage:
    def __init__(self, end: datetime) -> None:
        self.world, self.end, self.dice = World(), end.replace(microsecond=0), random.Random(1)
        self.incidents: list[Incident] = []
        self.days = range(DAYS + 1 + AHEAD)  # day 60 is the day of `end`
        self._events: list[tuple[datetime, int, Callable[[datetime], object]]] = []
        self._order = count()

    def time(self, day: int, hour: float = 0) -> datetime:
        midnight = datetime.combine(self.end.astimezone(UTC).date(), time(), UTC)
        return midnight + timedelta(days=day - DAYS, seconds=round(3600 * hour))

    def day_of(self, at: datetime) -> int:
        return (at - self.time(0)).days

    def at(self, when: datetime, event: Callable[[datetime], object]) -> None:
        heapq.heappush(self._events, (when, next(self._order), event))

    def nightly(self, hour: float, event: Callable[[datetime], object], dropped: tuple[int, ...] = ()) -> None:
        for day in self.days:
            if day not in dropped:
                self.at(self.time(day, hour + self.dice.uniform(0.03, 0.25)), event)  # GitHub starts them late

    def plant(self, kind: str, subject: str, ended: bool) -> None:
        self.incidents.append(Incident(kind, subject, ended))

    def noisy(self, value: float, spread: float = 0.04) -> float:
        return value * (1 + spread * max(-2, min(2, self.dice.gauss(0, 1))))

    def play(self) -> None:
        while self._events:
            when, _, event = heapq.heappop(self._events)
            event(when)
