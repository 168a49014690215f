"""A fleet's real jobs, played again with other runners. Times are seconds since the epoch.

Of the jobs that wait, a machine takes the one that really started first. GitHub does not serve pools that share
machines by age, so a replay that did would move waiting from one pool to another.
"""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from statistics import fmean
from typing import NamedTuple

from dashboards.queue.machines import Demand, Machine, presumed_outages, usual_durations
from dashboards.queue.spans import ends_of, union

WaitsByPool = dict[str, list[float]]


def mean_wait(demands: Sequence[Demand], machines: Sequence[Machine]) -> float | None:
    """None if some job would have no machine."""
    waits = replay(demands, machines)
    return mean_in(waits, waits.keys())


def mean_in(waits_by_pool: WaitsByPool, pools: Iterable[str]) -> float | None:
    """None if they have no job, or one that would have no machine."""
    waits = [wait for pool in pools for wait in waits_by_pool.get(pool, ())]
    if not waits or math.inf in waits:
        return None
    return round(fmean(waits), 1)


def replay(demands: Sequence[Demand], machines: Sequence[Machine]) -> WaitsByPool:
    """The waits of the jobs that were really picked up. Infinite if no machine can take one.

    An abandoned job takes a runner if it gets one in time, and holds it until the moment it was cancelled.
    """
    simulation = _Simulation(machines, usual_durations(demands))
    for job in sorted(demands, key=lambda demand: demand.created):
        simulation.run_until(job.created)
        simulation.submit(job)

    simulation.run_until(math.inf)
    simulation.give_up()
    return simulation.waits


class _Queued(NamedTuple):
    """The next to be taken sorts first."""

    turn: float  # when it really started, or would have
    arrival: int
    job: Demand


class _Simulation:
    """A machine is known by its number. It is either idle, or due to ask for work at a known time."""

    def __init__(self, machines: Sequence[Machine], usual_durations: dict[str, float]) -> None:
        self.machines = machines
        self.usual_durations = usual_durations
        self.outages = [presumed_outages(machine) for machine in machines]
        self.outage_ends = [ends_of(outages) for outages in self.outages]

        self.deserted_at = _deserted_at(machines)

        self.queues: dict[str, list[_Queued]] = defaultdict(list)  # a heap for each pool
        self.arrivals = count()
        self.last_turn: dict[str, float] = {}  # by pool, of the newest job that was picked up
        self.idle: dict[int, None] = {}  # an ordered set: longest idle first
        self.waits: WaitsByPool = defaultdict(list)

        # A heap of (when, the machine's number).
        self.due = [(machine.joined, number) for number, machine in enumerate(machines)]
        heapq.heapify(self.due)

    def run_until(self, moment: float) -> None:
        while self.due and self.due[0][0] <= moment:
            now, number = heapq.heappop(self.due)
            if not self._occupy(number, now):
                self.idle[number] = None

    def submit(self, job: Demand) -> None:
        queue = self.queues[job.pool]
        heapq.heappush(queue, _Queued(self._turn_of(job), next(self.arrivals), job))

        for number in list(self.idle):
            if not queue:
                break
            machine = self.machines[number]
            if machine.left < job.created or (job.pool in machine.pools and self._occupy(number, job.created)):
                del self.idle[number]

    def _turn_of(self, job: Demand) -> float:
        """An abandoned job would have followed the one before it. Being cancelled early must not put it ahead."""
        if job.runner:
            self.last_turn[job.pool] = job.wait_ended
        return max(job.wait_ended, self.last_turn.get(job.pool, -math.inf))

    def give_up(self) -> None:
        """On the jobs that were really picked up, and are still queued here."""
        for pool, queue in self.queues.items():
            self.waits[pool].extend(math.inf for queued in queue if queued.job.runner)

    def _occupy(self, number: int, now: float) -> bool:
        """Lets a free machine sit out its outage, or else take a job. False if it has neither."""
        free_at = self._end_of_outage(number, now)
        if free_at is None:
            free_at = self._start_job(self.machines[number], now)
        if free_at is None:
            return False

        heapq.heappush(self.due, (free_at, number))
        return True

    def _end_of_outage(self, number: int, now: float) -> float | None:
        outages = self.outages[number]
        index = bisect_right(self.outage_ends[number], now)
        if index == len(outages):
            return None

        start, end = outages[index]
        return end if start <= now else None

    def _start_job(self, machine: Machine, now: float) -> float | None:
        """Returns when the job will end, or None if there is no job for this machine."""
        while job := self._take_next(machine, now):
            duration = self.usual_durations[job.pool] if job.duration is None else job.duration
            if job.runner:
                self.waits[job.pool].append(now - job.created)
                return now + duration

            until_cancelled = min(duration, job.wait_ended - now)
            if until_cancelled > 0:
                return now + until_cancelled
        return None

    def _take_next(self, machine: Machine, now: float) -> Demand | None:
        best = None
        for pool in machine.pools:
            queue = self.queues[pool]
            if not queue or (now > machine.left and not self._is_owed(machine, queue[0].job)):
                continue
            if best is None or queue[0] < best[0]:
                best = queue

        return heapq.heappop(best).job if best else None

    def _is_owed(self, gone: Machine, job: Demand) -> bool:
        """A replay can run late. A pool's last machine then stays for the jobs that had really begun when it left."""
        return job.wait_ended <= gone.left and gone.left in self.deserted_at[job.pool]


def _deserted_at(machines: Sequence[Machine]) -> dict[str, set[float]]:
    """For each pool, the moments at which its last machine left."""
    served = defaultdict(list)
    for machine in machines:
        for pool in machine.pools:
            served[pool].append((machine.joined, machine.left))
    return {pool: set(ends_of(union(spans))) for pool, spans in served.items()}
