from django.http import HttpRequest
from django.utils.html import format_html

from dashboards.findings.publish import mute_of
from dashboards.flaky import charts, detail, report, tables
from dashboards.flaky.evidence import State, interval
from dashboards.flaky.history import MAX_REASONS
from dashboards.flaky.models import TestState
from dashboards.kit import words
from dashboards.kit.pages import Page, find, page
from dashboards.kit.reports import Column
from dashboards.kit.scope import Scope, workflow_names
from dashboards.kit.tables import Table, paging
from dashboards.queue.pools import Pools
from ingest.models import Test

REASON_COLUMNS = (
    Column("why", "Why", note=lambda row: words.shortened(row["error"], 120)),
    Column("branch", "Branch"),
    Column("runner", "Machine"),
    Column("at", "When", numeric=True),
    Column(
        "log",
        "See",
        html=lambda row: format_html(
            '<a href="{}">failure</a>' * bool(row["log"])
            + ' · <a href="{}">pass</a>' * bool(row["witness"] and row["log"]),
            row["log"],
            row["witness"],
        ),
        sortable=False,
    ),
)


@page("flaky")
def tests(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS, size=30)
    chosen = report.FlakyFilters.of(scope)
    if "csv" in request.GET:
        found = report.flaky(scope, asked, chosen)
        rows, total = found.tests, found.total
    else:
        folded, total = report.folded(scope, asked, chosen)
        rows = list(folded)
    known = Test.objects.filter(repository_id__in=scope.ids).count() if not rows else 0
    empty = (
        f"None of the {known:,} tests seen so far is flaky or broken here. A failure alone is not evidence."
        if known
        else "No test has been named yet. Results come from job logs and report artifacts, which may still be arriving."
    )
    filters = {
        "state": [state.value for state in State],
        "workflow": workflow_names(scope),
        "pool": sorted(Pools(scope).by_name),
    }
    context = {
        "table": Table(request, asked, tables.COLUMNS, rows, total, empty),
        "filters": filters,
        "chart": charts.rates(rows),
    }
    return Page("flaky/list.html", "Flaky tests", context)


@page("flaky")
def test(request: HttpRequest, scope: Scope, test_id: int) -> Page:
    found = find(scope, Test.objects.select_related("repository"), pk=test_id)
    state = TestState.objects.filter(test=found).first()
    related = found.failures.select_related("signature", "session__job", "session__run")
    light = related.defer("session__durations", "session__job__steps", "session__job__notes")
    failures = list(light.order_by("-session__at")[:MAX_REASONS])
    evidence, discounted = detail.reasons(state, failures)
    outcomes = detail.outcomes(found, failures)
    totals = report.totals_of(state) if state and state.state else None
    context = {
        "test": found,
        "state": state,
        "totals": totals,
        "interval": interval(totals["failures"], totals["executions"]) if totals else None,
        "strongest": report.EVIDENCE_TEXT.get(state.evidence) if state else None,
        "grid": outcomes.grid,
        "durations": charts.durations(outcomes.durations),
        "evidence": Table.of(request, "evidence", REASON_COLUMNS, evidence),
        "discounted": Table.of(request, "discounted", REASON_COLUMNS, discounted),
        "mute_key": f"test:{test_id}",
        "mute": mute_of(f"test:{test_id}"),
    }
    return Page("flaky/test.html", found.name, context | detail.breakdown(failures))


@page("flaky")
def slow(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.SLOW_COLUMNS, size=30)
    found = report.slow(scope, asked)
    columns = (
        Column("variant", "Job"),
        Column("seconds", "Takes", words.duration, numeric=True),
        Column("earlier_s", "Took", words.duration, numeric=True),
        Column("limit_s", "Timeout", words.duration, numeric=True),
        Column(
            "days_left", "Reaches it in", lambda d: words.UNKNOWN if d is None else words.count(round(d), "day"), True
        ),
    )
    empty = "No test is known to take a second or more. Durations come from pytest's --durations, and from reports."
    context = {
        "table": Table(request, asked, tables.SLOW_COLUMNS, found.tests, found.total, empty),
        "jobs": Table.of(request, "jobs", columns, found.jobs, "No test job is growing or close to its timeout."),
    }
    return Page("flaky/slow.html", "Slow tests", context)
