from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboards.kit import marks, words
from dashboards.kit.pages import Page, find, page
from dashboards.kit.reports import Column
from dashboards.kit.scope import Scope, link, log_link, whole_number
from dashboards.kit.tables import Table, paging
from dashboards.runs import charts, excerpt
from dashboards.verdicts.runs import submissions, verdicts_of
from ingest.models import Artifact, Environment, Job, LogState, Measurement, Run, Session, SourceFile, Test, TestFailure
from ingest.parsers.types import FAILING, MarkerKind
from ingest.results.passes import load_sets, seconds_of
from ingest.storage import raw
from ingest.work import Priority, later, owe

MAX_LISTED_PASSES = 900
JOB_COLUMNS = (
    Column(
        "name",
        "Job",
        link=lambda job: link("job", job.pk),
        note=lambda job: words.shortened(job.cause.text, 140) if job.cause else "",
    ),
    Column(
        "conclusion",
        "Result",
        html=lambda job: marks.badge(job.conclusion or job.status),
        note=lambda job: "copied from an earlier attempt" if job.is_copy else "",
    ),
    Column("wait_s", "Wait", words.duration, numeric=True, term="wait"),
    Column("duration_s", "Ran", words.duration, numeric=True),
    Column(
        "tests_run", "Tests", numeric=True, note=lambda job: f"{job.tests_failed:,} failed" if job.tests_failed else ""
    ),
    Column("runner", "Machine"),
)
TEST_COLUMNS = (
    Column(
        "name",
        "Test",
        html=lambda row: marks.code(row["name"]),
        link=lambda row: link("test", row["id"]),
        note=lambda row: row["error"],
    ),
    Column("outcome", "Outcome", html=lambda row: marks.badge(row["outcome"]), link=lambda row: row["log"]),
    Column("seconds", "Took", words.duration, numeric=True),
)


@page("failures")
def run(request: HttpRequest, scope: Scope, run_id: int) -> Page:
    found = find(scope, Run.objects.select_related("repository", "workflow"), pk=run_id)
    attempt = min(found.attempt, whole_number(scope.get("attempt") or str(found.attempt), "The attempt"))
    jobs = list(found.jobs.filter(attempt=attempt).select_related("failure").defer("steps", "notes"))
    jobs.sort(key=lambda job: (job.conclusion != "failure", job.conclusion == "skipped", job.name))
    conclusions = dict(found.attempts.values_list("number", "conclusion"))
    earlier = Run.objects.filter(workflow_id=found.workflow_id, event=found.event, created_at__lt=found.created_at)
    context = {
        "run": found,
        "repository": found.repository,
        "judged": verdicts_of([found])[found.pk],
        "attempt": attempt,
        "attempts": [(number, conclusions.get(number, "")) for number in range(1, found.attempt + 1)],
        "last_green": earlier.filter(conclusion="success").order_by("-created_at").first(),
        "timeline": charts.timeline(jobs),
        "table": Table.of(
            request, "rows", JOB_COLUMNS, jobs, "This attempt has no jobs, or they have not arrived yet."
        ),
        "artifacts": Artifact.objects.filter(run_id=run_id).order_by("name")[:100],
        "files": found.files.order_by("name")[:100],
        "submissions": submissions([found]),
    }
    return Page("runs/run.html", f"{found.workflow.name} #{found.number}", context, live=not found.has_jobs)


def _tests(job: Job, sessions: Sequence[Session], search: str) -> list[dict[str, Any]]:
    failures = TestFailure.objects.filter(session__in=sessions, test__name__icontains=search).select_related("test")
    rows: list[dict[str, Any]] = [
        {
            "id": each.test_id,
            "name": each.test.name,
            "outcome": "interrupted" if each.interrupted else each.outcome if each.outcome in FAILING else "retried",
            "error": words.shortened(each.text, 200),
            "seconds": None,
            "log": log_link(job.pk, each.line) if each.line else "",
        }
        for each in failures.order_by("session__position", "position")[:MAX_LISTED_PASSES]
    ]
    sets = load_sets(session.passed_id for session in sessions)
    passes = {test: session for session in sessions for test in sets[session.passed_id]}
    tests = (
        Test.objects.filter(repository_id=job.repository_id, name__icontains=search)
        if search
        else Test.objects.filter(pk__in=list(passes)[:MAX_LISTED_PASSES])
    )
    listed = {row["id"] for row in rows}
    for id_, name in sorted(tests.values_list("id", "name"), key=lambda pair: pair[1]):
        if id_ in passes and id_ not in listed:
            seconds = seconds_of(id_, sets[passes[id_].passed_id], passes[id_].durations)
            rows.append({"id": id_, "name": name, "outcome": "passed", "error": "", "seconds": seconds, "log": ""})
    return rows


@page("failures")
def job(request: HttpRequest, scope: Scope, job_id: int) -> Page:
    related = Job.objects.select_related("repository", "run__workflow", "environment", "failure__signature")
    found = find(scope, related, pk=job_id)
    sessions = list(found.sessions.select_related("variant").order_by("position")[:200])
    steps = [
        (step, (step.completed_at - step.started_at).total_seconds() if step.started_at and step.completed_at else None)
        for step in found.steps
    ]
    markers, environment = found.notes.markers, found.environment or Environment()
    context = {
        "job": found,
        "run": found.run,
        "repository": found.repository,
        "cause": found.cause,
        "steps": steps,
        "facts": [(name.replace("_", " "), value) for name, value in sorted(environment.facts.items())],
        "packages": sorted(environment.packages.items()),
        "other_commit": not found.run.sha.startswith(found.notes.commit),
        "sessions": sessions,
        "tests": Table.of(
            request,
            "rows",
            TEST_COLUMNS,
            _tests(found, sessions, paging(request, TEST_COLUMNS).search),
            "No test is named.",
        ),
        "most_passes": MAX_LISTED_PASSES if (found.tests_run or 0) > MAX_LISTED_PASSES else None,
        "excluded": [text for kind, text, _ in markers if kind == MarkerKind.EXCLUDED],
        "markers": [(text, line) for kind, text, line in markers if kind != MarkerKind.EXCLUDED],
        "measurements": Measurement.objects.filter(owner=job_id).select_related("series").order_by("id")[:50],
        "files": found.files.order_by("name")[:100],
    }
    return Page(
        "runs/job.html", found.name, context, live=found.is_live or found.log_state in (LogState.OWED, LogState.STORED)
    )


def _excerpt(scope: Scope, key: str, default_line: int) -> dict[str, Any]:
    line = whole_number(scope.get("line"), "The line") if scope.get("line") else default_line
    try:
        with raw.opened(key) as stream:
            if text := scope.get("q").strip().partition("\n")[0]:
                return {"matches": excerpt.search(stream, text), "searched": True, "most_matches": excerpt.MAX_MATCHES}
            groups, first, last, more = excerpt.window(stream, line, marked=line > 1 and not scope.get("browse"))
    except FileNotFoundError:
        return {"gone": True}
    earlier = max(1, first - excerpt.WINDOW + excerpt.BEFORE) if first > 1 else None
    return {
        "groups": groups,
        "line": line,
        "first": first,
        "last": last,
        "earlier": earlier,
        "later": more and last + 1 + excerpt.BEFORE,
    }


@page("failures")
def log(_request: HttpRequest, scope: Scope, job_id: int) -> Page:
    found = find(scope, Job.objects.select_related("repository", "failure"), pk=job_id)
    at = found.cause.line if found.cause and found.cause.line else 1
    context = {"job": found, "cause": found.cause} | (_excerpt(scope, found.raw_key, at) if found.has_log else {})
    return Page("runs/log.html", f"Log of {found.name}", context, live=found.log_state == LogState.OWED)


@require_POST
@page("failures")
def fetch_log(_request: HttpRequest, scope: Scope, job_id: int) -> HttpResponse:
    found = find(scope, Job.objects.all(), pk=job_id)
    with transaction.atomic():
        if Job.objects.filter(pk=job_id, log_state__in=(LogState.UNWANTED, LogState.OWED)).update(
            log_state=LogState.OWED
        ):
            owe(later("log", job_id, found.repository_id, Priority.URGENT))
    return redirect("log", job_id)


@page("failures")
def file(_request: HttpRequest, scope: Scope, file_id: int) -> Page:
    found = find(scope, SourceFile.objects.all(), pk=file_id)
    return Page(
        "runs/log.html", found.name, {"file": found} | (_excerpt(scope, found.raw_key, 1) if found.stored else {})
    )
