from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboards.flaky import charts, detail, grid, report, tables
from dashboards.flaky.merged import successor_of
from dashboards.flaky.models import TestState
from dashboards.flaky.quarantine.forms import forms_for
from dashboards.flaky.quarantine.report import moves_of
from dashboards.flaky.quarantine.tables import OWN_MOVE_COLUMNS
from dashboards.flaky.ranking import FlakyFilters
from dashboards.flaky.rules.terms import State
from dashboards.flaky.slow import slow as slow_report
from dashboards.kit.pages import Page, find, page
from dashboards.kit.reports import Paging
from dashboards.kit.scope import Scope, workflow_names
from dashboards.kit.tables import Subject, Table, paging
from dashboards.queue.pools import Pools
from ingest.models import Test

PAGE_ROWS = 30  # each takes two lines
NO_SLOW_TESTS = "No test is known to take a second or more. Durations come from pytest's --durations, and from reports."
NO_DRIFTING_JOBS = "No test job is growing or close to its timeout."


@page("flaky")
def tests(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS, size=PAGE_ROWS)
    filters = FlakyFilters.of(scope)

    # A CSV file has a row for each parameter set.
    build = report.flaky if "csv" in request.GET else report.folded
    found = build(scope, asked, filters)

    worst = found if asked.is_opening else report.folded(scope, Paging(limit=PAGE_ROWS, search=asked.search), filters)

    empty = "" if found.tests else report.why_none_is_listed(scope)
    context = {
        "table": Table(request, asked, tables.COLUMNS, found.tests, found.total, empty, filters=filters),
        "past_figure": report.headline(scope) if scope.is_past else None,
        "chart": charts.rates(worst.tests),
        "filters": {
            "state": [state.value for state in State],
            "workflow": workflow_names(scope),
            "pool": sorted(Pools(scope).by_name),
        },
    }
    return Page("flaky/tests.html", "Flaky tests", context)


@page("flaky")
def test(request: HttpRequest, scope: Scope, test_id: int) -> Page | HttpResponse:
    found = find(scope, Test.objects.select_related("repository"), pk=test_id)
    if successor_id := successor_of(found):
        return redirect("test", successor_id)

    state = TestState.objects.filter(test=found).first()
    failures = detail.latest_failures(found)

    reasons = detail.reasons(state, failures)
    outcomes = grid.outcomes(found, failures)
    forms = forms_for(found, state, scope)
    subject = Subject(
        {"repository": found.repository.full_name, "test": found.name, "test_id": found.pk}, has_window=False
    )

    context = {
        "test": found,
        "state": state,
        "past_figure": report.failures_of_test(scope, state) if state and scope.is_past else None,
        "record": detail.record_of(state),
        "only_interrupted": detail.was_only_interrupted(found, failures),
        "grid": outcomes.grid,
        "evidence": Table.of(request, "evidence", tables.EVIDENCE_COLUMNS, reasons.evidence).about(subject),
        "discounted": Table.of(request, "discounted", tables.REASON_COLUMNS, reasons.discounted).about(subject),
        "interruptions": Table.of(request, "interruptions", tables.REASON_COLUMNS, reasons.interruptions).about(
            subject
        ),
        "breakdown": detail.breakdown(found, failures),
        "durations": charts.durations(outcomes.durations),
        "stay": forms.stay,
        "moves": Table.of(request, "moves", OWN_MOVE_COLUMNS, moves_of(list(found.stays.all()), scope)).about(subject),
        "forms": forms,
    }
    return Page("flaky/test.html", found.name, context)


@page("flaky")
def slow(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.SLOW_COLUMNS, size=PAGE_ROWS)
    found = slow_report(scope, asked)

    context = {
        "table": Table(request, asked, tables.SLOW_COLUMNS, found.tests, found.total, NO_SLOW_TESTS),
        "jobs": Table.of(request, "jobs", tables.DRIFTING_JOB_COLUMNS, found.jobs, NO_DRIFTING_JOBS),
    }
    return Page("flaky/slow.html", "Slow tests", context)
