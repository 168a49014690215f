"""Pools of one-job runners, with a limit of their own or with something that only looks like one."""

import heapq
import random
from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from dashboards.queue.machines import Demand

HOUR_S = 3600
DAY_S = 24 * HOUR_S
BEGINS = 1_800_000_000
MAX_JOBS = 2500
NO_LIMIT = 10**6


class Shape(StrEnum):
    FIXED = "a fixed limit"
    ELASTIC = "elastic"
    SHARED = "a cluster shared with unseen jobs"
    CHANGED = "a limit that changed"
    OUTAGES = "a limit, and outages"
    STOPPING = "elastic, with outages"
    MAX_PARALLEL = "elastic, with max-parallel"


class _Job(NamedTuple):
    created: float
    run_id: int
    seconds: float
    startup_s: float
    place: float  # in the queue
    is_seen: bool


class Pool:
    """Up to four weeks of runs of 1 to 12 jobs, mostly by day, that would fill 1 to 32 slots by 35% to 80%.

    A runner takes 5 seconds to 4 minutes to start, unevenly. A third of the pools serve in no strict order, and in a
    third a slot needs up to a minute to be cleared. This shares no code with the replay that it checks.
    """

    def __init__(self, seed: int, shape: Shape) -> None:
        self.dice = dice = random.Random(f"{shape} {seed}")
        self.shape = shape
        self.size = dice.choice([1, 2, 3, 4, 6, 8, 12, 16, 32])
        self.clearing_s = dice.choice([0, 0, dice.uniform(0, 60)])
        self.jobs = self._jobs()

        length_s = self.jobs[-1].created - BEGINS
        self.changed_at = BEGINS + dice.uniform(0.2, 0.8) * length_s
        self.size_before = max(1, self.size + dice.choice([-1, 1]) * max(1, self.size // 3))
        self.max_parallel = dice.randint(1, 3) if shape == Shape.MAX_PARALLEL else NO_LIMIT

        self.outages = []
        if shape in (Shape.OUTAGES, Shape.STOPPING):
            for _ in range(dice.randint(1, 5)):
                start = BEGINS + dice.uniform(0, length_s)
                self.outages.append((start, start + dice.uniform(1, 10) * HOUR_S))

    @property
    def slots(self) -> int | None:
        """At the end. None if it has no limit of its own."""
        return self.size if self.shape in (Shape.FIXED, Shape.CHANGED, Shape.OUTAGES) else None

    def _jobs(self) -> list[_Job]:
        dice = self.dice
        mean_s = dice.choice([600, 1800, 3600, 7200])
        widest = dice.choice([6, 12] if self.shape == Shape.MAX_PARALLEL else [1, 4, 12])
        startup_s = dice.choice([5, 20, 60, 240])
        unevenness = dice.uniform(0, 0.5)
        disorder_s = dice.choice([0, 0, HOUR_S])
        seen_share = dice.uniform(0.2, 0.7) if self.shape == Shape.SHARED else 1
        runs_a_second = dice.uniform(0.35, 0.8) * self.size / (mean_s + startup_s) / ((1 + widest) / 2)

        jobs: list[_Job] = []
        now = float(BEGINS)
        while now < BEGINS + 28 * DAY_S and len(jobs) < MAX_JOBS:
            now += dice.expovariate(1.5 * runs_a_second)
            is_night = now % DAY_S < DAY_S / 2
            if is_night and dice.random() < 2 / 3:
                continue

            run_id = len(jobs)
            is_seen = dice.random() < seen_share
            for _ in range(dice.randint(1, widest)):
                seconds = mean_s * dice.lognormvariate(-0.18, 0.6)  # whose mean is 1
                delay_s = startup_s * dice.lognormvariate(0, unevenness)
                jobs.append(_Job(now, run_id, seconds, delay_s, now + dice.uniform(0, disorder_s), is_seen))
        return jobs

    def _limit_at(self, now: float, extra_slots: int) -> int:
        if any(start <= now < end for start, end in self.outages):
            return 0
        if self.shape in (Shape.ELASTIC, Shape.STOPPING, Shape.MAX_PARALLEL):
            return NO_LIMIT
        if self.shape == Shape.CHANGED and now < self.changed_at:
            return self.size_before + extra_slots
        return self.size + extra_slots

    def play(self, extra_slots: int = 0) -> list[Demand]:
        """What really happens to the jobs that can be seen."""
        moments = [self.changed_at, *(end for _, end in self.outages), *(job.created for job in self.jobs)]
        heapq.heapify(moments)
        coming = self.jobs[::-1]
        waiting: list[_Job] = []
        holding: list[tuple[float, int]] = []  # until when, and for which run
        held_by_run: Counter[int] = Counter()

        demands = []
        while moments:
            now = heapq.heappop(moments)
            while holding and holding[0][0] <= now:
                held_by_run[heapq.heappop(holding)[1]] -= 1
            while coming and coming[-1].created <= now:
                waiting.append(coming.pop())

            free = self._limit_at(now, extra_slots) - len(holding)
            for job in sorted(waiting, key=lambda job: job.place) if free > 0 else []:
                if free and held_by_run[job.run_id] < self.max_parallel:
                    free -= 1
                    waiting.remove(job)
                    held_by_run[job.run_id] += 1
                    cleared_at = now + job.startup_s + job.seconds + self.clearing_s
                    heapq.heappush(holding, (cleared_at, job.run_id))
                    heapq.heappush(moments, cleared_at)
                    if job.is_seen:
                        wait = now + job.startup_s - job.created
                        demands.append(Demand(job.created, "gpu", "pod", wait, job.seconds, run_id=job.run_id))
        return demands
