"""The report on the time from a push to its verdict."""

from dataclasses import replace

from django.db.models import Q
from pydantic import Field

from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.kit.reports import Filters, Headline, Paging, Report
from dashboards.kit.scope import Scope, whole_number
from dashboards.turnaround import rows, wording
from dashboards.turnaround.figures import DetailedWindow, Window
from dashboards.turnaround.light import Limit, light_limits
from dashboards.turnaround.models import TimedPush
from dashboards.turnaround.shapes import Day, FirstFailure, LastWorkflow, Parts, Period, PushRow, Wait


class PushFilters(Filters):
    state: str = Field(default="", description="Of the listed pushes; the figures stay those of all")
    workflow: str = Field(default="", description="That decided the listed pushes' verdicts")
    failed_workflow: str = Field(default="", description="The id of the one that failed first on the listed pushes")
    failed_job: str = Field(default="", description="With `failed_workflow`: its job that did")


class TurnaroundReport(Period, Report):
    previous: Period | None = Field(description="The window before; null if history does not cover it")
    green_split: Parts | None = Field(description="Of the mean time to all green")
    failure_split: Parts | None = Field(description="Of the mean time to the first failure")
    green_wait: Wait | None
    failure_wait: Wait | None
    days: list[Day]
    last_workflows: list[LastWorkflow]
    first_failures: list[FirstFailure] = Field(description="The ten jobs that most often fail first")
    pushes: list[PushRow]

    def headline(self) -> str:
        return wording.answer(self)

    def remarks(self) -> list[str]:
        return list(filter(None, [wording.split_of_green(self.green, self.green_split), wording.left_out(self)]))


def turnaround(scope: Scope, paging: Paging, filters: PushFilters) -> TurnaroundReport:
    """How long pushes to pull requests take to their first failure and to all green. The slowest are listed first."""
    return _report(scope, paging, filters, narrows_figures=False)


def of_matching_pushes(scope: Scope, paging: Paging, filters: PushFilters) -> TurnaroundReport:
    """For the page, where the figures follow the filters too."""
    return _report(scope, paging, filters, narrows_figures=True)


def _matching(paging: Paging, filters: PushFilters, limits: dict[int, Limit]) -> Q:
    matching = Q()
    if filters.state:
        matching &= rows.in_state(filters.state, limits)
    if filters.workflow:
        matching &= Q(decided_by__name=filters.workflow)
    if filters.failed_workflow:
        workflow_id = whole_number(filters.failed_workflow, "failed_workflow")
        matching &= Q(failed_workflow_id=workflow_id, failed_job=filters.failed_job)
    for word in paging.search.split():
        matching &= rows.holding(word)
    return matching


def _report(scope: Scope, paging: Paging, filters: PushFilters, narrows_figures: bool) -> TurnaroundReport:
    limits = light_limits(scope.ids)
    matching = _matching(paging, filters, limits)
    listed = TimedPush.objects.filter(matching, **scope.days)
    counted = matching if narrows_figures else None
    window = DetailedWindow(scope, limits, counted)

    # This is their own order, in which an index has them.
    if paging.sort == "-verdict_s":
        paging = replace(paging, sort="")

    return TurnaroundReport(
        since=scope.since,
        total=listed.count(),
        **dict(window.period()),
        previous=_previous(scope, limits, counted),
        green_split=window.green_split(),
        failure_split=window.failure_split(),
        green_wait=window.green_wait(),
        failure_wait=window.failure_wait(),
        days=window.days(),
        last_workflows=window.last_workflows(),
        first_failures=window.first_failures(),
        pushes=rows.rows_of(paging.of_query(listed.order_by(*rows.SLOWEST_FIRST)), scope.repositories, limits),
    )


def _previous(scope: Scope, limits: dict[int, Limit], only: Q | None = None) -> Period | None:
    before = scope.previous()
    return Window(before, limits, only).period() if before.is_covered() else None


def headline(week: Scope) -> Headline:
    limits = light_limits(week.ids)
    before = _previous(week, limits)
    return Headline(
        title=Text("Push to all green, median", "从推送到全部通过的时长中位数"),
        value=Window(week, limits).period().green.p50_s,
        before=before.green.p50_s if before else None,
        show=words.duration,
        meaning="time-to-a-verdict",
        url=week.link("turnaround"),
    )
