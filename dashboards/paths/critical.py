"""The chain of jobs that decided when a run ended.

GitHub does not say what a job needs. But it creates a job only once those have ended, so the times tell.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, Protocol, TypeVar

from dashboards.paths.names import is_named_for_waiting

CLOCK_SLACK = timedelta(seconds=2)  # a job can be created just before the end of the one that it needs
WAVE_GAP = timedelta(seconds=3)  # GitHub creates the jobs of a large matrix one by one, about two a second
POLL_INTERVAL = timedelta(minutes=2)  # within which a job that only watches the others sees their end


class Timed(Protocol):
    @property
    def id(self) -> int: ...

    @property
    def name(self) -> str: ...

    @property
    def created_at(self) -> datetime: ...

    @property
    def started_at(self) -> datetime | None: ...

    @property
    def completed_at(self) -> datetime | None: ...

    @property
    def conclusion(self) -> str: ...

    @property
    def is_copy(self) -> bool: ...

    @property
    def wait_s(self) -> int | None: ...


J = TypeVar("J", bound=Timed)


@dataclass(frozen=True)
class Stretch(Generic[J]):
    """One job's part of the path. It begins where the one before it ends."""

    job: J
    held_s: float  # before GitHub created the job, as under a concurrency group
    waited_s: float  # for a runner
    ran_s: float

    @property
    def seconds(self) -> float:
        return self.held_s + self.waited_s + self.ran_s


def end_of(job: Timed) -> datetime:
    return max(job.created_at, job.completed_at or job.created_at)


def took_part(job: Timed) -> bool:
    return job.completed_at is not None and not job.is_copy and job.conclusion != "skipped"


class Order(Generic[J]):
    """Which job of one attempt waited for which."""

    def __init__(self, jobs: Sequence[J]) -> None:
        self.jobs = sorted(filter(took_part, jobs), key=lambda job: (end_of(job), job.created_at, job.id))
        self._ends = [end_of(job) for job in self.jobs]
        self._places = {job.id: place for place, job in enumerate(self.jobs)}
        self._waves = _waves(jobs)

    def released_at(self, job: J) -> datetime:
        """When GitHub began to create the jobs that came with this one."""
        return self._waves[job.id]

    def before(self, job: J) -> J | None:
        """The job whose end let this one go on."""
        return self.watched_by(job) or self._last_needed_by(job)

    def watched_by(self, job: J) -> J | None:
        """A job that polls the others ends last, and holds nothing up."""
        place = self._places.get(job.id)
        if not place or not is_named_for_waiting(job.name):
            return None

        other = self.jobs[place - 1]
        saw_it_end = (job.started_at or job.created_at) < end_of(other) and end_of(job) - end_of(other) < POLL_INTERVAL
        return other if saw_it_end else None

    def _last_needed_by(self, job: J) -> J | None:
        released_at = self.released_at(job)
        ended = bisect_right(self._ends, job.created_at + CLOCK_SLACK)
        for place in reversed(range(min(ended, self._places.get(job.id, ended)))):
            # One that came in the same wave was created without it.
            if self.released_at(self.jobs[place]) < released_at:
                return self.jobs[place]
        return None


def _waves(jobs: Sequence[Timed]) -> dict[int, datetime]:
    """By job. A copy's time of creation means nothing."""
    waves: dict[int, datetime] = {}
    previous = None
    for job in sorted((job for job in jobs if not job.is_copy), key=lambda job: job.created_at):
        if previous and job.created_at - previous.created_at <= WAVE_GAP:
            waves[job.id] = waves[previous.id]
        else:
            waves[job.id] = job.created_at
        previous = job
    return waves


def critical_path(jobs: Sequence[J], begun: datetime, last: J | None = None) -> list[Stretch[J]]:
    """Of one attempt's jobs, in order. The stretches fill the time from `begun` to the end of `last`.

    By default that is the job that ended last.
    """
    order = Order(jobs)
    job = last if last and took_part(last) else None
    if last is None and order.jobs:
        job = order.jobs[-1]

    chain = []
    while job:
        chain.append(job)
        job = order.before(job)

    path = []
    reached = begun
    for job in reversed(chain):
        path.append(_stretch(job, reached))
        reached = max(reached, end_of(job))
    return path


def _stretch(job: J, start: datetime) -> Stretch[J]:
    end = max(start, end_of(job))
    created = min(end, max(start, job.created_at))
    picked_up = end if job.wait_s is None else min(end, max(created, job.started_at or created))
    return Stretch(
        job,
        held_s=(created - start).total_seconds(),
        waited_s=(picked_up - created).total_seconds(),
        ran_s=(end - picked_up).total_seconds(),
    )
