"""Waits and machines, from the roll-ups."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Sum
from pydantic import Field

from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.kit.reports import EVERY_ROW, Filters, Headline, Paging
from dashboards.kit.rollups import Joined
from dashboards.kit.scope import Scope
from dashboards.queue.models import Fleet, NodeDay, PoolDay, Runner, RunnerDay
from dashboards.queue.nodes import ran_on
from dashboards.queue.one_job_pools import pools_without_nodes
from dashboards.queue.percentiles import combine, percentile, percentiles
from dashboards.queue.pool_days import PoolDays, PoolTotals
from dashboards.queue.pools import NamedPool, Pools
from dashboards.queue.shapes import FleetRow, PoolRow, QueueReport, RunnerRow, RunnersReport
from dashboards.verdicts.runs import marker
from ingest.models import Job
from ingest.parsers.types import MarkerKind

MAX_UNTESTED_JOBS = 500  # the newest; each has its notes read
MAX_UNTESTED_REASONS = 3


class PoolFilters(Filters):
    pool: str = Field(default="", description="A pool's name")


class RunnerFilters(Filters):
    name: str = Field(default="", description="A machine's name")


UNFILTERED = PoolFilters()


# Waits


def queue(scope: Scope, paging: Paging = EVERY_ROW, filters: PoolFilters = UNFILTERED) -> QueueReport:
    """How long jobs wait in each pool, and what would shorten it. Filter: pool."""
    pools = Pools(scope)
    totals_by_pool = PoolDays.of(scope, pools, filters.pool).totals_by_pool()

    previous_waits = {}
    if scope.previous().is_covered():
        previous_waits = PoolDays.of(scope.previous(), pools, filters.pool).waits_by_pool()

    rows = []
    for name, totals in totals_by_pool.items():
        if paging.finds(name):
            rows.append(_pool_row(pools.by_name[name], totals, previous_waits.get(name, [])))

    rows.sort(key=_gpus_and_most_waiting_first)
    return QueueReport(since=scope.since, total=len(rows), pools=paging.of_list(rows), fleets=fleets_in(scope))


def _gpus_and_most_waiting_first(row: PoolRow) -> tuple[bool, float, str]:
    return not row.gpu, -row.waited_s, row.pool


def _pool_row(pool: NamedPool, totals: Sequence[PoolTotals], previous_waits: Sequence[bytes]) -> PoolRow:
    jobs = sum(each.jobs for each in totals)
    wait_s = sum(each.wait_s for each in totals)
    worst_s = max(each.worst_s for each in totals)
    waits = combine(each.waits for each in totals)
    p50, p90, p99 = percentiles(waits, 50, 90, 99, worst=worst_s)

    return PoolRow(
        pool=pool.name,
        gpu=pool.gpu,
        jobs=jobs,
        wait_p50_s=p50,
        wait_p90_s=p90,
        wait_p99_s=p99,
        wait_max_s=worst_s if jobs else None,
        wait_mean_s=round(wait_s / jobs, 1) if jobs else None,
        previous_p90_s=percentile(previous_waits, 90),
        abandoned=sum(each.abandoned for each in totals),
        abandoned_wait_p50_s=percentile([each.abandoned_waits for each in totals], 50),
        busy_s=sum(each.busy_s for each in totals),
    )


def headline(week: Scope) -> Headline:
    gpu_pools = []
    for pool in Pools(replace(week, since=week.previous().since)).with_gpus():
        gpu_pools.extend(pool.raw_names)

    return Headline(
        title=Text("GPU wait, p90", "GPU 排队时长 p90") if gpu_pools else Text("Wait, p90", "排队时长 p90"),
        value=_p90(week, gpu_pools),
        before=_p90(week.previous(), gpu_pools),
        show=words.duration,
        meaning="wait",
        url=week.link("queue"),
    )


def _p90(scope: Scope, raw_names: Sequence[str]) -> float | None:
    """Of every pool, if none is named."""
    days = PoolDay.objects.filter(**scope.days)
    if raw_names:
        days = days.filter(pool__in=raw_names)

    waits = days.aggregate(all=Joined("waits"))["all"] or b""
    return percentile([waits], 90)


# Machines


@dataclass
class _RunnerTotals:
    jobs: int = 0
    failures: int = 0
    busy_s: int = 0


def _may_see_all(scope: Scope, repository_ids: Sequence[int]) -> bool:
    """The figures of a machine or a fleet mix its repositories."""
    return scope.sees_everything or set(repository_ids) <= scope.visible.keys()


def fleets_in(scope: Scope) -> list[FleetRow]:
    """Where most time was spent waiting first."""
    rows = []
    for summary, repository_ids in Fleet.objects.values_list("summary", "repository_ids"):
        is_asked_for = not scope.repositories.keys().isdisjoint(repository_ids)
        if is_asked_for and _may_see_all(scope, repository_ids):
            row = FleetRow.model_validate(summary)
            if row.end >= scope.start:
                rows.append(row)
    return sorted(rows, key=lambda row: (-row.waited_s, row.id))


def leading_fleet(fleets: Sequence[FleetRow]) -> FleetRow | None:
    """The one to show above all pools."""
    limited = [fleet for fleet in fleets if fleet.has_limit]
    return min(limited, key=lambda fleet: not fleet.advice, default=None)


def fleet_with_id(scope: Scope, fleet_id: int) -> FleetRow | None:
    return next((fleet for fleet in fleets_in(scope) if fleet.id == fleet_id), None)


def fleet_of_runner(scope: Scope, name: str) -> FleetRow | None:
    return next((fleet for fleet in fleets_in(scope) if name in fleet.runners), None)


def fleets_serving(fleets: Sequence[FleetRow], raw_names: Sequence[str]) -> list[FleetRow]:
    return [fleet for fleet in fleets if set(fleet.pools) & set(raw_names)]


def fleet_serving(fleets: Sequence[FleetRow], raw_names: Sequence[str]) -> FleetRow | None:
    """Pools that share a name may be in several. Then it is the one that still works."""
    return max(fleets_serving(fleets, raw_names), key=lambda fleet: fleet.end.date(), default=None)


def runners(scope: Scope, paging: Paging = EVERY_ROW) -> RunnersReport:
    """Each long-lived machine, and each node, against its peers."""
    found = [runner for runner in Runner.objects.filter(node="") if paging.finds(runner.name)]
    rows = _runner_rows(scope, found)
    rows.sort(key=lambda row: (not row.suspect, row.name))
    return RunnersReport(
        since=scope.since,
        total=len(rows),
        runners=paging.of_list(rows),
        pools_without_nodes=pools_without_nodes(scope),
    )


def runner_named(scope: Scope, name: str) -> RunnerRow | None:
    rows = _runner_rows(scope, list(Runner.objects.filter(name=name)))
    return rows[0] if rows else None


def has_ever_run(scope: Scope, runner: str) -> bool:
    return bool(runner) and Job.objects.filter(runner=runner, repository_id__in=scope.ids).exists()


def node_judged_for(scope: Scope, name: str) -> str:
    """Of a long-lived runner that is on one."""
    runner = Runner.objects.filter(name=name).first()
    return runner.node if runner and _may_see_all(scope, runner.repository_ids) else ""


def _runner_rows(scope: Scope, machines: Sequence[Runner]) -> list[RunnerRow]:
    """Of those that the reader may see, and that worked in the window."""
    visible = {runner.name: runner for runner in machines if _may_see_all(scope, runner.repository_ids)}
    within = {**scope.days, "runner__in": list(visible)}

    totals: dict[str, _RunnerTotals] = defaultdict(_RunnerTotals)
    for days in (RunnerDay.objects.filter(**within, node=""), NodeDay.objects.filter(**within)):
        sums = days.values_list("runner").annotate(Sum("jobs"), Sum("failures"), Sum("busy_s"))
        for name, jobs, failures, busy_s in sums:
            totals[name].jobs += jobs
            totals[name].failures += failures
            totals[name].busy_s += busy_s
    return [_runner_row(visible[name], its_totals) for name, its_totals in totals.items()]


def _runner_row(runner: Runner, totals: _RunnerTotals) -> RunnerRow:
    commonest_first = sorted(runner.causes, key=lambda cause: (-runner.causes[cause], cause))
    return RunnerRow(
        name=runner.name,
        is_node=runner.is_node,
        jobs=totals.jobs,
        suspect=runner.suspect,
        evidence=runner.evidence,
        left_at=runner.left_at,
        failures=totals.failures,
        failure_rate=totals.failures / totals.jobs,
        failure_rate_of_peers=runner.failure_rate_of_peers,
        causes={cause: runner.causes[cause] for cause in commonest_first},
        speed=runner.speed,
        busy_s=totals.busy_s,
        gpu_model=runner.gpu_model,
        driver=runner.driver,
    )


def untested_reasons(scope: Scope, runner: str) -> list[tuple[str, int]]:
    """What a machine's logs said when it was green without testing, and how often."""
    jobs = Job.objects.filter(ran_on(runner), repository_id__in=scope.ids, **scope.during("created_at"))
    untested = jobs.filter(tests_run=0, conclusion="success").only("notes").order_by("-created_at")

    reasons: Counter[str] = Counter()
    for job in untested[:MAX_UNTESTED_JOBS]:
        if text := marker(job, MarkerKind.UNTESTED):
            reasons[text] += 1
    return reasons.most_common(MAX_UNTESTED_REASONS)
