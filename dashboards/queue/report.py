from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from types import SimpleNamespace
from typing import Any

from django.db.models import Max, Sum
from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.kit.reports import EVERY_ROW, Filters, Headline, Paging, Report
from dashboards.kit.rollups import Joined
from dashboards.kit.scope import Scope
from dashboards.queue.models import Fleet, PoolDay, Runner, RunnerDay, WasteDay
from dashboards.queue.percentiles import combine, percentiles
from dashboards.queue.pools import Pools
from dashboards.queue.rollup import WASTE
from dashboards.queue.shapes import FleetRow
from ingest.models import Workflow


class PoolFilters(Filters):
    pool: str = Field(default="", description="A pool's name")


UNFILTERED = PoolFilters()


class PoolRow(BaseModel):
    pool: str
    gpu: bool
    jobs: int = Field(description="Picked up by a runner; copies and skipped jobs are left out")
    wait_p50_s: float | None
    wait_p90_s: float | None
    wait_p99_s: float | None
    wait_max_s: float | None
    wait_mean_s: float | None
    previous_p90_s: float | None = Field(description="In the window of equal length before, if history covers it")
    abandoned: int
    abandoned_wait_p50_s: float | None
    busy_s: float


class QueueReport(Report):
    pools: list[PoolRow]
    fleets: list[FleetRow]


_MERGES: dict[str, Any] = {"worst_s": Max, "peak": Max} | dict.fromkeys(
    ("waits", "abandoned_waits", "half_hours"), Joined
)


def pool_days(
    scope: Scope, pools: Pools, filters: PoolFilters, *fields: str, only: Sequence[str] | None = None
) -> dict[str, list[Any]]:
    """Each pool's roll-ups, merged over its repositories, and over the days unless `day` is asked for."""
    rows, by_name = PoolDay.objects.filter(**scope.days), defaultdict(list)
    if filters.pool:
        rows = rows.filter(pool__in=pools.raw_names(filters.pool))
    if only is not None:
        rows = rows.filter(pool__in=[raw for name in only for raw in pools.raw_names(name)])
    keys = ("pool", "day") if "day" in fields else ("pool",)
    merged = [name for name in fields if name not in keys]
    for row in rows.values_list(*keys).annotate(*(_MERGES.get(name, Sum)(name) for name in merged)):
        by_name[pools.of(row[0]).name].append(SimpleNamespace(**dict(zip((*keys, *merged), row, strict=True))))
    return by_name


def _pool(name: str, gpu: bool, days: Sequence[Any], before: Sequence[Any]) -> PoolRow:
    jobs, worst = sum(day.jobs for day in days), max(day.worst_s for day in days)
    p50, p90, p99 = percentiles(combine(day.waits for day in days), 50, 90, 99, worst=worst)
    return PoolRow(
        pool=name,
        gpu=gpu,
        jobs=jobs,
        wait_p50_s=p50,
        wait_p90_s=p90,
        wait_p99_s=p99,
        wait_max_s=worst if jobs else None,
        wait_mean_s=round(sum(day.wait_s for day in days) / jobs, 1) if jobs else None,
        previous_p90_s=percentiles(combine(day.waits for day in before), 90)[0],
        abandoned=sum(day.abandoned for day in days),
        abandoned_wait_p50_s=percentiles(combine(day.abandoned_waits for day in days), 50)[0],
        busy_s=sum(day.busy_s for day in days),
    )


def fleets_in(scope: Scope) -> list[FleetRow]:
    """A fleet's figures mix its repositories, so only a reader who may see them all sees it."""
    rows = [
        FleetRow(**summary)
        for summary, ids in Fleet.objects.values_list("summary", "repository_ids")
        if set(ids) & scope.repositories.keys() and (scope.sees_everything or set(ids) <= scope.visible.keys())
    ]
    return sorted((row for row in rows if row.end >= scope.start), key=lambda row: -row.wait_mean_s * row.jobs)


def queue(scope: Scope, paging: Paging = EVERY_ROW, filters: PoolFilters = UNFILTERED) -> QueueReport:
    """How long jobs wait in each pool, and what would shorten it. Filter: pool."""
    pools = Pools(scope)
    now = pool_days(
        scope, pools, filters, "jobs", "waits", "wait_s", "worst_s", "busy_s", "abandoned", "abandoned_waits"
    )
    before = pool_days(scope.previous(), pools, filters, "waits") if scope.previous().is_covered() else {}
    rows = [
        _pool(name, pools.by_name[name].gpu, days, before.get(name, ()))
        for name, days in now.items()
        if paging.finds(name)
    ]
    rows.sort(key=lambda row: (not row.gpu, -(row.wait_mean_s or 0) * row.jobs, row.pool))
    return QueueReport(since=scope.since, total=len(rows), pools=paging.of_list(rows), fleets=fleets_in(scope))


def headline(week: Scope) -> Headline:
    pools = Pools(week.previous())
    gpu = [raw for raw, known in pools.by_raw.items() if known.gpu]

    def p90(scope: Scope) -> float | None:
        rows = PoolDay.objects.filter(**scope.days, **({"pool__in": gpu} if gpu else {}))
        return percentiles(combine([rows.aggregate(all=Joined("waits"))["all"] or b""]), 90)[0]

    title = "GPU wait, p90" if gpu else "Wait, p90"
    return Headline(title, p90(week), p90(week.previous()), words.duration, "wait", week.link("queue"))


class RunnerRow(BaseModel):
    name: str
    jobs: int
    suspect: bool
    evidence: str
    failures: int
    failure_rate: float
    failure_rate_of_peers: float | None = Field(description="On the same jobs, over 90 days, like causes and speed")
    causes: dict[str, int]
    speed: float | None = Field(description="Its time for a job as a multiple of its peers'")
    busy_s: float
    gpu_model: str
    driver: str


class RunnersReport(Report):
    runners: list[RunnerRow]


def runners(scope: Scope, paging: Paging = EVERY_ROW) -> RunnersReport:
    """Each long-lived machine against its peers."""
    known = {
        runner.name: runner
        for runner in Runner.objects.all()
        if paging.finds(runner.name) and (scope.sees_everything or set(runner.repository_ids) <= scope.visible.keys())
    }
    days = RunnerDay.objects.filter(**scope.days, runner__in=list(known)).values_list("runner")
    copied = ("suspect", "evidence", "failure_rate_of_peers", "speed", "gpu_model", "driver")
    rows = [
        RunnerRow(
            name=name,
            jobs=jobs,
            failures=failures,
            failure_rate=failures / jobs,
            busy_s=busy_s,
            causes=dict(sorted(known[name].causes.items(), key=lambda item: (-item[1], item[0]))),
            **{field: getattr(known[name], field) for field in copied},
        )
        for name, jobs, failures, busy_s in days.annotate(Sum("jobs"), Sum("failures"), Sum("busy_s"))
    ]
    rows.sort(key=lambda row: (not row.suspect, row.name))
    return RunnersReport(since=scope.since, total=len(rows), runners=paging.of_list(rows))


class Loss(BaseModel):
    kind: str
    jobs: int = 0
    runner_s: float = 0
    gpu_s: float = 0
    cost: float | None = Field(default=None, description="Of the priced pools only")


class Offender(Loss):
    repository: str
    workflow: str
    job: str
    step: str


class WasteReport(Report):
    busy_s: float
    kinds: list[Loss]
    offenders: list[Offender]


def waste(scope: Scope, paging: Paging = EVERY_ROW, filters: PoolFilters = UNFILTERED) -> WasteReport:
    """Runner time that bought nothing, by kind and by offender. Filter: pool."""
    pools = Pools(scope)
    where = scope.days | ({"pool__in": pools.raw_names(filters.pool)} if filters.pool else {})
    workflows = {each.pk: each for each in Workflow.objects.filter(repository_id__in=scope.ids)}
    kinds, offenders = {kind: Loss(kind=kind) for kind in WASTE}, dict[tuple[Any, ...], Offender]()
    groups = WasteDay.objects.filter(**where).values_list("pool", "kind", "workflow_id", "job", "step")
    for pool, kind, workflow_id, job, step, jobs, seconds in groups.annotate(Sum("jobs"), Sum("seconds")):
        if (key := (kind, workflow_id, job, step)) not in offenders:
            repository, workflow = scope.name(workflows[workflow_id].repository_id), workflows[workflow_id].name
            offenders[key] = Offender(kind=kind, repository=repository, workflow=workflow, job=job, step=step)
        cost, gpu_s = pools.cost(pool, seconds), pools.gpu_seconds(pool, seconds)
        for loss in (kinds[kind], offenders[key]):
            loss.jobs, loss.runner_s, loss.gpu_s = loss.jobs + jobs, loss.runner_s + seconds, loss.gpu_s + gpu_s
            loss.cost = loss.cost if cost is None else round((loss.cost or 0) + cost, 2)
    rows = [row for row in offenders.values() if paging.finds(row.workflow, row.job, row.step)]
    rows.sort(key=lambda row: (-max(row.gpu_s, row.runner_s), row.workflow, row.job, row.kind))
    busy_s = PoolDay.objects.filter(**where).aggregate(total=Sum("busy_s"))["total"] or 0
    return WasteReport(
        since=scope.since, total=len(rows), busy_s=busy_s, kinds=list(kinds.values()), offenders=paging.of_list(rows)
    )


def daily_percentile(days: Sequence[Any], percent: float) -> dict[date, float | None]:
    by_day = defaultdict(list)
    for row in days:
        by_day[row.day].append(row.waits)
    return {day: percentiles(combine(waits), percent)[0] for day, waits in sorted(by_day.items())}
