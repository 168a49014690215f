from collections.abc import Mapping, Sequence
from dataclasses import replace

from django.http import Http404, HttpRequest

from dashboards.benchmarks.comparison import Compared, against_default
from dashboards.benchmarks.tables import COMPARISON_COLUMNS as BENCHMARK_COLUMNS
from dashboards.failures.detail import run_rows
from dashboards.failures.tables import RUN_COLUMNS
from dashboards.kit.pages import Page, find_repository, page
from dashboards.kit.scope import Scope
from dashboards.kit.tables import Subject, Table, is_export, paging
from dashboards.training import report as training
from dashboards.training.card import Card, card_of
from dashboards.training.status import links_elsewhere
from dashboards.triage import changes, recent
from dashboards.triage.changes import Change
from dashboards.triage.report import report_on
from dashboards.triage.tables import PULL_COLUMNS
from dashboards.turnaround.rows import pushes_with
from dashboards.turnaround.tables import OWN_PUSH_COLUMNS
from dashboards.verdicts.submissions import submissions

PULLS_A_PAGE = 15  # each is judged while the reader waits


@page("pulls")
def pull_requests(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, PULL_COLUMNS, size=PULLS_A_PAGE)
    found = recent.pulls(scope, asked)
    empty = "No pull request is known by its number." if found.unplaced_runs else "No pull request ran in this window."
    table = Table(request, asked, PULL_COLUMNS, found.pulls, found.total, empty)
    return Page("triage/pulls.html", "Pull requests", {"table": table, "report": found})


@page("pulls")
def pull_request(request: HttpRequest, scope: Scope, owner: str, name: str, number: int) -> Page:
    repository = find_repository(scope, owner, name)
    change = changes.of_pull_request(repository, number)
    benchmarks = against_default(repository, pull_request=change.number)
    trained = card_of(request, training.of_pull_request(repository.pk, change.number), change.head)
    if not (change.every or change.pull or benchmarks or trained):
        raise Http404

    context = {"github_url": f"{repository.html_url}/pull/{number}", "commits": change.commits}
    return _change_page(request, f"#{number} {change.title}".strip(), change, benchmarks, trained, context)


@page("pulls")
def commit(request: HttpRequest, scope: Scope, owner: str, name: str, sha: str) -> Page:
    repository = find_repository(scope, owner, name)
    if not changes.SHA.fullmatch(sha):
        raise Http404

    change = changes.of_commit(repository, sha)
    benchmarks = against_default(repository, sha=sha)
    trained = card_of(request, training.of_commit(repository.pk, sha))
    if not (change.every or benchmarks or trained):
        raise Http404

    number = change.number or (trained.verdict.pull_request if trained else None)
    context = {"github_url": f"{repository.html_url}/commit/{sha}", "pull_request": number}
    return _change_page(request, f"Commit {sha[: changes.SHORT_SHA]}", change, benchmarks, trained, context)


def _change_page(
    request: HttpRequest,
    title: str,
    change: Change,
    compared: Sequence[Compared],
    trained: Card | None,
    context: Mapping[str, object],
) -> Page:
    """What the pages of a pull request and of a commit share."""
    report = report_on(change)
    # Their errors are listed above them.
    explained = {item.run_id for item in report.failures}
    runs = change.current + [run for run in change.every if run.pk in explained and run not in change.current]
    rows = run_rows(runs)
    if not is_export(request, "runs"):
        rows = [replace(row, reason="") if row.id in explained else row for row in rows]
    benchmarks = training.without_summaries(compared) if trained else compared
    submitted = submissions(runs)
    fields = {"repository": change.repository.full_name, "pr": change.number, "sha": change.head}
    subject = Subject(fields, has_window=False)
    shared = {
        "repository": change.repository,
        "report": report,
        "runs": Table.of(request, "runs", RUN_COLUMNS, rows).about(subject),
        "benchmarks": Table.of(request, "benchmarks", BENCHMARK_COLUMNS, benchmarks).about(subject)
        if benchmarks
        else None,
        "pushes": Table.of(request, "pushes", OWN_PUSH_COLUMNS, pushes_with(change.repository, change.every)).about(
            subject
        ),
        "submissions": trained.others_among(submitted) if trained else submitted,
        "result_comment": trained.comment_among(submitted) if trained else "",
        "training": trained,
        "training_runs": trained.runs.about(subject) if trained else None,  # for their CSV
        "links_elsewhere": links_elsewhere(change.repository, [run.pk for run in runs]),
        "has_summaries": len(benchmarks) < len(compared),
    }
    still_arriving = any(not run.has_jobs for run in runs)
    return Page("triage/change.html", title, {**context, **shared}, live=still_arriving)
