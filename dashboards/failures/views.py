from collections.abc import Sequence

from django.http import Http404, HttpRequest

from dashboards.benchmarks.comparison import against_default
from dashboards.benchmarks.tables import COMPARISON_COLUMNS as BENCHMARK_COLUMNS
from dashboards.failures import charts, detail, report, tables, triage
from dashboards.kit import words
from dashboards.kit.pages import Page, find_repository, page
from dashboards.kit.scope import Scope, workflow_names
from dashboards.kit.tables import Table, paging
from dashboards.verdicts.submissions import submissions
from ingest.models import PullRequest, Run
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category

SHA = Pattern(r"[0-9a-f]{7,64}")
TITLE_LENGTH = 120

# A larger number in an address would overflow its column, and so is looked up as one that nothing has.
LARGEST_SIGNATURE_ID = 2**62
LARGEST_PULL_REQUEST = 2**31 - 1


@page("failures")
def groups(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS)
    found = report.failures(scope, asked, report.FailureFilters.of(scope))

    columns = tables.columns_for(asked.search)
    context = {
        "table": Table(request, asked, columns, found.groups, found.total, "No job failed in this window."),
        "report": found,
        # The chart is of every failure, and would pass for one of the matches.
        "chart": None if asked.search else charts.jobs_by_day(scope),
        "filters": {
            "workflow": workflow_names(scope),
            "category": [category.value for category in Category if category != Category.CANCELLED],
        },
    }
    return Page("failures/groups.html", "Failures", context)


@page("flaky")
def flaky_jobs(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.FLAKY_JOB_COLUMNS)
    found = report.flaky_jobs(scope, asked, report.FailureFilters.of(scope))

    empty = "No job failed outside its tests and then passed on a re-run."
    context = {
        "table": Table(request, asked, tables.FLAKY_JOB_COLUMNS, found.jobs, found.total, empty),
        "filters": {"workflow": workflow_names(scope)},
    }
    return Page("flaky/jobs.html", "Flaky jobs", context)


@page("failures")
def group(request: HttpRequest, scope: Scope, signature_id: int) -> Page:
    found = detail.group_detail(scope, min(signature_id, LARGEST_SIGNATURE_ID), scope.get("q"))
    if not found:
        raise Http404

    context = {
        "group": found,
        "latest": found.causes[0] if found.causes else None,
        "whole_url": scope.link("failure", signature_id),
        "chart": charts.jobs_by_day(scope, signature_id),
        "table": Table.of(request, "rows", tables.OCCURRENCE_COLUMNS, found.causes),
        "tests": Table.of(request, "tests", tables.TEST_OCCURRENCE_COLUMNS, found.tests),
    }
    return Page("failures/group.html", words.shortened(found.signature.text, TITLE_LENGTH), context)


@page("failures")
def pull_request(request: HttpRequest, scope: Scope, owner: str, name: str, number: int) -> Page:
    repository = find_repository(scope, owner, name)
    number = min(number, LARGEST_PULL_REQUEST)

    runs = triage.current_runs(repository, number)
    pull = repository.pullrequest_set.filter(number=number).first()
    benchmarks = against_default(repository, pull_request=number)
    if not (runs.every or pull or benchmarks):
        raise Http404

    context = {
        "repository": repository,
        "github_url": f"{repository.html_url}/pull/{number}",
        "commits": runs.commits,
    }
    title = f"#{number} {_pull_request_title(pull, runs.every)}"
    return _change_page(request, title, runs.current, benchmarks, context)


@page("failures")
def commit(request: HttpRequest, scope: Scope, owner: str, name: str, sha: str) -> Page:
    repository = find_repository(scope, owner, name)
    if not SHA.fullmatch(sha):
        raise Http404

    runs = triage.runs_of_commit(repository, sha)
    benchmarks = against_default(repository, sha=sha)
    if not (runs or benchmarks):
        raise Http404

    pull_requests = [run.pull_request for run in runs if run.pull_request]
    context = {
        "repository": repository,
        "github_url": f"{repository.html_url}/commit/{sha}",
        "pull_request": pull_requests[0] if pull_requests else None,
    }
    title = f"Commit {sha[: triage.SHORT_SHA]}"
    return _change_page(request, title, triage.newest_of_each_workflow(runs), benchmarks, context)


def _pull_request_title(pull: PullRequest | None, runs: Sequence[Run]) -> str:
    if pull:
        return pull.title
    return runs[0].title if runs else ""


def _change_page(
    request: HttpRequest, title: str, runs: Sequence[Run], benchmarks: Sequence[object], context: dict[str, object]
) -> Page:
    """What the pages of a pull request and of a commit share."""
    items = triage.triage(runs)
    shared = {
        "items": items,
        "verdict": triage.verdict_of(items),
        "runs": Table.of(request, "runs", tables.RUN_COLUMNS, detail.run_rows(runs)),
        "benchmarks": Table.of(request, "benchmarks", BENCHMARK_COLUMNS, benchmarks) if benchmarks else None,
        "submissions": submissions(runs),
    }
    still_arriving = any(not run.has_jobs for run in runs)
    return Page("failures/change.html", title, context | shared, live=still_arriving)
