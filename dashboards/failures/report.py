"""Failed jobs by signature, and the jobs that flake outside their tests."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple, TypeVar

from django.db.models import Count, Max, Min, Q, QuerySet, Sum, Window
from pydantic import BaseModel, Field

from dashboards.failures.hits import Selection
from dashboards.failures.models import FailureDay, FlakyJobDay
from dashboards.failures.search import Found, search
from dashboards.failures.spread import Spread, spread_of
from dashboards.kit import words
from dashboards.kit.reports import EVERY_ROW, Filters, Paging, Report
from dashboards.kit.scope import Scope
from ingest.models import Signature, Workflow
from ingest.models.base import batches

RollUp = TypeVar("RollUp", FailureDay, FlakyJobDay)

NEW_FOR = timedelta(days=7)  # so that someone who looks once a week sees it as new

# What the queries call each sort key.
_SORTS = {
    "signature": "signature__text",
    "category": "signature__category",
    "jobs": "total_jobs",
    "reruns": "total_jobs",
    "on_default": "total_on_default",
}


class FailureFilters(Filters):
    workflow: str = Field(default="", description="A workflow's name")
    category: str = Field(default="", description="A cause's category, such as timeout")


UNFILTERED = FailureFilters()


class Group(BaseModel):
    id: int
    signature: str
    category: str
    generic: bool
    jobs: int = Field(description="Whose cause it was. 0 if a search found it only among failed tests")
    on_default: int
    lost_s: float
    new: bool = Field(description="First seen in the 7 days up to the window's end, in a longer history")
    first_seen: date
    last_seen: date
    workflows: list[str]
    repositories: list[str]
    match: Spread | None = Field(default=None, description="With `q`: the errors that match, if they are still stored")


class FailuresReport(Report):
    groups: list[Group]
    approximate: bool = Field(default=False, description="`q` matches only without its numbers, paths or prefix")
    earlier_from: date | None = Field(default=None, description="The first match of `q`, if it is before the window")
    cut_at: datetime | None = Field(default=None, description="Set if a limit may have left out older matches of `q`")

    def remarks(self) -> list[str]:
        remarks = []
        if self.approximate:
            remarks.append("No error here holds every word, so numbers, paths and prefixes were ignored.")
        if self.cut_at:
            remarks.append(
                f"There were too many errors to read, so matches before {words.moment(self.cut_at)} may be missing. "
                "Add words, or choose a repository or workflow."
            )
        if self.earlier_from:
            remarks.append(f"There are matches before this window, back to {self.earlier_from}.")
        return remarks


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


class GroupTotals(NamedTuple):
    signature_id: int
    jobs: int
    on_default: int
    lost_s: int
    last_seen: date
    all_groups: int  # before paging


class MatchingGroup(NamedTuple):
    """Enough to sort by, so that only one page of groups is built."""

    signature_id: int
    signature: str
    category: str
    jobs: int
    on_default: int
    lost_s: int
    last_seen: date


@dataclass
class GroupHistory:
    first_seen: date  # ever, and not only in the window
    workflows: set[str] = field(default_factory=set)  # in the window
    repository_ids: set[int] = field(default_factory=set)  # likewise


class FlakyJobTotals(NamedTuple):
    repository_id: int
    workflow: str
    job: str
    signature_id: int
    signature: str
    category: str
    reruns: int
    lost_s: int
    last_seen: date


def failures(scope: Scope, paging: Paging = EVERY_ROW, filters: FailureFilters = UNFILTERED) -> FailuresReport:
    """Failed jobs grouped by signature; plain cancellations are left out. Filters: workflow, category."""
    if paging.search.strip():
        return _searched(scope, paging, filters)

    by_signature = _totals_by_signature(_filtered(FailureDay.objects.all(), scope, filters))

    # Counting in the same query saves grouping every day twice. Only a page beyond the end needs a second one.
    counted = by_signature.annotate(all_groups=Window(Count("*")))
    shown = [GroupTotals._make(values) for values in paging.of_query(counted, _SORTS)]
    total = shown[0].all_groups if shown else by_signature.count()

    histories = _histories([totals.signature_id for totals in shown], scope, filters)
    return FailuresReport(since=scope.since, total=total, groups=_groups(shown, histories, scope))


def flaky_jobs(scope: Scope, paging: Paging = EVERY_ROW, filters: FailureFilters = UNFILTERED) -> FlakyJobsReport:
    """Jobs that failed with no test to blame and passed on a re-run. Filters: workflow, category."""
    days = _filtered(FlakyJobDay.objects.all(), scope, filters)
    for word in paging.search.split():
        named = Q(job__icontains=word) | Q(workflow__name__icontains=word)
        days = days.filter(named | Q(signature__text__icontains=word))

    by_job = days.values_list(
        "repository_id", "workflow__name", "job", "signature_id", "signature__text", "signature__category"
    )
    totals = by_job.annotate(total_jobs=Sum("jobs"), lost_s=Sum("seconds"), last_seen=Max("day"))
    ordered = totals.order_by("-lost_s", "job", "signature_id")

    shown = [FlakyJobTotals._make(values) for values in paging.of_query(ordered, _SORTS)]
    jobs = [_flaky_job(row, scope) for row in shown]
    return FlakyJobsReport(since=scope.since, total=by_job.distinct().count(), jobs=jobs)


def days_behind(scope: Scope, paging: Paging, filters: FailureFilters) -> list[QuerySet[FailureDay]]:
    """The roll-ups of every group that `failures` lists, in as many queries as that takes."""
    days = _filtered(FailureDay.objects.all(), scope, filters)
    if not paging.search.strip():
        return [days]

    signature_ids = list(_found(scope, paging, filters).first_seen)
    return [days.filter(signature_id__in=batch) for batch in batches(signature_ids)]


def _found(scope: Scope, paging: Paging, filters: FailureFilters) -> Found:
    key = f"errors {paging.search!r} {filters!r}"
    if key not in scope.memo:
        scope.memo[key] = search(Selection(scope, filters.workflow, filters.category), paging.search)
    return scope.memo[key]


def _filtered(days: QuerySet[RollUp], scope: Scope, filters: FailureFilters) -> QuerySet[RollUp]:
    days = days.filter(**scope.days)
    if filters.workflow:
        days = days.filter(workflow__name=filters.workflow)
    if filters.category:
        days = days.filter(signature__category=filters.category)
    return days


def _totals_by_signature(days: QuerySet[FailureDay]) -> QuerySet[FailureDay, tuple[int, int, int, int, date]]:
    """The most time lost comes first."""
    totals = days.values_list("signature_id").annotate(
        total_jobs=Sum("jobs"),
        total_on_default=Sum("on_default"),
        lost_s=Sum("seconds"),
        last_seen=Max("day"),
    )
    return totals.order_by("-lost_s", "-total_jobs", "signature_id")


def _searched(scope: Scope, paging: Paging, filters: FailureFilters) -> FailuresReport:
    found = _found(scope, paging, filters)
    matching = _matching_groups(found, scope, filters)
    shown = paging.of_list(matching)

    histories = _histories([row.signature_id for row in shown], scope, filters)
    for row in shown:
        # An error that only ever failed tests is in no roll-up.
        first_match = found.first_seen[row.signature_id]
        history = histories.setdefault(row.signature_id, GroupHistory(first_match))
        history.first_seen = min(history.first_seen, first_match)
        history.workflows.update(hit.workflow for hit in found.hits.get(row.signature_id, ()) if hit.workflow)
        history.repository_ids.update(hit.repository_id for hit in found.hits.get(row.signature_id, ()))

    groups = _groups(shown, histories, scope)
    for group in groups:
        if hits := found.hits.get(group.id):
            group.match = spread_of(hits, found.first_seen[group.id], scope)

    return FailuresReport(
        since=scope.since,
        total=len(matching),
        groups=groups,
        approximate=found.approximate,
        earlier_from=found.earlier_from,
        cut_at=found.cut_at,
    )


def _matching_groups(found: Found, scope: Scope, filters: FailureFilters) -> list[MatchingGroup]:
    days = _filtered(FailureDay.objects.all(), scope, filters)
    signatures = Signature.objects.in_bulk(found.first_seen)

    rows = {}
    for batch in batches(list(signatures)):
        for signature_id, *totals in _totals_by_signature(days.filter(signature_id__in=batch)):
            signature = signatures[signature_id]
            rows[signature_id] = MatchingGroup._make((signature_id, signature.text, signature.category, *totals))

    for signature_id, hits in found.hits.items():
        signature = signatures[signature_id]
        last_match = hits[0].day
        never_a_cause = MatchingGroup(
            signature_id, signature.text, signature.category, jobs=0, on_default=0, lost_s=0, last_seen=last_match
        )
        row = rows.get(signature_id, never_a_cause)
        rows[signature_id] = row._replace(last_seen=max(row.last_seen, last_match))

    return sorted(rows.values(), key=lambda row: (-row.lost_s, -row.jobs, row.signature_id))


def _groups(
    shown: Sequence[GroupTotals | MatchingGroup], histories: dict[int, GroupHistory], scope: Scope
) -> list[Group]:
    signatures = Signature.objects.in_bulk([totals.signature_id for totals in shown])

    # In a history that is itself this young, every signature would be new.
    new_after = scope.last_day - NEW_FOR
    has_past = all(repository.since.date() < new_after for repository in scope.repositories.values())

    groups = []
    for totals in shown:
        history = histories.get(totals.signature_id)
        if not history:
            continue  # its days were rolled up again meanwhile

        signature = signatures[totals.signature_id]
        group = Group(
            id=signature.pk,
            signature=signature.text,
            category=signature.category,
            generic=signature.generic,
            jobs=totals.jobs,
            on_default=totals.on_default,
            lost_s=totals.lost_s,
            new=has_past and history.first_seen > new_after,
            first_seen=history.first_seen,
            last_seen=totals.last_seen,
            workflows=sorted(history.workflows),
            repositories=sorted(map(scope.name, history.repository_ids)),
        )
        groups.append(group)
    return groups


def _histories(signature_ids: Sequence[int], scope: Scope, filters: FailureFilters) -> dict[int, GroupHistory]:
    workflows = Workflow.objects.filter(repository_id__in=scope.ids)
    if filters.workflow:
        workflows = workflows.filter(name=filters.workflow)
    by_id = workflows.only("name", "repository_id").in_bulk()

    histories: dict[int, GroupHistory] = {}
    for batch in batches(signature_ids):
        ever = FailureDay.objects.filter(repository_id__in=scope.ids, signature_id__in=batch)
        by_workflow = ever.values_list("signature_id", "workflow_id").annotate(
            first_day=Min("day"),
            days_in_window=Count("id", filter=Q(**scope.days)),
        )

        for signature_id, workflow_id, first_day, days_in_window in by_workflow:
            history = histories.setdefault(signature_id, GroupHistory(first_day))
            history.first_seen = min(history.first_seen, first_day)
            if days_in_window and workflow_id in by_id:
                history.workflows.add(by_id[workflow_id].name)
                history.repository_ids.add(by_id[workflow_id].repository_id)
    return histories


def _flaky_job(totals: FlakyJobTotals, scope: Scope) -> FlakyJob:
    return FlakyJob(
        id=totals.signature_id,
        repository=scope.name(totals.repository_id),
        workflow=totals.workflow,
        job=totals.job,
        signature=totals.signature,
        category=totals.category,
        reruns=totals.reruns,
        lost_s=totals.lost_s,
        last_seen=totals.last_seen,
    )
