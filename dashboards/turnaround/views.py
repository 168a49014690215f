from typing import NamedTuple

from django.http import HttpRequest

from dashboards.kit import words
from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope, workflow_names
from dashboards.kit.tables import Table, paging
from dashboards.queue.pruned import pruned_before
from dashboards.turnaround import charts, tables
from dashboards.turnaround.report import PushFilters, of_matching_pushes
from dashboards.turnaround.shapes import Part, Parts, Times, Wait
from dashboards.turnaround.wording import STATES, left_out

PUSHES_A_PAGE = 20
NO_PUSH = "No such push in this window."


class Figure(NamedTuple):
    title: str
    seconds: float | None
    before: float | None

    @property
    def trend(self) -> str:
        """Its class in the style sheet."""
        if self.seconds is None or self.before is None or words.duration(self.seconds) == words.duration(self.before):
            return ""
        return "worse" if self.seconds > self.before else "better"


class Share(NamedTuple):
    part: Part
    share: float | None


class Verdict(NamedTuple):
    """One of the two, as the page shows it."""

    title: str
    times: Times
    split: Parts | None
    before: Times | None
    wait: Wait | None
    wait_url: str

    @property
    def figures(self) -> list[Figure]:
        return [
            Figure(f"{self.title}, median", self.times.p50_s, self.before.p50_s if self.before else None),
            Figure(f"{self.title}, p90", self.times.p90_s, self.before.p90_s if self.before else None),
        ]

    @property
    def bar(self) -> str:
        return tables.bar(self.split) if self.split else ""

    @property
    def shares(self) -> list[Share]:
        whole = self.times.mean_s
        parts = self.split.named if self.split else []
        return [Share(part, (part.seconds or 0) / whole if whole else None) for part in parts]


def _wait_url(scope: Scope, wait: Wait | None) -> str:
    return scope.link("workflow", wait.workflow_id) if wait else ""


@page("pulls")
def show_turnaround(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.PUSH_COLUMNS, size=PUSHES_A_PAGE)
    filters = PushFilters.of(scope)
    report = of_matching_pushes(scope, asked, filters)
    previous = report.previous
    last_columns = tables.last_columns(scope)
    context = {
        "report": report,
        "verdicts": [
            Verdict(
                "All green",
                report.green,
                report.green_split,
                previous.green if previous else None,
                report.green_wait,
                _wait_url(scope, report.green_wait),
            ),
            Verdict(
                "First failure",
                report.failure,
                report.failure_split,
                previous.failure if previous else None,
                report.failure_wait,
                _wait_url(scope, report.failure_wait),
            ),
        ],
        "left_out": left_out(report),
        "chart": charts.by_day(report.days),
        "states": Table.of(request, "states", tables.state_columns(scope), tables.state_rows(report)),
        "last": Table.of(request, "last", last_columns, report.last_workflows, "No push turned all green."),
        "first": Table.of(request, "first", tables.first_columns(scope), report.first_failures, "No push failed."),
        "failed_first": filters.failed_workflow and (filters.failed_job or "the run itself"),
        "pruned_before": pruned_before(scope, scope.start),
        "every_push_url": scope.link("turnaround") + "#pushes",
        "table": Table(
            request, asked, tables.PUSH_COLUMNS, report.pushes, report.total, NO_PUSH, filters=filters, title="pushes"
        ),
        "filters": {"state": list(STATES), "workflow": workflow_names(scope)},
    }
    return Page("turnaround/turnaround.html", "Time to a verdict", context)
