"""What the daily roll-ups share. They are keyed by raw facts, so that hardly any setting forces a rebuild."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple, Protocol

from django.db import models
from django.db.models import F, Q

from dashboards.kit import job_states
from dashboards.kit.scope import start_of
from ingest.models import Job, Repository
from ingest.results.legs import Legs
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task

ONE_DAY = timedelta(days=1)
EVERY_JOB = Q()


class DayJob(NamedTuple):
    """What the roll-ups need of a job, its run and its failure. A day can hold tens of thousands."""

    id: int
    run_id: int
    attempt: int
    name: str
    conclusion: str
    created_at: datetime
    completed_at: datetime | None
    pool: str
    runner: str
    is_copy: bool
    wait_s: int | None
    duration_s: int | None
    setup_s: int
    tests_failed: int | None
    workflow_id: int
    event: str
    sha: str
    on_default: bool
    signature_id: int | None
    category: str | None
    failed_step: str | None
    leg: str  # its name, as shards share it
    # As job_states.py defines them:
    is_abandoned: bool
    has_failed: bool
    has_failed_on_runner: bool


class JobOutcome(Protocol):
    """The part of a DayJob, or of any such row, that says how one attempt at a job ended."""

    @property
    def id(self) -> int: ...

    @property
    def run_id(self) -> int: ...

    @property
    def attempt(self) -> int: ...

    @property
    def name(self) -> str: ...

    @property
    def has_failed(self) -> bool: ...


class Joined(models.Aggregate):
    """Binary values end to end, in no particular order."""

    name = "Joined"
    template = "STRING_AGG(%(expressions)s, '')"

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        """SQLite joins only text, so the values go through hexadecimal."""
        return self.as_sql(compiler, connection, template="GROUP_CONCAT(HEX(%(expressions)s), '')", **extra)

    def convert_value(self, value: str | bytes | None, *_context: object) -> bytes:
        if isinstance(value, str):
            return bytes.fromhex(value)
        return value or b""


class DailyRollUp(models.Model):
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    day = models.DateField()

    class Meta:
        abstract = True


def changed_days(task: Task[RepositoryKey], wanted: Q = EVERY_JOB) -> Iterator[tuple[date, list[DayJob]]]:
    """Each day to recompute, with its wanted jobs. A day whose jobs were pruned keeps its roll-ups."""
    repository = task.repository()
    for day in task.days():
        if start_of(day) + ONE_DAY > repository.since:
            yield day, _jobs_of(repository, day, wanted)


def _jobs_of(repository: Repository, day: date, wanted: Q) -> list[DayJob]:
    start = start_of(day)
    jobs = Job.objects.filter(wanted, repository=repository, created_at__gte=start, created_at__lt=start + ONE_DAY)
    joined = jobs.annotate(
        workflow_id=F("run__workflow_id"),
        event=F("run__event"),
        sha=F("run__sha"),
        on_default=F("run__on_default"),
        signature_id=F("failure__signature_id"),
        category=F("failure__signature__category"),
        failed_step=F("failure__step"),
        leg=F("name"),
        is_abandoned=job_states.holds(job_states.ABANDONED),
        has_failed=job_states.holds(job_states.FAILED),
        has_failed_on_runner=job_states.holds(job_states.FAILED_ON_RUNNER),
    )
    legs = Legs()
    day_jobs = map(DayJob._make, joined.order_by("id").values_list(*DayJob._fields))
    return [job._replace(leg=legs.name(job.workflow_id, job.name)) for job in day_jobs]


def passed_on_rerun(jobs: Sequence[JobOutcome]) -> set[int]:
    """The ids of the failed jobs that a later attempt got to pass."""
    failed = [job for job in jobs if job.has_failed]
    run_ids = {job.run_id for job in failed}
    passes = Job.objects.filter(run_id__in=run_ids, attempt__gt=1, conclusion="success", is_copy=False)

    last_passing_attempt = {}
    for run_id, name, attempt in passes.order_by("attempt").values_list("run_id", "name", "attempt"):
        last_passing_attempt[run_id, name] = attempt

    return {job.id for job in failed if last_passing_attempt.get((job.run_id, job.name), 0) > job.attempt}


def kind_of(job: DayJob) -> tuple[int, str]:
    """Jobs of one kind do the same thing, and so can be compared."""
    return job.workflow_id, job.leg
