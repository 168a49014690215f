"""Reading a job from its stored log and files. The result depends on what is stored, not on the order it came in.

Each reading replaces the job's rows, so reading twice changes nothing.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction

from ingest.events import AnnotationsWanted, JobRead, PassesAwaited, SeriesChanged, SessionsChanged
from ingest.models import RED, Job, LogState, Run
from ingest.models.runs import JobNotes, NotedLink, NotedMarker
from ingest.parsers.redact import redact_url
from ingest.parsers.text import storable
from ingest.parsers.types import Environment, Metric, Reading, Session
from ingest.results import corrections, files
from ingest.results.baselines import baseline_for
from ingest.results.fixtures import shared_fixtures
from ingest.results.job_cause import MAX_COMPLAINT, cause_of, save_cause
from ingest.results.job_logs import read_job_log
from ingest.results.launches import save_launch
from ingest.results.measurement_rows import replace_measurements
from ingest.results.merging import SourcedSession, merged
from ingest.results.origin import Origin
from ingest.results.session_rows import forget_sessions, save_sessions
from ingest.results.shared_rows import save_environment
from ingest.results.spellings import ids_of_tests
from ingest.work.keys import JobKey
from ingest.work.types import Priority, Task
from ingest.work.wiring import emit

MAX_TESTS = 10**9  # a log can claim any number, and this fits the column
MAX_MARKERS = 100
_JOB = """
    SELECT job.*, EXISTS (SELECT 1 FROM ingest_sourcefile WHERE job_id = job.id) AS has_files,
                  EXISTS (SELECT 1 FROM ingest_sourcefile WHERE run_id = job.run_id) AS has_run_files,
                  EXISTS (SELECT 1 FROM ingest_session WHERE job_id = job.id) AS has_sessions,
                  EXISTS (SELECT 1 FROM ingest_measurement WHERE owner = job.id) AS has_measurements,
                  EXISTS (SELECT 1 FROM ingest_failure WHERE job_id = job.id) AS has_cause
    FROM ingest_job job WHERE id = %s
"""


class _Stored(NamedTuple):
    """What a job has already. Most have no files and were never read, and knowing so saves most of the queries."""

    files: bool
    run_files: bool
    sessions: bool
    measurements: bool
    cause: bool


class _FromFiles(NamedTuple):
    readings: dict[str, Reading]  # by the file's name
    sessions: list[SourcedSession]
    metrics: list[Metric]


def read_job(task: Task[JobKey]) -> None:
    job = next(iter(Job.objects.raw(_JOB, [task.key.job_id])), None)
    if not job or job.log_state == LogState.PRUNED:
        return
    stored = _Stored._make(bool(getattr(job, f"has_{name}")) for name in _Stored._fields)
    job.run = Run.objects.select_related("repository").get(pk=job.run_id)
    job.repository = job.run.repository

    baseline = baseline_for(job, task.priority)
    if baseline is None:
        emit(PassesAwaited(job, task.priority))
        return

    in_force = corrections.in_force(job.repository_id) if job.conclusion in RED else []
    log = read_job_log(job, baseline, corrections.for_parser(in_force))
    from_files = _read_files(job) if stored.files else _FromFiles({}, [], [])
    sourced = merged(log.sessions, from_files.sessions)
    sessions = [found.session for found in sourced]
    metrics = [*log.as_written, *from_files.metrics]
    cause = cause_of(job, log, sessions, from_files.readings)
    test_ids = ids_of_tests(job.repository_id, sessions)

    with transaction.atomic():
        _tie_to_pull_request(job.run, log.environment)
        origin = Origin.of_job(job, hardware=log.environment.gpu_model, cpu=log.environment.cpu_model)
        variant_ids = forget_sessions(job.sessions.all()) if stored.sessions else set()
        variant_ids |= save_sessions(origin, sourced, test_ids)
        series_ids = replace_measurements(origin, metrics) if metrics or stored.measurements else set()
        has_cause = cause is not None or stored.cause
        if has_cause:
            save_cause(job, cause, corrections.behind(cause, in_force))
        _save_job(job, log, sessions)
        save_launch(job, log.wandb)
        if log.wants_annotations and job.annotations is None and task.priority != Priority.REPARSE:
            emit(AnnotationsWanted(job))
        emit(
            JobRead(job, task.priority, has_cause=has_cause, run_has_files=stored.run_files, links=log.links),
            SessionsChanged(job.repository_id, variant_ids, since=origin.at),
            SeriesChanged(job.repository_id, series_ids),
        )


def _read_files(job: Job) -> _FromFiles:
    found = _FromFiles({}, [], [])
    for file in files.newest_versions(job.files.all()):
        reading = files.read_stored(file)
        files.renew_remarks(file, reading)
        found.readings.setdefault(file.name, reading)
        folder = (file.artifact_id, file.name.rpartition("/")[0], reading.kind)
        found.sessions.extend(SourcedSession(session, file.pk, folder) for session in reading.sessions)
        found.metrics.extend(files.own_results(file, reading))
    return found


def _tie_to_pull_request(run: Run, found: Environment) -> None:
    """A log may be a stranger's, so it never moves a run on to or off the default branch."""
    if run.on_default or not found.pull_request:
        return
    reports_another_commit = run.event in ("issue_comment", "workflow_run")
    if reports_another_commit:
        run.tested_sha = found.commit
    if reports_another_commit or not run.pull_request:
        run.pull_request = found.pull_request
        run.save(update_fields=["pull_request", "tested_sha"])


def _save_job(job: Job, log: Reading, sessions: Sequence[Session]) -> None:
    changes: dict[str, object] = {
        "log_lines": log.lines,
        "environment_id": save_environment(log.environment),
        "notes": _notes(job, log, sessions),
        "tests_run": None,
        "tests_failed": None,
    }
    if job.has_log or sessions:
        changes.update(_count_tests(sessions)._asdict())
    if job.has_log:
        changes["log_state"] = LogState.READ
    Job.objects.filter(pk=job.pk).update(**changes)


class _TestCounts(NamedTuple):
    tests_run: int
    tests_failed: int


def _count_tests(sessions: Sequence[Session]) -> _TestCounts:
    counts: Counter[str] = Counter()
    interrupted = 0
    for session in sessions:
        counts.update(session.counts)
        interrupted += len([test for test in session.tests if test.interrupted])

    failed = counts["failed"] + counts["error"]
    executed = failed + counts["passed"] + counts["xfailed"] + counts["xpassed"]
    return _TestCounts(
        tests_run=min(executed, MAX_TESTS),
        tests_failed=max(0, min(failed, MAX_TESTS) - interrupted),
    )


def _notes(job: Job, log: Reading, sessions: Sequence[Session]) -> JobNotes:
    step_names = job.step_names
    complete = [session for session in sessions if session.complete]
    markers = log.markers[:MAX_MARKERS]
    return JobNotes(
        problems=log.problems,
        notices=[storable(notice, files.MAX_NOTICE) for notice in log.notices],
        markers=[NotedMarker(marker.kind, storable(marker.text, 200), marker.line) for marker in markers],
        links=[NotedLink(storable(link.name, 200), storable(redact_url(link.url), 2000)) for link in log.links],
        artifact_ids=log.artifact_ids,
        test_steps=sorted({step_names[session.step] for session in sessions if session.step in step_names}),
        fixtures=shared_fixtures(log.sessions),
        sessions=len(complete),
        unfinished_sessions=len(sessions) - len(complete),
        commit=log.environment.commit,
        base_commit=log.environment.base_commit,
        extra_commits={storable(name, 200): sha for name, sha in log.environment.extra_commits.items()},
        node=log.environment.node,
        other_errors=[error._replace(text=storable(error.text, MAX_COMPLAINT)) for error in log.other_errors],
    )
