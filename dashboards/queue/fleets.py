"""Finding fleets, and storing what their jobs show."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from statistics import fmean

import msgspec
from django.db import transaction
from django.db.models import Max, QuerySet, Sum

from dashboards.kit.rollups import passed_on_rerun
from dashboards.queue.advice import advise, agrees, replay_scenarios
from dashboards.queue.collisions import find_collisions
from dashboards.queue.jobs import FleetJob, abandoned_wait, jobs_of_fleet
from dashboards.queue.machines import Demand, FleetMembers, Machine, group_into_fleets, observe, unavailable_share
from dashboards.queue.models import Fleet, MachineTimeline, PoolDay, Runner, WasteDay
from dashboards.queue.shapes import FleetRow, MachineRow
from dashboards.queue.spans import Span, total, union
from dashboards.queue.waste import waste_kind
from ingest.models import Job
from ingest.models.base import content_id

WINDOW = timedelta(days=28)  # and the rest of the newest job's hour; whole weeks, so that every weekday counts alike
TIMELINE_S = 7 * 86400
PIXEL_S = TIMELINE_S // 1000  # its chart is about that many pixels wide


def rebuild() -> None:
    """A fleet is replayed only if its jobs have changed, or its window has moved."""
    stored = dict(Fleet.objects.values_list("id", "source"))
    picked_up = Job.objects.filter(runner__in=list(Runner.objects.values_list("name", flat=True)), wait_s__isnull=False)
    newest = picked_up.aggregate(newest=Max("created_at"))["newest"]

    current_ids = []
    replayed = []
    if newest:
        start = newest.replace(minute=0, second=0, microsecond=0) - WINDOW
        for members in _members(picked_up.filter(created_at__gte=start)):
            source = _source(members, start)
            current_ids.append(_id_of(members))
            if stored.get(_id_of(members)) != source:
                replayed.append(_fleet(members, start, source))

    with transaction.atomic():
        Fleet.objects.exclude(pk__in=set(current_ids) - {fleet.pk for fleet in replayed}).delete()
        Fleet.objects.bulk_create(replayed)


def _members(jobs: QuerySet[Job]) -> list[FleetMembers]:
    pools_by_runner = defaultdict(set)
    for runner, pool in jobs.values_list("runner", "pool").distinct():
        pools_by_runner[runner].add(pool)
    return group_into_fleets(pools_by_runner)


def _id_of(members: FleetMembers) -> int:
    return content_id(min(members.runners))


def _source(members: FleetMembers, start: datetime) -> int:
    """The roll-ups of its pools stand for its jobs. Pruning takes jobs and leaves those, so it is counted apart."""
    within = {"pool__in": members.pools, "day__gte": start.date()}
    pool_days = PoolDay.objects.filter(**within)
    work = pool_days.values_list("repository_id", "repository__since", "day", "pool", "jobs", "wait_s", "busy_s")
    abandoned = pool_days.filter(abandoned__gt=0).values_list("day", "pool", "abandoned")
    waste = WasteDay.objects.filter(**within).values_list("kind").annotate(Sum("jobs"), Sum("seconds")).order_by("kind")
    return content_id(sorted(members.runners), start, sorted(work), sorted(abandoned), list(waste))


def _fleet(members: FleetMembers, start: datetime, source: int) -> Fleet:
    jobs = jobs_of_fleet(members, start)
    demands = _demands(jobs)
    machines = observe(demands)
    summary = _summary(members, jobs, demands, machines)

    timeline_start = _last_activity(machines) - TIMELINE_S
    timelines = {machine.name: _timeline(machine, timeline_start) for machine in machines}
    return Fleet(
        id=summary.id,
        repository_ids=sorted({job.repository_id for job in jobs}),
        pools=summary.pools,
        summary=summary.model_dump(mode="json"),
        timeline=msgspec.to_builtins(timelines),
        source=source,
    )


def _demands(jobs: Sequence[FleetJob]) -> list[Demand]:
    reruns = passed_on_rerun(jobs)

    demands = []
    for job in jobs:
        demand = Demand(job.created_at.timestamp(), job.pool, job.runner, duration=job.duration_s)
        if job.runner:
            demand.wait = job.wait_s or 0
            demand.wasted = waste_kind(job.category, job.conclusion, job.id in reruns) is not None
        else:
            demand.wait = abandoned_wait(job)
        demands.append(demand)
    return demands


def _summary(
    members: FleetMembers,
    jobs: Sequence[FleetJob],
    demands: Sequence[Demand],
    machines: Sequence[Machine],
) -> FleetRow:
    start = min(demand.created for demand in demands)
    end = _last_activity(machines)
    window_s = max(1, end - start)
    busy_s = sum(total(machine.busy) for machine in machines)

    picked_up = [demand for demand in demands if demand.runner]
    jobs_by_runner = Counter(demand.runner for demand in picked_up)
    measured_s = fmean(demand.wait for demand in picked_up)
    replays = replay_scenarios(demands, machines)

    return FleetRow(
        id=_id_of(members),
        runners=sorted(members.runners),
        pools=sorted(members.pools),
        start=datetime.fromtimestamp(start, UTC),
        end=datetime.fromtimestamp(end, UTC),
        jobs=len(picked_up),
        wait_mean_s=round(measured_s, 1),
        utilisation=busy_s / (len(machines) * window_s),
        unavailable_share=unavailable_share(demands, machines),
        replay=replays,
        replay_agrees=agrees(replays, measured_s),
        advice=advise(replays, measured_s),
        machines=[_machine_row(machine, jobs_by_runner[machine.name], window_s) for machine in machines],
        collisions=find_collisions(jobs, machines),
    )


def _last_activity(machines: Sequence[Machine]) -> float:
    moments = []
    for machine in machines:
        moments.append(machine.joined)
        moments.extend(end for _, end in machine.busy)
    return max(moments)


def _machine_row(machine: Machine, jobs: int, window_s: float) -> MachineRow:
    return MachineRow(
        name=machine.name,
        jobs=jobs,
        utilisation=total(machine.busy) / window_s,
        unavailable_s=round(total(machine.unavailable)),
    )


def _timeline(machine: Machine, since: float) -> MachineTimeline:
    return MachineTimeline(
        busy=_for_drawing(machine.busy, since),
        unavailable=_for_drawing(machine.unavailable, since),
    )


def _for_drawing(spans: Sequence[Span], since: float) -> list[tuple[int, int]]:
    """Gaps narrower than a pixel are closed."""
    widened = [(max(start, since), end + PIXEL_S) for start, end in spans if end > since]
    return [(round(start), round(end - PIXEL_S)) for start, end in union(widened)]
