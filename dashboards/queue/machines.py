"""What a fleet's machines did, as far as their jobs show it. Times are seconds since the epoch."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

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


def observe(demands: Sequence[Demand]) -> list[Machine]:
    """When each machine was busy, and when it was unavailable."""
    by_runner = defaultdict(list)
    waits_by_pool = defaultdict(list)
    for demand in demands:
        waits_by_pool[demand.pool].append((demand.created, demand.wait_ended))
        if demand.runner:
            by_runner[demand.runner].append(demand)

    waiting = {pool: union(waits) for pool, waits in waits_by_pool.items()}
    usual = usual_durations(demands)
    return [_observe_machine(name, jobs, waiting, usual) for name, jobs in sorted(by_runner.items())]


def _observe_machine(
    name: str,
    jobs: Sequence[Demand],
    waiting_by_pool: dict[str, list[Span]],
    usual: dict[str, float],
) -> Machine:
    pools = frozenset(job.pool for job in jobs)
    joined = min(job.created for job in jobs)
    busy = _busy_spans(jobs, usual)

    wanted = []
    for pool in pools:
        for start, end in waiting_by_pool[pool]:
            wanted.append((max(start, joined), end))

    idle_while_wanted = minus(union(wanted), busy)
    unavailable = [(start, end) for start, end in idle_while_wanted if end - start > HANDOVER_S]
    return Machine(name, pools, joined, busy, unavailable)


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
