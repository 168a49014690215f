"""Reading a job from its stored log and files. The result depends on what is stored, not on the order it came in."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache, partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from ingest.config import RULES
from ingest.github.store import change_of, file_priority
from ingest.models import RED, Failure, Job, LogState, Run, Session, SourceFile
from ingest.models.runs import JobNotes, NotedLink, NotedMarker
from ingest.parsers.logs import read_log
from ingest.parsers.logs.causes import cause_without_log
from ingest.parsers.redact import redact_text
from ingest.parsers.text import storable
from ingest.parsers.types import FAILING, Category, Error, Metric, Reading
from ingest.results import rows
from ingest.results.attribution import author
from ingest.results.merging import Sourced, likeness, merged
from ingest.storage import files, links, raw
from ingest.work import Change, Owed, Task, consequences, kind, later, owe


def _log_of(job: Job) -> Reading:
    if not job.has_log:
        return Reading("none", cause=cause_without_log(job.context()))
    with raw.opened(job.raw_key) as stream:
        return read_log(stream, job.context(), RULES.get())


def _current(sources: QuerySet[SourceFile]) -> list[SourceFile]:
    """Of a file that was written again, or came by both a link and a bucket, one version counts."""
    stored = sources.filter(stored=True).order_by("written_at", "id")
    by_name = {(file.artifact_id, file.name, file.origin == "upload" and file.pk): file for file in stored}
    return sorted(by_name.values(), key=lambda file: (file.name, file.pk))


def _metrics_of(file: SourceFile, reading: Reading) -> list[Metric]:
    """A history inside a run's file repeats earlier runs, so only the newest value of each series is this run's."""
    if not file.run_id or not any(metric.measured_at for metric in reading.metrics):
        return reading.metrics
    dated = sorted(reading.metrics, key=lambda metric: metric.measured_at or file.written_at)
    return list({(m.benchmark, m.metric, str(m.parameters), m.hardware): m for m in dated}.values())


# Most jobs have no files and were never read, and knowing so saves most of the queries.
_JOB = """
    SELECT job.*, EXISTS (SELECT 1 FROM ingest_sourcefile WHERE job_id = job.id) AS has_files,
                  EXISTS (SELECT 1 FROM ingest_sourcefile WHERE run_id = job.run_id) AS run_has_files,
                  EXISTS (SELECT 1 FROM ingest_session WHERE job_id = job.id) AS has_sessions,
                  EXISTS (SELECT 1 FROM ingest_measurement WHERE owner = job.id) AS has_measurements,
                  EXISTS (SELECT 1 FROM ingest_failure WHERE job_id = job.id) AS has_cause
    FROM ingest_job job WHERE id = %s
"""


@kind("read")
def read_job(task: Task) -> None:
    job: Any = next(iter(Job.objects.raw(_JOB, [int(task.key)])), None)
    if not job or job.log_state == LogState.PRUNED:
        return
    job.run = Run.objects.select_related("repository").get(pk=job.run_id)
    job.repository = job.run.repository
    run, log = job.run, Reading("none") if job.is_copy else _log_of(job)
    readings = [(file, files.reread(file)) for file in _current(job.files.all())] if job.has_files else []
    reported = [Sourced(session, file.pk) for file, reading in readings for session in reading.sessions]
    sessions = merged(log.sessions, reported)
    cause = _cause(job, log, sessions, readings)
    ids = rows.test_ids(job.repository_id, sessions)
    step_names = {step.number: step.name for step in job.steps}
    with transaction.atomic():
        _tie_to_pull_request(run, log)
        origin = rows.Origin(job.repository_id, job.pk, job.started_at or job.created_at, job.name, run, job)
        origin.sha, origin.pull_request, origin.on_default = run.tested_sha or run.sha, run.pull_request, run.on_default
        origin.hardware, origin.step_names = log.environment.gpu_model, step_names
        change = change_of(run, [job])
        change.variants = _forget(job.sessions.all()) if job.has_sessions else set()
        change.variants |= rows.save_sessions(origin, sessions, ids)
        metrics = [*log.metrics, *(metric for file, each in readings for metric in _metrics_of(file, each))]
        if metrics or job.has_measurements:
            change.series = rows.replace_measurements(origin, metrics)
        if cause or job.has_cause:
            _save_cause(job, cause, step_names)
            change.default_failed_at = job.created_at if run.on_default else None
        _save_job(job, log, sessions, known=job.has_log or bool(sessions))
        owe(*consequences(change), *_follow_ups(job, log, task, job.run_has_files))


def _forget(sessions: QuerySet[Session]) -> set[int]:
    variants = set(sessions.values_list("variant_id", flat=True))
    if variants:
        sessions.delete()
    return variants


def _tie_to_pull_request(run: Run, log: Reading) -> None:
    """A log may be a stranger's, so it never moves a run on to or off the default branch."""
    found = log.environment
    if run.on_default or not found.pull_request:
        return
    if run.event in ("issue_comment", "workflow_run"):
        run.pull_request, run.tested_sha = found.pull_request, found.commit
    elif not run.pull_request:
        run.pull_request = found.pull_request
    else:
        return
    run.save(update_fields=["pull_request", "tested_sha"])


def _cause(
    job: Job, log: Reading, sessions: Sequence[Sourced], readings: Sequence[tuple[SourceFile, Reading]]
) -> Error | None:
    """A report, or a case's own log, may know more than the job's log does."""
    cause = log.cause
    if not cause or job.conclusion not in RED:
        return None
    failed = [test for each in sessions for test in each.session.tests if test.outcome in FAILING and test.error]
    for test in failed:
        own_logs = [
            reading
            for file, reading in readings
            if re.search(rf"(^|/){re.escape(test.id)}(_FAIL)?(\.log)?$", file.name)
        ]
        inner = next((reading.cause for reading in own_logs if reading.cause and reading.cause.line), None)
        if (
            inner
            and test.error
            and test.error.generic
            and test.error.text.lower().startswith(("test failed", "second time"))
        ):
            test.error = replace(
                inner, category=Category.TEST if inner.category == Category.UNKNOWN else inner.category, line=test.line
            )
    named = next((test for test in failed if test.id == cause.test_id), None)
    vague = cause.category == Category.UNKNOWN or (cause.category == Category.TEST and not cause.test_id)
    first = named or (failed[0] if failed and vague else None)
    if first and first.error and (vague or (cause.generic and not first.error.generic)):
        return replace(first.error, test_id=first.id, step=cause.step, line=first.error.line or cause.line)
    return cause


def _save_cause(job: Job, cause: Error | None, step_names: dict[int, str]) -> None:
    if not cause:
        Failure.objects.filter(job=job).delete()
        return
    signature = rows.signature_of(cause)
    rows.save_signatures([signature])
    failure = Failure(job=job, repository_id=job.repository_id, signature=signature, at=job.created_at, line=cause.line)
    failure.text, failure.detail = storable(cause.text, 1000), storable(cause.detail, 4000)
    failure.step, failure.test_name = step_names.get(cause.step or 0, ""), storable(cause.test_id, rows.MAX_NAME)
    fields = ["signature", "line", "text", "detail", "step", "test_name"]
    Failure.objects.bulk_create([failure], update_conflicts=True, unique_fields=["job"], update_fields=fields)


def _save_job(job: Job, log: Reading, sessions: Sequence[Sourced], known: bool) -> None:
    def total(*outcomes: str) -> int:
        return min(10**9, sum(each.session.counts.get(outcome, 0) for each in sessions for outcome in outcomes))

    steps, found = {step.number: step.name for step in job.steps}, log.environment
    interrupted = sum(test.interrupted for each in sessions for test in each.session.tests)
    notes = JobNotes(
        problems=log.problems,
        markers=[NotedMarker(marker.kind, storable(marker.text, 200), marker.line) for marker in log.markers[:100]],
        links=[NotedLink(storable(link.name, 200), storable(link.url, 2000)) for link in log.links],
        artifact_ids=log.artifact_ids,
        test_steps=sorted({steps[each.session.step] for each in sessions if each.session.step in steps}),
        sessions=sum(each.session.complete for each in sessions),
        unfinished_sessions=sum(not each.session.complete for each in sessions),
        commit=found.commit,
        extra_commits={storable(name, 200): sha for name, sha in found.extra_commits.items()},
        node=found.node,
    )
    Job.objects.filter(pk=job.pk).update(
        log_lines=log.lines,
        environment_id=rows.save_environment(found),
        tests_run=total("passed", "failed", "error", "xfailed", "xpassed") if known else None,
        tests_failed=max(0, total("failed", "error") - interrupted) if known else None,
        notes=notes,
        **({"log_state": LogState.READ} if job.has_log else {}),
    )


def _follow_ups(job: Job, log: Reading, task: Task, run_has_files: bool) -> list[Owed]:
    owed = []
    if (
        job.log_state == LogState.STORED
        and run_has_files
        and job.run.files.filter(origin__in=("artifact", "bucket")).exists()
    ):
        # Just behind the run's other logs, so that it is done once for them all.
        priority = max(task.priority, file_priority(job.run, job.run.updated_at))
        behind = job.run.created_at - timedelta(seconds=1)
        owed.append(attribute_files.owed(job.run_id, job.repository_id, priority, at=behind))
    if any(links.is_allowed(link.url) for link in log.links) and not job.files.filter(origin="link").exists():
        owed.append(later("links", job.pk, job.repository_id, task.priority))
    return owed


@kind("attribute")
def attribute_files(task: Task) -> None:
    run = Run.objects.filter(pk=task.key).first()
    if not run:
        return
    jobs = list(run.jobs.filter(is_copy=False, duration_s__isnull=False).select_related("repository").order_by("id"))
    log_of, report_of = lru_cache(20)(_log_of), lru_cache(1)(files.reread)

    def agreement(file: SourceFile, job: Job) -> float:
        logged = log_of(job).sessions if job.tests_run and job.has_log and report_of(file).sessions else []
        return max((likeness(one, other) for one in logged for other in report_of(file).sessions), default=0)

    owed = []
    sources = list(run.files.filter(origin__in=("artifact", "bucket"), stored=True).select_related("artifact"))
    for file in sources:
        before, file.job = file.job_id, author(file, jobs, partial(agreement, file))
        if before != file.job_id:
            owed += [read_job.owed(id_, run.repository_id, task.priority) for id_ in (before, file.job_id) if id_]
        if not (before and file.job_id):
            owed.append(read_loose_file.owed(file.pk, run.repository_id, task.priority))
    with transaction.atomic():
        SourceFile.objects.bulk_update(sources, ["job"])
        owe(*owed)


@kind("file")
def read_loose_file(task: Task) -> None:
    """A file with no job: an upload, or one whose job cannot be told. It gives up its rows once it has a job."""
    file = SourceFile.objects.select_related("run", "artifact").filter(pk=task.key, stored=True).first()
    if not file:
        return
    run = file.run
    counts = not file.job_id and (not run or file in _current(run.files.filter(job=None)))
    reading = files.reread(file) if counts else Reading("none")
    sessions = [Sourced(session, file.pk) for session in reading.sessions]
    # Uploads are often named after a random id, which would make each a variant of its own.
    label = re.sub(r"[-_]?(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{6,})", "", (file.artifact or file).name)
    origin = rows.Origin(file.repository_id, -file.pk, file.written_at, redact_text(label), run, hardware=file.hardware)
    origin.sha, origin.pull_request = (
        (run.tested_sha or run.sha, run.pull_request) if run else (file.sha, file.pull_request)
    )
    origin.on_default = run.on_default if run else not file.pull_request
    ids = rows.test_ids(file.repository_id, sessions)
    with transaction.atomic():
        change = change_of(run) if run else Change(file.repository_id, pull_request=file.pull_request)
        change.variants = _forget(Session.objects.filter(file=file, job=None)) | rows.save_sessions(
            origin, sessions, ids
        )
        change.series = rows.replace_measurements(origin, _metrics_of(file, reading))
        owe(*consequences(change))
