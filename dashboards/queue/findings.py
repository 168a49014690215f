"""The pools that need a person."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from datetime import timedelta

from msgspec.structs import replace

from dashboards.findings.diagnosis import Breakage, Cost, Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.languages import Text, zh_duration, zh_moment
from dashboards.kit.scope import link, today
from dashboards.queue import outages
from dashboards.queue.listed import remarks_on
from dashboards.queue.models import PoolDay
from dashboards.queue.now import PoolNow, as_of, pools_now
from dashboards.queue.percentiles import percentile
from dashboards.queue.pools import settings_of
from ingest.models import Job, Repository

# A wait is long by the clock and by the pool's own habit, so that a pool that is always slow does not alert every day.
LONG_WAIT_S = 2 * 3600
TIMES_USUAL_P90 = 2
USUAL_OVER = timedelta(days=14)
CLOSES_BELOW = 0.5  # of the limit; at the limit itself, a finding would open and close with every job

_CHECK_RUNNERS = Text("Check that its runners are online.", "检查该资源池的运行器是否在线。")
_WAITED_IN_VAIN = Text("waited for a runner in vain", "未等到运行器")


def pool_key(repository_id: int, pool_name: str) -> str:
    return f"pool:{repository_id}:{pool_name}"


def publish_for_pools(repository: Repository) -> None:
    group = f"pools:{repository.pk}"
    still_open = {finding.subject: finding for finding in Finding.objects.filter(group=group, is_open=True)}
    pools = {pool.pool: pool for pool in pools_now({repository.pk: repository})}

    findings = {}
    for name, pool in pools.items():
        if _needs_a_person(pool, is_open=name in still_open):
            findings[name] = _pool_finding(repository, pool)
    for name, stored in still_open.items():
        if name not in findings and _is_still_down(repository, stored, pools.get(name)):
            findings[name] = _lasting_outage(repository, stored)
    publish(group, list(findings.values()), has_recovered=outages.has_worked_since)


def _is_still_down(repository: Repository, stored: Finding, pool: PoolNow | None) -> bool:
    if outages.has_worked_since(stored):
        return False
    return bool(pool and pool.queued) or outages.lost_jobs_lately(stored, as_of(repository))


def _lasting_outage(repository: Repository, stored: Finding) -> Finding:
    """The jobs that had waited longest are gone, and none of them got a runner."""
    finding = copy(stored)
    finding.diagnosis = Diagnosis(
        title=_nothing_starts(stored.subject),
        reason=Text(
            f"Jobs waited in vain until {words.moment(stored.evidence_at)}, and none has started since.",
            f"作业一直等到 {zh_moment(stored.evidence_at)} 也没有分到运行器，此后也没有作业启动。",
        ),
        remarks=remarks_on(repository, outages.raw_names_of(stored)),
        next_step=_CHECK_RUNNERS,
        breaks=[replace(broken, state=_WAITED_IN_VAIN) for broken in stored.diagnosis.breaks],
        cost=stored.diagnosis.cost,
    )
    return finding


def _nothing_starts(pool_name: str) -> Text:
    return Text(f"Nothing is starting in {pool_name}", f"资源池 {pool_name} 的作业无法启动")


def _needs_a_person(pool: PoolNow, is_open: bool) -> bool:
    if pool.longest_s is None:
        return False
    if pool.stalled:
        return True

    limit_s = _wait_limit_s(pool.queued[0].job.pool)
    if is_open:
        limit_s *= CLOSES_BELOW
    return pool.longest_s >= limit_s


def _wait_limit_s(raw_name: str) -> float:
    if minutes := settings_of(raw_name).wait_minutes:
        return minutes * 60

    recent = PoolDay.objects.filter(pool=raw_name, day__gt=today() - USUAL_OVER)
    usual_p90_s = percentile(recent.values_list("waits", flat=True), 90) or 0
    return max(LONG_WAIT_S, TIMES_USUAL_P90 * usual_p90_s)


def _pool_finding(repository: Repository, pool: PoolNow) -> Finding:
    """It has no fingerprint, so that waits which grow with every poll are never news."""
    return Finding(
        key=pool_key(repository.pk, pool.pool),
        kind=FindingKind.POOL,
        repository=repository,
        subject=pool.pool,
        diagnosis=_diagnosis(repository, pool),
        path=link("queue-now", repo=repository.full_name),
        weight=(pool.longest_s or 0) / 60,
        began_at=pool.queued[0].job.created_at,
        evidence_at=as_of(repository),
    )


def _diagnosis(repository: Repository, pool: PoolNow) -> Diagnosis:
    if pool.stalled:
        title = _nothing_starts(pool.pool)
        next_step = _CHECK_RUNNERS
    else:
        title = Text(f"Jobs wait unusually long in {pool.pool}", f"资源池 {pool.pool} 的作业排队时间异常长")
        next_step = Text("See what is holding its runners.", "查看是哪些作业占用了运行器。")

    jobs = [waiting.job for waiting in pool.queued]
    running = len(pool.running)
    return Diagnosis(
        title=title,
        reason=Text(
            f"{words.count(len(jobs), 'job')} waiting, the oldest for {words.duration(pool.longest_s)}; "
            f"{running} running.",
            f"{len(jobs):,} 个作业在排队，最久的已等待 {zh_duration(pool.longest_s)}；{running} 个正在运行。",
        ),
        remarks=remarks_on(repository, pool.raw_names),
        next_step=next_step,
        breaks=_held_up(jobs),
        cost=Cost(
            runs=len({job.run_id for job in jobs}),
            pull_requests=len({job.run.pull_request for job in jobs} - {None}),
        ),
    )


def _held_up(jobs: Sequence[Job]) -> list[Breakage]:
    """By workflow, since a queue can hold hundreds of jobs."""
    by_workflow = defaultdict(list)
    for job in jobs:
        by_workflow[job.run.workflow.name, job.run.workflow_id].append(job)

    return [
        Breakage(
            workflow=name,
            workflow_id=workflow_id,
            state=Text(f"{words.count(len(waiting), 'job')} waiting", f"{len(waiting):,} 个作业在排队"),
        )
        for (name, workflow_id), waiting in sorted(by_workflow.items())
    ]
