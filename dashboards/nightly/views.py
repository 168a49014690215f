from datetime import datetime

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboards.findings.models import Finding
from dashboards.findings.publish import mute_of, ranked
from dashboards.kit import marks, words
from dashboards.kit.pages import Page, find, page
from dashboards.kit.reports import Column
from dashboards.kit.scope import Scope, link, whole_number
from dashboards.kit.tables import Table, paging
from dashboards.nightly import charts, report, tables
from dashboards.nightly.models import Schedule
from dashboards.verdicts.differences import compare
from dashboards.verdicts.rules import RED, Verdict, streak
from ingest.models import Failure, Run
from ingest.parsers.text import printable
from ingest.work.keys import Asker

BADGE_COLOURS = {Verdict.PASSED: "#1a7f37", Verdict.UNTESTED: "#9a6700"} | dict.fromkeys(RED, "#cf222e")


@page("nightly")
def board(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS, size=25)
    found = report.nightly(scope, asked, report.NightlyFilters.of(scope))
    empty = "No scheduled workflow ran in this window. Try a longer one."
    table = Table(request, asked, tables.COLUMNS, found.nightlies, found.total, empty)
    return Page(
        "nightly/board.html",
        "Nightlies",
        {
            "table": table,
            "verdicts": [each.value for each in Verdict],
            "chart": charts.verdicts_by_day(found.nightlies),
        },
    )


def _legs(schedule: Schedule) -> list[dict[str, object]]:
    rows = []
    for family, cells in schedule.legs.items():
        dues = [datetime.fromisoformat(night[0]) for night in schedule.nights[-len(cells) :]]
        marked = [
            marks.cell(cell[0], f"{words.moment(due)}: {cell[0]}. {cell[2]}", link("job", cell[1]))
            if cell
            else marks.BLANK
            for due, cell in zip(dues, cells, strict=True)
        ]
        verdicts = [cell[0] for cell in cells if cell]
        red = len(streak(verdicts))
        state = (
            ""
            if not red
            else "always red"
            if Verdict.PASSED not in verdicts
            else f"red for {words.count(red, 'night')}"
        )
        rows.append({"job": family, "state": state, "red": red, "marked": marked})
    # A leg that has just broken comes before one that has always been red.
    return sorted(rows, key=lambda row: (not row["red"], row["red"], row["job"]))


@page("nightly")
def schedule(request: HttpRequest, scope: Scope, workflow_id: int) -> Page:
    stored = find(scope, Schedule.objects.select_related("workflow", "repository"), pk=workflow_id)
    row = report.row_of(stored, scope)
    found = ranked(list(Finding.objects.filter(group=f"schedule:{workflow_id}", is_open=True)))
    leg_columns = (
        Column("job", "Job"),
        Column("state", "State"),
        Column(
            "red",
            "Latest nights",
            html=lambda leg: marks.strip(leg["marked"]),
            sortable=False,
        ),
    )
    night_columns = (
        Column("due", "Due", link=lambda night: link("run", night.run_id) if night.run_id else ""),
        Column("verdict", "Verdict", html=lambda night: marks.badge(night.verdict), term="verdict"),
        Column("reason", "Reason"),
    )
    last_red = stored.streak_nights[-1] if stored.streak_nights else {}
    causes = Failure.objects.filter(job__run_id=last_red.get("run_id", 0)).exclude(signature__category="cancelled")
    causes = causes.filter(job_id=last_red["news"]) if last_red.get("news") else causes
    context = {
        "nightly": row,
        "repository": stored.repository,
        "workflow": stored.workflow,
        "file_name": stored.workflow.path.rpartition("/")[2],
        "cause": causes.select_related("signature", "job").order_by("-job__attempt", "job_id").first(),
        "changes": row.changes,
        "streak_nights": [
            night | {"at": datetime.fromisoformat(night["at"])} for night in stored.streak_nights[:-8:-1]
        ],
        "legs": Table.of(request, "legs", leg_columns, _legs(stored)),
        "nights": Table.of(request, "nights", night_columns, row.nights[::-1]),
        "badge_url": request.build_absolute_uri(link("badge", workflow_id)),
        "mute_key": found[0].key if found else "",
        "mute": mute_of(found[0].key) if found else None,
    }
    return Page("nightly/schedule.html", row.workflow, context)


@page("nightly")
def two_runs(request: HttpRequest, scope: Scope) -> Page:
    runs = Run.objects.select_related("workflow", "repository")
    after = find(scope, runs, pk=whole_number(scope.get("after"), "The later run"))
    before = find(
        scope, runs.filter(repository=after.repository), pk=whole_number(scope.get("before"), "The earlier run")
    )
    may_ask = scope.sees_everything  # an anonymous visitor spends none of the quota
    changes = compare(before, after, asker=Asker() if may_ask else None)
    context = {"before": before, "after": after, "changes": changes, "repository": after.repository}
    return Page("nightly/compare.html", "What changed", context, live=changes.awaited)


@page("nightly")
def badge(request: HttpRequest, scope: Scope, workflow_id: int) -> HttpResponse:
    stored = find(scope, Schedule.objects.select_related("workflow"), pk=workflow_id)
    verdict, red = report.latest(stored.nights)[0], stored.summary["streak"]
    name = words.shortened(printable(stored.workflow.name), 40)
    text = (
        f"{verdict} ×{red}"
        if verdict in RED and red > 1
        else f"{verdict}, after {red} red"
        if red and verdict not in RED
        else verdict
    )
    left, right = (12 + sum(7 if letter.isascii() else 12 for letter in each) for each in (name, text))
    context = {"name": name, "text": text, "left": left, "right": right, "width": left + right}
    context |= {"colour": BADGE_COLOURS.get(verdict, "#59636e"), "name_x": left // 2, "text_x": left + right // 2}
    response = render(request, "nightly/badge.svg", context, content_type="image/svg+xml")
    response["Cache-Control"] = "no-cache"
    return response
