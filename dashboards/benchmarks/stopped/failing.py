"""Series that get no points because their workflow keeps failing. That is the workflow's problem, but not steady."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from dashboards.benchmarks.models import Trend
from dashboards.benchmarks.stopped.rules import LEAST_MISSES
from ingest.models import Run
from ingest.models.base import batches

MAX_RUNS = 100
_FAILED = ("failure", "timed_out", "startup_failure")


class Failing(NamedTuple):
    runs: int  # the newest in a row, and MAX_RUNS at most
    newest_run_id: int


def failing_since(trends: Sequence[Trend]) -> dict[int, Failing]:
    """By the series' id. Only runs of the event that last measured it count."""
    events: dict[int, str] = {}
    for batch in batches(sorted({trend.last_run_id for trend in trends if trend.last_run_id})):
        events.update(Run.objects.filter(pk__in=batch).values_list("pk", "event"))

    by_source = defaultdict(list)
    for trend in trends:
        if trend.last_run_id in events:
            by_source[trend.workflow_id, events[trend.last_run_id]].append(trend)

    found = {}
    for (workflow_id, event), own in by_source.items():
        alike = Run.objects.filter(workflow_id=workflow_id or 0, event=event, on_default=True, status="completed")
        later = alike.filter(created_at__gt=min(trend.last_at for trend in own), conclusion__in=["success", *_FAILED])
        newest = later.order_by("-created_at", "-pk").values_list("pk", "created_at", "conclusion", named=True)
        streak = list(takewhile(lambda run: run.conclusion in _FAILED, newest[:MAX_RUNS]))
        for trend in own:
            runs = sum(run.created_at > trend.last_at for run in streak)
            if runs >= LEAST_MISSES:
                found[trend.pk] = Failing(runs, streak[0].pk)
    return found
