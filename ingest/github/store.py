"""Runs and jobs into rows. They may come twice and in any order, so status only moves forward."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import Q

from ingest import names
from ingest.github.payloads import JobPayload, RunPayload
from ingest.models import RED, Attempt, Job, LogMode, LogState, PullRequest, Repository, Run, Workflow
from ingest.parsers.types import Step
from ingest.work import Change, Owed, Priority, consequences, later, owe

# These report the default branch while testing, or reacting to, something else.
NOT_THE_BRANCH = ("issue_comment", "issues", "pull_request", "merge_group", "workflow_run", "discussion", "dynamic")
_RUN_FIELDS = ["number", "title", "actor", "attempt", "status", "conclusion", "updated_at", "has_jobs"]
_JOB_FIELDS = ["status", "conclusion", "started_at", "completed_at", "pool", "runner", "runner_group", "steps"]
_DERIVED_FIELDS = ["is_copy", "is_live", "wait_s", "duration_s", "setup_s"]


def _progress(status: str) -> int:
    return {"in_progress": 1, "completed": 2}.get(status, 0)


def change_of(run: Run, jobs: Iterable[Job] = ()) -> Change:
    days = {job.created_at.astimezone(UTC).date() for job in jobs}
    change = Change(run.repository_id, run.workflow_id, scheduled=run.event == "schedule", days=days)
    change.run_id, change.event, change.pull_request = run.pk, run.event, run.pull_request
    return change


def file_priority(run: Run, finished_at: datetime | None, failed: bool = False) -> Priority:
    if run.repository.is_news(finished_at):
        return Priority.NEW_FILE
    return Priority.FAILED_LOG if failed else Priority.DEFAULT_LOG if run.on_default else Priority.OTHER_LOG


def _run(repository: Repository, payload: RunPayload) -> Run:
    head_repository_id = payload.head_repository.id if payload.head_repository else None
    own_branch = head_repository_id == repository.id and not payload.event.startswith(NOT_THE_BRANCH)
    ours = [link for link in payload.pull_requests or () if link.base.repo and link.base.repo.id == repository.id]
    on_default = payload.event == "schedule" or (own_branch and payload.head_branch == repository.default_branch)
    return Run(
        id=payload.id,
        repository=repository,
        workflow_id=payload.workflow_id,
        number=payload.run_number,
        title=payload.display_title,
        event=payload.event,
        branch=payload.head_branch or "",
        sha=payload.head_sha,
        head_repository_id=head_repository_id,
        on_default=on_default,
        pull_request=ours[0].number if ours and not on_default and payload.event != "issue_comment" else None,
        actor=payload.actor.login if payload.actor else "",
        attempt=payload.run_attempt,
        status=payload.status or "queued",
        conclusion=payload.conclusion or "",
        created_at=payload.created_at,
        updated_at=payload.updated_at,
        has_jobs=payload.conclusion == "skipped" and payload.run_attempt == 1,
    )


def _state(run: Run) -> tuple[int, int, datetime]:
    # A run that waited for approval is reported as completed, and then starts.
    return run.attempt, 0 if run.conclusion == "action_required" else _progress(run.status), run.updated_at


@transaction.atomic
def store_runs(repository: Repository, payloads: Sequence[RunPayload]) -> None:
    known = Run.objects.select_for_update(no_key=True).order_by("id").in_bulk([payload.id for payload in payloads])
    fresh = {}
    for payload in payloads:
        run = _run(repository, payload)
        if payload.id not in known or _state(run) > _state(known[payload.id]):
            known[payload.id], fresh[payload.id] = run, (run, payload)
    if not fresh:
        return
    workflows = [
        Workflow(id=run.workflow_id, repository=repository, name=payload.name or payload.path, path=payload.path)
        for run, payload in fresh.values()
    ]
    Workflow.objects.bulk_create(workflows, ignore_conflicts=True)
    runs = [run for run, _ in fresh.values()]
    Run.objects.bulk_create(runs, update_conflicts=True, unique_fields=["id"], update_fields=_RUN_FIELDS)
    store_attempts([payload for _, payload in fresh.values()])
    tie_to_pull_requests(repository, runs)
    owed = []
    for run in runs:
        if not run.has_jobs:
            live = not run.finished or repository.is_news(run.updated_at)
            owed.append(
                later("jobs", run.pk, repository.pk, Priority.NEW_RUN if live else Priority.RUN, run.created_at)
            )
        if run.event == "schedule":
            owed += consequences(change_of(run))
    owe(*owed)


def store_attempts(payloads: Sequence[RunPayload]) -> None:
    attempts = [
        Attempt(
            run_id=payload.id,
            number=payload.run_attempt,
            conclusion=payload.conclusion or "",
            started_at=payload.run_started_at or payload.created_at,
            finished=payload.status == "completed",
        )
        for payload in payloads
    ]
    fields = ["conclusion", "started_at", "finished"]
    Attempt.objects.bulk_create(attempts, update_conflicts=True, unique_fields=["run", "number"], update_fields=fields)


def tie_to_pull_requests(repository: Repository, runs: Sequence[Run]) -> None:
    """GitHub names no pull request for a fork's run or a comment's, but the branch or the title gives it away."""
    loose = [run for run in runs if not run.pull_request and run.event.startswith(("pull_request", "issue_comment"))]
    if not loose:
        return
    alike = Q(head_branch__in={run.branch for run in loose}) | Q(title__in={run.title for run in loose})
    pulls = list(PullRequest.objects.filter(alike, repository=repository))
    for run in loose:
        if run.event == "issue_comment":
            fitting = [pull for pull in pulls if pull.title == run.title and pull.created_at <= run.created_at]
        else:
            head = run.head_repository_id, run.branch
            fitting = [pull for pull in pulls if (pull.head_repository_id, pull.head_branch) == head]
            fitting = [
                pull for pull in fitting if pull.created_at <= run.created_at <= (pull.closed_at or run.created_at)
            ]
        if len(fitting) == 1:
            run.pull_request = fitting[0].number
            Run.objects.filter(pk=run.pk, pull_request=None).update(pull_request=run.pull_request)


def _job(run: Run, payload: JobPayload) -> Job:
    group = payload.runner_group_name or ""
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
        pool=names.pool_of(payload.labels or [], group),
        runner=payload.runner_name or "",
        runner_group=group,
        steps=[
            Step(step.number, step.name, step.conclusion or "", step.started_at, step.completed_at)
            for step in payload.steps or ()
        ],
    )


def _derive(run: Run, jobs: Sequence[Job]) -> None:
    first_attempts: dict[tuple[object, ...], int] = {}
    for job in sorted(jobs, key=lambda job: job.attempt):
        wait = (job.started_at - job.created_at).total_seconds() if job.started_at else None
        timed = job.started_at and job.completed_at
        twin = first_attempts.setdefault((job.name, job.started_at, job.completed_at), job.attempt) < job.attempt
        job.is_copy = bool(timed and twin) or (job.attempt > 1 and wait is not None and wait < -5)
        job.is_live = job.status != "completed" and not run.finished and job.attempt >= run.attempt and not job.is_copy
        picked_up = job.runner and _progress(job.status) and job.conclusion != "skipped" and not job.is_copy
        job.wait_s = max(0, round(wait)) if picked_up and wait is not None else None
        job.duration_s = None
        if picked_up and job.started_at and job.completed_at and job.status == "completed":
            job.duration_s = max(0, round((job.completed_at - job.started_at).total_seconds()))
        setup = sum(
            (step.completed_at - step.started_at).total_seconds()
            for step in job.steps
            if step.started_at and step.completed_at and names.is_setup(step.name)
        )
        job.setup_s = max(0, min(round(setup), job.duration_s or 0))
        if not job.pool and not job.runner and job.conclusion != "skipped":
            job.pool = _last_pool(run, job)


def _last_pool(run: Run, job: Job) -> str:
    """A job that asks for a runner group shows none until it is picked up."""
    earlier = Job.objects.filter(repository_id=run.repository_id, run__workflow_id=run.workflow_id, name=job.name)
    ran = earlier.filter(created_at__lte=job.created_at).exclude(runner="").order_by("-created_at")
    return ran.values_list("pool", flat=True).first() or ""


def wants_log(mode: str, job: Job) -> bool:
    return mode == LogMode.ALL or (mode == LogMode.FAILED and job.conclusion in RED)


def log_work(run: Run, job: Job) -> list[Owed]:
    """Decide, once a job has finished, what is to be fetched and read for it."""
    if job.status != "completed" or job.is_copy or job.conclusion == "skipped":
        return []
    priority = file_priority(run, job.completed_at, failed=job.conclusion in RED and job.conclusion != "cancelled")
    wanted, ran = wants_log(run.repository.logs, job), bool(job.runner or job.steps)
    if ran:
        job.log_state = LogState.OWED if wanted else LogState.UNWANTED
    # A job that never ran has no log. Its annotations matter only if the queue expired, which takes a day.
    expired = job.completed_at and (job.completed_at - job.created_at).total_seconds() > 23 * 3600
    if wanted and (ran or expired or job.conclusion == "failure"):
        return [later("log", job.pk, run.repository_id, priority, job.created_at)]
    if job.conclusion in RED and (ran or job.conclusion != "cancelled"):
        return [later("read", job.pk, run.repository_id, min(priority, Priority.READ), job.created_at)]
    return []


@transaction.atomic
def store_jobs(run_id: int, payloads: Sequence[JobPayload]) -> None:
    run = Run.objects.select_for_update(no_key=True, of=["self"]).select_related("repository").get(pk=run_id)
    jobs = {job.pk: job for job in Job.objects.filter(run=run)}
    fields = [*_JOB_FIELDS, *_DERIVED_FIELDS]
    before = {job.pk: [getattr(job, field) for field in fields] for job in jobs.values()}
    settled = {job.pk for job in jobs.values() if job.status == "completed"}
    for payload in payloads:
        job = _job(run, payload)
        known = jobs.setdefault(job.pk, job)
        if _progress(job.status) >= _progress(known.status):
            for field in _JOB_FIELDS:
                setattr(known, field, getattr(job, field))
    _derive(run, list(jobs.values()))
    changed = [job for job in jobs.values() if before.get(job.pk) != [getattr(job, field) for field in fields]]
    owed = [work for job in changed if job.pk not in settled for work in log_work(run, job)]
    for group, written in ((False, [*fields, "log_state"]), (True, fields)):
        rows = [job for job in changed if (job.pk in settled) == group]
        Job.objects.bulk_create(rows, update_conflicts=True, unique_fields=["id"], update_fields=written)
    # A job that proves to be a copy gives up what was read for it.
    owed += [later("read", j.pk, run.repository_id, Priority.READ) for j in changed if j.pk in settled and j.is_copy]
    # A re-run changes what the earlier attempts' failures mean.
    touched = jobs.values() if any(job.attempt > 1 for job in changed) else changed
    owe(*owed, *(consequences(change_of(run, touched)) if changed else ()))
