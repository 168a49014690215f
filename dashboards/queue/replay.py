"""A fleet's real jobs, played again with other runners, first come first served. Times are seconds since the epoch."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import fmean

from dashboards.queue.machines import Demand, Machine, presumed_outages, usual_durations
from dashboards.queue.spans import ends_of


def mean_wait(demands: Sequence[Demand], machines: Sequence[Machine]) -> float | None:
    """None if some job would have no machine."""
    waits = replay(demands, machines)
    if not waits or math.inf in waits:
        return None
    return round(fmean(waits), 1)


def replay(demands: Sequence[Demand], machines: Sequence[Machine]) -> list[float]:
    """The waits of the jobs that were really picked up. Infinite if no machine can take one.

    An abandoned job takes a runner if it gets one in time, and holds it until the moment it was cancelled.
    """
    simulation = _Simulation(machines, usual_durations(demands))
    for job in sorted(demands, key=lambda demand: demand.created):
        simulation.run_until(job.created)
        simulation.submit(job)

    simulation.run_until(math.inf)
    return simulation.waits + [math.inf] * simulation.count_stranded()


class _Simulation:
    """A machine is known by its number. It is either idle, or due to ask for work at a known time."""

    def __init__(self, machines: Sequence[Machine], usual_durations: dict[str, float]) -> None:
        self.machines = machines
        self.usual_durations = usual_durations
        self.outages = [presumed_outages(machine) for machine in machines]
        self.outage_ends = [ends_of(outages) for outages in self.outages]

        self.queues: dict[str, deque[Demand]] = defaultdict(deque)  # by pool
        self.idle: dict[int, None] = {}  # an ordered set: longest idle first
        self.waits: list[float] = []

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
        queue.append(job)

        for number in list(self.idle):
            if not queue:
                break
            if job.pool in self.machines[number].pools and self._occupy(number, job.created):
                del self.idle[number]

    def count_stranded(self) -> int:
        """The jobs that were really picked up, and are still queued here."""
        stranded = 0
        for queue in self.queues.values():
            stranded += sum(1 for job in queue if job.runner)
        return stranded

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
        while job := self._take_oldest(machine):
            duration = self.usual_durations[job.pool] if job.duration is None else job.duration
            if job.runner:
                self.waits.append(now - job.created)
                return now + duration

            until_cancelled = min(duration, job.wait_ended - now)
            if until_cancelled > 0:
                return now + until_cancelled
        return None

    def _take_oldest(self, machine: Machine) -> Demand | None:
        oldest = None
        for pool in machine.pools:
            queue = self.queues[pool]
            if not queue:
                continue

            # The pool's name breaks a tie, so that the order of a set decides nothing.
            first = queue[0]
            if oldest is None or (first.created, first.pool) < (oldest.created, oldest.pool):
                oldest = first

        return self.queues[oldest.pool].popleft() if oldest else None
