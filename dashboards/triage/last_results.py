"""Each job's last real result on a commit. Being skipped or cancelled later does not undo a failure."""

from dashboards.triage.changes import Change
from dashboards.triage.faults import has_failed
from dashboards.verdicts.final_jobs import final_jobs
from ingest.models import RED, Job, Run

MAX_EARLIER_RUNS = 5  # of each workflow


def last_results(change: Change) -> list[Job]:
    chains = [[run, *_worth_reading(change.earlier_than(run))] for run in change.judged]
    by_run = final_jobs([run for chain in chains for run in chain])

    jobs = []
    for chain in chains:
        by_name: dict[str, list[Job]] = {}
        for run in chain:
            of_run: dict[str, list[Job]] = {}
            for job in by_run[run.pk]:
                of_run.setdefault(job.name, []).append(_before_cancelled_rerun(job))
            for name, namesakes in of_run.items():
                is_open = name not in by_name or all(map(_has_no_result, by_name[name]))
                if is_open and (run is chain[0] or not all(map(_has_no_result, namesakes))):
                    by_name[name] = namesakes
        jobs += [job for namesakes in by_name.values() for job in namesakes]
    return jobs


def _worth_reading(newest_first: list[Run]) -> list[Run]:
    ran = [run for run in newest_first if run.conclusion != "skipped"][:MAX_EARLIER_RUNS]
    return ran if any(run.conclusion in RED for run in ran) else []


def _has_no_result(job: Job) -> bool:
    return job.conclusion in ("skipped", "cancelled") and not has_failed(job)


def _before_cancelled_rerun(job: Job) -> Job:
    if job.attempt == 1 or job.conclusion != "cancelled" or has_failed(job):
        return job

    earlier = Job.objects.filter(run_id=job.run_id, name=job.name, attempt__lt=job.attempt, is_copy=False)
    for other in earlier.select_related("failure__signature").order_by("-attempt"):
        if not _has_no_result(other):
            other.run = job.run
            return other if has_failed(other) else job
    return job
