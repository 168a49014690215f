"""One job: its cause, steps, environment and tests."""

from typing import NamedTuple

from django.http import HttpRequest

from dashboards.benchmarks.titles import titles_of
from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope
from dashboards.kit.tables import MAX_CSV_ROWS, Subject, Table, is_export, paging
from dashboards.runs import evidence, job_tests
from dashboards.runs.log_state import standing_of
from dashboards.runs.tables import TEST_COLUMNS, fields_of
from dashboards.verdicts.last_passes import last_pass
from ingest.models import Environment, Job, Measurement
from ingest.parsers.types import MarkerKind, Step

# A job can hold thousands of each, and the page must stay quick.
MAX_SESSIONS = 200
MAX_FILES = 100
MAX_MEASUREMENTS = 50


class TimedStep(NamedTuple):
    name: str
    conclusion: str
    seconds: float | None


def _timed(step: Step) -> TimedStep:
    seconds = None
    if step.started_at and step.completed_at:
        seconds = (step.completed_at - step.started_at).total_seconds()
    return TimedStep(step.name, step.conclusion, seconds)


def _facts(environment: Environment) -> list[tuple[str, str]]:
    return [(name.replace("_", " "), value) for name, value in sorted(environment.facts.items())]


def _listed_passes(job: Job) -> int | None:
    """How many are listed, if that is not all of them."""
    if (job.tests_run or 0) > job_tests.MAX_LISTED:
        return job_tests.MAX_LISTED
    return None


@page("failures")
def show_job(request: HttpRequest, scope: Scope, job_id: int) -> Page:
    jobs = Job.objects.select_related("repository", "run__workflow", "environment")
    job = find(scope, jobs.select_related("failure__signature", "failure__correction"), pk=job_id)
    standing = standing_of(job)
    environment = job.environment or Environment()
    measurements = Measurement.objects.filter(owner=job_id).select_related("series").order_by("id")[:MAX_MEASUREMENTS]
    titles = titles_of(measurement.series for measurement in measurements)

    sessions = list(job.sessions.select_related("variant").order_by("position")[:MAX_SESSIONS])
    most = MAX_CSV_ROWS if is_export(request) else job_tests.MAX_LISTED
    tests = job_tests.tests_of(job, sessions, paging(request, TEST_COLUMNS).search, most)
    subject = Subject(fields_of(job.run, job.repository) | {"job": job.name, "job_id": job.pk}, has_window=False)

    context = {
        "job": job,
        "run": job.run,
        "repository": job.repository,
        "cause": job.cause,
        "evidence": evidence.evidence_of(job, only_new=bool(scope.get("new"))),
        "last_pass": last_pass(job) if job.cause else None,
        "standing": standing,
        "steps": [_timed(step) for step in job.steps],
        "facts": _facts(environment),
        "packages": sorted(environment.packages.items()),
        "other_commit": not job.run.sha.startswith(job.notes.commit),
        "sessions": job_tests.summaries_of(sessions),
        "tests": Table.of(request, "rows", TEST_COLUMNS, tests, "No test is named.").about(subject, "tests"),
        "most_passes": _listed_passes(job),
        "excluded": [marker.text for marker in job.notes.markers if marker.kind == MarkerKind.EXCLUDED],
        "markers": [marker for marker in job.notes.markers if marker.kind != MarkerKind.EXCLUDED],
        "measurements": [(measurement, titles[measurement.series_id].text) for measurement in measurements],
        "files": job.files.order_by("name")[:MAX_FILES],
    }
    return Page("runs/job.html", job.name, context, live=job.is_live or standing.is_changing)
