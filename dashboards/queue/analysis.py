from collections.abc import Iterator

from dashboards.kit.rollups import changed_days
from dashboards.queue import fleets, health, now
from dashboards.queue.rollup import roll_up
from ingest.work import Change, Owed, Priority, Task, kind, on_change, owe


@on_change
def _owed(change: Change) -> Iterator[Owed]:
    if change.days:
        yield roll_up_days.owed(change.repository_id, change.repository_id, Priority.ROLL_UP, parts=change.days)
    if change.polled or change.days:
        yield watch_pools.owed(change.repository_id, change.repository_id, Priority.CONCLUSION)


@kind("queue-days")
def roll_up_days(task: Task) -> None:
    repository = task.repository()
    for day, jobs in changed_days(task):
        roll_up(repository, day, jobs)
    owe(study_machines.owed("all", None, Priority.ANALYSIS))


@kind("machines", slow=True)
def study_machines(_task: Task) -> None:
    """Across repositories, since they share machines."""
    names = health.long_lived()
    health.rebuild(names)
    fleets.rebuild(names)


@kind("pools")
def watch_pools(task: Task) -> None:
    now.publish_findings(task.repository())
