"""Series that get no points because their workflow keeps failing. That is the workflow's problem, but not steady."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Count, OuterRef, Subquery
from django.db.models.functions import Coalesce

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
    by_run = {}
    for batch in batches(sorted({trend.last_run_id for trend in trends if trend.last_run_id})):
        by_run.update(_streaks_after(batch))
    return {trend.pk: by_run[trend.last_run_id] for trend in trends if trend.last_run_id in by_run}


def _streaks_after(run_ids: Sequence[int]) -> dict[int, Failing]:
    """In one query, however many workflows the runs are of."""
    alike = Run.objects.filter(
        workflow_id=OuterRef("workflow_id"), event=OuterRef("event"), on_default=True, status="completed"
    ).order_by("-created_at", "-pk")
    passes = alike.filter(created_at__gt=OuterRef("created_at"), conclusion="success")
    streak = alike.filter(created_at__gt=OuterRef("since"), conclusion__in=_FAILED)
    length = streak.order_by().values("workflow_id").annotate(length=Count("pk")).values("length")

    runs = Run.objects.filter(pk__in=run_ids).alias(
        since=Coalesce(Subquery(passes.values("created_at")[:1]), "created_at")
    )
    rows = runs.annotate(length=Subquery(length), newest=Subquery(streak.values("pk")[:1]))
    return {
        row.pk: Failing(min(row.length, MAX_RUNS), row.newest)
        for row in rows.values_list("pk", "length", "newest", named=True)
        if (row.length or 0) >= LEAST_MISSES
    }
