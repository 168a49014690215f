"""Runs as a replay plays them: which jobs wait for which, and for how long. Times are seconds since the epoch."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from dashboards.paths.critical import Order, Timed, end_of
from dashboards.paths.names import summary_name


class Pooled(Timed, Protocol):
    @property
    def pool(self) -> str: ...


class Task(NamedTuple):
    """A job, or a part of one that was split."""

    job_id: int
    name: str  # as a summary has it
    leg: str  # which its shards share, and other versions do not
    pool: str
    held_s: float  # from the end of what it needs until GitHub created it
    wait_s: float
    run_s: float


class Gate(NamedTuple):
    """Jobs that are created once the same others have ended."""

    needs: frozenset[int]  # by their ids
    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class Play:
    run_id: int
    begun: float
    measured_s: float
    gates: tuple[Gate, ...]

    @property
    def begun_at(self) -> datetime:
        return datetime.fromtimestamp(self.begun, UTC)

    @property
    def ended_at(self) -> datetime:
        return datetime.fromtimestamp(self.begun + self.measured_s, UTC)

    @property
    def tasks(self) -> Iterator[Task]:
        for gate in self.gates:
            yield from gate.tasks


class GreenRun(NamedTuple):
    id: int
    created_at: datetime
    jobs: Sequence[Pooled]  # of its one attempt


class _Wave(NamedTuple):
    """Jobs of one run that the same job let go."""

    trigger: Pooled | None
    jobs: list[Pooled]
    ended: list[Pooled]  # before they were created
    are_watchers: bool


def plays_of(runs: Sequence[GreenRun], leg_of: Callable[[str], str]) -> list[Play]:
    """A job is taken to need all that had ended before it, unless some run shows it going ahead without them.

    So it may be given more needs than it has, which makes a change look less useful, never more.
    """
    orders = [Order(run.jobs) for run in runs]
    waves = [_waves(order) for order in orders]

    not_needed: dict[str, set[str]] = defaultdict(set)
    for order, waves_of_run in zip(orders, waves, strict=True):
        for wave in waves_of_run:
            ended_ids = {job.id for job in wave.ended}
            going = {summary_name(job.name) for job in order.jobs if job.id not in ended_ids}
            for name in {summary_name(job.name) for job in wave.jobs}:
                not_needed[name] |= going

    plays = []
    for run, order, waves_of_run in zip(runs, orders, waves, strict=True):
        if order.jobs:
            gates = tuple(_gate(wave, run.created_at, not_needed, leg_of) for wave in waves_of_run)
            measured = end_of(order.jobs[-1]) - run.created_at
            plays.append(Play(run.id, run.created_at.timestamp(), measured.total_seconds(), gates))
    return plays


def _waves(order: Order[Pooled]) -> list[_Wave]:
    places = {job.id: place for place, job in enumerate(order.jobs)}
    waves: dict[tuple[int | None, bool], _Wave] = {}
    for job in order.jobs:
        trigger = order.before(job)
        is_watcher = order.watched_by(job) is not None
        key = (trigger.id if trigger else None, is_watcher)
        if key not in waves:
            ended = order.jobs[: places[trigger.id] + 1] if trigger else []
            waves[key] = _Wave(trigger, [], ended, is_watcher)
        waves[key].jobs.append(job)
    return list(waves.values())


def _gate(wave: _Wave, begun: datetime, not_needed: dict[str, set[str]], leg_of: Callable[[str], str]) -> Gate:
    never_needed = set.intersection(*(not_needed[summary_name(job.name)] for job in wave.jobs))
    needs = {job.id for job in wave.ended if summary_name(job.name) not in never_needed}
    opened = begun
    if wave.trigger:
        needs.add(wave.trigger.id)
        opened = end_of(wave.trigger)

    in_order = sorted(wave.jobs, key=lambda job: (job.created_at, job.started_at or job.created_at, job.id))
    return Gate(frozenset(needs), tuple(_task(job, opened, wave.are_watchers, leg_of) for job in in_order))


def _task(job: Pooled, opened: datetime, is_watcher: bool, leg_of: Callable[[str], str]) -> Task:
    leg = leg_of(job.name)
    task = Task(job.id, summary_name(leg), leg, job.pool, held_s=0, wait_s=0, run_s=0)
    if is_watcher:
        return task._replace(pool="", run_s=(end_of(job) - opened).total_seconds())

    started = min(end_of(job), max(job.created_at, job.started_at or job.created_at))
    return task._replace(
        held_s=max(0, (job.created_at - opened).total_seconds()),
        wait_s=(started - job.created_at).total_seconds(),
        run_s=(end_of(job) - started).total_seconds(),
    )
