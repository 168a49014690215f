"""The runs that one workflow began on one day, with their jobs."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from dashboards.kit.rollups import ONE_DAY
from dashboards.kit.scope import start_of
from dashboards.verdicts.cancellations import is_cancelled_by_trouble, was_only_cancelled
from dashboards.workflows.models import OutcomeDay, StepDay
from ingest.models import RED, Attempt, Job, Run
from ingest.models.base import batches
from ingest.parsers.types import Step

FAILED = ("failure", "timed_out", "startup_failure")
CLOCK_SKEW = timedelta(minutes=1)


class JobFacts(NamedTuple):
    id: int
    run_id: int
    attempt: int
    name: str
    conclusion: str
    created_at: datetime
    started_at: datetime | None
    completed_at: datetime | None
    is_copy: bool
    wait_s: int | None
    duration_s: int | None
    pool: str
    runner: str
    steps: list[Step]

    @property
    def is_carried_over(self) -> bool:
        """From an earlier attempt. GitHub may call a re-run attempt 1, and then only the times tell."""
        if self.is_copy:
            return True
        return self.started_at is not None and self.started_at < self.created_at - CLOCK_SKEW


class RunFacts(NamedTuple):
    run: Run
    begun: datetime | None  # its last attempt
    jobs: list[JobFacts]  # of the attempts that have ended, copies too
    red_jobs: Sequence[Job] = ()  # with their causes, and only if some job was cancelled

    @property
    def last_jobs(self) -> list[JobFacts]:
        return [job for job in self.jobs if job.attempt == self.run.attempt]

    @property
    def hung_ids(self) -> set[int]:
        return {job.pk for job in self.red_jobs if is_cancelled_by_trouble(job)}

    @property
    def has_hung(self) -> bool:
        return self.run.conclusion == "cancelled" and any(map(is_cancelled_by_trouble, self._last_red_jobs))

    @property
    def was_only_cancelled(self) -> bool:
        return self.run.conclusion == "failure" and was_only_cancelled(self._last_red_jobs)

    @property
    def _last_red_jobs(self) -> list[Job]:
        return [job for job in self.red_jobs if job.attempt == self.run.attempt]


def runs_of(workflow_id: int, day: date) -> list[RunFacts]:
    """Oldest first. A run that is being run again keeps its earlier attempts."""
    start = start_of(day)
    of_day = Run.objects.filter(workflow_id=workflow_id, created_at__gte=start, created_at__lt=start + ONE_DAY)
    runs = [run for run in of_day.order_by("created_at", "id") if run.finished or run.attempt > 1]

    jobs = defaultdict(list)
    for batch in batches([run.pk for run in runs]):
        for row in Job.objects.filter(run_id__in=batch).order_by("id").values_list(*JobFacts._fields):
            job = JobFacts._make(row)
            jobs[job.run_id].append(job)

    starts = _starts_of_reruns([run for run in runs if run.attempt > 1])
    red = _red_jobs([run.pk for run in runs if any(job.conclusion == "cancelled" for job in jobs[run.pk])])
    return [
        RunFacts(run, begun=starts.get(run.pk, run.created_at), jobs=_settled(run, jobs[run.pk]), red_jobs=red[run.pk])
        for run in runs
    ]


def _red_jobs(run_ids: Sequence[int]) -> dict[int, list[Job]]:
    by_run = defaultdict(list)
    for batch in batches(run_ids):
        jobs = Job.objects.filter(run_id__in=batch, conclusion__in=RED).select_related("failure__signature")
        for job in jobs.defer("steps").order_by("id"):
            by_run[job.run_id].append(job)
    return by_run


def _starts_of_reruns(runs: Sequence[Run]) -> dict[int, datetime | None]:
    starts: dict[int, datetime | None] = {run.pk: None for run in runs}
    for batch in batches(list(starts)):
        attempts = Attempt.objects.filter(run_id__in=batch, number__gt=1).order_by("number")
        starts.update(attempts.values_list("run_id", "started_at"))
    return starts


def _settled(run: Run, jobs: list[JobFacts]) -> list[JobFacts]:
    if run.finished and run.has_jobs:
        return jobs
    return [job for job in jobs if job.attempt < run.attempt]


def count_outcome(row: OutcomeDay | StepDay, conclusion: str) -> bool:
    """Returns whether it is one that counts."""
    if conclusion == "success":
        row.passed += 1
    elif conclusion in FAILED:
        row.failed += 1
    elif conclusion == "cancelled":
        row.cancelled += 1
    else:
        return False
    return True


def busy_s(jobs: Sequence[JobFacts]) -> int | None:
    known = [job.duration_s for job in jobs if job.duration_s is not None]
    return sum(known) if known else None
