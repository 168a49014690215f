"""The pools and the machines that need a person."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from datetime import date, timedelta

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.scope import link, start_of, today
from dashboards.queue import outages
from dashboards.queue.listed import remarks_on
from dashboards.queue.models import PoolDay, Runner
from dashboards.queue.now import PoolNow, as_of, pools_now
from dashboards.queue.percentiles import percentile
from dashboards.queue.pools import settings_of
from ingest.models import Failure, Repository
from ingest.parsers.types import Category

# A wait is long by the clock and by the pool's own habit, so that a pool that is always slow does not alert every day.
LONG_WAIT_S = 2 * 3600
TIMES_USUAL_P90 = 2
USUAL_OVER = timedelta(days=14)
CLOSES_BELOW = 0.5  # of the limit; at the limit itself, a finding would open and close with every job

RECENT_FAILURES = 50  # of a suspect machine, among which its commonest error is found

_NOTHING_STARTS = "Nothing is starting in {}"
_CHECK_RUNNERS = "Check that its runners are online."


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
    finding.diagnosis = copy(stored.diagnosis)
    finding.title = _NOTHING_STARTS.format(stored.subject)
    finding.next_step = _CHECK_RUNNERS
    finding.details = [
        f"Jobs waited in vain until {words.moment(stored.evidence_at)}, and none has started since.",
        *remarks_on(repository, outages.raw_names_of(stored)),
    ]
    return finding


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

    recent = PoolDay.objects.filter(pool=raw_name, day__gte=today() - USUAL_OVER)
    usual_p90_s = percentile(recent.values_list("waits", flat=True), 90) or 0
    return max(LONG_WAIT_S, TIMES_USUAL_P90 * usual_p90_s)


def _pool_finding(repository: Repository, pool: PoolNow) -> Finding:
    if pool.stalled:
        title = _NOTHING_STARTS.format(pool.pool)
        next_step = _CHECK_RUNNERS
    else:
        title = f"Jobs wait unusually long in {pool.pool}"
        next_step = "See what is holding its runners."

    jobs = words.count(len(pool.queued), "job")
    details = [f"{jobs} waiting, the oldest for {words.duration(pool.longest_s)}; {len(pool.running)} running."]
    details.extend(remarks_on(repository, pool.raw_names))

    return Finding(
        key=f"pool:{repository.pk}:{pool.pool}",
        kind=FindingKind.POOL,
        repository=repository,
        subject=pool.pool,
        title=title,
        details=details,
        next_step=next_step,
        path=link("queue-now", repo=repository.full_name),
        weight=(pool.longest_s or 0) / 60,
        began_at=pool.queued[0].job.created_at,
        evidence_at=as_of(repository),
    )


def runner_key(name: str) -> str:
    return f"runner:{name}"


def publish_for_runners(runners: Sequence[Runner]) -> None:
    findings = []
    for runner in runners:
        if runner.suspect and (finding := _runner_finding(runner)):
            findings.append(finding)
    publish("runners", findings)


def _runner_finding(runner: Runner) -> Finding | None:
    began_at = start_of(runner.suspect_from or date.min)
    failures = Failure.objects.filter(job__runner=runner.name, at__gte=began_at)
    failures = failures.exclude(signature__category=Category.CANCELLED)
    recent = list(failures.select_related("signature", "job").order_by("-at")[:RECENT_FAILURES])
    if not recent:
        return None

    # A finding is shown to one repository's readers, and the others may be private.
    newest = recent[0]
    shown = [failure for failure in recent if failure.repository_id == newest.repository_id]

    details = [runner.evidence]
    if commonest := _commonest(shown):
        details.append(f"Most often: {commonest.text}")

    return Finding(
        key=runner_key(runner.name),
        kind=FindingKind.RUNNER,
        repository_id=newest.repository_id,
        subject=runner.name,
        title=f"{runner.name} fails more than its peers",
        details=details,
        next_step="Take it out of the pool and check its GPUs and disk.",
        path=link("runner", name=runner.name),
        weight=len(shown),
        began_at=began_at,
        evidence_at=newest.job.completed_at or newest.at,
    )


def _commonest(failures: Sequence[Failure]) -> Failure | None:
    """The first example of the commonest error that says anything."""
    explained = [failure for failure in failures if failure.line or not failure.signature.generic]
    times = Counter(failure.signature_id for failure in explained)
    signature_id = max(times, key=times.__getitem__, default=None)
    return next((failure for failure in explained if failure.signature_id == signature_id), None)
