"""Jobs into rows. They may come twice and in any order, so status only moves forward."""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db import transaction

from ingest import names
from ingest.events import JobFinished, JobProvedCopy, JobsStored
from ingest.github.odd_jobs import end_left_behind, is_check_run
from ingest.github.payloads import JobPayload
from ingest.github.phantoms import phantom_ids
from ingest.github.wanted import first_log_state
from ingest.models import Job, Run
from ingest.models.runs import Progress
from ingest.parsers.types import Step
from ingest.pools.folding import keep_folded
from ingest.pools.labels import pool_of
from ingest.work.wiring import Event, emit

# A copy keeps its original's start, which is before its own creation. GitHub's clocks differ by less than this.
CLOCK_SLACK_S = 5
_REPORTED_FIELDS = ["status", "conclusion", "started_at", "completed_at", "pool", "runner", "runner_group", "steps"]
_CHANGING_FIELDS = [*_REPORTED_FIELDS, "is_copy", "is_live", "wait_s", "duration_s", "setup_s"]


@transaction.atomic
def store_jobs(run_id: int, payloads: Sequence[JobPayload]) -> bool:
    """Returns whether all the run's jobs have ended."""
    run = Run.objects.select_for_update(no_key=True, of=["self"]).select_related("repository").get(pk=run_id)
    jobs = {job.pk: job for job in run.jobs.all()}
    before = {job.pk: _snapshot(job) for job in jobs.values()}
    finished_before = {job.pk for job in jobs.values() if job.status == "completed"}

    for payload in payloads:
        if not is_check_run(payload):
            reported = job_of(run, payload)
            _move_forward(jobs.setdefault(reported.pk, reported), reported)
        elif payload.id in jobs:  # while it was queued, it could not be told from a job
            _remove(run, jobs.pop(payload.id))
    if before:
        keep_folded(run_id, jobs)
    _derive(run, jobs.values())

    changed = [job for job in jobs.values() if _snapshot(job) != before.get(job.pk)]
    all_have_ended = all(job.status == "completed" for job in jobs.values())
    if not changed:
        return all_have_ended
    corrected = [job for job in changed if job.pk in finished_before]
    advanced = [job for job in changed if job.pk not in finished_before]
    just_finished = [job for job in advanced if _has_really_finished(job)]
    for job in just_finished:
        job.log_state = first_log_state(job)

    _save(advanced, [*_CHANGING_FIELDS, "log_state"])
    _save(corrected, _CHANGING_FIELDS)  # their logs may be arriving right now

    # A re-run changes what the earlier attempts' failures mean.
    is_rerun = any(job.attempt > 1 for job in changed)
    touched = jobs.values() if is_rerun else changed
    events: list[Event] = [JobsStored(run, days={job.created_on for job in touched})]
    events.extend(JobFinished(job) for job in just_finished)
    events.extend(JobProvedCopy(job) for job in corrected if job.is_copy)
    emit(*events)
    return all_have_ended


def _remove(run: Run, job: Job) -> None:
    emit(JobsStored(run, days={job.created_on}))
    job.delete()


def _snapshot(job: Job) -> list[object]:
    return [getattr(job, field) for field in _CHANGING_FIELDS]


def _has_really_finished(job: Job) -> bool:
    return job.status == "completed" and job.conclusion != "skipped" and not job.is_copy


def _save(jobs: Sequence[Job], fields: list[str]) -> None:
    Job.objects.bulk_create(jobs, update_conflicts=True, unique_fields=["id"], update_fields=fields)


def job_of(run: Run, payload: JobPayload) -> Job:
    group = payload.runner_group_name or ""
    steps = [
        Step(step.number, step.name, step.conclusion or "", step.started_at, step.completed_at)
        for step in payload.steps or ()
    ]
    return Job(
        id=payload.id,
        run=run,
        repository_id=run.repository_id,
        attempt=payload.run_attempt,
        name=payload.name,
        status=payload.status,
        conclusion=payload.conclusion or "",
        created_at=payload.created_at or payload.started_at or run.created_at,
        started_at=payload.started_at,
        completed_at=payload.completed_at,
        pool=pool_of(payload.labels or [], group, run.pk),
        runner=payload.runner_name or "",
        runner_group=group,
        steps=steps,
    )


def _move_forward(known: Job, reported: Job) -> None:
    if Progress.of(reported.status) >= Progress.of(known.status):
        for field in _REPORTED_FIELDS:
            setattr(known, field, getattr(reported, field))


def _derive(run: Run, jobs: Collection[Job]) -> None:
    """What follows from all of a run's jobs together."""
    end_left_behind(run, jobs)
    _mark_copies(jobs)
    phantoms = phantom_ids(run, jobs)
    for job in jobs:
        is_current = job.attempt >= run.attempt and not job.is_copy
        job.is_live = is_current and job.status != "completed" and not run.finished and job.pk not in phantoms
        _measure(job)
        if not job.pool and not job.runner and job.conclusion != "skipped":
            job.pool = _last_pool(run, job)


def _mark_copies(jobs: Collection[Job]) -> None:
    """A partial re-run copies the jobs that it does not repeat, with their names and times."""
    first_attempts: dict[tuple[object, ...], int] = {}
    for job in sorted(jobs, key=lambda job: job.attempt):
        first_attempt = first_attempts.setdefault((job.name, job.started_at, job.completed_at), job.attempt)
        has_original = bool(job.started_at and job.completed_at) and first_attempt < job.attempt
        wait = _seconds(job.created_at, job.started_at)
        began_before_it_existed = job.attempt > 1 and wait is not None and wait < -CLOCK_SLACK_S
        job.is_copy = has_original or began_before_it_existed


def _measure(job: Job) -> None:
    job.wait_s = None
    job.duration_s = None
    has_started = bool(job.runner) and Progress.of(job.status) > Progress.WAITING
    if has_started and job.conclusion != "skipped" and not job.is_copy:
        job.wait_s = _whole(_seconds(job.created_at, job.started_at))
        if job.status == "completed":
            job.duration_s = _whole(_seconds(job.started_at, job.completed_at))

    setup = sum(step.seconds or 0 for step in job.steps if names.is_setup(step.name))
    job.setup_s = max(0, min(round(setup), job.duration_s or 0))


def _seconds(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end else None


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else max(0, round(seconds))


def _last_pool(run: Run, job: Job) -> str:
    """A job that asks for a runner group shows none until it is picked up."""
    namesakes = Job.objects.filter(repository_id=run.repository_id, run__workflow_id=run.workflow_id, name=job.name)
    picked_up = namesakes.filter(created_at__lte=job.created_at).exclude(runner="")
    return picked_up.order_by("-created_at").values_list("pool", flat=True).first() or ""
