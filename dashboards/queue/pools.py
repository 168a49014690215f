"""Pools as the team knows them: named, merged and priced by the settings.

A pool's raw name is its runners' labels. In names here, "GPU" stands for any accelerator, NPUs too.
"""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Max, Sum

from dashboards.config import POOLS, Pool
from dashboards.kit.scope import Scope
from dashboards.queue.models import PoolDay
from ingest import names
from ingest.config import matches
from ingest.parsers.patterns import Pattern
from ingest.pools import labels

UNKNOWN_POOL = "(no labels)"
LOOK_BACK = timedelta(days=7)  # before the window, so that a short one still knows what its pools are

_DEFAULT_SETTINGS = Pool(match=())
_SAYS_CPU = Pattern(r"(?i)(?:^|[^a-z])cpu(?:$|[^a-z=])")  # `cpu=8` only sizes the machine


def is_matched(settings: Pool, raw_name: str) -> bool:
    return matches(settings.match, raw_name) or labels.spells_out(settings.match, raw_name)


def settings_of(raw_name: str) -> Pool:
    for settings in POOLS.get():
        if is_matched(settings, raw_name):
            return settings
    return _DEFAULT_SETTINGS


def name_of(raw_name: str) -> str:
    return settings_of(raw_name).name or labels.for_people(raw_name) or UNKNOWN_POOL


@dataclass
class NamedPool:
    name: str
    raw_names: list[str] = field(default_factory=list)
    gpu: bool = False


class _Evidence(NamedTuple):
    """What a pool's jobs show of its accelerators."""

    raw_name: str
    jobs: int = 0
    gpu_named: int = 0
    gpus_seen: int = 0
    gpus_listed: int = 0


class Pools:
    """The pools that a scope's repositories have used lately."""

    def __init__(self, scope: Scope) -> None:
        self.by_name: dict[str, NamedPool] = {}
        self.by_raw: dict[str, NamedPool] = {}
        self._gpus_per_runner: dict[str, int] = {}
        self._with_assumed_gpus: set[str] = set()

        if "pools" not in scope.memo:
            scope.memo["pools"] = _evidence(scope)
        for evidence in scope.memo["pools"]:
            self._add(evidence)

    def of(self, raw_name: str) -> NamedPool:
        if raw_name not in self.by_raw:
            self._add(_Evidence(raw_name))
        return self.by_raw[raw_name]

    def raw_names(self, name: str) -> list[str]:
        return self.by_name[name].raw_names if name in self.by_name else [name]

    def gpu_seconds(self, raw_name: str, seconds: float) -> float:
        if raw_name not in self.by_raw:
            self._add(_Evidence(raw_name))
        return self._gpus_per_runner[raw_name] * seconds

    def are_gpus_assumed(self, raw_name: str) -> bool:
        """Then its runners may have more than the one, or the none, that `gpu_seconds` counts."""
        self.of(raw_name)
        return raw_name in self._with_assumed_gpus

    def with_gpus(self) -> list[NamedPool]:
        return [pool for pool in self.by_name.values() if pool.gpu]

    def _add(self, evidence: _Evidence) -> None:
        raw_name = evidence.raw_name
        name = name_of(raw_name)
        gpus = _count_gpus(evidence)

        pool = self.by_name.setdefault(name, NamedPool(name))
        pool.raw_names.append(raw_name)
        pool.gpu = pool.gpu or gpus > 0
        self.by_raw[raw_name] = pool
        self._gpus_per_runner[raw_name] = gpus
        if not _is_count_known(evidence, gpus):
            self._with_assumed_gpus.add(raw_name)


def _evidence(scope: Scope) -> list[_Evidence]:
    recent = PoolDay.objects.filter(repository_id__in=scope.ids, day__range=(scope.since - LOOK_BACK, scope.last_day))
    totals = recent.values_list("pool").annotate(Sum("jobs"), Sum("gpu_named"), Max("gpus_seen"), Max("gpus_listed"))
    return list(map(_Evidence._make, totals))


def _count_gpus(evidence: _Evidence) -> int:
    """On each of the pool's runners. Where nothing gives the number, it is taken to be one."""
    settings = settings_of(evidence.raw_name)
    if not _has_gpus(settings, evidence):
        return 0
    return settings.gpus or evidence.gpus_seen or 1


def _is_count_known(evidence: _Evidence, gpus: int) -> bool:
    settings = settings_of(evidence.raw_name)
    if gpus:
        return bool(settings.gpus or evidence.gpus_listed or evidence.gpus_seen > 1)

    is_told = settings.gpu is not None or settings.gpus is not None
    return is_told or names.is_hosted(evidence.raw_name, "") or bool(_SAYS_CPU.search(evidence.raw_name))


def _has_gpus(settings: Pool, evidence: _Evidence) -> bool:
    if settings.gpu is not None:
        return settings.gpu
    if settings.gpus is not None:
        return settings.gpus > 0

    most_jobs_name_one = evidence.gpu_named > evidence.jobs / 2
    return evidence.gpus_seen > 0 or most_jobs_name_one or names.names_accelerator(evidence.raw_name)
