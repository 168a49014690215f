"""The jobs behind a figure."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import F, Q, QuerySet
from django.db.models.functions import ExtractHour, ExtractIsoWeekDay
from django.http import HttpRequest

from dashboards.config import zone
from dashboards.kit.pages import Page, page
from dashboards.kit.reports import Filters, Paging
from dashboards.kit.scope import Scope, parse_since, start_of, whole_number
from dashboards.kit.tables import MAX_CSV_ROWS, Table, paging
from dashboards.queue.nodes import ran_on
from dashboards.queue.pools import Pools
from dashboards.runs.tables import JOB_LIST_COLUMNS
from ingest.models import Job
from ingest.models.base import batches

MAX_SORTED = 5000  # the newest matching jobs, among which a page sorts; CSV takes more

_STATES = {
    "abandoned": Q(conclusion="cancelled", runner="") | Q(failure__signature__category="no-runner"),
    "failed": Q(failure__isnull=False) & ~Q(failure__signature__category="cancelled"),
    "timeout": Q(failure__signature__category="timeout"),
    "cancelled": Q(conclusion="cancelled"),
}


class JobFilters(Filters):
    runner: str = ""
    node: str = ""
    workflow: str = ""
    event: str = ""
    pool: str = ""
    gpu: str = ""  # any value keeps to the GPU pools
    day: str = ""  # a UTC day, in place of the window
    weekday: str = ""  # from 1 for Monday, in the configured time zone, as is the hour
    hour: str = ""
    state: str = ""
    signature: str = ""

    @property
    def only_failures(self) -> bool:
        return self.state in ("failed", "timeout") or bool(self.signature)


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


def _in_period(jobs: QuerySet[Job], scope: Scope, filters: JobFilters) -> QuerySet[Job]:
    """Newest first."""
    if filters.day:
        start = start_of(parse_since(filters.day))
        end = start + timedelta(days=1)
    else:
        start = scope.start
        end = scope.end

    # Failures are few and have the same time, so their own index finds them sooner.
    if filters.only_failures:
        return jobs.filter(failure__at__gte=start, failure__at__lt=end).order_by("-failure__at")
    return jobs.filter(created_at__gte=start, created_at__lt=end).order_by("-created_at")


def _at_time_of_week(jobs: QuerySet[Job], filters: JobFilters) -> QuerySet[Job]:
    # No weekday or hour has three digits, and a huge number would overflow the database's integer.
    if filters.weekday:
        weekday = whole_number(filters.weekday, "weekday") % 100
        jobs = jobs.alias(weekday=ExtractIsoWeekDay("created_at", tzinfo=zone())).filter(weekday=weekday)
    if filters.hour:
        hour = whole_number(filters.hour, "hour") % 100
        jobs = jobs.alias(hour=ExtractHour("created_at", tzinfo=zone())).filter(hour=hour)
    return jobs


def _in_pools(jobs: QuerySet[Job], scope: Scope, filters: JobFilters) -> QuerySet[Job]:
    if filters.pool:
        return jobs.filter(pool__in=Pools(scope).raw_names(filters.pool))
    if filters.gpu:
        gpu_pools = [raw_name for raw_name, pool in Pools(scope).by_raw.items() if pool.gpu]
        return jobs.filter(pool__in=gpu_pools)
    return jobs


def _matching(scope: Scope, filters: JobFilters, search: str) -> QuerySet[Job]:
    jobs = Job.objects.filter(repository_id__in=scope.ids, is_copy=False).exclude(conclusion="skipped")
    jobs = _in_period(jobs, scope, filters)
    jobs = _in_pools(jobs, scope, filters)
    jobs = _at_time_of_week(jobs, filters)

    if filters.runner:
        jobs = jobs.filter(runner=filters.runner)
    if filters.node:
        jobs = jobs.filter(ran_on(filters.node))
    if filters.workflow:
        jobs = jobs.filter(run__workflow__name=filters.workflow)
    if filters.event:
        jobs = jobs.filter(run__event=filters.event)
    if filters.state in _STATES:
        jobs = jobs.filter(_STATES[filters.state])
    if filters.signature:
        jobs = jobs.filter(failure__signature_id=whole_number(filters.signature, "The signature"))
    if search:
        jobs = jobs.filter(name__icontains=search)
    return jobs


def job_rows(ids: list[int]) -> list[JobRow]:
    fields = ("id", "name", "status", "conclusion", "created_at", "wait_s", "duration_s", "runner", "pool")
    rows = {}
    for batch in batches(ids):
        for values in Job.objects.filter(pk__in=batch).values(*fields, workflow=F("run__workflow__name")):
            rows[values["id"]] = JobRow(**values)
    return [rows[job_id] for job_id in ids]


def _sorted_page(jobs: QuerySet[Job], asked: Paging) -> tuple[list[JobRow], int]:
    """One page, and the number of all the jobs. Only the sort key is read of those on other pages."""
    keys = list(jobs.values("id", asked.sort_key or "id"))
    ids = [key["id"] for key in asked.of_list(keys)]
    return job_rows(ids), len(keys)


@page("queue")
def list_jobs(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, JOB_LIST_COLUMNS)
    filters = JobFilters.of(scope)
    most = MAX_CSV_ROWS if "csv" in request.GET else MAX_SORTED

    newest = _matching(scope, filters, asked.search)[:most]
    rows, total = _sorted_page(newest, asked)

    context = {
        "table": Table(request, asked, JOB_LIST_COLUMNS, rows, total, "No job matches."),
        "chosen": filters.model_dump(exclude_defaults=True),
        "cut_at": most if total == most else None,
    }
    return Page("runs/jobs.html", "Jobs", context)
