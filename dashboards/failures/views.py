from django.http import Http404, HttpRequest

from dashboards.failures import charts, detail, report, tables
from dashboards.kit import words
from dashboards.kit.pages import Page, nothing_about, page
from dashboards.kit.scope import Scope, workflow_names
from dashboards.kit.tables import MAX_CSV_ROWS, Subject, Table, paging
from ingest.parsers.types import Category

TITLE_LENGTH = 120

# A larger number in an address would overflow its column, and so is looked up as one that nothing has.
LARGEST_SIGNATURE_ID = 2**62


@page("failures")
def groups(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS)
    filters = report.FailureFilters.of(scope)
    found = report.failures(scope, asked, filters)

    # The list of jobs cannot search errors.
    jobs_url = "" if asked.search.strip() else scope.link("jobs", state="failed", **filters.model_dump())

    columns = tables.columns_for(asked.search)
    context = {
        "table": Table(
            request, asked, columns, found.groups, found.total, "No job failed in this window.", filters=filters
        ),
        "report": found,
        "chart": charts.jobs_by_day(report.days_behind(scope, asked, filters), jobs_url),
        "filters": {
            "workflow": workflow_names(scope),
            "category": [category.value for category in Category if category != Category.CANCELLED],
        },
    }
    return Page("failures/groups.html", "Failures", context)


@page("flaky")
def flaky_jobs(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.FLAKY_JOB_COLUMNS)
    filters = report.FailureFilters.of(scope)
    found = report.flaky_jobs(scope, asked, filters)

    empty = "No job failed outside its tests and then passed on a re-run."
    context = {
        "table": Table(request, asked, tables.FLAKY_JOB_COLUMNS, found.jobs, found.total, empty, filters=filters),
        "filters": {"workflow": workflow_names(scope)},
    }
    return Page("flaky/jobs.html", "Flaky jobs", context)


@page("failures")
def group(request: HttpRequest, scope: Scope, signature_id: int) -> Page:
    signature_id = min(signature_id, LARGEST_SIGNATURE_ID)
    most = MAX_CSV_ROWS if "csv" in request.GET else detail.RECENT_JOBS
    found = detail.group_detail(scope, signature_id, scope.get("q"), most)
    if not found:
        elsewhere = detail.group_detail(scope.widest(), signature_id, search="")
        if not elsewhere:
            raise Http404
        return nothing_about(words.shortened(elsewhere.signature.text, TITLE_LENGTH), "Nothing failed with this error")

    subject = Subject({"signature_id": signature_id}, has_window=False)
    context = {
        "group": found,
        "latest": found.causes[0] if found.causes else None,
        "whole_url": scope.link("failure", signature_id),
        "chart": charts.jobs_of_signature(scope, signature_id),
        "table": Table.of(request, "rows", tables.OCCURRENCE_COLUMNS, found.causes).about(subject, "jobs"),
        "tests": Table.of(request, "tests", tables.TEST_OCCURRENCE_COLUMNS, found.tests).about(subject),
    }
    return Page("failures/group.html", words.shortened(found.signature.text, TITLE_LENGTH), context)
