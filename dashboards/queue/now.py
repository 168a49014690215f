"""What is queued and running at this moment, and which pools need a person."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from dashboards.findings.models import Finding, FindingKind
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.scope import Scope, link, today
from dashboards.queue import percentiles
from dashboards.queue.models import Fleet, PoolDay
from dashboards.queue.pools import name_of, settings_of
from ingest.models import Job, Repository

STALLED_AFTER_S = 3600
LONG_WAIT_S = 2 * 3600  # and twice the pool's own p90, so that a pool that is always slow does not alert every day


@dataclass
class PoolNow:
    pool: str
    queued: list[Job] = field(default_factory=list)
    running: list[Job] = field(default_factory=list)
    longest_s: float | None = None
    stalled: bool = False


def pools_now(repositories: dict[int, Repository]) -> list[PoolNow]:
    live = list(
        Job.objects.filter(is_live=True).select_related("run__workflow").defer("steps", "notes").order_by("created_at")
    )
    pools: dict[str, PoolNow] = {}
    for job in live:
        if job.repository_id in repositories and job.status in ("queued", "in_progress"):
            pool = pools.setdefault(name_of(job.pool), PoolNow(name_of(job.pool)))
            (pool.queued if job.status == "queued" else pool.running).append(job)
    siblings = defaultdict(
        set, {raw: set(each) for each in Fleet.objects.values_list("pools", flat=True) for raw in each}
    )
    busy = {job.pool for job in live if job.status == "in_progress"}
    for pool in pools.values():
        if pool.queued:
            # Nothing is known of the time since GitHub was last asked.
            known_until = max(as_of(repositories[job.repository_id]) for job in pool.queued)
            pool.longest_s = max(0, (known_until - pool.queued[0].created_at).total_seconds())
            shared = {other for job in pool.queued for other in {job.pool, *siblings[job.pool]}}
            if pool.longest_s >= STALLED_AFTER_S and not shared & busy:
                recent = Job.objects.filter(pool__in=shared, created_at__gte=known_until - timedelta(days=2))
                last = recent.exclude(runner="").aggregate(last=Max("completed_at"))["last"]
                pool.stalled = not last or (known_until - last).total_seconds() >= STALLED_AFTER_S
    return sorted(pools.values(), key=lambda pool: (not pool.stalled, -(pool.longest_s or 0), pool.pool))


def as_of(repository: Repository) -> datetime:
    return min(timezone.now(), (repository.listed_until or timezone.now()) + timedelta(minutes=2))


def _limit_s(raw: str) -> float:
    if minutes := getattr(settings_of(raw), "wait_minutes", None):
        return float(minutes * 60)
    waits = PoolDay.objects.filter(pool=raw, day__gte=today() - timedelta(days=14)).values_list("waits", flat=True)
    return max(LONG_WAIT_S, 2 * (percentiles.percentiles(percentiles.combine(waits), 90)[0] or 0))


def publish_findings(repository: Repository) -> None:
    group = f"pools:{repository.pk}"
    already = set(Finding.objects.filter(group=group, is_open=True).values_list("subject", flat=True))
    found = []
    for pool in pools_now({repository.pk: repository}):
        if pool.longest_s is None:
            continue
        # Once open it stays so until the wait has halved, or it would open and close with every job.
        if pool.stalled or pool.longest_s >= _limit_s(pool.queued[0].pool) * (0.5 if pool.pool in already else 1):
            found.append(_finding(repository, pool))
    publish(group, found)


def _finding(repository: Repository, pool: PoolNow) -> Finding:
    waiting = f"{words.count(len(pool.queued), 'job')} waiting, the oldest for {words.duration(pool.longest_s)}"
    offline = [each["name"] for each in repository.runners or () if each["status"] == "offline"]
    return Finding(
        key=f"pool:{repository.pk}:{pool.pool}",
        kind=FindingKind.POOL,
        repository=repository,
        subject=pool.pool,
        title=f"Nothing is starting in {pool.pool}" if pool.stalled else f"Jobs wait unusually long in {pool.pool}",
        details=[
            f"{waiting}; {len(pool.running)} running.",
            *([f"Offline: {words.listing(offline)}."] if offline else []),
        ],
        next_step="Check that its runners are online." if pool.stalled else "See what is holding its runners.",
        path=link("queue-now", repo=repository.full_name),
        weight=(pool.longest_s or 0) / 60,
        began_at=pool.queued[0].created_at,
        evidence_at=as_of(repository),
    )


def listed_runners(scope: Scope) -> list[dict[str, object]]:
    by_name = {each["name"]: each for repository in scope.repositories.values() for each in repository.runners or ()}
    return [by_name[name] for name in sorted(by_name)]
