"""Whether a cancelled job ran into its time limit, where no annotation says so.

GitHub concludes both alike. But a job that was still going when its `timeout-minutes` were up was stopped for that.
"""

from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import Q, QuerySet

from ingest import names
from ingest.events import JobBytesStored
from ingest.github.lookups import file_text_now
from ingest.models import Job, Run
from ingest.parsers.workflow_file import DEFAULT_TIMEOUT_S, timeout_s
from ingest.work.keys import JobKey
from ingest.work.types import Task
from ingest.work.wiring import emit

SHORTEST_LIMIT_S = 60
HOSTED_LIMIT_S = 6 * 3600  # whatever the file says
CLOCK_SLACK = timedelta(seconds=5)
USUAL_STOP = timedelta(seconds=90)  # from a cancellation until the runner has stopped the step
FORCED_STOP = timedelta(minutes=5)  # after which GitHub ends a job whose runner has not
LONGEST_STOP = FORCED_STOP + timedelta(seconds=30)
NEWEST_FILE_FOR = timedelta(days=1)
MAX_COMPARED_JOBS = 20

# The same rule as `may_have_timed_out`, as a filter.
_UNEXPLAINED = Q(conclusion="cancelled", time_limit_s=None, duration_s__gte=SHORTEST_LIMIT_S) & (
    Q(annotations__isnull=True) | Q(annotations=[])
)


def may_have_timed_out(job: Job) -> bool:
    is_unexplained = job.conclusion == "cancelled" and not job.annotations and job.time_limit_s is None
    return is_unexplained and (job.duration_s or 0) >= SHORTEST_LIMIT_S


def those_that_may_have_timed_out(jobs: QuerySet[Job]) -> QuerySet[Job]:
    return jobs.filter(_UNEXPLAINED)


def check_time_limit(task: Task[JobKey]) -> None:
    job = Job.objects.select_related("repository", "run__workflow").filter(pk=task.key.job_id).first()
    limit_s = _limit_reached_s(job) if job and may_have_timed_out(job) else None
    if job and limit_s:
        with transaction.atomic():
            Job.objects.filter(pk=job.pk).update(time_limit_s=round(limit_s))
            emit(JobBytesStored(job, task.priority))


def _limit_reached_s(job: Job) -> float | None:
    if not job.started_at:
        return None

    # Pull requests are cancelled by the thousand, so a commit's own file is asked for only if today's limit fits.
    ref = job.repository.default_branch
    if not job.run.on_default and not _ended_at_limit(job, _limit_s(job, job.name, ref)):
        return None
    if job.run.event != "pull_request_target":  # which runs the file of its base, and reports its head
        ref = job.run.sha

    limit_s = _limit_s(job, job.name, ref)
    if not limit_s or not _ended_at_limit(job, limit_s):
        return None

    deadline = job.started_at + timedelta(seconds=limit_s)
    if _was_replaced(job, deadline) or _run_was_cancelled(job, deadline, ref):
        return None
    return limit_s


def _limit_s(job: Job, name: str, ref: str) -> float | None:
    """Of the job with this name in the run of `job`."""
    max_age = NEWEST_FILE_FOR if ref == job.repository.default_branch else None
    read_file = partial(file_text_now, job.repository, ref=ref, max_age=max_age)
    path = job.run.workflow.path
    text = read_file(path) if path else None

    # Nobody is likely to cancel a job within minutes of its sixth hour, so the default needs no file.
    limit_s = DEFAULT_TIMEOUT_S if text is None else timeout_s(text, name, read_file)
    if names.is_hosted(job.pool, job.runner):
        return min(limit_s or HOSTED_LIMIT_S, HOSTED_LIMIT_S)
    return limit_s


def _stopped_at(job: Job) -> datetime:
    """The steps that clear up after a cancellation can take minutes."""
    ends = [step.completed_at for step in job.steps if step.conclusion == "cancelled" and step.completed_at]
    return min(ends, default=job.completed_at or job.created_at)


def _ended_at_limit(job: Job, limit_s: float | None) -> bool:
    if not (limit_s and job.started_at):
        return False
    overrun = _stopped_at(job) - job.started_at - timedelta(seconds=limit_s)
    return -CLOCK_SLACK <= overrun <= LONGEST_STOP


def _was_replaced(job: Job, deadline: datetime) -> bool:
    """Whether a newer run began before the deadline, and just as long before the stop as a cancellation takes."""
    run = job.run
    stopped_at = _stopped_at(job)
    heeded = Q(created_at__gte=stopped_at - USUAL_STOP)
    forced = Q(created_at__range=(stopped_at - LONGEST_STOP, stopped_at - FORCED_STOP))
    alike = Run.objects.filter(
        workflow_id=run.workflow_id, branch=run.branch, head_repository_id=run.head_repository_id
    )
    return alike.filter(heeded | forced, created_at__gt=run.created_at, created_at__lt=deadline).exists()


def _run_was_cancelled(job: Job, deadline: datetime, ref: str) -> bool:
    """Whether another job of the run was cut short just before the deadline. Then this one was only slow to stop."""
    just_before = (_stopped_at(job) - LONGEST_STOP, deadline - CLOCK_SLACK)
    cancelled = Job.objects.filter(run_id=job.run_id, attempt=job.attempt, conclusion="cancelled")
    others = cancelled.filter(completed_at__range=just_before).exclude(pk=job.pk)
    for other in others.order_by("id")[:MAX_COMPARED_JOBS]:
        if not other.ran:
            return True
        limit_s = _limit_s(job, other.name, ref)
        if limit_s and not _ended_at_limit(other, limit_s):
            return True
    return False
