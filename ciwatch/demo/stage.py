"""What the demo's projects share: a calendar, machines that queue jobs, and the list of planted incidents."""

import heapq
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from itertools import count
from typing import NamedTuple

from ciwatch.demo.world import Job, Step, World, sha_of

DAYS = 60
AHEAD = 5  # days, so that a demo left running does not miss its nights
FIRST_DAYS = DAYS + 1 + AHEAD  # these are told alike, however many follow
PICK_UP_S = 3  # even a free machine takes this long
LATE_HOURS = (0.03, 0.25)  # GitHub starts scheduled runs 2 to 15 minutes late
MAX_DEVIATIONS = 2  # noise is cut off here, so that it never looks like an incident

Action = Callable[[datetime], object]


@dataclass(frozen=True)
class Incident:
    kind: str  # a findings.Kind
    subject: str  # part of the finding's subject
    ended: bool


class Outage(NamedTuple):
    start: datetime
    end: datetime


class Cue(NamedTuple):
    at: datetime
    order: int  # among cues of one time
    action: Action


@dataclass
class Fleet:
    """Each job goes to the machine that is free first."""

    labels: tuple[str, ...]
    machines: list[str]
    group: str = "Default"
    outages: dict[str, list[Outage]] = field(default_factory=dict)
    one_job_each: bool = False  # the machines are slots, in which a runner starts for each job
    start_up_s: float = PICK_UP_S
    free_at: dict[str, datetime] = field(default_factory=dict)

    def _start(self, machine: str, at: datetime) -> datetime:
        start = max(at, self.free_at.get(machine, at))
        for outage in self.outages.get(machine, ()):
            if outage.start <= start < outage.end:
                return outage.end
        return start

    def _choose(self, at: datetime) -> str:
        """Of those that can start equally soon, the one that has been idle longest."""
        never_used = at - timedelta(days=1)
        return min(self.machines, key=lambda machine: (self._start(machine, at), self.free_at.get(machine, never_used)))

    def job(self, name: str, at: datetime, steps: Callable[[str], list[Step]], labels: tuple[str, ...] = ()) -> Job:
        """`steps` is given the machine, since what happens may depend on it."""
        machine = self._choose(at)
        job = Job(name, at, steps(machine), machine, labels or self.labels, self.group)
        wait = self._start(machine, at) - at
        job.wait_s = wait.total_seconds() + self.start_up_s
        if self.one_job_each:
            job.runner = f"{self.labels[-1]}-runner-{sha_of(machine, job.started)[:7]}"
        self.free_at[machine] = job.completed
        return job


def hurried(job: Job) -> Job:
    """For a job that a visitor starts and waits for: each step takes a second."""
    return replace(job, wait_s=0, steps=[replace(step, seconds=1) for step in job.steps], copy_of=None)


class Stage:
    def __init__(self, end: datetime, more_days: int = 0) -> None:
        self.world = World()
        self.end = end.replace(microsecond=0)
        self.dice = random.Random(1)
        self.incidents: list[Incident] = []
        self.days = range(FIRST_DAYS + more_days)  # day 60 is the day of `end`
        self._later_dice = random.Random(2)
        self._cues: list[Cue] = []
        self._order = count()

    def time(self, day: int, hour: float = 0) -> datetime:
        midnight = datetime.combine(self.end.astimezone(UTC).date(), time(), UTC)
        return midnight + timedelta(days=day - DAYS, seconds=round(3600 * hour))

    def day_of(self, at: datetime) -> int:
        return (at - self.time(0)).days

    def at(self, when: datetime, action: Action) -> None:
        heapq.heappush(self._cues, Cue(when, next(self._order), action))

    def hour(self, day: int, earliest: float, latest: float) -> float:
        """For a cue. All are drawn before the play, so a later day's must not use up the dice of the first days."""
        dice = self.dice if day < FIRST_DAYS else self._later_dice
        return dice.uniform(earliest, latest)

    def nightly(self, hour: float, action: Action, dropped: tuple[int, ...] = ()) -> None:
        for day in self.days:
            if day not in dropped:
                late = self.hour(day, *LATE_HOURS)
                self.at(self.time(day, hour + late), action)

    def plant(self, kind: str, subject: str, ended: bool) -> None:
        self.incidents.append(Incident(kind, subject, ended))

    def noisy(self, value: float, spread: float = 0.04) -> float:
        deviations = self.dice.gauss(0, 1)
        deviations = max(-MAX_DEVIATIONS, min(MAX_DEVIATIONS, deviations))
        return value * (1 + spread * deviations)

    def play(self) -> None:
        while self._cues:
            cue = heapq.heappop(self._cues)
            cue.action(cue.at)
