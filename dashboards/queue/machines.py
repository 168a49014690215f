"""What a fleet's machines did, as far as their jobs show it. Times are seconds since the epoch."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from statistics import median
from typing import NamedTuple

from dashboards.queue.membership import Silence, has_left, is_replaced
from dashboards.queue.spans import Span, ends_of, minus, union

HANDOVER_S = 30  # a runner needs about this long to clean up and take the next job


@dataclass(slots=True)
class Demand:
    """A job that asked the fleet for a runner."""

    created: float
    pool: str
    runner: str = ""  # none if it was abandoned
    wait: float = 0  # until it was picked up or abandoned
    duration: float | None = None
    wasted: bool = False
    run_id: int = 0

    @property
    def wait_ended(self) -> float:
        return self.created + self.wait


@dataclass(slots=True)
class Machine:
    name: str
    pools: frozenset[str]  # that it was seen to serve
    joined: float = -math.inf
    busy: list[Span] = field(default_factory=list)
    unavailable: list[Span] = field(default_factory=list)  # idle, while a job that it could take was waiting
    left: float = math.inf

    @property
    def belongs(self) -> bool:
        """Still."""
        return self.left == math.inf


class FleetMembers(NamedTuple):
    runners: set[str]
    pools: set[str]


def group_into_fleets(pools_by_runner: dict[str, set[str]]) -> list[FleetMembers]:
    """Runners are in one fleet if a chain of shared pools leads from one to the other."""
    fleets: list[FleetMembers] = []
    for runner, pools in sorted(pools_by_runner.items()):
        merged = FleetMembers(runners={runner}, pools=set(pools))
        separate = []
        for fleet in fleets:
            if fleet.pools & pools:
                merged.runners.update(fleet.runners)
                merged.pools.update(fleet.pools)
            else:
                separate.append(fleet)
        fleets = [*separate, merged]
    return fleets


def usual_durations(demands: Sequence[Demand]) -> dict[str, float]:
    """Each pool's median, which stands in where a job's own duration is not known. Zero if none is."""
    known = defaultdict(list)
    for demand in demands:
        if demand.duration is not None:
            known[demand.pool].append(demand.duration)

    usual: dict[str, float] = defaultdict(float)
    for pool, durations in known.items():
        usual[pool] = median(durations)
    return usual


def observe(demands: Sequence[Demand], listed: Collection[str] = ()) -> list[Machine]:
    """When each machine belonged, was busy, and was unavailable. `listed` are the runners that GitHub lists now."""
    by_runner = defaultdict(list)
    waits_by_pool = defaultdict(list)
    starts_by_pool = defaultdict(list)
    for demand in sorted(demands, key=lambda demand: demand.wait_ended):
        waits_by_pool[demand.pool].append((demand.created, demand.wait_ended))
        if demand.runner:
            by_runner[demand.runner].append(demand)
            starts_by_pool[demand.pool].append(demand.wait_ended)

    waiting = {pool: union(waits) for pool, waits in waits_by_pool.items()}
    usual = usual_durations(demands)
    newest = max((demand.wait_ended for demand in demands), default=0)
    list_tells = not by_runner.keys().isdisjoint(listed)  # else the token may not see this fleet's runners

    machines = []
    for name, jobs in sorted(by_runner.items()):
        machine = Machine(name, frozenset(job.pool for job in jobs), jobs[0].wait_ended, _busy_spans(jobs, usual))
        last_seen = max([jobs[-1].wait_ended, *ends_of(machine.busy)])
        silence = Silence(
            length=timedelta(seconds=max(0, newest - last_seen)),
            missed_jobs=sum(_count_after(starts_by_pool[pool], last_seen) for pool in machine.pools),
            served_for=timedelta(seconds=last_seen - machine.joined),
            is_listed=name in listed if list_tells else None,
        )
        if has_left(silence):
            machine.left = last_seen
        machines.append(machine)

    _close_gaps(machines, by_runner)
    for machine in machines:
        machine.unavailable = _idle_while_wanted(machine, waiting)
    return machines


def _close_gaps(machines: Sequence[Machine], jobs_by_runner: Mapping[str, Sequence[Demand]]) -> None:
    """An added machine is not to blame for the queue that it found. A pool's only one is: the jobs waited for it.

    And while a pool's last machine is being replaced, the fleet is one short, as in an outage.
    """
    last_to_leave: dict[str, Machine] = {}  # by pool, of those that have joined
    for machine in sorted(machines, key=lambda machine: machine.joined):
        for job in jobs_by_runner[machine.name]:
            before = last_to_leave.get(job.pool)
            machine.joined = min(machine.joined, max(job.created, before.left) if before else job.created)

        for pool in sorted(machine.pools):
            before = last_to_leave.setdefault(pool, machine)
            if is_replaced(gap_s=machine.joined - before.left, served_s=before.left - before.joined):
                before.left = machine.joined
            if machine.left > before.left:
                last_to_leave[pool] = machine


def _count_after(moments: Sequence[float], moment: float) -> int:
    return len(moments) - bisect_right(moments, moment)


def _idle_while_wanted(machine: Machine, waiting_by_pool: dict[str, list[Span]]) -> list[Span]:
    wanted = []
    for pool in machine.pools:
        waiting = waiting_by_pool[pool]
        first = bisect_right(waiting, machine.joined, key=lambda span: span[1])
        last = bisect_right(waiting, machine.left, key=lambda span: span[0])
        for start, end in waiting[first:last]:
            wanted.append((max(start, machine.joined), min(end, machine.left)))

    idle = minus(union(wanted), machine.busy)
    return [(start, end) for start, end in idle if end - start > HANDOVER_S]


def _busy_spans(jobs: Sequence[Demand], usual: dict[str, float]) -> list[Span]:
    spans = []
    next_start = math.inf
    in_order = sorted(jobs, key=lambda job: job.wait_ended)

    for job in reversed(in_order):
        start = job.wait_ended
        if job.duration is None:
            spans.append((start, min(start + usual[job.pool], next_start)))
        else:
            spans.append((start, start + job.duration))
        next_start = start
    return union(spans)


def presumed_outages(machine: Machine) -> list[Span]:
    """An outage shows only once work waits. It is taken to have begun when the machine last finished a job.

    Otherwise a replay hands the first job of each burst to a machine that was really down.
    """
    job_ends = ends_of(machine.busy)

    outages = []
    for noticed, end in machine.unavailable:
        jobs_before = bisect_right(job_ends, noticed)
        start = job_ends[jobs_before - 1] if jobs_before else noticed
        outages.append((start, end))
    return union(outages)


def unavailable_share(demands: Sequence[Demand], machines: Sequence[Machine]) -> float:
    """The part of all waiting during which a machine that could have taken the job was not taking any."""
    picked_up = defaultdict(list)
    for demand in demands:
        if demand.runner:
            picked_up[demand.pool].append(demand)

    waited = 0.0
    blamed = 0.0
    for pool, jobs in picked_up.items():
        unavailable = _any_unavailable(machines, pool)
        ends = ends_of(unavailable)

        for job in jobs:
            waited += job.wait
            first = bisect_right(ends, job.created)
            last = bisect_right(ends, job.wait_ended)
            for start, end in unavailable[first : last + 1]:
                overlap = min(job.wait_ended, end) - max(job.created, start)
                blamed += max(0, overlap)

    return blamed / waited if waited else 0.0


def _any_unavailable(machines: Sequence[Machine], pool: str) -> list[Span]:
    spans = []
    for machine in machines:
        if pool in machine.pools:
            spans.extend(machine.unavailable)
    return union(spans)
