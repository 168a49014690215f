"""The jobs behind a figure of the Waste page. The roll-ups name them, so the list cannot differ from the figure."""

from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum
from django.http import HttpRequest

from dashboards.kit.pages import Page, find, page
from dashboards.kit.reports import Filters, Paging
from dashboards.kit.scope import Scope, whole_number
from dashboards.kit.tables import MAX_CSV_ROWS, Table, paging
from dashboards.queue import job_ids
from dashboards.queue.gap_words import WORDS
from dashboards.queue.models import GapDay, WasteDay, WasteKind
from dashboards.queue.waste import WASTE_TITLES
from dashboards.queue.waste_report import days_of
from dashboards.queue.waste_shapes import LOST
from dashboards.runs.job_list import MAX_SORTED, job_rows
from dashboards.runs.tables import JOB_LIST_COLUMNS
from ingest.errors import UserError
from ingest.models import Job, Workflow
from ingest.models.base import batches


class WasteFilters(Filters):
    kind: str = ""
    gap: str = ""  # in place of a kind
    pool: str = ""
    workflow_id: str = ""  # names one offender, together with the next two, which may be empty
    job: str = ""
    step: str = ""


class _Figure(NamedTuple):
    title: str
    days: QuerySet[Any]  # of the roll-up that it sums
    workflow: str = ""


def _figure(scope: Scope, filters: WasteFilters) -> _Figure:
    within = days_of(scope, filters.pool)
    if filters.gap:
        if filters.gap not in WORDS:
            raise UserError(f"{filters.gap[:40]!r} is no gap; use one of {', '.join(WORDS)}.")
        return _Figure(WORDS[filters.gap].title, GapDay.objects.filter(**within, gap=filters.gap))

    days = WasteDay.objects.filter(**within)
    if filters.kind in (LOST, ""):
        return _Figure("Jobs that bought nothing", days.exclude(kind=WasteKind.SETUP))
    if filters.kind not in WASTE_TITLES:
        raise UserError(f"{filters.kind[:40]!r} is no kind of waste; use one of {', '.join(WASTE_TITLES)}.")

    figure = _Figure(WASTE_TITLES[filters.kind], days.filter(kind=filters.kind))
    if not filters.workflow_id:
        return figure
    workflow = find(scope, Workflow.objects.all(), pk=whole_number(filters.workflow_id, "The workflow"))
    of_offender = figure.days.filter(workflow=workflow, job=filters.job, step=filters.step)
    return _Figure(figure.title, of_offender, workflow.name)


def _newest_ids(days: QuerySet[Any], most: int) -> tuple[list[int], int]:
    """And the number of all. Only the days that are needed are unpacked."""
    counted = 0
    needed = []
    for day, jobs in days.values_list("day").annotate(Sum("jobs")).order_by("-day"):
        if counted < most:
            needed.append(day)
        counted += jobs
    if not needed:
        return [], 0

    packed = days.filter(day__gte=needed[-1]).values_list("job_ids", flat=True)
    return sorted(job_ids.unpack(b"".join(packed)), reverse=True)[:most], counted


def _sort_keys(ids: list[int], asked: Paging) -> list[dict[str, Any]]:
    """Of those that are still stored and match the search, newest first."""
    keys: list[dict[str, Any]] = []
    for batch in batches(ids):
        jobs = Job.objects.filter(pk__in=batch).order_by("-id")
        if asked.search:
            jobs = jobs.filter(name__icontains=asked.search)
        keys.extend(jobs.values("id", asked.sort_key or "id"))
    return keys


@page("queue")
def list_waste_jobs(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, JOB_LIST_COLUMNS)
    filters = WasteFilters.of(scope)
    figure = _figure(scope, filters)
    most = MAX_CSV_ROWS if "csv" in request.GET else MAX_SORTED

    ids, counted = _newest_ids(figure.days, most)
    keys = _sort_keys(ids, asked)
    rows = job_rows([key["id"] for key in asked.of_list(keys)])

    context = {
        "table": Table(request, asked, JOB_LIST_COLUMNS, rows, len(keys), "No stored job matches."),
        "chosen": filters,
        "workflow": figure.workflow,
        "counted": counted,
        "cut_at": most if counted > most else None,
        "pruned": 0 if asked.search else min(counted, most) - len(keys),
    }
    return Page("runs/waste_jobs.html", figure.title, context)
