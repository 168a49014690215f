"""One run: its verdict, and the jobs of one of its attempts."""

from typing import NamedTuple, cast

from django.http import HttpRequest

from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope, whole_number
from dashboards.kit.tables import Subject, Table
from dashboards.paths.critical import Stretch, Timed, critical_path
from dashboards.runs import charts
from dashboards.runs.loose_results import loose_results
from dashboards.runs.tables import LOOSE_FAILURE_COLUMNS, LOOSE_REPORT_COLUMNS, RUN_JOB_COLUMNS, fields_of
from dashboards.verdicts.last_passes import last_green_run
from dashboards.verdicts.runs import verdict_of_attempt
from dashboards.verdicts.submissions import submissions
from ingest.models import Artifact, Job, Run

MAX_FILES = 100  # a large matrix uploads thousands


class AttemptTab(NamedTuple):
    number: int
    conclusion: str


def _chosen_attempt(run: Run, asked: str) -> int:
    if not asked:
        return run.attempt
    return min(run.attempt, whole_number(asked, "The attempt"))


def _attempt_tabs(run: Run) -> list[AttemptTab]:
    conclusions = dict(run.attempts.values_list("number", "conclusion"))
    return [AttemptTab(number, conclusions.get(number, "")) for number in range(1, run.attempt + 1)]


def _failed_first_and_skipped_last(job: Job) -> tuple[bool, bool, str]:
    return job.conclusion != "failure", job.conclusion == "skipped", job.name


def _jobs(run: Run, attempt: int) -> list[Job]:
    jobs = run.jobs.filter(attempt=attempt).select_related("failure").defer("steps", "notes")
    return sorted(jobs, key=_failed_first_and_skipped_last)


def _critical_path(run: Run, attempt: int, jobs: list[Job]) -> list[Stretch[Timed]]:
    """Only once the attempt has ended, since any job may yet come last."""
    own = [job.created_at for job in jobs if not job.is_copy]
    if not own or (attempt == run.attempt and not run.has_jobs):
        return []

    started = run.attempts.filter(number=attempt).values_list("started_at", flat=True).first()
    begun = run.created_at if attempt == 1 else started
    timed = cast(list[Timed], jobs)  # mypy does not see a model's fields as properties
    return critical_path(timed, min(begun or min(own), *own))


@page("workflows")
def show_run(request: HttpRequest, scope: Scope, run_id: int) -> Page:
    run = find(scope, Run.objects.select_related("repository", "workflow"), pk=run_id)
    attempt = _chosen_attempt(run, scope.get("attempt"))
    jobs = _jobs(run, attempt)
    path = _critical_path(run, attempt, jobs)

    subject = Subject(fields_of(run, run.repository) | {"attempt": attempt}, has_window=False)
    empty = "This attempt has no jobs, or they have not arrived yet."
    context: dict[str, object] = {
        "run": run,
        "repository": run.repository,
        "judged": verdict_of_attempt(run, attempt),
        "attempt": attempt,
        "attempts": _attempt_tabs(run),
        "last_green": last_green_run(run),
        "timeline": charts.timeline(jobs, {stretch.job.id for stretch in path}),
        "path": path,
        "path_s": sum(stretch.seconds for stretch in path),
        "table": Table.of(request, "rows", RUN_JOB_COLUMNS, jobs, empty).about(subject, "jobs"),
        "artifacts": Artifact.objects.filter(run_id=run_id).order_by("name")[:MAX_FILES],
        "files": run.files.select_related("job").defer("job__steps", "job__notes").order_by("name")[:MAX_FILES],
        "submissions": submissions([run]),
    }
    if loose := loose_results(run, is_whole="csv" in request.GET):
        context["loose"] = loose
        context["loose_reports"] = Table.of(request, "reports", LOOSE_REPORT_COLUMNS, loose.reports).about(subject)
        context["loose_failures"] = Table.of(request, "failures", LOOSE_FAILURE_COLUMNS, loose.failures).about(subject)
    return Page("runs/run.html", f"{run.workflow.name} #{run.number}", context, live=not run.has_jobs)
