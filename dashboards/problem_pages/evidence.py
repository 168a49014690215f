"""What shows a problem: the lines of a log, or the chart of a series."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from django.urls import resolve

from dashboards.benchmarks.views import PREVIEW_HEIGHT, chart_of
from dashboards.findings.diagnosis import Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Problem
from dashboards.kit.charts import Chart
from dashboards.kit.scope import Scope
from dashboards.runs import evidence, excerpt
from dashboards.runs.job_report import EvidenceLine, quoted_evidence
from ingest.models import Failure, Job, Series, TestFailure


@dataclass
class Source:
    """A job, and the failure in it that is the problem's."""

    job: Job
    cause: Failure | None = None


def source_of(diagnosis: Diagnosis, scope: Scope) -> Source | None:
    """None if no job shows it, or that job has been pruned."""
    jobs = Job.objects.filter(repository_id__in=list(scope.visible)).select_related("run__workflow", "failure")
    job = jobs.filter(pk=diagnosis.job_id).first() if diagnosis.job_id else None
    return Source(job, _failure_in(job, diagnosis)) if job else None


def _failure_in(job: Job, diagnosis: Diagnosis) -> Failure | None:
    """A job has one cause, which may be another test's error. That would be no evidence of this one."""
    if job.cause and diagnosis.signature_id in (None, job.cause.signature_id):
        return job.cause

    failures = TestFailure.objects.filter(session__job=job).order_by("session__position", "position")
    if diagnosis.signature_id:
        failures = failures.filter(signature_id=diagnosis.signature_id)
    else:
        failures = failures.filter(test_id__in=[test.id for test in diagnosis.tests])
    failure = failures.first()
    return Failure(line=failure.line, text=failure.text, signature_id=failure.signature_id) if failure else None


def in_context(source: Source) -> list[excerpt.Group]:
    return evidence.evidence_of(source.job, only_new=False, cause=source.cause).groups if source.cause else []


def as_lines(source: Source | None) -> list[EvidenceLine]:
    return quoted_evidence(source.job, source.cause) if source and source.cause else []


def chart_of_series(problem: Problem) -> Chart | None:
    """Of the series that leads a benchmark's problem, which only its path names."""
    if problem.kind not in (FindingKind.BENCHMARK, FindingKind.STOPPED):
        return None
    address = urlsplit(problem.area_path)
    token = dict(parse_qsl(address.query)).get("change", "")
    series_id = resolve(address.path).kwargs.get("series_id", 0)
    series = Series.objects.filter(repository_id=problem.repository_id, pk=series_id).first()
    return chart_of(series, PREVIEW_HEIGHT, kept={}, token=token) if series else None
