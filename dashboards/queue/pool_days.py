"""Reading the pools' roll-ups, merged over repositories and over the pools that share a name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from django.db.models import Max, QuerySet, Sum

from dashboards.kit.rollups import Joined
from dashboards.kit.scope import Scope
from dashboards.queue.models import PoolDay, UsageDay
from dashboards.queue.percentiles import percentile
from dashboards.queue.pools import Pools

PackedByDay = dict[date, list[bytes]]


class PoolTotals(NamedTuple):
    """Of one raw name, over a whole window."""

    raw_name: str
    jobs: int
    waits: bytes
    wait_s: int
    worst_s: int
    busy_s: int
    abandoned: int
    abandoned_waits: bytes


class UsageRow(NamedTuple):
    workflow: str
    event: str
    jobs: int
    wait_s: int
    busy_s: int

    @property
    def wait_mean_s(self) -> float:
        return self.wait_s / self.jobs


class PoolDays:
    """Some of the roll-ups, and the ways to add them up."""

    def __init__(self, rows: QuerySet[PoolDay], pools: Pools) -> None:
        self._rows = rows
        self._pools = pools

    @classmethod
    def of(cls, scope: Scope, pools: Pools, name: str) -> "PoolDays":
        """Those of a window. An empty name stands for every pool."""
        days = cls(PoolDay.objects.filter(**scope.days), pools)
        return days.of_pools([name]) if name else days

    def of_pools(self, names: Iterable[str]) -> "PoolDays":
        raw_names = []
        for name in names:
            raw_names.extend(self._pools.raw_names(name))
        return PoolDays(self._rows.filter(pool__in=raw_names), self._pools)

    def on_gpus(self) -> "PoolDays":
        return self.of_pools(pool.name for pool in self._pools.with_gpus())

    def totals_by_pool(self) -> dict[str, list[PoolTotals]]:
        rows = self._rows.values_list("pool").annotate(
            Sum("jobs"),
            Joined("waits"),
            Sum("wait_s"),
            Max("worst_s"),
            Sum("busy_s"),
            Sum("abandoned"),
            Joined("abandoned_waits"),
        )

        by_name = defaultdict(list)
        for totals in map(PoolTotals._make, rows):
            by_name[self._pools.of(totals.raw_name).name].append(totals)
        return by_name

    def waits_by_pool(self) -> dict[str, list[bytes]]:
        by_name = defaultdict(list)
        for raw_name, waits in self._rows.values_list("pool").annotate(Joined("waits")):
            by_name[self._pools.of(raw_name).name].append(waits)
        return by_name

    def daily_waits_by_pool(self) -> dict[str, PackedByDay]:
        by_name: dict[str, PackedByDay] = defaultdict(lambda: defaultdict(list))
        for raw_name, day, waits in self._rows.values_list("pool", "day").annotate(Joined("waits")):
            by_name[self._pools.of(raw_name).name][day].append(waits)
        return by_name

    def daily_waits(self) -> PackedByDay:
        return {day: [waits] for day, waits in self._rows.values_list("day").annotate(Joined("waits"))}

    def half_hours(self) -> dict[date, bytes]:
        return dict(self._rows.values_list("day").annotate(Joined("half_hours")))

    def peaks(self) -> dict[date, int]:
        """The most jobs that ran at once."""
        return dict(self._rows.values_list("day").annotate(Max("peak")).order_by("day"))


def daily_percentile(waits: PackedByDay, percent: float) -> dict[date, float | None]:
    return {day: percentile(waits[day], percent) for day in sorted(waits)}


def usage_of(scope: Scope, raw_names: Sequence[str]) -> list[UsageRow]:
    """By workflow and event, the heaviest user first."""
    days = UsageDay.objects.filter(**scope.days, pool__in=raw_names)
    totals = days.values_list("workflow__name", "event").annotate(Sum("jobs"), Sum("wait_s"), Sum("busy_s"))
    return sorted(map(UsageRow._make, totals), key=lambda row: -row.busy_s)
