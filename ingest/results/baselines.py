"""The passing logs that a failed job is read against.

They are the same job's latest passes before it. The choice is made once and stored, so no log that comes later can
move a cause. A job is not read until those passes are in, so the choice does not depend on the order of arrival.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from heapq import nlargest
from operator import attrgetter
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet

from ingest.errors import NotYet
from ingest.events import PassesChosen, PassingLogsWanted
from ingest.models import Comparison, Job, LogState, Run, Sketch, Work
from ingest.models.base import content_id
from ingest.parsers.logs.novelty import NO_BASELINE, SKETCH_FORMAT, Baseline
from ingest.storage import raw
from ingest.work import kinds
from ingest.work.keys import JobKey, RunKey
from ingest.work.queue import pending
from ingest.work.types import Lane, Priority, Task
from ingest.work.wiring import emit

PASSES = 3  # one pass may lack a warning that comes and goes; each one more is a request before the cause is known
RUNS_SEARCHED = (20, 500)  # nearly always the first few hold the passes; the most is over a year of nights

FIRST_WAIT = timedelta(seconds=0.1)  # it doubles
LONGEST_WAIT = timedelta(seconds=10)
LIVE_WAITS = 9  # about half a minute, after which a new failure's alert matters more than its comparison

_ANY_RUN = Q()


class Compared(NamedTuple):
    passed_job_ids: list[int]
    baseline: Baseline


class _Awaited(NamedTuple):
    logs: list[Job]  # passes whose logs are still to be fetched
    runs: bool  # earlier runs or their jobs are, and may hold later passes

    def __bool__(self) -> bool:
        return bool(self.logs or self.runs)


def baseline_for(job: Job, priority: Priority) -> Baseline | None:
    """None if the job has to wait for its passes. Only a first reading waits, so reading again makes no request."""
    if job.conclusion != "failure" or job.is_copy or not job.has_log:
        return NO_BASELINE  # the cause of a job that was stopped is the stop

    comparison = Comparison.objects.filter(job=job).first()
    if not comparison:
        passes = earlier_passes(job)
        if job.log_state == LogState.STORED and _awaited(job, passes, priority) and not _has_given_up(job):
            return None
        comparison = _choose(job, passes)
    return _sketched(job, comparison)


def await_passes(task: Task[JobKey]) -> None:
    job = Job.objects.select_related("run").filter(pk=task.key.job_id).first()
    if not job:
        return

    passes = earlier_passes(job)
    awaited = _awaited(job, passes, task.priority)
    is_impatient = Lane.LIVE.holds(task.priority) and task.waits >= LIVE_WAITS
    if awaited and not is_impatient:
        emit(PassingLogsWanted(awaited.logs, task.priority))
        delay = FIRST_WAIT * 2 ** min(task.waits, LIVE_WAITS)
        raise NotYet(min(delay, LONGEST_WAIT), essential=True)

    with transaction.atomic():
        _choose(job, passes)
        emit(PassesChosen(job, task.priority))


def compared_for_reader(job: Job) -> Compared:
    """What the job was read against, or else those of its earlier passes whose logs are here. It stores nothing."""
    comparison = Comparison.objects.select_related("sketch").filter(job=job).first()
    if comparison and comparison.sketch and comparison.sketch.pk == _sketch_id(comparison.passed_job_ids):
        return Compared(comparison.passed_job_ids, Baseline.from_bytes(bytes(comparison.sketch.hashes)))

    passed_job_ids = [passed.pk for passed in earlier_passes(job) if passed.has_log]
    return Compared(passed_job_ids, _baseline_of(job.repository_id, passed_job_ids))


def earlier_passes(job: Job, among: Q = _ANY_RUN, wanted: int = PASSES) -> list[Job]:
    """Newest first, whether or not their logs are here. `among` narrows the runs."""
    passes = Job.objects.filter(name=job.name, conclusion="success", is_copy=False).exclude(log_state=LogState.NONE)
    passes = passes.only("repository_id", "log_state", "created_at", "completed_at")

    found: list[Job] = []
    for most in RUNS_SEARCHED:
        run_ids = list(_earlier_runs(job).filter(among).values_list("id", flat=True)[:most])
        # Asked for a time or an order, the database may walk through every job rather than those of the runs.
        earlier = [passed for passed in passes.filter(run_id__in=run_ids) if _is_before(passed, job)]
        found = nlargest(wanted, earlier, key=attrgetter("created_at", "pk"))
        if len(found) == wanted or len(run_ids) < most:
            break
    return found


def forget_unused() -> None:
    """For pruning. A job whose log is gone is never read again."""
    Comparison.objects.filter(job__log_state=LogState.PRUNED).delete()
    Sketch.objects.filter(comparison=None).delete()


def _earlier_runs(job: Job) -> QuerySet[Run]:
    """A fork's log can print anything, and so could hide an error. It counts only for that fork."""
    run = job.run
    trusted = (
        Q(head_repository_id=run.repository_id) | Q(head_repository_id=run.head_repository_id) | Q(on_default=True)
    )
    runs = Run.objects.filter(trusted, workflow_id=run.workflow_id, created_at__lte=job.created_at)
    return runs.order_by("-created_at", "-id")


def _awaited(job: Job, passes: Sequence[Job], priority: Priority) -> _Awaited:
    owed = {str(JobKey(passed.pk)): passed for passed in passes if passed.log_state == LogState.OWED}
    fetches = Work.objects.filter(kind=kinds.FETCH_LOG.name, key__in=owed)
    is_late = Q(essential=False) & ~Q(priority=Priority.ROUTINE)  # a routine one may only be waiting for its run
    stuck = set(fetches.filter(Q(set_aside=True) | is_late).values_list("key", flat=True))
    logs = [passed for key, passed in owed.items() if key not in stuck]
    return _Awaited(logs, runs=_are_runs_arriving(job, passes, priority))


def _are_runs_arriving(job: Job, passes: Sequence[Job], priority: Priority) -> bool:
    work = pending().filter(repository_id=job.repository_id)
    if Lane.LIVE.holds(priority):
        work = work.filter(priority__lte=Lane.LIVE.last)  # a backfill takes hours

    runs = _earlier_runs(job).filter(repository_id=job.repository_id, has_jobs=False).order_by()
    if len(passes) == PASSES:
        runs = runs.filter(updated_at__gte=passes[-1].created_at)
    elif work.filter(kind=kinds.SCAN.name).exists():
        return True

    keys = [str(RunKey(run_id)) for run_id in runs.values_list("id", flat=True)[: max(RUNS_SEARCHED)]]
    return work.filter(kind=kinds.FETCH_JOBS.name, key__in=keys).exists()


def _has_given_up(job: Job) -> bool:
    return Work.objects.filter(kind=kinds.AWAIT_PASSES.name, key=str(JobKey(job.pk)), set_aside=True).exists()


def _choose(job: Job, passes: Sequence[Job]) -> Comparison:
    """Of two workers that choose at once, the first has its way."""
    streak = _comparison_of_streak(job, passes)
    chosen = streak.passed_job_ids if streak else [passed.pk for passed in passes if passed.has_log]
    Comparison.objects.bulk_create([Comparison(job=job, passed_job_ids=chosen)], ignore_conflicts=True)
    return Comparison.objects.get(job=job)


def _comparison_of_streak(job: Job, passes: Sequence[Job]) -> Comparison | None:
    """That of the job's last failure, if it has not passed since.

    It names the same passes, unless their logs came late or were pruned. Neither must look like a new way to fail.
    """
    runs = _earlier_runs(job).filter(head_repository_id=job.run.head_repository_id)
    run_ids = list(runs.values_list("id", flat=True)[: min(RUNS_SEARCHED)])
    comparisons = Comparison.objects.filter(job__run_id__in=run_ids, job__name=job.name).select_related("job")

    earlier = [comparison for comparison in comparisons if comparison.job.created_at < job.created_at]
    latest = max(earlier, key=attrgetter("job.created_at", "pk"), default=None)
    if latest and all(_is_before(passed, latest.job) for passed in passes):
        return latest
    return None


def _is_before(one: Job, other: Job) -> bool:
    if one.completed_at and other.completed_at and one.completed_at > other.completed_at:
        return False
    return one.created_at < other.created_at


def _sketched(job: Job, comparison: Comparison) -> Baseline:
    sketch_id = _sketch_id(comparison.passed_job_ids)
    baseline = _baseline_of(job.repository_id, comparison.passed_job_ids)
    if baseline and comparison.sketch_id != sketch_id:
        with transaction.atomic():
            sketch = Sketch(id=sketch_id, repository_id=job.repository_id, hashes=baseline.to_bytes())
            Sketch.objects.bulk_create([sketch], ignore_conflicts=True)
            Comparison.objects.filter(job=job).update(sketch_id=sketch_id)
    return baseline


def _sketch_id(passed_job_ids: Sequence[int]) -> int:
    return content_id(SKETCH_FORMAT, *passed_job_ids)


def _baseline_of(repository_id: int, passed_job_ids: Sequence[int]) -> Baseline:
    if not passed_job_ids:
        return NO_BASELINE
    if sketch := Sketch.objects.filter(pk=_sketch_id(passed_job_ids)).first():
        return Baseline.from_bytes(bytes(sketch.hashes))

    baseline = NO_BASELINE
    for job_id in passed_job_ids:
        raw_key = Job(id=job_id, repository_id=repository_id).raw_key
        with suppress(FileNotFoundError), raw.opened(raw_key) as stream:  # it was pruned meanwhile
            baseline |= Baseline.of(stream)
    return baseline
