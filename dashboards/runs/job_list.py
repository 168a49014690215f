"""The jobs behind a figure."""

from datetime import timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.db.models.functions import ExtractHour, ExtractIsoWeekDay
from django.http import HttpRequest

from dashboards.config import zone
from dashboards.kit import marks, words
from dashboards.kit.pages import Page, page
from dashboards.kit.reports import Column
from dashboards.kit.scope import Scope, link, parse_since, start_of, whole_number
from dashboards.kit.tables import MAX_CSV_ROWS, Table, paging
from dashboards.queue.pools import Pools
from ingest.models import Job
from ingest.models.base import batches

NEWEST = 5000  # matching jobs, among which a page sorts; CSV takes more
_STATES: dict[str, dict[str, Any]] = {
    "abandoned": {"conclusion": "cancelled", "runner": ""},
    "failed": {"failure__isnull": False},
    "timeout": {"failure__signature__category": "timeout"},
    "cancelled": {"conclusion": "cancelled"},
}
_PLAIN = {"runner": "runner", "workflow": "run__workflow__name", "event": "run__event"}
FILTERS = (*_PLAIN, "pool", "gpu", "day", "weekday", "hour", "state", "signature")
COLUMNS = (
    Column("name", "Job", link=lambda row: link("job", row["id"]), note=lambda row: row["workflow"]),
    Column("conclusion", "Result", html=lambda row: marks.badge(row["conclusion"] or row["status"])),
    Column("created_at", "Created", numeric=True),
    Column("wait_s", "Wait", words.duration, numeric=True, term="wait"),
    Column("duration_s", "Ran", words.duration, numeric=True),
    Column("runner", "Machine", note=lambda row: row["pool"]),
)


def _matching(scope: Scope, search: str) -> QuerySet[Job]:
    jobs = Job.objects.filter(repository_id__in=scope.ids, is_copy=False).exclude(conclusion="skipped")
    start = start_of(parse_since(scope.get("day"))) if scope.get("day") else scope.start
    end = start + timedelta(days=1) if scope.get("day") else scope.end
    # Failures are few and have the same time, so their own index finds them sooner.
    time = "failure__at" if scope.get("state") in ("failed", "timeout") or scope.get("signature") else "created_at"
    jobs = jobs.filter(**{f"{time}__gte": start, f"{time}__lt": end}).order_by(f"-{time}")
    jobs = jobs.filter(**{path: scope.get(name) for name, path in _PLAIN.items() if scope.get(name)})
    jobs = jobs.filter(**_STATES.get(scope.get("state"), {}))
    if scope.get("state") == "failed":
        jobs = jobs.exclude(failure__signature__category="cancelled")
    if scope.get("pool") or scope.get("gpu"):
        pools = Pools(scope)
        jobs = jobs.filter(
            pool__in=pools.raw_names(scope.get("pool"))
            if scope.get("pool")
            else [r for r, p in pools.by_raw.items() if p.gpu]
        )
    if scope.get("signature"):
        jobs = jobs.filter(failure__signature_id=whole_number(scope.get("signature"), "The signature"))
    for name, part in (("weekday", ExtractIsoWeekDay), ("hour", ExtractHour)):
        if scope.get(name):
            jobs = jobs.alias(**{name: part("created_at", tzinfo=zone())}).filter(
                **{name: whole_number(scope.get(name), name) % 100}
            )
    return jobs.filter(name__icontains=search) if search else jobs


@page("queue")
def jobs(request: HttpRequest, scope: Scope) -> Page:
    asked, most = paging(request, COLUMNS), MAX_CSV_ROWS if "csv" in request.GET else NEWEST
    sort = asked.sort.removeprefix("-")
    keys = [column.name for column in COLUMNS if column.name == sort]
    newest = list(_matching(scope, asked.search).values("id", *keys)[:most])
    ids = [row["id"] for row in asked.of_list(newest)]
    fields = ("id", "status", "pool", *(column.name for column in COLUMNS))
    rows = {
        row["id"]: row
        for batch in batches(ids)
        for row in Job.objects.filter(pk__in=batch).values(*fields, workflow=F("run__workflow__name"))
    }
    context = {
        "table": Table(request, asked, COLUMNS, [rows[id_] for id_ in ids], len(newest), "No job matches."),
        "chosen": {name: scope.get(name) for name in FILTERS if scope.get(name)},
        "cut_at": most if len(newest) == most else None,
    }
    return Page("runs/jobs.html", "Jobs", context)
