"""Which logs and files are pulled, and how soon."""

from ingest.github.never_started import may_have_starved
from ingest.models import RED, Job, LogMode, LogState, Run
from ingest.work.types import Priority


def wants_log(job: Job) -> bool:
    mode = job.run.repository.logs
    return mode == LogMode.ALL or (mode == LogMode.FAILED and job.conclusion in RED)


def first_log_state(job: Job) -> LogState:
    """For a job that has just finished."""
    if not job.ran:
        return LogState.NONE
    return LogState.OWED if wants_log(job) else LogState.UNWANTED


def has_something_to_fetch(job: Job) -> bool:
    """A job that never ran has no log. Its annotations matter only if it failed, or if GitHub may have given up."""
    return wants_log(job) and (job.ran or job.conclusion == "failure" or may_have_starved(job))


def log_priority(job: Job) -> Priority:
    if job.run.repository.is_news(job.completed_at):
        return Priority.NEW_FILE if job.conclusion in RED else _new_priority(job.run)
    if job.conclusion in RED and job.conclusion != "cancelled":
        return Priority.FAILED_LOG
    return _history_priority(job.run)


def file_priority(run: Run) -> Priority:
    if run.repository.is_news(run.updated_at):
        return Priority.NEW_FILE if run.conclusion in RED else _new_priority(run)
    return _history_priority(run)


def _new_priority(run: Run) -> Priority:
    """Of what has passed. A nightly's alert waits for all its logs and files."""
    return Priority.NEW_FILE if run.event == "schedule" else Priority.ROUTINE


def _history_priority(run: Run) -> Priority:
    return Priority.DEFAULT_LOG if run.on_default else Priority.OTHER_LOG
