from dataclasses import replace

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope, link, whole_number
from dashboards.kit.tables import Subject, Table, paging
from dashboards.nightly import charts, detail, report, tables
from dashboards.nightly.badge import badge_of
from dashboards.nightly.grid import grid_of
from dashboards.nightly.models import Schedule
from dashboards.queue.pruned import pruned_before
from dashboards.verdicts.differences import compare
from dashboards.verdicts.types import Verdict
from ingest.models import Run
from ingest.work.keys import Asker

BOARD_ROWS = 25  # fewer than in other tables, since each has a strip of nights


@page("nightly")
def board(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS, size=BOARD_ROWS)
    filters = report.NightlyFilters.of(scope)
    schedules = report.matching(scope, asked, filters)
    found = report.report_on(schedules, scope, asked)

    empty = "No scheduled workflow ran in this window. Try a longer one."
    context = {
        "table": Table(request, asked, tables.COLUMNS, found.nightlies, found.total, empty, filters=filters),
        "past_figure": report.headline(scope) if scope.is_past else None,
        "pruned_before": pruned_before(scope, scope.start),
        "verdicts": [verdict.value for verdict in Verdict],
        "chart": charts.verdicts_by_day(report.nights_of(schedules, scope)),
    }
    return Page("nightly/board.html", "Nightlies", context)


@page("nightly")
def schedule(request: HttpRequest, scope: Scope, workflow_id: int) -> Page:
    stored = find(scope, Schedule.objects.select_related("workflow", "repository"), pk=workflow_id)
    row = report.row_of(stored, scope)
    grid = grid_of(request, stored, row.jobs)
    own_repository = replace(scope, repositories={stored.repository_id: stored.repository})
    subject = Subject({"repository": row.repository, "workflow": row.workflow, "workflow_id": row.workflow_id})

    context = {
        "nightly": row,
        "repository": stored.repository,
        "workflow": stored.workflow,
        "file_name": stored.workflow.path.rpartition("/")[2],
        "red": detail.red_job(row.jobs, scope.get("job")),
        "grid": grid,
        "pruned_before": pruned_before(own_repository, scope.start),
        "streak_nights": detail.latest_streak_nights(stored),
        "legs": grid.table.about(subject, "jobs"),
        "nights": Table.of(request, "nights", tables.NIGHT_COLUMNS, row.nights[::-1]).about(subject),
        "badge_url": request.build_absolute_uri(link("badge", workflow_id)),
    }
    return Page("nightly/schedule.html", row.workflow, context)


@page("nightly")
def two_runs(request: HttpRequest, scope: Scope) -> Page:
    runs = Run.objects.select_related("workflow", "repository")
    after_id = whole_number(scope.get("after"), "The later run")
    after = find(scope, runs, pk=after_id)
    before_id = whole_number(scope.get("before"), "The earlier run")
    before = find(scope, runs.filter(repository=after.repository), pk=before_id)

    may_ask = scope.sees_everything  # an anonymous visitor spends none of the quota
    job_id = whole_number(scope.get("job"), "The job") if scope.get("job") else None
    changes = compare(before, after, job_id, asker=Asker() if may_ask else None)

    context = {"before": before, "after": after, "changes": changes, "repository": after.repository}
    return Page("nightly/compare.html", "What changed", context, live=changes.awaited)


@page("nightly")
def badge(request: HttpRequest, scope: Scope, workflow_id: int) -> HttpResponse:
    stored = find(scope, Schedule.objects.select_related("workflow"), pk=workflow_id)
    latest = report.latest_telling(stored.nights)
    context = {"badge": badge_of(stored.workflow.name, latest.verdict, stored.summary.streak)}

    response = render(request, "nightly/badge.svg", context, content_type="image/svg+xml")
    response["Cache-Control"] = "no-cache"
    return response
