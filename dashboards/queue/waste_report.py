"""Wasted runner time, and what is not known of it, from the roll-ups."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import Sum

from dashboards.kit.reports import EVERY_ROW, Paging
from dashboards.kit.scope import Scope
from dashboards.queue.gap_words import unknown
from dashboards.queue.gaps import COUNTED_AS, HIDES
from dashboards.queue.models import Gap, GapDay, PoolDay, WasteDay, WasteKind
from dashboards.queue.pools import Pools, settings_of
from dashboards.queue.report import UNFILTERED, PoolFilters
from dashboards.queue.waste_shapes import LOST, Loss, Offender, PoolLoss, Unknown, WasteReport
from ingest.models import LogMode, Workflow
from ingest.names import readable


class _Rates(NamedTuple):
    """Of one of a pool's runners."""

    price: float | None  # for an hour
    gpus: int
    gpus_assumed: bool


class _Place(NamedTuple):
    kind: str
    workflow_id: int
    job: str
    step: str


@dataclass(slots=True)
class _Sum:
    jobs: int = 0
    runner_s: float = 0
    gpu_s: float = 0
    cost: float = 0
    unpriced_s: float = 0
    gpus_assumed_s: float = 0

    def add(self, jobs: int, seconds: float, rates: _Rates) -> None:
        self.jobs += jobs
        self.runner_s += seconds
        self.gpu_s += rates.gpus * seconds
        if rates.price is None:
            self.unpriced_s += seconds
        else:
            self.cost += rates.price * seconds / 3600
        if rates.gpus_assumed:
            self.gpus_assumed_s += seconds

    def include(self, other: "_Sum") -> None:
        self.jobs += other.jobs
        self.runner_s += other.runner_s
        self.gpu_s += other.gpu_s
        self.cost += other.cost
        self.unpriced_s += other.unpriced_s
        self.gpus_assumed_s += other.gpus_assumed_s

    def figures(self, unknown_jobs: int = 0) -> dict[str, Any]:
        """A Loss's. Finding nothing is a zero only if nothing was hidden."""
        return {
            "jobs": self.jobs or _zero_unless(unknown_jobs),
            "runner_s": self.runner_s or _zero_unless(unknown_jobs),
            "gpu_s": self.gpu_s or _zero_unless(unknown_jobs, self.gpus_assumed_s),
            "cost": round(self.cost, 2) or _zero_unless(unknown_jobs, self.unpriced_s),
            "unknown_jobs": unknown_jobs,
            "unpriced_s": self.unpriced_s,
            "gpus_assumed_s": self.gpus_assumed_s,
        }


def _zero_unless(*hidden: float) -> int | None:
    return None if any(hidden) else 0


def days_of(scope: Scope, pool: str) -> dict[str, object]:
    """The filter for a roll-up, in the pool of this name or else in all."""
    if pool:
        return scope.days | {"pool__in": Pools(scope).raw_names(pool)}
    return scope.days


def waste(scope: Scope, paging: Paging = EVERY_ROW, filters: PoolFilters = UNFILTERED) -> WasteReport:
    """Runner time that bought nothing, by kind and by offender, and what is not known of it. Filter: pool."""
    pools = Pools(scope)
    days = days_of(scope, filters.pool)
    sums = WasteDay.objects.filter(**days).values_list("pool", *_Place._fields).annotate(Sum("jobs"), Sum("seconds"))
    rates = {raw_name: _rates(pools, raw_name) for raw_name in {row[0] for row in sums}}

    # There can be a row for each job in each pool, so little is done for each.
    by_place: dict[tuple[str, int, str, str], _Sum] = defaultdict(_Sum)
    seconds_by_pool: dict[str, int] = defaultdict(int)
    for raw_name, kind, workflow_id, job, step, jobs, seconds in sums:
        seconds_by_pool[raw_name] += seconds
        by_place[kind, workflow_id, job, step].add(jobs, seconds, rates[raw_name])

    places = {_Place._make(place): found for place, found in by_place.items()}
    by_kind: dict[str, _Sum] = defaultdict(_Sum)
    for place, found in places.items():
        by_kind[place.kind].include(found)
        if place.kind != WasteKind.SETUP:
            by_kind[LOST].include(found)

    unknowns = _unknowns(scope, days)
    rows = [row for row in _offenders(scope, places) if paging.finds(row.workflow, readable(row.job), row.step)]
    rows.sort(key=_most_lost_first)
    return WasteReport(
        since=scope.since,
        total=len(rows),
        busy_s=PoolDay.objects.filter(**days).aggregate(total=Sum("busy_s"))["total"] or 0,
        lost=_loss(LOST, by_kind[LOST], unknowns),
        kinds=[_loss(kind.value, by_kind[kind], unknowns) for kind in WasteKind],
        offenders=paging.of_list(rows),
        unknowns=unknowns,
        unknown_pools=_unknown_pools(pools, seconds_by_pool, rates),
    )


def _rates(pools: Pools, raw_name: str) -> _Rates:
    gpus = round(pools.gpu_seconds(raw_name, 1))
    return _Rates(settings_of(raw_name).price, gpus, pools.are_gpus_assumed(raw_name))


def _loss(kind: str, found: _Sum, unknowns: Sequence[Unknown]) -> Loss:
    unknown_jobs = sum(each.jobs for each in unknowns if _may_hide(each.gap, kind))
    return Loss(kind=kind, **found.figures(unknown_jobs))


def _may_hide(gap: str, kind: str) -> bool:
    if kind == LOST:
        return gap not in COUNTED_AS and HIDES[gap] != (WasteKind.SETUP,)
    return kind in HIDES[gap]


def _unknowns(scope: Scope, days: Mapping[str, object]) -> list[Unknown]:
    jobs: Counter[str] = Counter()
    seconds: Counter[str] = Counter()
    without_logs = set()
    sums = GapDay.objects.filter(**days).values_list("gap", "repository_id").annotate(Sum("jobs"), Sum("seconds"))
    for gap, repository_id, job_count, runner_s in sums:
        jobs[gap] += job_count
        seconds[gap] += runner_s
        if scope.repositories[repository_id].logs == LogMode.NONE:
            without_logs.add(gap)
    return [unknown(gap, jobs[gap], seconds[gap], logs_are_off=gap in without_logs) for gap in Gap if jobs[gap]]


def _offenders(scope: Scope, by_place: Mapping[_Place, _Sum]) -> Iterable[Offender]:
    workflows = Workflow.objects.filter(repository_id__in=scope.ids).in_bulk()
    for place, found in by_place.items():
        workflow = workflows[place.workflow_id]
        repository = scope.name(workflow.repository_id)
        yield Offender(repository=repository, workflow=workflow.name, **place._asdict(), **found.figures())


def _most_lost_first(row: Offender) -> tuple[float, str, str, str, str, str]:
    return -max(row.gpu_s or 0, row.runner_s or 0), row.workflow, row.job, row.kind, row.step, row.repository


def _unknown_pools(pools: Pools, seconds_by_pool: Mapping[str, int], rates: Mapping[str, _Rates]) -> list[PoolLoss]:
    """Pools with one name are one row, unless their rates differ."""
    seconds: Counter[tuple[str, bool, int, bool]] = Counter()
    for raw_name, rate in rates.items():
        if rate.price is None or rate.gpus_assumed:
            key = (pools.of(raw_name).name, rate.price is not None, rate.gpus, rate.gpus_assumed)
            seconds[key] += seconds_by_pool[raw_name]

    rows = [
        PoolLoss(pool=name, runner_s=runner_s, is_priced=is_priced, gpus=gpus, gpus_assumed=gpus_assumed)
        for (name, is_priced, gpus, gpus_assumed), runner_s in sorted(seconds.items())
    ]
    return sorted(rows, key=lambda row: -row.runner_s)
