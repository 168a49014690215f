"""The pools whose machines cannot be judged, since each runner takes one job and no rule says where it stood."""

from collections import Counter

from dashboards.kit.scope import Scope
from dashboards.queue.models import PoolDay, Runner
from dashboards.queue.pools import Pools
from dashboards.queue.shapes import PoolWithoutNodes

FEWEST_RUNNERS = 5  # fewer may be new machines, which have yet to take their next jobs


def pools_without_nodes(scope: Scope) -> list[PoolWithoutNodes]:
    """Largest first. A quiet machine also takes one job in a day, so one of each day's runners is looked up."""
    long_lived = set(Runner.objects.values_list("name", flat=True))
    pools = Pools(scope)
    days = PoolDay.objects.filter(**scope.days, lone_runners__gt=0).order_by("day", "pool", "repository_id")

    runners: Counter[str] = Counter()
    examples = {}
    for raw_name, count, example in days.values_list("pool", "lone_runners", "lone_runner"):
        if example not in long_lived:
            name = pools.of(raw_name).name
            runners[name] += count
            examples[name] = example

    return [
        PoolWithoutNodes(pool=name, runners=count, example=examples[name])
        for name, count in runners.most_common()
        if count >= FEWEST_RUNNERS
    ]
