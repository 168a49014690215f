"""Stored runs and jobs, in the terms that the timing uses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

from django.db.models import F, Q, QuerySet

from dashboards.kit.rollups import ONE_DAY
from dashboards.kit.scope import start_of
from dashboards.turnaround.grouping import RERUN_ALONE_WITHIN, RETRIED_WITHIN
from dashboards.turnaround.terms import PULL_REQUEST_EVENTS, Ending, KnownAttempt, PushJob, PushRun, RunHistory
from dashboards.verdicts.cancellations import failed_over_cancellation, is_cancelled_by_trouble
from ingest.models import Attempt, Job, Run
from ingest.models.base import batches
from ingest.names import identity

# Some projects test their own branches on `push`. The grouping leaves out those that no pull request proposes.
OF_PULL_REQUESTS = Q(event__in=PULL_REQUEST_EVENTS) | Q(event="push", on_default=False)

_ENDINGS = {
    "success": Ending.GREEN,
    "neutral": Ending.GREEN,
    "failure": Ending.RED,
    "timed_out": Ending.RED,
    "skipped": Ending.SKIPPED,
    "": Ending.UNFINISHED,
}

MayFail = Mapping[int, frozenset[str]]  # the identities of jobs, by their workflow's id


def is_of_pull_request(run: Run) -> bool:
    return run.event in PULL_REQUEST_EVENTS or (run.event == "push" and not run.on_default)


def runs_around(repository_id: int, day: date) -> list[PushRun]:
    """All that bear on the pushes of that day."""
    start = start_of(day)
    end = start + ONE_DAY
    stored = Run.objects.filter(OF_PULL_REQUESTS)
    of_day = stored.filter(repository_id=repository_id, created_at__range=(start, end))
    around = (start - RERUN_ALONE_WITHIN, end + RERUN_ALONE_WITHIN)
    nearby = stored.filter(repository_id=repository_id, created_at__range=around)
    runs = set(_rows(nearby.filter(branch__in=of_day.values("branch"))))

    # The rest is filtered here, so that the database takes the index of commits.
    for commits in batches(sorted({run.sha for run in runs})):
        on_commits = stored.filter(sha__in=commits).values_list("repository_id", *PushRun._fields)
        own = [PushRun(*row) for owner_id, *row in on_commits if owner_id == repository_id]
        runs.update(run for run in own if start - RETRIED_WITHIN <= run.created_at <= end + RETRIED_WITHIN)
    return list({run.id: run for run in runs}.values())


def _rows(runs: QuerySet[Run]) -> list[PushRun]:
    return [PushRun(*row) for row in runs.values_list(*PushRun._fields)]


def failed_in_green_runs(runs: Sequence[PushRun]) -> list[tuple[int, str]]:
    """Each as its workflow's id and its identity. Only this shows that a job is allowed to fail."""
    workflow_ids = {run.id: run.workflow_id for run in runs if run.conclusion == "success"}
    found = set()
    for batch in batches(list(workflow_ids)):
        failed = Job.objects.filter(run__in=batch, conclusion="failure", attempt=F("run__attempt"))
        found |= {(workflow_ids[run_id], identity(name)) for run_id, name in failed.values_list("run_id", "name")}
    return sorted(found)


def histories_of(pushes: Sequence[Sequence[PushRun]], may_fail: MayFail) -> list[list[RunHistory]]:
    attempts: dict[int, dict[int, KnownAttempt]] = defaultdict(dict)
    jobs: dict[int, list[Job]] = defaultdict(list)
    for batch in batches([run.id for runs in pushes for run in runs]):
        known = Attempt.objects.filter(run__in=batch).values_list("run_id", "number", *KnownAttempt._fields)
        for run_id, number, *attempt in known:
            attempts[run_id][number] = KnownAttempt(*attempt)
        for job in Job.objects.filter(run__in=batch).select_related("failure__signature").order_by("id"):
            jobs[job.run_id].append(job)

    found = []
    for runs in pushes:
        histories = []
        for run in runs:
            others = [job for other in runs if other.id != run.id for job in jobs[other.id]]
            own = [_push_job(job, jobs[run.id], others) for job in jobs[run.id]]
            histories.append(RunHistory(run, attempts[run.id], own, may_fail.get(run.workflow_id, frozenset())))
        found.append(histories)
    return found


def _push_job(job: Job, of_run: Sequence[Job], of_other_runs: Sequence[Job]) -> PushJob:
    ending = _ending_of(job)
    if job.conclusion == "failure":
        beside = [other for other in of_run if other.attempt == job.attempt]
        if failed_over_cancellation(job, [*beside, *of_other_runs]):
            ending = Ending.CANCELLED

    return PushJob(
        id=job.pk,
        name=job.name,
        attempt=job.attempt,
        conclusion=job.conclusion,
        ending=ending,
        created_at=job.created_at,
        started_at=job.started_at,
        completed_at=job.completed_at,
        is_copy=job.is_copy,
        wait_s=job.wait_s,
        duration_s=job.duration_s,
        setup_s=job.setup_s if any(step.seconds is not None for step in job.steps) else None,
    )


def _ending_of(job: Job) -> Ending:
    if is_cancelled_by_trouble(job):
        return Ending.RED
    return _ENDINGS.get(job.conclusion, Ending.CANCELLED)
