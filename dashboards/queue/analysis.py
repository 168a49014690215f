"""The queue's steps in the pipeline."""

from datetime import timedelta

from django.utils import timezone

from dashboards.events import FleetsReplayed, MachinesStudied, RunnerDaysChanged
from dashboards.kinds import ADVISE, REPLAY_FLEETS
from dashboards.kit.rollups import changed_days
from dashboards.queue import findings, fleets, health
from dashboards.queue.rollup import roll_up
from ingest.errors import NotYet
from ingest.work.keys import Everything, RepositoryKey
from ingest.work.queue import pending
from ingest.work.types import Lane, Task
from ingest.work.wiring import emit

GIVE_WAY_FOR = timedelta(seconds=0.1)
MAX_GIVING_WAY = 50  # times in a row, so that a busy worker still gets to it


def roll_up_days(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    for day, jobs in changed_days(task):
        roll_up(repository, day, jobs)
    emit(RunnerDaysChanged())


def study_machines(_task: Task[Everything]) -> None:
    """Across repositories, since they share machines."""
    health.rebuild()
    emit(MachinesStudied())


def replay_fleets(task: Task[Everything]) -> None:
    """It can take seconds and makes no finding, so the work that may make one goes first."""
    now = timezone.now()
    ready = pending().filter(priority__range=Lane.ANALYSIS.value, due_at__lte=now, leased_until__lte=now)
    if task.waits < MAX_GIVING_WAY and ready.exclude(kind__in=[REPLAY_FLEETS.name, ADVISE.name]).exists():
        raise NotYet(GIVE_WAY_FOR, essential=True)
    fleets.rebuild()
    emit(FleetsReplayed())


def watch_pools(task: Task[RepositoryKey]) -> None:
    findings.publish_for_pools(task.repository())
