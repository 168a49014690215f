from datetime import datetime
from typing import Any

from django.utils import timezone
from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.kit.reports import EVERY_ROW, Filters, Headline, Paging, Report
from dashboards.kit.scope import Scope
from dashboards.nightly.models import Schedule
from dashboards.verdicts.differences import RunDifferences
from dashboards.verdicts.rules import RED, Verdict

_WORST_FIRST = (*RED, Verdict.UNTESTED, Verdict.MISSED, Verdict.SUPERSEDED, Verdict.RUNNING, Verdict.PASSED)


class NightlyFilters(Filters):
    workflow: str = Field(default="", description="A workflow's name")


UNFILTERED = NightlyFilters()


class Night(BaseModel):
    due: datetime
    run_id: int | None
    verdict: Verdict
    reason: str


class Sibling(BaseModel):
    workflow: str
    run_id: int


class Nightly(BaseModel):
    workflow: str
    workflow_id: int
    repository: str
    verdict: Verdict = Field(description="Of the latest night that says anything")
    reason: str
    streak: int
    longest_streak: int
    pass_rate: float | None = Field(description="In the window, of the nights that passed, were red or untested")
    last_pass: datetime | None
    tests_last_ran: datetime | None
    days_since_tests: int | None
    time_to_recover_s: float | None = Field(description="The median over past streaks")
    cron: list[str]
    cron_source: str = Field(description="file, inferred, removed or unknown")
    note: str
    nights: list[Night] = Field(description="In the window, oldest first")
    changes: RunDifferences | None
    siblings: list[Sibling] = []
    fixed_in_run_id: int | None = None


class NightlyReport(Report):
    nightlies: list[Nightly]


def latest(nights: list[list[Any]]) -> tuple[Verdict, str]:
    telling = [night for night in nights if night[2] not in (Verdict.RUNNING, Verdict.SUPERSEDED)] or nights
    return Verdict(telling[-1][2]), telling[-1][3]


def _within(nights: list[list[Any]], scope: Scope) -> list[list[Any]]:
    first, end = str(scope.since), str(scope.until)
    return [night for night in nights if first <= night[0] < end]


def _pass_rate(nights: list[list[Any]]) -> float | None:
    counted = [night[2] == Verdict.PASSED for night in nights if night[2] in (Verdict.PASSED, Verdict.UNTESTED, *RED)]
    return sum(counted) / len(counted) if counted else None


def row_of(schedule: Schedule, scope: Scope, with_nights: bool = True) -> Nightly:
    nights, ran = _within(schedule.nights, scope), schedule.summary["tests_last_ran"]
    verdict, reason = latest(schedule.nights)
    return Nightly(
        workflow=schedule.workflow.name,
        workflow_id=schedule.pk,
        repository=scope.name(schedule.repository_id),
        verdict=verdict,
        reason=reason,
        pass_rate=_pass_rate(nights),
        days_since_tests=(timezone.now() - datetime.fromisoformat(ran)).days if ran else None,
        nights=[dict(zip(Night.model_fields, night, strict=True)) for night in nights if with_nights],  # type: ignore[misc]
        **schedule.summary,
    )


def nightly(scope: Scope, paging: Paging = EVERY_ROW, filters: NightlyFilters = UNFILTERED) -> NightlyReport:
    """Every scheduled workflow with a night in the window, worst first. Filter: workflow."""
    stored = (
        Schedule.objects.filter(repository_id__in=scope.ids).select_related("workflow").defer("legs", "streak_nights")
    )
    if filters.workflow:
        stored = stored.filter(workflow__name=filters.workflow)
    schedules = {
        each.pk: each for each in stored if each.nights[-1][0] >= str(scope.since) and paging.finds(each.workflow.name)
    }
    rows = [row_of(schedule, scope, with_nights=False) for schedule in schedules.values()]
    rows.sort(
        key=lambda row: (-row.streak, _WORST_FIRST.index(row.verdict), row.pass_rate or 0, row.repository, row.workflow)
    )
    shown = [row_of(schedules[row.workflow_id], scope) for row in paging.of_list(rows)]
    return NightlyReport(since=scope.since, total=len(rows), nightlies=shown)


def headline(week: Scope) -> Headline:
    every = Schedule.objects.filter(repository_id__in=week.ids).values_list("nights", flat=True)
    nights = [night for each in every for night in each]
    now, before = (_pass_rate(_within(nights, scope)) for scope in (week, week.previous()))
    return Headline("Nights that really passed", now, before, words.percent, "verdict", week.link("nightly"), True)
