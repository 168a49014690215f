from collections import defaultdict
from datetime import date, timedelta
from typing import Any

from django.db.models import Count, Max, Min, Q, QuerySet, Sum, Window
from pydantic import BaseModel, Field

from dashboards.failures.models import FailureDay, FlakyJobDay
from dashboards.kit.reports import EVERY_ROW, Filters, Paging, Report
from dashboards.kit.scope import Scope, today
from ingest.models import Signature, Workflow
from ingest.models.base import batches

NEW_FOR = timedelta(days=7)


class FailureFilters(Filters):
    workflow: str = Field(default="", description="A workflow's name")
    category: str = Field(default="", description="A cause's category, such as timeout")


UNFILTERED = FailureFilters()


class Group(BaseModel):
    id: int
    signature: str
    category: str
    generic: bool
    jobs: int
    on_default: int
    lost_s: float
    new: bool = Field(description="First seen in the last 7 days, in a history that reaches further back")
    first_seen: date
    last_seen: date
    workflows: list[str]


class FailuresReport(Report):
    groups: list[Group]


# What the queries call each sort key.
_SORTS = {
    "signature": "signature__text",
    "category": "signature__category",
    "jobs": "total",
    "reruns": "total",
    "on_default": "default",
    "lost_s": "lost",
    "last_seen": "last",
}


def _filtered(rows: QuerySet[Any], scope: Scope, paging: Paging, filters: FailureFilters) -> QuerySet[Any]:
    rows = rows.filter(**scope.days)
    if filters.workflow:
        rows = rows.filter(workflow__name=filters.workflow)
    if filters.category:
        rows = rows.filter(signature__category=filters.category)
    for word in paging.search.split():
        rows = rows.filter(signature__text__icontains=word)
    return rows


def failures(scope: Scope, paging: Paging = EVERY_ROW, filters: FailureFilters = UNFILTERED) -> FailuresReport:
    """Failed jobs grouped by signature; plain cancellations are left out. Filters: workflow, category."""
    days = _filtered(FailureDay.objects.all(), scope, paging, filters)
    totals = days.values("signature_id").annotate(
        total=Sum("jobs"), default=Sum("on_default"), lost=Sum("seconds"), last=Max("day")
    )
    ordered = totals.annotate(groups=Window(Count("*"))).order_by("-lost", "-total", "signature_id")
    rows = paging.of_query(ordered, _SORTS)
    signatures, first_seen, workflows = dict[int, Signature](), dict[int, date](), defaultdict(set)
    names = dict(Workflow.objects.filter(repository_id__in=scope.ids).values_list("id", "name"))
    for ids in batches([row["signature_id"] for row in rows]):
        signatures |= Signature.objects.in_bulk(ids)
        ever = FailureDay.objects.filter(repository_id__in=scope.ids, signature_id__in=ids)
        spans = ever.values_list("signature_id", "workflow_id").annotate(
            first=Min("day"), in_window=Count("id", filter=Q(**scope.days))
        )
        for id_, workflow_id, first, in_window in spans:
            first_seen[id_] = min(first, first_seen.get(id_, first))
            if in_window and workflow_id in names and filters.workflow in ("", names[workflow_id]):
                workflows[id_].add(names[workflow_id])
    recent = today() - NEW_FOR
    has_past = all(each.since.date() < recent for each in scope.repositories.values())
    groups = [
        Group(
            id=signature.pk,
            signature=signature.text,
            category=signature.category,
            generic=signature.generic,
            jobs=row["total"],
            on_default=row["default"],
            lost_s=row["lost"],
            new=has_past and first_seen[signature.pk] > recent,
            first_seen=first_seen[signature.pk],
            last_seen=row["last"],
            workflows=sorted(workflows[signature.pk]),
        )
        for row in rows
        if (signature := signatures[row["signature_id"]]).pk in first_seen
    ]
    return FailuresReport(since=scope.since, total=rows[0]["groups"] if rows else totals.count(), groups=groups)


class FlakyJob(BaseModel):
    id: int = Field(description="Of the signature")
    repository: str
    workflow: str
    job: str
    signature: str
    category: str
    reruns: int
    lost_s: float
    last_seen: date


class FlakyJobsReport(Report):
    jobs: list[FlakyJob]


def flaky_jobs(scope: Scope, paging: Paging = EVERY_ROW, filters: FailureFilters = UNFILTERED) -> FlakyJobsReport:
    """Jobs that failed with no test to blame and passed on a re-run. Filters: workflow, category."""
    fields = ("repository_id", "workflow__name", "job", "signature_id", "signature__text", "signature__category")
    groups = _filtered(FlakyJobDay.objects.all(), scope, paging, filters).values_list(*fields)
    totals = groups.annotate(total=Sum("jobs"), lost=Sum("seconds"), last=Max("day")).order_by(
        "-lost", "job", "signature_id"
    )
    names = ("workflow", "job", "id", "signature", "category", "reruns", "lost_s", "last_seen")
    rows = [
        FlakyJob(repository=scope.name(row[0]), **dict(zip(names, row[1:], strict=True)))
        for row in paging.of_query(totals, _SORTS)
    ]
    return FlakyJobsReport(since=scope.since, total=groups.distinct().count(), jobs=rows)
