import re
from collections.abc import Sequence
from typing import Any

from django.http import Http404, HttpRequest

from dashboards.benchmarks.comparison import COLUMNS as BENCHMARK_COLUMNS
from dashboards.benchmarks.comparison import against_default
from dashboards.failures import charts, report, tables, triage
from dashboards.failures.models import FailureDay
from dashboards.kit import marks, words
from dashboards.kit.pages import Page, find_repository, page
from dashboards.kit.reports import Column
from dashboards.kit.scope import Scope, link, workflow_names
from dashboards.kit.tables import Table, paging
from dashboards.verdicts.runs import submissions, verdicts_of
from ingest.models import Failure, Repository, Run
from ingest.parsers.types import Category

RECENT_JOBS = 200


@page("failures")
def groups(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS)
    found = report.failures(scope, asked, report.FailureFilters.of(scope))
    context = {
        "table": Table(request, asked, tables.COLUMNS, found.groups, found.total, "No job failed in this window."),
        "chart": charts.jobs_by_day(scope, FailureDay.objects.filter(**scope.days)),
        "filters": {
            "workflow": workflow_names(scope),
            "category": [c.value for c in Category if c != Category.CANCELLED],
        },
    }
    return Page("failures/groups.html", "Failures", context)


@page("flaky")
def flaky_jobs(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.FLAKY_JOB_COLUMNS)
    found = report.flaky_jobs(scope, asked, report.FailureFilters.of(scope))
    empty = "No job failed outside its tests and then passed on a re-run."
    table = Table(request, asked, tables.FLAKY_JOB_COLUMNS, found.jobs, found.total, empty)
    return Page("flaky/list.html", "Flaky jobs", {"table": table, "filters": {"workflow": workflow_names(scope)}})


@page("failures")
def group(request: HttpRequest, scope: Scope, signature_id: int) -> Page:
    failures = Failure.objects.filter(signature_id=min(signature_id, 2**62), repository_id__in=scope.ids)
    recent = list(failures.select_related("signature", "job__run__workflow").order_by("-at")[:RECENT_JOBS])
    if not recent:
        raise Http404
    rows = [
        {
            "at": each.at,
            "id": each.job_id,
            "job": each.job.name,
            "workflow": each.job.run.workflow.name,
            "branch": f"#{each.job.run.pull_request}" if each.job.run.pull_request else each.job.run.branch,
            "test": each.test_name,
            "others": max(0, (each.job.tests_failed or 0) - 1),
            "runner": each.job.runner,
        }
        for each in recent
    ]
    columns = (
        Column("job", "Job", link=lambda row: link("job", row["id"]), note=lambda row: row["workflow"]),
        Column("branch", "Branch"),
        Column(
            "test",
            "First failure",
            note=lambda r: f"followed by {r['others']:,} more" if r["others"] else "",
            term="cascade",
        ),
        Column("runner", "Machine"),
        Column("at", "When", numeric=True),
    )
    context = {
        "latest": recent[0],
        "chart": charts.jobs_by_day(
            scope, FailureDay.objects.filter(**scope.days, signature_id=signature_id), signature_id
        ),
        "table": Table.of(request, "rows", columns, rows),
    }
    return Page("failures/group.html", words.shortened(recent[0].signature.text, 120), context)


def _change_page(request: HttpRequest, repository: Repository, title: str, runs: Sequence[Run], **context: Any) -> Page:
    items, verdicts = triage.triage(runs), verdicts_of(runs)
    rows = [
        {
            "id": run.pk,
            "workflow": run.workflow.name,
            "verdict": verdict.verdict,
            "reason": verdict.reason,
            "at": run.created_at,
        }
        for run in runs
        for verdict in [verdicts[run.pk]]
    ]
    columns = (
        Column("workflow", "Workflow", link=lambda row: link("run", row["id"])),
        Column(
            "verdict",
            "Verdict",
            html=lambda row: marks.badge(row["verdict"]),
            note=lambda r: r["reason"],
            term="verdict",
        ),
        Column("at", "Started", numeric=True),
    )
    compared = context.pop("compared")
    context |= {
        "repository": repository,
        "items": items,
        "verdict": triage.verdict_of(items),
        "runs": Table.of(request, "runs", columns, rows),
        "benchmarks": Table.of(request, "benchmarks", BENCHMARK_COLUMNS, compared) if compared else None,
        "submissions": submissions(runs),
    }
    return Page("failures/change.html", title, context, live=any(not run.has_jobs for run in runs))


@page("failures")
def pull_request(request: HttpRequest, scope: Scope, owner: str, name: str, number: int) -> Page:
    repository, number = find_repository(scope, owner, name), min(number, 2**31 - 1)
    (current, every), pull = (
        triage.current_runs(repository, number),
        repository.pullrequest_set.filter(number=number).first(),
    )
    compared = against_default(repository, pull_request=number)
    if not (every or pull or compared):
        raise Http404
    commits = list(dict.fromkeys(run.sha for run in every if run.event != "issue_comment"))
    title = f"#{number} {pull.title if pull else every[0].title if every else ''}"
    github_url = f"{repository.html_url}/pull/{number}"
    return _change_page(request, repository, title, current, compared=compared, commits=commits, github_url=github_url)


@page("failures")
def commit(request: HttpRequest, scope: Scope, owner: str, name: str, sha: str) -> Page:
    repository = find_repository(scope, owner, name)
    if not re.fullmatch(r"[0-9a-f]{7,64}", sha):
        raise Http404
    runs = list(
        triage.runs_of_commit(repository, sha).select_related("workflow", "repository").order_by("-created_at")[:200]
    )
    compared = against_default(repository, sha=sha)
    if not (runs or compared):
        raise Http404
    context: dict[str, Any] = {"compared": compared, "github_url": f"{repository.html_url}/commit/{sha}"}
    context |= {"pull_request": next((run.pull_request for run in runs if run.pull_request), None)}
    return _change_page(request, repository, f"Commit {sha[:7]}", triage.newest_of_each_workflow(runs), **context)
