"""The jobs behind a figure."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, F, QuerySet, Window
from django.http import HttpRequest

from dashboards.kit.pages import Page, page
from dashboards.kit.reports import Paging
from dashboards.kit.scope import Scope
from dashboards.kit.tables import MAX_CSV_ROWS, Table, paging
from dashboards.queue.pruned import pruned_before
from dashboards.runs.job_filters import JobFilters, period_of, select
from dashboards.runs.tables import JOB_LIST_COLUMNS
from ingest.models import Job
from ingest.models.base import batches

MAX_BROWSED = 5000  # the newest jobs of a list that no figure opens, which could hold millions; CSV takes more


@dataclass
class JobRow:
    id: int
    name: str
    workflow: str
    status: str
    conclusion: str
    created_at: datetime
    wait_s: int | None
    duration_s: int | None
    runner: str
    pool: str
    run_id: int
    repository: str
    error: str | None


def job_rows(ids: list[int]) -> list[JobRow]:
    """Of those that are still stored."""
    fields = ("id", "name", "status", "conclusion", "created_at", "wait_s", "duration_s", "runner", "pool")
    related = {"workflow": F("run__workflow__name"), "place": F("repository__full_name"), "error": F("failure__text")}
    rows = {}
    for batch in batches(ids):
        for values in Job.objects.filter(pk__in=batch).values(*fields, "run_id", **related):
            rows[values["id"]] = JobRow(repository=values.pop("place"), **values)
    return [rows[job_id] for job_id in ids if job_id in rows]


def found_by(jobs: QuerySet[Job], asked: Paging) -> QuerySet[Job]:
    return jobs.filter(name__icontains=asked.search) if asked.search else jobs


def sorted_page(jobs: QuerySet[Job], asked: Paging) -> tuple[list[JobRow], int]:
    """One page, and the number of all the jobs, in one pass over them."""
    totals_by_id = dict(asked.of_query(jobs.values_list("id", Window(Count("*")))))
    total = max(totals_by_id.values()) if totals_by_id else jobs.count()
    return job_rows(list(totals_by_id)), total


@page("queue")
def list_jobs(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, JOB_LIST_COLUMNS)
    filters = JobFilters.of(scope)
    selection = select(scope, filters)
    jobs = found_by(selection.jobs, asked)

    most = None
    if not filters.is_of_figure:
        most = MAX_CSV_ROWS if "csv" in request.GET else MAX_BROWSED
        jobs = Job.objects.filter(pk__in=jobs.values("id")[:most]).order_by("-created_at", "-id")
    rows, total = sorted_page(jobs, asked)

    context = {
        "table": Table(
            request, asked, JOB_LIST_COLUMNS, rows, total, "No job is stored for this window.", filters=filters
        ),
        "clauses": selection.clauses,
        "chosen": filters,
        "is_cut": total == most,
        "pruned_before": None if filters.test else pruned_before(scope, period_of(scope, filters).start),
    }
    return Page("runs/jobs.html", "Jobs", context)
