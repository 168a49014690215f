"""A fleet's real jobs, played again with other runners. Times are seconds since the epoch."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

Span = tuple[float, float]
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


@dataclass(slots=True)
class Machine:
    name: str
    pools: frozenset[str]
    joined: float = -math.inf
    busy: list[Span] = field(default_factory=list)
    unavailable: list[Span] = field(default_factory=list)


def union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif end > start:
            merged.append((start, end))
    return merged


def minus(spans: Sequence[Span], holes: Sequence[Span]) -> list[Span]:
    """Both are sorted and free of overlaps."""
    left, index = [], 0
    for start, end in spans:
        while index < len(holes) and holes[index][1] <= start:
            index += 1
        at = index
        while at < len(holes) and holes[at][0] < end:
            if holes[at][0] > start:
                left.append((start, holes[at][0]))
            start, at = max(start, holes[at][1]), at + 1
        if start < end:
            left.append((start, end))
    return left


def total(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


def linked(pools_by_runner: dict[str, set[str]]) -> list[tuple[set[str], set[str]]]:
    """The runners and pools of each fleet."""
    fleets: list[tuple[set[str], set[str]]] = []
    for runner, pools in sorted(pools_by_runner.items()):
        joined = [fleet for fleet in fleets if fleet[1] & pools]
        fleets = [fleet for fleet in fleets if not fleet[1] & pools]
        fleets.append(({runner}.union(*(f[0] for f in joined)), set(pools).union(*(f[1] for f in joined))))
    return fleets


def observe(demands: Sequence[Demand]) -> list[Machine]:
    """What each machine did. It was unavailable while it sat idle and a job that it could take was waiting."""
    by_runner, by_pool = defaultdict(list), defaultdict(list)
    for demand in demands:
        by_pool[demand.pool].append(demand)
        if demand.runner:
            by_runner[demand.runner].append(demand)
    waiting = {pool: union((d.created, d.created + d.wait) for d in each) for pool, each in by_pool.items()}
    usual = usual_durations(demands)
    machines = []
    for name, jobs in sorted(by_runner.items()):
        jobs.sort(key=lambda job: job.created + job.wait)
        starts = [job.created + job.wait for job in jobs]
        busy = [
            (start, start + job.duration if job.duration is not None else min(start + usual[job.pool], following))
            for job, start, following in zip(jobs, starts, [*starts[1:], math.inf], strict=True)
        ]
        pools, joined = frozenset(job.pool for job in jobs), min(job.created for job in jobs)
        wanted = union((max(start, joined), end) for pool in pools for start, end in waiting[pool])
        idle = [span for span in minus(wanted, union(busy)) if span[1] - span[0] > HANDOVER_S]
        machines.append(Machine(name, pools, joined, union(busy), idle))
    return machines


def presumed_down(machine: Machine) -> list[Span]:
    """An outage shows only once work waits. It is taken to have begun when the machine last finished a job.

    Otherwise a replay hands the first job of each burst to a machine that was really down.
    """
    ends = [end for _, end in machine.busy]
    return union(
        (ends[before - 1] if (before := bisect_right(ends, start)) else start, end)
        for start, end in machine.unavailable
    )


def usual_durations(demands: Sequence[Demand]) -> dict[str, float]:
    known = defaultdict(list)
    for demand in demands:
        if demand.duration is not None:
            known[demand.pool].append(demand.duration)
    return defaultdict(float, {pool: median(durations) for pool, durations in known.items()})


def unavailable_share(demands: Sequence[Demand], machines: Sequence[Machine]) -> float:
    """The part of all waiting during which a machine that could have taken the job was not taking any."""
    waited = blamed = 0.0
    for pool in {demand.pool for demand in demands}:
        spans = union(span for machine in machines if pool in machine.pools for span in machine.unavailable)
        ends = [end for _, end in spans]
        for demand in (each for each in demands if each.pool == pool and each.runner):
            start, end = demand.created, demand.created + demand.wait
            waited += demand.wait
            for other in spans[bisect_right(ends, start) : bisect_right(ends, end) + 1]:
                blamed += max(0, min(end, other[1]) - max(start, other[0]))
    return blamed / waited if waited else 0.0


def replay(demands: Sequence[Demand], machines: Sequence[Machine]) -> list[float]:
    """The waits of the jobs that were really picked up, first come first served. Infinite if no machine can take one.

    An abandoned job takes a runner if it gets one in time, and holds it until the moment it was cancelled.
    """
    usual, waits = usual_durations(demands), []
    queues: dict[str, deque[Demand]] = defaultdict(deque)
    arrivals = deque(sorted(demands, key=lambda demand: demand.created))
    outages = [presumed_down(machine) for machine in machines]
    ends = [[end for _, end in spans] for spans in outages]
    wakes = [(machine.joined, index) for index, machine in enumerate(machines)]
    heapq.heapify(wakes)
    idle: dict[int, None] = {}  # longest idle first

    def offer(index: int, now: float) -> bool:
        """Give a machine the oldest job that it can take. False if it stays idle."""
        machine, at = machines[index], bisect_right(ends[index], now)
        if at < len(ends[index]) and outages[index][at][0] <= now:
            heapq.heappush(wakes, (ends[index][at], index))
            return True
        while lines := [queues[pool] for pool in machine.pools if queues[pool]]:
            job = min(lines, key=lambda line: (line[0].created, line[0].pool)).popleft()
            duration = usual[job.pool] if job.duration is None else job.duration
            if job.runner:
                waits.append(now - job.created)
            elif (duration := min(duration, job.created + job.wait - now)) <= 0:
                continue
            heapq.heappush(wakes, (now + duration, index))
            return True
        return False

    while arrivals or wakes:
        if wakes and (not arrivals or wakes[0][0] <= arrivals[0].created):
            now, index = heapq.heappop(wakes)
            if not offer(index, now):
                idle[index] = None
            continue
        job = arrivals.popleft()
        queues[job.pool].append(job)
        for index in [index for index in idle if job.pool in machines[index].pools]:
            if queues[job.pool] and offer(index, job.created):
                del idle[index]
    return waits + [math.inf for queue in queues.values() for job in queue if job.runner]


def mean_wait(demands: Sequence[Demand], machines: Sequence[Machine]) -> float | None:
    waits = replay(demands, machines)
    return round(fmean(waits), 1) if waits and math.isfinite(max(waits)) else None
