"""Which logs and files are pulled, and how soon."""

from datetime import timedelta

from ingest.models import RED, Job, LogMode, LogState, Run
from ingest.work.types import Priority

QUEUE_EXPIRES_AFTER = timedelta(hours=23)  # GitHub cancels a job that has waited for a day


def wants_log(job: Job) -> bool:
    mode = job.run.repository.logs
    return mode == LogMode.ALL or (mode == LogMode.FAILED and job.conclusion in RED)


def first_log_state(job: Job) -> LogState:
    """For a job that has just finished."""
    if not job.ran:
        return LogState.NONE
    return LogState.OWED if wants_log(job) else LogState.UNWANTED


def has_something_to_fetch(job: Job) -> bool:
    """A job that never ran has no log. Its annotations matter only if it failed, or if the queue expired."""
    expired = job.completed_at is not None and job.completed_at - job.created_at > QUEUE_EXPIRES_AFTER
    return wants_log(job) and (job.ran or expired or job.conclusion == "failure")


def log_priority(job: Job) -> Priority:
    if job.run.repository.is_news(job.completed_at):
        return Priority.NEW_FILE
    if job.conclusion in RED and job.conclusion != "cancelled":
        return Priority.FAILED_LOG
    return _history_priority(job.run)


def file_priority(run: Run) -> Priority:
    if run.repository.is_news(run.updated_at):
        return Priority.NEW_FILE
    return _history_priority(run)


def _history_priority(run: Run) -> Priority:
    return Priority.DEFAULT_LOG if run.on_default else Priority.OTHER_LOG
