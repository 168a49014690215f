"""Runs that another run started. GitHub lists them on the default branch's head, even if a pull request's run did."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet

from dashboards.branch.rows import Line
from dashboards.branch.terms import Trigger
from ingest.models import Run, Workflow

CHAINED = "workflow_run"
STARTS_WITHIN = timedelta(minutes=10)  # of the end of the run that starts it
LONGEST_RUN = timedelta(days=1)
RECENT = timedelta(days=14)
RECENT_RUNS = 5
# It is asked twice for each run, and the ORM takes longer to build it than the database to answer.
_OF_ACTOR = """
    SELECT id FROM ingest_run WHERE repository_id = %s AND created_at BETWEEN %s AND %s AND event = %s AND actor = %s
"""
_ENDS = ("success", "failure", "timed_out", "startup_failure")


def follows_a_push(run: Run) -> bool:
    """It has the actor of the run that started it, so all that this actor had going must be its commit's push."""
    if run.event != CHAINED or run.head_repository_id != run.repository_id or run.tested_sha not in ("", run.sha):
        return False

    going = Run.objects.filter(
        repository_id=run.repository_id,
        actor=run.actor,
        created_at__range=(run.created_at - LONGEST_RUN, run.created_at),
        updated_at__gte=run.created_at - STARTS_WITHIN,
    )
    origins = going.exclude(event=CHAINED).values_list("event", "branch", "sha")
    return set(origins) == {(Trigger.PUSH, run.branch, run.sha)}


def may_have_started(run: Run) -> list[int]:
    """The ids of the runs for which it bears on `follows_a_push`."""
    end = min(run.updated_at + STARTS_WITHIN, run.created_at + LONGEST_RUN)
    stored_times = map(connection.ops.adapt_datetimefield_value, (run.created_at, end))
    return [each.pk for each in Run.objects.raw(_OF_ACTOR, [run.repository_id, *stored_times, CHAINED, run.actor])]


def failing_untied(line: Line, workflow_ids: Collection[int], now: datetime) -> dict[int, tuple[int, int]]:
    """By workflow: how many of its latest runs failed without being counted, and of how many."""
    has_any = Exists(_recent(now).filter(workflow=OuterRef("pk")))
    workflows = Workflow.objects.filter(has_any, repository_id=line.repository_id, pk__in=workflow_ids)
    failing = {}
    for pk in sorted(workflows.values_list("pk", flat=True)):
        runs = _recent(now).filter(workflow_id=pk, branch=line.branch, conclusion__in=_ENDS)
        latest = runs.order_by("-created_at").values_list("conclusion", "on_branch")[:RECENT_RUNS]
        failed = [conclusion != "success" and row is None for conclusion, row in latest]
        if failed and (failed[0] or 2 * sum(failed) > len(failed)):
            failing[pk] = (sum(failed), len(failed))
    return failing


def _recent(now: datetime) -> QuerySet[Run]:
    return Run.objects.filter(event=CHAINED, created_at__gte=now - RECENT)
