"""The queue's steps in the pipeline."""

from dashboards.events import RunnerDaysChanged
from dashboards.kit.rollups import changed_days
from dashboards.queue import findings, fleets, health
from dashboards.queue.rollup import roll_up
from ingest.work.keys import Everything, RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit


def roll_up_days(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    for day, jobs in changed_days(task):
        roll_up(repository, day, jobs)
    emit(RunnerDaysChanged())


def study_machines(_task: Task[Everything]) -> None:
    """Across repositories, since they share machines."""
    names = health.long_lived()
    health.rebuild(names)
    fleets.rebuild(names)


def watch_pools(task: Task[RepositoryKey]) -> None:
    findings.publish_for_pools(task.repository())
