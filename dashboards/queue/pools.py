"""Pools as the team knows them: named, merged and priced by ciwatch.toml."""

from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import Max, Sum

from dashboards.config import POOLS, Pool
from dashboards.kit.scope import Scope
from dashboards.queue.models import PoolDay
from ingest import names
from ingest.config import matches

UNKNOWN_POOL = "(no labels)"


def settings_of(raw: str) -> Pool | None:
    return next((pool for pool in POOLS.get() if matches(pool.match, raw)), None)


def name_of(raw: str) -> str:
    return getattr(settings_of(raw), "name", "") or raw or UNKNOWN_POOL


@dataclass
class Known:
    name: str
    raw: list[str] = field(default_factory=list)
    gpu: bool = False


class Pools:
    """The pools that a scope's repositories have used lately."""

    def __init__(self, scope: Scope) -> None:
        self.by_name: dict[str, Known] = {}
        self.by_raw: dict[str, Known] = {}
        self.gpus: dict[str, int] = {}
        recent = PoolDay.objects.filter(repository_id__in=scope.ids, day__gte=scope.since - timedelta(days=7))
        totals = recent.values_list("pool").annotate(Sum("jobs"), Sum("gpu_named"), Max("gpus_seen"))
        for raw, jobs, named, seen in scope.memo.setdefault("pools", totals):  # a query set runs once
            self._add(raw, seen, named > jobs / 2)

    def _add(self, raw: str, gpus_seen: int = 0, jobs_name_one: bool = False) -> Known:
        settings = settings_of(raw) or Pool(match=())
        gpu = bool(settings.gpus or gpus_seen or jobs_name_one or names.names_accelerator(raw))
        gpu = gpu and settings.gpus != 0 if settings.gpu is None else settings.gpu
        known = self.by_raw[raw] = self.by_name.setdefault(name_of(raw), Known(name_of(raw)))
        known.raw.append(raw)
        known.gpu |= gpu
        self.gpus[raw] = (settings.gpus or gpus_seen or 1) if gpu else 0
        return known

    def of(self, raw: str) -> Known:
        return self.by_raw.get(raw) or self._add(raw)

    def raw_names(self, name: str) -> list[str]:
        return self.by_name[name].raw if name in self.by_name else [name]

    def gpu_seconds(self, raw: str, seconds: float) -> float:
        self.of(raw)
        return self.gpus[raw] * seconds

    @staticmethod
    def cost(raw: str, seconds: float) -> float | None:
        price = getattr(settings_of(raw), "price", None)
        return None if price is None else price * seconds / 3600
