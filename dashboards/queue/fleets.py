"""Finding fleets, and storing what their jobs show."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max, QuerySet, Sum

from dashboards.queue import machine_fleet
from dashboards.queue.jobs import jobs_of_fleet
from dashboards.queue.listed import runners_of
from dashboards.queue.machines import FleetMembers, group_into_fleets
from dashboards.queue.models import Fleet, PoolDay, Runner, WasteDay
from dashboards.queue.pools import name_of, settings_of
from dashboards.queue.slots import fleet as slots_fleet
from dashboards.queue.slots.groups import MIN_JOBS, groups_besides
from ingest.models import Job, Repository
from ingest.models.base import content_id

WINDOW = timedelta(days=28)  # and the rest of the newest job's hour; whole weeks, so that every weekday counts alike


def rebuild() -> None:
    """A fleet is replayed only if its jobs or its settings have changed, or its window has moved."""
    stored = dict(Fleet.objects.values_list("id", "source"))
    sources = {}
    replayed = []

    pools_of_machines: set[str] = set()
    picked_up = Job.objects.filter(runner__in=list(Runner.objects.values_list("name", flat=True)), wait_s__isnull=False)
    if newest := picked_up.aggregate(newest=Max("created_at"))["newest"]:
        start = newest.replace(minute=0, second=0, microsecond=0) - WINDOW
        is_offline = _listed_runners()
        for members in _members(picked_up, start):
            fleet_id = _id_of(members)
            pools_of_machines |= members.pools
            sources[fleet_id] = _source(members, start, is_offline)
            if stored.get(fleet_id) != sources[fleet_id]:
                replayed.append(machine_fleet.study(fleet_id, members, jobs_of_fleet(members, start), is_offline))

    for group in groups_besides(pools_of_machines, WINDOW):
        sources[group.id] = group.source
        if stored.get(group.id) != group.source and (fleet := slots_fleet.study(group)):
            replayed.append(fleet)

    for fleet in replayed:
        fleet.source = sources[fleet.pk]
    unchanged = [fleet_id for fleet_id, source in sources.items() if stored.get(fleet_id) == source]
    with transaction.atomic():
        Fleet.objects.exclude(pk__in=unchanged).delete()
        Fleet.objects.bulk_create(replayed)


def _listed_runners() -> dict[str, bool]:
    """Whether each is offline."""
    is_offline = {}
    for repository in Repository.objects.exclude(runners=None).order_by("id"):
        for runner in runners_of(repository):
            is_offline[runner.name] = runner.status == "offline"
    return is_offline


def _members(picked_up: QuerySet[Job], start: datetime) -> list[FleetMembers]:
    pools_by_runner = defaultdict(set)
    taken: Counter[str] = Counter()
    counts = picked_up.filter(created_at__gte=start).values_list("runner", "pool").annotate(Count("id"))
    for runner, pool, jobs in counts:
        pools_by_runner[runner].add(pool)
        taken[pool] += jobs

    # A name that one-job runners happen to repeat, or one machine beside an autoscaler, is not what its pool runs on.
    days = PoolDay.objects.filter(pool__in=list(taken), day__gt=start.date())
    totals = days.values_list("pool").annotate(Sum("jobs"))
    of_one_job_runners = {pool for pool, jobs in totals if jobs >= MIN_JOBS and taken[pool] < jobs / 2}
    of_one_job_runners |= {pool for pool in taken if settings_of(pool).slots}
    return [members for members in group_into_fleets(pools_by_runner) if members.pools - of_one_job_runners]


def _id_of(members: FleetMembers) -> int:
    return content_id(min(members.runners))


def _source(members: FleetMembers, start: datetime, is_offline: Mapping[str, bool]) -> int:
    """The roll-ups of its pools stand for its jobs. Pruning takes jobs and leaves those, so it is counted apart."""
    within = {"pool__in": members.pools, "day__gte": start.date()}
    pool_days = PoolDay.objects.filter(**within)
    work = pool_days.values_list("repository_id", "repository__since", "day", "pool", "jobs", "wait_s", "busy_s")
    abandoned = pool_days.filter(abandoned__gt=0).values_list("day", "pool", "abandoned")
    waste = WasteDay.objects.filter(**within).values_list("kind").annotate(Sum("jobs"), Sum("seconds")).order_by("kind")
    machines = [(runner, is_offline.get(runner)) for runner in sorted(members.runners)]
    names = [name_of(pool) for pool in sorted(members.pools)]
    return content_id(machines, names, start, sorted(work), sorted(abandoned), list(waste))
