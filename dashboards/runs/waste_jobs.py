"""The jobs behind a figure of the Waste page. The roll-ups name them, so the list cannot differ from the figure."""

from dataclasses import replace
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest

from dashboards.kit.pages import Page, find, page
from dashboards.kit.reports import Filters, Paging
from dashboards.kit.scope import Scope, whole_number
from dashboards.kit.tables import Table, paging
from dashboards.queue import job_ids
from dashboards.queue.gap_words import WORDS
from dashboards.queue.models import GapDay, WasteDay, WasteKind
from dashboards.queue.pruned import pruned_before
from dashboards.queue.waste import WASTE_TITLES
from dashboards.queue.waste_report import days_of
from dashboards.queue.waste_shapes import LOST
from dashboards.runs.job_list import JobRow, found_by, job_rows, sorted_page
from dashboards.runs.tables import JOB_LIST_COLUMNS
from ingest.errors import UserError
from ingest.models import Job, Workflow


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


def _page_of(ids: list[int], asked: Paging, may_be_pruned: bool) -> tuple[list[JobRow], int]:
    """And the number of all that are stored and match the search."""
    # They can be very many. GitHub numbers jobs as it creates them, so the ids alone tell which are the newest.
    if asked.sort in ("", "-created_at") and not (asked.search or may_be_pruned):
        return job_rows(replace(asked, sort="").of_list(ids)), len(ids)
    return sorted_page(found_by(Job.objects.filter(job_ids.among(ids)).order_by("-id"), asked), asked)


@page("queue")
def list_waste_jobs(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, JOB_LIST_COLUMNS)
    filters = WasteFilters.of(scope)
    figure = _figure(scope, filters)

    days = figure.days.values_list("jobs", "job_ids", named=True)
    counted = sum(day.jobs for day in days)
    ids = job_ids.newest_first(b"".join(day.job_ids for day in days))
    rows, total = _page_of(ids, asked, may_be_pruned=bool(pruned_before(scope, scope.start)))

    context = {
        "table": Table(request, asked, JOB_LIST_COLUMNS, rows, total, "No stored job matches."),
        "chosen": filters,
        "workflow": figure.workflow,
        "counted": counted,
        "pruned": 0 if asked.search else counted - total,
    }
    return Page("runs/waste_jobs.html", figure.title, context)
