"""What a re-run will cost, and what one has cost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from statistics import median
from typing import NamedTuple

from dashboards.kit.scope import Scope, today
from dashboards.queue.pools import Pools
from dashboards.triage.nearby_runs import LOOK_BACK, job_ended_by, named_like
from dashboards.verdicts.gates import CLOCK_SLACK
from ingest import names
from ingest.models import RED, Job, Repository, Run, Watch

GREEN_RUNS = 3  # that show which jobs follow which
NEARBY_RUNS = 40  # in which a job's passes are looked for
UNKNOWN_LENGTH_S = 3600  # of a job that has not been seen to pass


class Cost(NamedTuple):
    gpu_s: float
    runner_s: float
    is_assumed: bool  # some job's length, or some pool's number of GPUs, is not known


class Usage(NamedTuple):
    name: str
    pool: str
    seconds: float
    is_assumed: bool = False


class Meter:
    """Turns runner time into GPU time. A runner of which nothing is known counts as one GPU."""

    def __init__(self, repository: Repository) -> None:
        only = {repository.pk: repository}
        self._pools = Pools(Scope(only, only, since=today() - LOOK_BACK, until=today() + timedelta(days=1)))

    def cost(self, usages: Sequence[Usage]) -> Cost:
        gpu_s = 0.0
        is_assumed = False
        for usage in usages:
            counted = self._pools.gpu_seconds(usage.pool, usage.seconds)
            is_unknown = self._pools.are_gpus_assumed(usage.pool)
            gpu_s += max(counted, usage.seconds) if is_unknown else counted
            is_assumed = is_assumed or is_unknown or (usage.is_assumed and counted > 0)
        return Cost(gpu_s, sum(usage.seconds for usage in usages), is_assumed)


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
        usages += _dependants(skipped, later, have_run, _green_runs(run, known_until))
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
    earlier = Run.objects.filter(workflow_id=run.workflow_id, created_at__range=_month_before(run))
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


def _month_before(run: Run) -> tuple[datetime, datetime]:
    return run.created_at - LOOK_BACK, run.created_at


def _green_runs(run: Run, known_until: datetime | None) -> list[list[Usage]]:
    """What ran in the latest few with the same trigger."""
    green = Run.objects.filter(workflow_id=run.workflow_id, event=run.event, conclusion="success", attempt=1)
    green = green.filter(created_at__range=_month_before(run))
    if known_until:
        green = green.filter(updated_at__lte=known_until)
    run_ids = list(green.order_by("-created_at", "-id").values_list("id", flat=True)[:GREEN_RUNS])

    by_run = defaultdict(list)
    ran = Job.objects.filter(run__in=run_ids, conclusion="success").order_by("id")
    for run_id, name, pool, seconds in ran.values_list("run_id", "name", "pool", "duration_s"):
        by_run[run_id].append(Usage(name, pool, seconds or 0))
    return list(by_run.values())


def _dependants(skipped: Iterable[Job], later: set[int], have_run: set[str], green: list[list[Usage]]) -> list[Usage]:
    """A skipped job counts if it was created after a failure, or runs whenever all goes well."""
    usages: dict[str, Usage] = {}
    for job in skipped:
        if not green and job.pk in later:
            usages[job.name] = Usage(job.name, job.pool, UNKNOWN_LENGTH_S, is_assumed=True)

        legs = [_standing_for(job, ran, have_run) for ran in green]
        if legs and (job.pk in later or all(legs)):
            longest = max(legs, key=lambda of_run: sum(usage.seconds for usage in of_run))
            usages.update((names.identity(usage.name), usage) for usage in longest)
    return list(usages.values())


def _standing_for(skipped: Job, ran: Sequence[Usage], have_run: set[str]) -> list[Usage]:
    """A skipped matrix, or a skipped call of another workflow, is listed as one job."""
    others = [usage for usage in ran if names.identity(usage.name) not in have_run]
    if same := [usage for usage in others if names.identity(usage.name) == names.identity(skipped.name)]:
        return same
    if "${{" in skipped.name:
        starts: tuple[str, ...] = (skipped.name.partition("${{")[0],)
    else:
        starts = (f"{skipped.name} (", f"{skipped.name} / ")
    return [usage for usage in others if usage.name.startswith(starts)]
