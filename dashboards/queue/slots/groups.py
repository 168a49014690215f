"""The pools of one-job runners that are studied as one, found from their roll-ups alone."""

from collections import defaultdict
from collections.abc import Sequence, Set
from datetime import date, timedelta
from typing import NamedTuple

from django.db.models import Max, Sum

from dashboards.queue.models import PoolDay, WasteDay
from dashboards.queue.pools import name_of, settings_of
from ingest import names
from ingest.models import Repository
from ingest.models.base import content_id

MIN_JOBS = 20  # unless the settings give its slots
MAX_GROUPS = 100  # the busiest
WHOLE_DAYS_FROM = 5000  # jobs; one day more says little about such a pool, so it is studied daily, not after each job


class _Key(NamedTuple):
    name: str = ""
    account: str = ""  # GitHub limits the jobs that an account has on its runners, whatever their labels


class _Day(NamedTuple):
    pool: str
    repository_id: int
    day: date
    jobs: int
    wait_s: int
    busy_s: int
    abandoned: int


class Group(NamedTuple):
    id: int
    pools: list[str]  # raw names
    repository_ids: list[int]
    account: str  # empty unless they are GitHub's own runners
    slots: int | None  # from the settings
    first_day: date
    last_day: date
    source: int  # a digest of all that its study depends on


def groups_besides(pools_of_machines: Set[str], window: timedelta) -> list[Group]:
    newest = PoolDay.objects.aggregate(newest=Max("day"))["newest"]
    if not newest:
        return []

    repositories = Repository.objects.only("full_name", "since").in_bulk()
    rows = PoolDay.objects.filter(day__gte=newest - window).exclude(pool="").values_list(*_Day._fields)
    by_place = defaultdict(list)
    for day in map(_Day._make, rows):
        if day.pool not in pools_of_machines and day.repository_id in repositories:
            by_place[day.pool, repositories[day.repository_id].owner].append(day)

    by_key: dict[_Key, list[_Day]] = defaultdict(list)
    for (pool, owner), days in by_place.items():
        by_key[_key_of(pool, owner)] += days

    enough = [key for key, days in by_key.items() if _jobs(days) >= (1 if _slots_of(days) else MIN_JOBS)]
    busiest = sorted(enough, key=lambda key: (-_jobs(by_key[key]), key))[:MAX_GROUPS]
    waste = _waste_since(newest - window) if busiest else {}
    return [_group(key, _settled(by_key[key]), waste, repositories) for key in busiest]


def _key_of(pool: str, owner: str) -> _Key:
    if names.is_hosted(pool, runner="") and not settings_of(pool).slots:
        return _Key(account=owner.lower())
    return _Key(name=name_of(pool))


def _jobs(days: Sequence[_Day]) -> int:
    return sum(day.jobs for day in days)


def _slots_of(days: Sequence[_Day]) -> int | None:
    given = (settings_of(pool).slots for pool in sorted({day.pool for day in days}))
    return next(filter(None, given), None)


def _settled(days: Sequence[_Day]) -> list[_Day]:
    newest = max(day.day for day in days)
    earlier = [day for day in days if day.day < newest]
    return sorted(earlier if _jobs(earlier) >= WHOLE_DAYS_FROM else days)


def _waste_since(first_day: date) -> dict[tuple[str, int, date], int]:
    rows = WasteDay.objects.filter(day__gte=first_day).values_list("pool", "repository_id", "day")
    return {(pool, repository, day): lost for pool, repository, day, lost in rows.annotate(Sum("seconds"))}


def _group(
    key: _Key,
    days: Sequence[_Day],
    waste: dict[tuple[str, int, date], int],
    repositories: dict[int, Repository],
) -> Group:
    pools = sorted({day.pool for day in days})
    repository_ids = sorted({day.repository_id for day in days})
    slots = _slots_of(days)

    # Pruning takes jobs and leaves their roll-ups, so it is counted apart.
    kept_since = [repositories[repository_id].since for repository_id in repository_ids]
    lost = [waste.get((day.pool, day.repository_id, day.day)) for day in days]
    return Group(
        id=content_id("slots", *key),
        pools=pools,
        repository_ids=repository_ids,
        account=key.account,
        slots=slots,
        first_day=min(day.day for day in days),
        last_day=max(day.day for day in days),
        source=content_id(days, lost, kept_since, slots, [name_of(pool) for pool in pools]),
    )
