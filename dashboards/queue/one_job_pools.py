"""The pools whose machines cannot be judged, since each runner takes one job and no rule says where it stood."""

from collections import Counter
from collections.abc import Collection

from django.db.models import Sum

from dashboards.kit.scope import Scope
from dashboards.queue.machine_days import LONG_LIVED_JOBS
from dashboards.queue.models import PoolDay, RunnerDay
from dashboards.queue.pools import Pools
from dashboards.queue.shapes import PoolWithoutNodes
from ingest.models.base import batches

FEWEST_RUNNERS = 5  # fewer may be new machines, which have yet to take their next jobs


def pools_without_nodes(scope: Scope) -> list[PoolWithoutNodes]:
    """Largest first. A quiet machine also takes one job in a day, so one of each day's runners is looked up."""
    pools = Pools(scope)
    days = PoolDay.objects.filter(**scope.days, lone_runners__gt=0).order_by("day", "pool", "repository_id")
    rows = days.values_list("pool", "lone_runners", "lone_runner", named=True)
    jobs_taken = _jobs_taken({row.lone_runner for row in rows})

    seen_once: Counter[str] = Counter()
    seen_again: Counter[str] = Counter()
    runners: Counter[str] = Counter()
    examples = {}
    for row in rows:
        name = pools.of(row.pool).name
        jobs = jobs_taken[row.lone_runner]
        if jobs > 1:
            seen_again[name] += row.lone_runners
        else:
            seen_once[name] += row.lone_runners
            examples[name] = row.lone_runner
        if jobs < LONG_LIVED_JOBS:
            runners[name] += row.lone_runners

    return [
        PoolWithoutNodes(pool=name, runners=count, example=examples[name])
        for name, count in runners.most_common()
        if count >= FEWEST_RUNNERS and seen_once[name] > seen_again[name]
    ]


def _jobs_taken(runners: Collection[str]) -> Counter[str]:
    """In all stored history, and in any pool."""
    taken: Counter[str] = Counter()
    for batch in batches(sorted(runners)):
        taken.update(dict(RunnerDay.objects.filter(runner__in=batch).values_list("runner").annotate(Sum("jobs"))))
    return taken
