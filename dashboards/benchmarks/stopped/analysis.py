"""Looking for the series of a workflow that its runs no longer report."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Max
from django.utils import timezone

from dashboards.benchmarks.models import Stop, Trend
from dashboards.benchmarks.stopped import findings
from dashboards.benchmarks.stopped.chances import Chance, Chances
from dashboards.benchmarks.stopped.rules import LEAST_MISSES, LEAST_REPORTS, misses_needed, successor_of
from ingest.errors import NotYet
from ingest.events import SeriesChanged
from ingest.models import Job, Measurement, Run, Series, Workflow
from ingest.models.base import batches
from ingest.work.keys import WorkflowKey
from ingest.work.types import Task
from ingest.work.wiring import emit

LOOKS_BACK = timedelta(days=120)  # enough for a job that runs every few weeks
MAX_ENDINGS = 50  # the newest, each of one job in one run
FIRST_LOOK_AGAIN = timedelta(seconds=2)  # it doubles with each wait
MAX_DOUBLINGS = 8
ESSENTIAL_WAITS = 3  # a longer wait is for a backfill, and must not hold up the first summary

_VERDICT = ("last_at", "run_id", "job_id", "noticed_at", "misses", "successor_id")


def watch_series(task: Task[WorkflowKey]) -> None:
    workflow = Workflow.objects.filter(pk=task.key.workflow_id).first()
    if not workflow:
        return

    stored = Stop.objects.filter(workflow_id=workflow.pk).in_bulk()
    unmoved = Stop.objects.filter(workflow_id=workflow.pk, last_at=F("series__trend__last_at"))
    stops = unmoved.in_bulk()  # those that are not looked at stand until their series has a new point
    is_waiting = False
    for (run, job_name), trends in _endings(workflow).items():
        chances = Chances(run, job_name)
        found = {stop.pk: stop for stop in _stops_among(trends, chances)}
        known = {trend.pk for trend in trends if trend.pk in stops}
        if (found or known) and chances.is_more_coming():
            is_waiting = True
        else:
            stops = {pk: stop for pk, stop in stops.items() if pk not in known} | found

    with transaction.atomic():
        _save(workflow, stored, stops)
        findings.publish_for(workflow)
    if is_waiting:
        delay = FIRST_LOOK_AGAIN * 2 ** min(task.waits, MAX_DOUBLINGS)
        raise NotYet(delay, essential=task.waits < ESSENTIAL_WAITS)


def _endings(workflow: Workflow) -> dict[tuple[Run, str], list[Trend]]:
    """The series that enough runs have gone without, by the run and the job that last measured them."""
    runs = Run.objects.filter(workflow=workflow, on_default=True, status="completed").order_by("-created_at")
    edge = runs.values_list("created_at", flat=True)[LEAST_MISSES - 1 : LEAST_MISSES].first()
    if not edge:
        return {}

    trends = Trend.objects.filter(workflow_id=workflow.pk, points__gte=LEAST_REPORTS)
    behind = trends.filter(last_at__lt=edge, last_at__gte=timezone.now() - LOOKS_BACK)
    by_ending = defaultdict(list)
    for trend in behind.select_related("series").defer("spark", "machines").order_by("-last_at", "pk"):
        by_ending[trend.last_run_id, trend.last_job_id].append(trend)

    # Runs of another event may never measure them, and such series must not crowd out the rest.
    last_runs = Run.objects.in_bulk({run_id for run_id, _ in by_ending})
    edges = {
        event: runs.filter(event=event).values_list("created_at", flat=True)[LEAST_MISSES - 1 : LEAST_MISSES].first()
        for event in {run.event for run in last_runs.values()}
    }
    endings: dict[tuple[Run, str], list[Trend]] = defaultdict(list)
    for (run_id, job_id), own in by_ending.items():
        run = last_runs.get(run_id)
        if run and run.created_at < (edges[run.event] or run.created_at) and len(endings) < MAX_ENDINGS:
            job_name = Job.objects.filter(pk=job_id or 0).values_list("name", flat=True).first()
            endings[run, job_name or ""] += own
    return endings


def _stops_among(trends: Sequence[Trend], chances: Chances) -> list[Stop]:
    if len(chances.after) < LEAST_MISSES:
        return []

    runs_of = defaultdict(set)
    last_at: dict[int, datetime] = {}  # a trend may be behind its measurements
    for batch in batches([trend.pk for trend in trends]):
        measured = Measurement.objects.filter(series__in=batch, on_default=True, at__gte=chances.runs[0].created_at)
        last_at |= dict(measured.values_list("series_id").annotate(Max("at")))
        for series_id, run_id in measured.values_list("series_id", "run_id"):
            runs_of[series_id].add(run_id)

    stops = []
    newcomers = _newcomers(chances)
    for trend in trends:
        needed = misses_needed([chance.run.pk in runs_of[trend.pk] for chance in chances.before])
        if needed and len(chances.after) >= needed and last_at.get(trend.pk) == trend.last_at:
            deciding = chances.after[needed - 1]
            successor = successor_of(trend.series, trend.last_value, newcomers)
            stop = Stop(
                series=trend.series,
                workflow_id=chances.last.workflow_id,
                last_at=trend.last_at,
                last_run_id=chances.last.pk,
                run_id=chances.after[0].run.pk,
                job_id=_job_in(chances.after[0], trend),
                noticed_at=deciding.run.updated_at,
                misses=needed,
                successor_id=successor.pk if successor else None,
            )
            stops.append(stop)
    return stops


def _job_in(chance: Chance, trend: Trend) -> int | None:
    return chance.jobs[0].pk if trend.last_job_id else None


def _newcomers(chances: Chances) -> list[tuple[Series, float | None]]:
    """What the job measured in the first runs without them, that the last run with them did not."""
    first = chances.after[:LEAST_MISSES]
    loose_ids = [-pk for chance in first for pk in chance.run.files.filter(job=None).values_list("pk", flat=True)]
    owners = [*(job.pk for chance in first for job in chance.jobs), *loose_ids]

    values: dict[int, float | None] = {}
    for batch in batches(owners):
        values |= dict(Measurement.objects.filter(owner__in=batch).order_by("at").values_list("series_id", "value"))

    newcomers = []
    for batch in batches(sorted(values)):
        beside = Measurement.objects.filter(series__in=batch, at=chances.last.created_at, run_id=chances.last.pk)
        others = Series.objects.filter(pk__in=batch).exclude(pk__in=beside.values("series_id")).order_by("pk")
        newcomers += [(series, values[series.pk]) for series in others]
    return newcomers


def _save(workflow: Workflow, stored: dict[int, Stop], stops: dict[int, Stop]) -> None:
    def verdict(stop: Stop | None) -> list[object]:
        return [getattr(stop, name, None) for name in _VERDICT]

    changed = {pk for pk in stored.keys() | stops.keys() if verdict(stored.get(pk)) != verdict(stops.get(pk))}
    for batch in batches(sorted(changed)):
        Stop.objects.filter(pk__in=batch).delete()
    Stop.objects.bulk_create(stops[pk] for pk in sorted(changed & stops.keys()))
    if changed:
        emit(SeriesChanged(workflow.repository_id, changed))  # for their status
