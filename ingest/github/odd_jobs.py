"""Rows in a listing of jobs that are not what they say."""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from ingest.github.payloads import JobPayload
from ingest.models import RED, Job, Run

JOBS_LAG = timedelta(minutes=5)  # for which a run that has ended waits for its jobs to say so
# A job that asks only for a runner group has no labels either, and GitHub fails it after 15 minutes without a runner.
LONGEST_FAILED_CHECK = timedelta(minutes=10)
LAST_STEP = "Complete job"


def is_check_run(payload: JobPayload) -> bool:
    """A test reporter makes a check run, and GitHub lists it among the jobs of some run of that commit."""
    if payload.labels or payload.runner_name or payload.runner_group_name or payload.steps:
        return False
    if payload.status == "in_progress" or payload.conclusion in ("success", "neutral"):
        return True  # no job gets so far without a runner
    if payload.conclusion != "failure":
        return False

    began_at = payload.created_at or payload.started_at
    return not (began_at and payload.completed_at) or payload.completed_at - began_at < LONGEST_FAILED_CHECK


def end_left_behind(run: Run, jobs: Iterable[Job]) -> None:
    """Some jobs say for ever that they are going, though their run has ended. Their steps may tell how they did."""
    has_settled = run.finished and timezone.now() >= run.updated_at + JOBS_LAG
    for job in jobs:
        if job.status != "completed" and has_settled and (conclusion := _conclusion_by_steps(job)):
            job.status = "completed"
            job.conclusion = conclusion
            job.completed_at = max((step.completed_at for step in job.steps if step.completed_at), default=None)


def _conclusion_by_steps(job: Job) -> str:
    """A step that may fail without failing its job shows as a success."""
    for step in job.steps:
        if step.conclusion in RED:
            return step.conclusion
    ran_to_its_end = any(step.name == LAST_STEP and step.conclusion == "success" for step in job.steps)
    return "success" if ran_to_its_end else ""
