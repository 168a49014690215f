"""Where GitHub's conclusion misleads: a hang reads as cancelled, and a gate turns a cancellation into a failure."""

from collections.abc import Sequence

from dashboards.verdicts.gates import followed_by
from dashboards.verdicts.legs import STARVED_AFTER_S
from ingest.models import Job
from ingest.parsers.stop_words import say_no_runner
from ingest.parsers.types import Category

_TROUBLES = (Category.TIMEOUT, Category.NO_RUNNER, Category.RUNNER_LOST)


def is_cancelled_by_trouble(job: Job) -> bool:
    """It hung, lost its runner, or never got one."""
    if job.conclusion != "cancelled":
        return False
    if job.cause and job.cause.signature.category in _TROUBLES:
        return True

    waited_s = ((job.completed_at or job.created_at) - job.created_at).total_seconds()
    return say_no_runner(job.explanations) or (job.abandoned and waited_s >= STARVED_AFTER_S)


def failed_over_cancellation(job: Job, jobs: Sequence[Job]) -> bool:
    """It failed only because a person or a newer run cancelled some of `jobs`."""
    if job.conclusion != "failure":
        return False
    leaders = followed_by(job, jobs)
    return bool(leaders) and all(_is_plainly_cancelled(leader) for leader in leaders)


def was_only_cancelled(jobs: Sequence[Job]) -> bool:
    """Of a failed run's final jobs, or the red ones among them."""
    failed = [job for job in jobs if job.conclusion in ("failure", "timed_out")]
    if not failed or not any(job.conclusion == "cancelled" for job in jobs):
        return False
    if any(map(is_cancelled_by_trouble, jobs)):
        return False
    return all(failed_over_cancellation(job, jobs) for job in failed)


def _is_plainly_cancelled(job: Job) -> bool:
    return job.conclusion == "cancelled" and not is_cancelled_by_trouble(job)
