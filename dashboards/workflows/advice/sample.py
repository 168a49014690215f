"""The runs to replay: the newest green ones that did the work, since the workflow last changed its shape."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F

from dashboards.paths.changes import Stopped, Traffic
from dashboards.paths.critical import end_of
from dashboards.paths.names import summary_name
from dashboards.paths.plays import GreenRun, Play, plays_of
from dashboards.paths.reshaping import since_last_reshaped
from dashboards.paths.simulation import Rival
from dashboards.workflows import packing
from dashboards.workflows.critical import shortcuts_of
from dashboards.workflows.facts import FAILED
from dashboards.workflows.figures import did_the_work
from dashboards.workflows.models import WorkflowDay
from ingest.models import Job, Run
from ingest.results.legs import Legs

WINDOW = timedelta(days=28)  # before the newest green run, as the fleets' is
MAX_RUNS = 100
MAX_JOBS = 5000  # of those runs
MAX_RIVALS = 15_000  # every replay takes time in proportion
WARM_UP = timedelta(hours=12)  # so that the first run meets the queue that it met


class Row(NamedTuple):
    id: int
    run_id: int
    name: str
    conclusion: str
    created_at: datetime
    started_at: datetime | None
    completed_at: datetime | None
    is_copy: bool
    wait_s: int | None
    duration_s: int | None
    pool: str
    workflow_id: int


def _rows(most: int, **lookup: object) -> list[Row]:
    """Newest first."""
    jobs = Job.objects.filter(is_copy=False, completed_at__isnull=False, **lookup)
    newest = jobs.annotate(workflow_id=F("run__workflow_id")).order_by("-created_at", "id")
    return list(map(Row._make, newest.values_list(*Row._fields)[:most]))


def _worked_run_ids(workflow_id: int) -> list[int]:
    days = WorkflowDay.objects.filter(workflow_id=workflow_id, passed__gt=0).order_by("-day")
    newest = list(days.values_list("day", "stretches")[: WINDOW.days])
    within = [stretches for day, stretches in newest if day > newest[0][0] - WINDOW]
    stretches = packing.unpack_all(reversed(within), packing.STRETCH)
    worked = stretches["run"][did_the_work(stretches["shape"], shortcuts_of(workflow_id))]
    return list(dict.fromkeys(worked.tolist()))[-2 * MAX_RUNS :]


def green_plays(workflow_id: int, legs: Legs) -> list[Play]:
    """Oldest first."""
    runs = Run.objects.filter(pk__in=_worked_run_ids(workflow_id), attempt=1).order_by("-created_at", "-id")
    created = dict(runs.values_list("id", "created_at")[:MAX_RUNS])
    rows = _rows(MAX_JOBS, run_id__in=list(created))

    jobs = defaultdict(list)
    for row in rows:
        jobs[row.run_id].append(row)
    if len(rows) == MAX_JOBS:  # a run that began before the oldest row may have lost some
        jobs = defaultdict(list, {key: each for key, each in jobs.items() if created[key] > rows[-1].created_at})

    green = [GreenRun(run_id, at, jobs[run_id]) for run_id, at in reversed(created.items())]
    return since_last_reshaped(plays_of(green, lambda name: legs.name(workflow_id, name)))


def traffic_around(workflow_id: int, plays: Sequence[Play], pools: Sequence[str], legs: Legs) -> Traffic:
    """Where the pools are too busy to replay whole, the older runs are left out."""
    span = (plays[0].begun_at - WARM_UP, max(play.ended_at for play in plays))
    rows = _rows(MAX_RIVALS, pool__in=pools, created_at__range=span)
    if len(rows) == MAX_RIVALS:
        plays = [play for play in plays if play.begun_at > rows[-1].created_at]

    played = {task.job_id for play in plays for task in play.tasks}
    others = [row for row in reversed(rows) if row.id not in played and _asked_for_runner(row)]
    rivals = [_rival(row, _name(row, legs) if row.workflow_id == workflow_id else "") for row in others]
    return Traffic(plays, rivals, _stopped_runs(workflow_id, span, legs))


def _name(row: Row, legs: Legs) -> str:
    return summary_name(legs.name(row.workflow_id, row.name))


def _asked_for_runner(row: Row) -> bool:
    return row.wait_s is not None or row.conclusion == "cancelled"


def _rival(row: Row, name: str) -> Rival:
    created = row.created_at.timestamp()
    if row.wait_s is not None:
        return Rival(created, row.pool, row.duration_s or 0, name)
    gave_up_at = end_of(row).timestamp()
    return Rival(created, row.pool, gave_up_at - created, name, gave_up_at)


def _stopped_runs(workflow_id: int, span: tuple[datetime, datetime], legs: Legs) -> list[Stopped]:
    red = Run.objects.filter(workflow_id=workflow_id, created_at__range=span, conclusion__in=FAILED)
    run_ids = list(red.order_by("-created_at", "-id").values_list("id", flat=True)[: 3 * MAX_RUNS])

    jobs = defaultdict(list)
    for row in _rows(2 * MAX_JOBS, run_id__in=run_ids, attempt=1):
        if row.conclusion != "skipped":
            jobs[row.run_id].append(row)
    return [
        Stopped(
            ran=frozenset(_name(row, legs) for row in rows),
            failed={_name(row, legs): row.created_at.timestamp() for row in rows if row.conclusion in FAILED},
        )
        for rows in jobs.values()
    ]
