"""Which of a run's jobs count, when it has had several attempts."""

from collections.abc import Sequence

from ingest.models import Job, Run
from ingest.models.base import batches

JobsByRun = dict[int, list[Job]]


def final_jobs(runs: Sequence[Run]) -> JobsByRun:
    """Each job as it last really ran: a partial re-run copies the others, and the copies hold nothing."""
    runs_by_id = {run.pk: run for run in runs}
    every_attempt: JobsByRun = {run_id: [] for run_id in runs_by_id}

    for batch in batches(list(runs_by_id)):
        jobs = Job.objects.filter(run__in=batch).select_related("failure__signature")
        for job in jobs.order_by("attempt", "is_copy", "id"):
            job.run = runs_by_id[job.run_id]  # so that callers need no query for it
            every_attempt[job.run_id].append(job)

    return {run_id: _last_executions(jobs) for run_id, jobs in every_attempt.items()}


def jobs_after_attempt(run: Run, attempt: int) -> list[Job]:
    """Those that were final when that attempt ended."""
    jobs = run.jobs.filter(attempt__lte=attempt).select_related("failure__signature")
    return _last_executions(list(jobs.order_by("attempt", "is_copy", "id")))


def _last_executions(oldest_first: Sequence[Job]) -> list[Job]:
    by_name: dict[str, list[Job]] = {}  # several jobs of one attempt may share a name
    for job in oldest_first:
        namesakes = by_name.get(job.name)
        if not namesakes:
            by_name[job.name] = [job]
        elif job.is_copy and not _is_of_lost_attempt(job, namesakes):
            continue
        elif job.attempt > namesakes[0].attempt:
            by_name[job.name] = [job]
        else:
            namesakes.append(job)

    jobs = []
    for namesakes in by_name.values():
        jobs.extend(_without_twins(namesakes))
    return jobs


def _is_of_lost_attempt(copy: Job, namesakes: Sequence[Job]) -> bool:
    """GitHub may no longer give the attempt in which it really ran, and then its copy is all that is known."""
    if not copy.started_at or not copy.runner:
        return False
    return all(
        job.attempt < copy.attempt and (job.completed_at or job.created_at) < copy.started_at for job in namesakes
    )


def _without_twins(namesakes: list[Job]) -> list[Job]:
    """A job can have a twin that stays queued for ever."""
    if len(namesakes) == 1 or not any(job.has_started for job in namesakes):
        return namesakes
    return [job for job in namesakes if job.status != "queued" or job.is_live or job.has_started]
