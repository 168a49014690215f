"""What a re-run will cost, and what one has cost."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from statistics import median
from typing import NamedTuple

from dashboards.kit.scope import Scope, today
from dashboards.queue.pools import Pools
from dashboards.reruns import gpus
from dashboards.reruns.dependants import NEARBY_RUNS, UNKNOWN_LENGTH_S, Usage, dependants, month_before
from dashboards.triage.nearby_runs import LOOK_BACK, job_ended_by, named_like
from dashboards.verdicts.gates import CLOCK_SLACK
from ingest import names
from ingest.models import RED, Job, Repository, Run, Watch

UNKNOWN_GPUS = 8  # a whole machine
ASSUMPTIONS = (
    f"What is not known is assumed: {UNKNOWN_GPUS} GPUs on a GPU runner, one on any other of your own, "
    "and an hour for a job."
)


class Cost(NamedTuple):
    gpu_s: float
    runner_s: float
    is_assumed: bool  # some job's length, or some pool's number of GPUs, is not known


class Meter:
    """Turns runner time into GPU time. Where a runner's number of GPUs is not known, it assumes the worse."""

    def __init__(self, repository: Repository) -> None:
        only = {repository.pk: repository}
        self._pools = Pools(Scope(only, only, since=today() - LOOK_BACK, until=today() + timedelta(days=1)))

    def cost(self, usages: Sequence[Usage]) -> Cost:
        gpu_s = 0.0
        is_assumed = False
        for usage in usages:
            known = self._known_gpus(usage.pool)
            gpu_s += usage.seconds * (self._most_gpus(usage.pool) if known is None else known)
            is_assumed = is_assumed or known is None or (usage.is_assumed and known > 0)
        return Cost(gpu_s, sum(usage.seconds for usage in usages), is_assumed)

    def _known_gpus(self, pool: str) -> float | None:
        return gpus.stated_by(pool) if self._pools.are_gpus_assumed(pool) else self._pools.gpu_seconds(pool, 1)

    def _most_gpus(self, pool: str) -> float:
        """A job with no labels may run in any pool."""
        if pool:
            return UNKNOWN_GPUS if self._pools.gpu_seconds(pool, 1) else 1
        labelled = [other for other in self._pools.by_raw if other and self._pools.gpu_seconds(other, 1)]
        return max((self._known_gpus(other) or UNKNOWN_GPUS for other in labelled), default=1)


def usage_of_attempt(run: Run, attempt: int) -> list[Usage]:
    """A job that is going counts up to when it was last seen so."""
    seen_at = Watch.objects.filter(pk=run.pk).values_list("looked_at", flat=True).first()
    usages = []
    for job in run.jobs.filter(attempt=attempt, is_copy=False).exclude(runner="").defer("steps", "notes"):
        end = job.completed_at or seen_at
        if job.started_at and end:
            usages.append(Usage(job.name, job.pool, max(0, (end - job.started_at).total_seconds())))
    return usages


def expected_usage(run: Run, jobs: Sequence[Job], known_until: datetime | None = None) -> list[Usage]:
    """Of the red jobs at their full length, and of those that need them. `jobs` are the attempt's final ones."""
    red = [job for job in jobs if job.conclusion in RED]
    first_end = min((job.completed_at or job.created_at for job in red), default=None)
    if not first_end:
        return []

    # GitHub creates a job once those that it needs have ended, and does not say which they are.
    later = {job.pk for job in jobs if job.created_at >= first_end - CLOCK_SLACK}
    repeated = red + [job for job in jobs if job.conclusion == "success" and job.pk in later]
    passes = _passes_like(run, repeated, known_until)
    usages = [_at_full_length(job, passes[names.identity(job.name)]) for job in repeated]

    skipped = [job for job in jobs if job.conclusion == "skipped"]
    if skipped:
        have_run = {names.identity(job.name) for job in jobs if job.conclusion != "skipped"}
        usages += dependants(run, skipped, later, have_run, known_until)
    return usages


def _at_full_length(job: Job, passes_s: Sequence[int]) -> Usage:
    own_s = job.duration_s or 0
    if job.conclusion == "success":
        return Usage(job.name, job.pool, own_s)
    if not passes_s:
        return Usage(job.name, job.pool, max(own_s, UNKNOWN_LENGTH_S), is_assumed=True)
    # Passes that skipped the work must not pull it down. One that hung says nothing of its length.
    usual_s = median(each for each in passes_s if each >= median(passes_s) / 2)
    return Usage(job.name, job.pool, max(usual_s, own_s if job.conclusion == "failure" else 0))


def _passes_like(run: Run, jobs: Sequence[Job], known_until: datetime | None) -> dict[str, list[int]]:
    """By identity. The default branch's, where it has any: a stranger cannot make those brief."""
    earlier = Run.objects.filter(workflow_id=run.workflow_id, created_at__range=month_before(run))
    earlier = earlier.exclude(conclusion="skipped").order_by("-created_at", "-id")
    passed = Job.objects.filter(named_like([job.name for job in jobs]), job_ended_by(known_until), is_copy=False)

    by_identity: dict[str, list[int]] = defaultdict(list)
    for on_default in (False, True):
        run_ids = list(earlier.filter(on_default=on_default).values_list("id", flat=True)[:NEARBY_RUNS])
        found = defaultdict(list)
        for name, seconds in passed.filter(run__in=run_ids, conclusion="success").values_list("name", "duration_s"):
            found[names.identity(name)].append(seconds or 0)
        by_identity.update(found)
    return by_identity
