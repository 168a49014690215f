"""Reading a trial's jobs with the ordinary parsers. Their logs and files are never stored."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from dashboards.benchmarks.machines.allowance import factor_of, machines_of_series
from dashboards.bisection.models import Bisection
from dashboards.bisection.trials.judging import JobReading
from ingest.config import ARTIFACTS, RULES
from ingest.errors import NotYet
from ingest.github import client
from ingest.github.annotations import annotations_of
from ingest.github.job_logs import UPLOAD_TIME
from ingest.github.payloads import ArtifactPayload, parsed
from ingest.models import RED, Job, Run, SourceFile
from ingest.names import identity
from ingest.parsers.archives import members
from ingest.parsers.logs import read_log
from ingest.parsers.logs.causes import cause_without_log
from ingest.parsers.logs.novelty import NO_BASELINE, Baseline
from ingest.parsers.logs.scan import MAX_LOG_BYTES
from ingest.parsers.types import MarkerKind, Reading
from ingest.results import corrections, files
from ingest.results.baselines import compared_for_reader
from ingest.results.job_cause import cause_of
from ingest.results.measurement_rows import values_of
from ingest.results.merging import SourcedSession, merged
from ingest.results.origin import Origin
from ingest.results.redaction import redact_reading

MAX_ARTIFACT_PAGES = 10
MAX_ARTIFACTS = 50  # that are read for one job
UPLOAD_SLACK = timedelta(seconds=5)
SOONEST_LOOK = timedelta(seconds=2)


def read_jobs(bisection: Bisection, run: Run, own: Sequence[Job], others: Sequence[Job]) -> list[JobReading]:
    """`own` are the jobs in question. None of these rows is saved."""
    baseline = _baseline(bisection) if any(job.conclusion == "failure" for job in own) else NO_BASELINE
    logs = {job.pk: log_of(bisection, job, baseline) for job in own}
    artifacts = _artifacts(run) if any(job.ran for job in own) else []

    readings = []
    for job in own:
        written = [each for each in artifacts if _is_written_by(bisection, each, job, logs[job.pk], others)]
        artifacts = [each for each in artifacts if each not in written]
        reports = [report for each in written[:MAX_ARTIFACTS] for report in _reports(run, each)]
        readings.append(_reading(bisection, job, logs[job.pk], reports))
    return readings


def of_log(bisection: Bisection, job: Job) -> JobReading:
    """Without its reports."""
    return _reading(bisection, job, log_of(bisection, job), [])


def _baseline(bisection: Bisection) -> Baseline:
    """The passes that the known failure was read against, so that the same line is found."""
    example = Job.objects.select_related("run").filter(pk=bisection.target.example_job_id or 0).first()
    return compared_for_reader(example).baseline if example else NO_BASELINE


def log_of(bisection: Bisection, job: Job, baseline: Baseline = NO_BASELINE) -> Reading:
    repository = job.repository = bisection.repository
    if job.conclusion in RED:
        job.annotations = annotations_of(repository, job.pk)
        limit_s = bisection.target.time_limit_s
        if limit_s and job.started_at and job.completed_at:
            job.time_limit_s = limit_s if (job.completed_at - job.started_at).total_seconds() >= limit_s else None
    context = replace(job.context(), corrections=tuple(corrections.for_parser(corrections.in_force(repository.pk))))

    reading = Reading("none", cause=cause_without_log(context))
    try:
        if job.ran:
            with client.download(f"{repository.api_path}/actions/jobs/{job.pk}/logs", MAX_LOG_BYTES + 1) as download:
                download.file.seek(0)
                reading = read_log(download.file, context, RULES.get(), baseline)
    except client.Refused as refusal:
        if not refusal.is_gone:
            raise
        missing_for = timezone.now() - job.completed_at if job.completed_at else UPLOAD_TIME
        if refusal.status == 404 and missing_for < UPLOAD_TIME:
            raise NotYet(max(SOONEST_LOOK, missing_for / 2)) from None
    redact_reading(reading)
    return reading


def _artifacts(run: Run) -> list[ArtifactPayload]:
    path = f"{run.repository.api_path}/actions/runs/{run.pk}/artifacts"
    settings = ARTIFACTS.get()
    listed = parsed(client.every(path, MAX_ARTIFACT_PAGES, "artifacts"), ArtifactPayload)
    return [each for each in listed if each.size_in_bytes <= settings.max_bytes and settings.wanted(each.name)]


def _is_written_by(
    bisection: Bisection, artifact: ArtifactPayload, job: Job, log: Reading, others: Sequence[Job]
) -> bool:
    """Another leg's report may hold the same test, so one is taken only on a sign."""
    if artifact.id in log.artifact_ids:
        return True
    if identity(artifact.name) in map(identity, bisection.target.artifacts):
        return True
    if log.artifact_ids or not bisection.target.job:
        return False
    return _was_going(job, artifact) and not any(_was_going(other, artifact) for other in others)


def _was_going(job: Job, artifact: ArtifactPayload) -> bool:
    if not (job.ran and job.started_at) or artifact.created_at < job.started_at:
        return False
    return job.completed_at is None or artifact.created_at <= job.completed_at + UPLOAD_SLACK


def _reports(run: Run, artifact: ArtifactPayload) -> Iterator[tuple[SourceFile, Reading]]:
    settings = ARTIFACTS.get()
    path = f"{run.repository.api_path}/actions/artifacts/{artifact.id}/zip"
    try:
        with client.download(path, settings.max_bytes) as download:
            download.file.seek(0)
            for name, data in () if download.cut else members(download.file, artifact.name, [], settings.wanted):
                file = SourceFile(name=name, run_id=run.pk, artifact_id=artifact.id, written_at=artifact.created_at)
                yield file, files.read_unstored(file, data)
    except client.Refused as refusal:
        if not refusal.is_gone:
            raise


def _reading(bisection: Bisection, job: Job, log: Reading, reports: Sequence[tuple[SourceFile, Reading]]) -> JobReading:
    reported = [
        SourcedSession(session, number, (file.artifact_id, file.name.rpartition("/")[0], reading.kind))
        for number, (file, reading) in enumerate(reports, 1)
        for session in reading.sessions
    ]
    sessions = [found.session for found in merged(log.sessions, reported)]
    found = JobReading(
        conclusion=job.conclusion,
        steps=job.steps,
        has_log=log.kind == "log",
        cause=cause_of(job, log, sessions, {file.name: reading for file, reading in reports}),
        sessions=sessions,
        untested_marker=next((each.text for each in log.markers if each.kind == MarkerKind.UNTESTED), ""),
        commit=log.environment.commit,
    )
    if series_id := bisection.target.series_id:
        metrics = [metric for file, reading in reports for metric in files.own_metrics(file, reading)]
        origin = Origin.of_job(job, hardware=log.environment.gpu_model, cpu=log.environment.cpu_model)
        if bisection.target.job:
            measured = values_of(series_id, origin, [*log.metrics, *metrics])
        else:
            measured = values_of(series_id, replace(origin, job=None, hardware="", cpu=""), metrics)
        machines = machines_of_series(series_id)  # the plan's levels are as on one of them
        found.values = [each.value / factor_of(machines, each.runner, each.processor) for each in measured]
    return found
