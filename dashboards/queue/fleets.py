"""Finding fleets, and replaying each with the changes that a team could make."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from statistics import fmean
from typing import Any

from django.db import transaction
from django.db.models import F, Max

from dashboards.kit import words
from dashboards.kit.rollups import passed_on_rerun
from dashboards.queue import replay
from dashboards.queue.models import Fleet
from dashboards.queue.replay import Demand, Machine
from dashboards.queue.rollup import abandoned_wait, is_abandoned, waste_kind
from dashboards.queue.shapes import Collision, FleetRow, MachineRow, Replays, Scenario
from ingest.models import Job
from ingest.models.base import content_id

WINDOW = timedelta(days=28)  # ending at the newest job
MAX_JOBS = 40_000  # the newest, for each fleet
TIMELINE_S = 7 * 86400
PIXEL_S = TIMELINE_S // 1000
AGREES_WITHIN = 0.25
WORTH_ADVICE_S = 300
MAX_ALTERNATIVES = 4
_FIELDS = ("id", "run_id", "attempt", "name", "repository_id", "pool", "runner", "conclusion", "is_copy", "created_at")


def rebuild(long_lived: Sequence[str]) -> None:
    on_machines = Job.objects.filter(runner__in=long_lived, wait_s__isnull=False)
    fleets = []
    if newest := on_machines.aggregate(newest=Max("created_at"))["newest"]:
        pools = defaultdict(set)
        for runner, pool in (
            on_machines.filter(created_at__gte=newest - WINDOW).values_list("runner", "pool").distinct()
        ):
            pools[runner].add(pool)
        fleets = [_fleet(runners, shared, newest - WINDOW) for runners, shared in replay.linked(pools)]
    with transaction.atomic():
        Fleet.objects.all().delete()
        Fleet.objects.bulk_create(fleets)


def _jobs(runners: set[str], pools: set[str], start: datetime) -> list[Any]:
    jobs = Job.objects.filter(pool__in=pools, runner__in=[*runners, ""], created_at__gte=start, is_copy=False)
    joined = jobs.exclude(conclusion="skipped").annotate(
        category=F("failure__signature__category"),
        signature_id=F("failure__signature_id"),
        event=F("run__event"),
        workflow=F("run__workflow__name"),
    )
    fields = (*_FIELDS, "completed_at", "wait_s", "duration_s", "category", "signature_id", "event", "workflow")
    rows = joined.order_by("-created_at", "id").values_list(*fields, named=True)[:MAX_JOBS]
    return [job for job in rows if job.wait_s is not None or is_abandoned(job)]


def _fleet(runners: set[str], pools: set[str], start: datetime) -> Fleet:
    jobs = _jobs(runners, pools, start)
    reruns = passed_on_rerun(jobs)
    demands = [
        Demand(
            job.created_at.timestamp(),
            job.pool,
            job.runner,
            job.wait_s if job.runner else abandoned_wait(job),
            job.duration_s,
            wasted=bool(job.runner and waste_kind(job, job.id in reruns)),
        )
        for job in jobs
    ]
    machines = replay.observe(demands)
    first, last = min(d.created for d in demands), max(span[1] for m in machines for span in m.busy or [(0, m.joined)])
    measured, replays = fmean(demand.wait for demand in demands if demand.runner), _replays(demands, machines)
    replayed = replays.as_is.wait_mean_s
    row = FleetRow(
        id=content_id(min(runners)),
        runners=sorted(runners),
        pools=sorted(pools),
        start=datetime.fromtimestamp(first, UTC),
        end=datetime.fromtimestamp(last, UTC),
        jobs=sum(bool(demand.runner) for demand in demands),
        wait_mean_s=round(measured, 1),
        utilisation=sum(replay.total(machine.busy) for machine in machines) / (len(machines) * max(1, last - first)),
        unavailable_share=replay.unavailable_share(demands, machines),
        replay=replays,
        replay_agrees=replayed is not None and abs(replayed - measured) <= max(60, AGREES_WITHIN * measured),
        machines=[_machine(machine, demands, last - first) for machine in machines],
        collisions=_collisions(jobs, machines),
    )
    row.advice = _advice(row)
    timeline = {
        machine.name: {
            state: _for_drawing(getattr(machine, state), last - TIMELINE_S) for state in ("busy", "unavailable")
        }
        for machine in machines
    }
    repository_ids = sorted({job.repository_id for job in jobs})
    return Fleet(
        id=row.id,
        repository_ids=repository_ids,
        pools=row.pools,
        summary=row.model_dump(mode="json"),
        timeline=timeline,
    )


def _for_drawing(spans: Sequence[replay.Span], start: float) -> list[replay.Span]:
    """Gaps narrower than a pixel are closed."""
    widened = replay.union((max(first, start), last + PIXEL_S) for first, last in spans if last > start)
    return [(round(first), round(last - PIXEL_S)) for first, last in widened]


def _machine(machine: Machine, demands: Sequence[Demand], seconds: float) -> MachineRow:
    return MachineRow(
        name=machine.name,
        jobs=sum(demand.runner == machine.name for demand in demands),
        utilisation=replay.total(machine.busy) / max(1, seconds),
        unavailable_s=round(replay.total(machine.unavailable)),
    )


def _replays(demands: Sequence[Demand], machines: Sequence[Machine]) -> Replays:
    def scenario(fleet: Sequence[Machine], like: str | None = None, jobs: Sequence[Demand] = demands) -> Scenario:
        return Scenario(wait_mean_s=replay.mean_wait(jobs, fleet), runner=like)

    def best(scenarios: list[Scenario]) -> Scenario:
        return min(scenarios, key=lambda each: (each.wait_mean_s is None, each.wait_mean_s or 0))

    by_load = sorted(machines, key=lambda machine: -replay.total(machine.busy))
    kinds = list({machine.pools: machine for machine in reversed(by_load)}.values())
    kinds.sort(key=lambda machine: -sum(demand.wait for demand in demands if demand.pool in machine.pools))
    spare = by_load[::-1][:MAX_ALTERNATIVES]
    return Replays(
        as_is=scenario(machines),
        one_more_runner=best([scenario([*machines, Machine("", m.pools)], m.name) for m in kinds[:MAX_ALTERNATIVES]]),
        one_fewer_runner=best([scenario([other for other in machines if other is not m], m.name) for m in spare]),
        always_online=scenario([replace(machine, unavailable=[]) for machine in machines]),
        without_waste=scenario(machines, jobs=[demand for demand in demands if not demand.wasted]),
    )


def _advice(row: FleetRow) -> str:
    now, more = row.replay.as_is.wait_mean_s, row.replay.one_more_runner
    if not row.replay_agrees or now is None or row.wait_mean_s < WORTH_ADVICE_S:
        return ""
    options = [
        (row.replay.always_online.wait_mean_s, "Keeping the machines online"),
        (row.replay.without_waste.wait_mean_s, "Removing hangs, re-runs and superseded work"),
        (more.wait_mean_s, f"One more machine like {more.runner}"),
    ]
    helpful = sorted((wait, what) for wait, what in options if wait is not None and wait < 0.85 * now)
    return " ".join(
        f"{what} would cut the mean wait from {words.duration(now)} to {words.duration(wait)}."
        for wait, what in helpful[:2]
    )


def _collisions(jobs: Sequence[Any], machines: Sequence[Machine]) -> list[Collision]:
    """Schedules that usually start in one hour, and wait for it."""
    load, by_workflow = [0.0] * 24, defaultdict(list)
    for start, end in (span for machine in machines for span in machine.busy):
        for hour in range(int(start // 3600), int(end // 3600) + 1):
            load[hour % 24] += min(end, (hour + 1) * 3600) - max(start, hour * 3600)
    for job in jobs:
        if job.event == "schedule" and job.runner and job.attempt == 1:
            by_workflow[job.workflow].append(job)
    by_hour = defaultdict(list)
    for workflow, own in sorted(by_workflow.items()):
        hour, times = Counter(job.created_at.astimezone(UTC).hour for job in own).most_common(1)[0]
        if times >= max(3, len(own) / 2):
            by_hour[hour].append(workflow)
    quietest = min(range(24), key=lambda hour: sum(load[(hour + ahead) % 24] for ahead in range(3)))
    collisions = [
        Collision(
            hour_utc=hour,
            workflows=workflows,
            wait_mean_s=round(fmean(job.wait_s for workflow in workflows for job in by_workflow[workflow])),
            quieter_hour_utc=quietest,
        )
        for hour, workflows in sorted(by_hour.items())
        if len(workflows) > 1 and hour != quietest
    ]
    return [collision for collision in collisions if collision.wait_mean_s >= WORTH_ADVICE_S]
