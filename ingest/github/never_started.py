"""Cancelled jobs that never ran. Only an annotation tells one that GitHub gave up on from one that was replaced."""

from datetime import timedelta

from ingest.models import Job

# GitHub gives up after 15 to 30 minutes on a job that no runner acquires, and after a day on one that none is offered.
GIVES_UP_FROM = timedelta(minutes=14)
GIVES_UP_UNTIL = timedelta(minutes=31)
QUEUE_EXPIRES_AFTER = timedelta(hours=23)
SAME_MOMENT = timedelta(seconds=5)


def may_have_starved(job: Job) -> bool:
    """A job may also be offered to a runner late. That is worth a request where few are cancelled and each matters."""
    if job.conclusion != "cancelled" or job.ran or not job.completed_at:
        return False
    waited = job.completed_at - job.created_at
    if waited < GIVES_UP_FROM:
        return False
    return job.run.on_default or waited <= GIVES_UP_UNTIL or waited > QUEUE_EXPIRES_AFTER


def spokesman_of(job: Job) -> Job:
    """Jobs of a run that left the queue in the same moment share their reason, so only the oldest is asked about."""
    if job.conclusion != "cancelled" or job.ran or not job.completed_at:
        return job

    moment = (job.completed_at - SAME_MOMENT, job.completed_at + SAME_MOMENT)
    fellows = Job.objects.filter(run_id=job.run_id, attempt=job.attempt, completed_at__range=moment, is_copy=False)
    oldest_first = fellows.filter(conclusion="cancelled", runner="").select_related("run").order_by("created_at", "id")
    return next(filter(may_have_starved, oldest_first), job)
