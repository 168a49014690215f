"""Fleets of machines: one kind with a bad machine among them, and one with outages and a queue."""

import random
from datetime import date, timedelta
from types import SimpleNamespace
from typing import NamedTuple, cast

import numpy as np

from dashboards.kit.rollups import DayJob
from dashboards.queue.machines import Demand
from dashboards.queue.runner_days import machine_rows
from dashboards.queue.spans import Span
from dashboards.queue.suspects import TALLY, Tallies

DAYS = 30
FIRST_DAY = date(2026, 1, 1)
BAD_MACHINE = 0

HOUR_S = 3600
QUEUE_HOURS = 28 * 24
MEAN_OUTAGE_HOURS = 6
MEAN_JOB_S = 1800
MEAN_JOBS_A_RUN = 2.5


class JobKind(NamedTuple):
    failure_rate: float
    machine_weights: list[float]


class Arrival(NamedTuple):
    created: float
    seconds: float


class _Health:
    def __init__(self, seed: int, with_bad_machine: bool) -> None:
        self.dice = random.Random(seed)
        self.machines = self.dice.randint(3, 8)
        self.jobs_a_day = self.machines * self.dice.randint(5, 15)
        self.kinds = [self._new_kind() for _ in range(self.dice.randint(2, 6))]
        self.bad_from = self.dice.randint(0, DAYS - 10)
        self.bad_failure_rate = self.dice.uniform(0.25, 0.5)
        if not with_bad_machine:
            self.bad_failure_rate = 0
        self.bad_category = "test" if seed % 2 else "gpu"

    def _new_kind(self) -> JobKind:
        failure_rate = self.dice.uniform(0.01, 0.15)
        weights = [self.dice.uniform(0.3, 1) for _ in range(self.machines)]
        return JobKind(failure_rate, weights)

    def jobs_of(self, day: int) -> list[DayJob]:
        broken_kind = None
        if self.dice.random() < 0.1:
            broken_kind = self.dice.randrange(len(self.kinds))

        jobs: list[SimpleNamespace] = []
        while len(jobs) < self.jobs_a_day:
            sha = str(self.dice.random())
            broken_commit = self.dice.random() < 0.05
            for number, kind in enumerate(self.kinds):
                [machine] = self.dice.choices(range(self.machines), kind.machine_weights)
                category = self._failure(kind, machine, day, is_broken=broken_commit or number == broken_kind)
                job = SimpleNamespace(
                    id=len(jobs),
                    runner=f"m{machine}",
                    leg=f"job{number}",
                    sha=sha,
                    category=category,
                    pool="gpu",
                    workflow_id=1,
                    duration_s=600,
                    conclusion="failure" if category else "success",
                    has_failed_on_runner=bool(category),
                )
                jobs.append(job)
        return cast(list[DayJob], jobs)  # they have the fields that `machine_rows` reads

    def _failure(self, kind: JobKind, machine: int, day: int, is_broken: bool) -> str | None:
        test_fails = is_broken or self.dice.random() < kind.failure_rate
        if self.dice.random() < 0.002:
            return "runner-lost"
        if machine == BAD_MACHINE and day >= self.bad_from and self.dice.random() < self.bad_failure_rate:
            return self.bad_category
        return "test" if test_fails else None


def health(seed: int, with_bad_machine: bool) -> Tallies:
    """Machine 0 is the bad one: for the last 10 to 30 days, a further 25% to 50% of its jobs fail.

    There are 3 to 8 machines, each with 5 to 15 jobs a day. Jobs differ in how often they fail and in which
    machines they favour, and some commits, and some days, are broken everywhere. In odd seeds the bad machine's
    failures look like any other; in even ones they are GPU faults.
    """
    fleet = _Health(seed, with_bad_machine)
    names = [f"m{machine}" for machine in range(fleet.machines)]
    kinds: dict[str, int] = {}
    rows = []
    for number in range(DAYS):
        day = FIRST_DAY + timedelta(days=number)
        for row in machine_rows(fleet.jobs_of(number), nodes={}).runners:
            for job_kind, counts in row.by_job.items():
                work = (names.index(row.runner), kinds.setdefault(job_kind, len(kinds)), day.toordinal())
                rows.append((*work, counts.jobs, counts.failures, counts.faults, 0))
    return Tallies(names, np.array(rows, TALLY))


class Queueing:
    """Four weeks of jobs on 2 to 5 machines, each down a tenth to a third of the time, and 35% to 60% loaded."""

    def __init__(self, seed: int) -> None:
        dice = random.Random(seed)
        machines = dice.randint(2, 5)
        load = dice.uniform(0.35, 0.6)
        share_down = dice.uniform(0.1, 0.33)
        self.outages = [_outages(dice, share_down) for _ in range(machines)]

        runs_a_second = load * machines / MEAN_JOB_S / MEAN_JOBS_A_RUN
        self.arrivals: list[Arrival] = []
        now = dice.expovariate(runs_a_second)
        while now < QUEUE_HOURS * HOUR_S:
            for _ in range(dice.randint(1, 4)):
                seconds = MEAN_JOB_S * dice.lognormvariate(-0.125, 0.5)  # whose mean is 1
                self.arrivals.append(Arrival(now, seconds))
            now += dice.expovariate(runs_a_second)

    def play(self, extra_runners: int = 0) -> list[Demand]:
        """What really happens. This shares no code with the replay that it checks."""
        outages = self.outages + [[]] * extra_runners
        free_at = [0.0] * len(outages)

        def ready_at(machine: int, created: float) -> float:
            at = max(created, free_at[machine])
            for start, end in outages[machine]:
                if start <= at < end:
                    at = end
            return at

        demands = []
        for created, seconds in self.arrivals:
            machine = min(range(len(free_at)), key=lambda each: (ready_at(each, created), free_at[each]))
            start = ready_at(machine, created)
            free_at[machine] = start + seconds
            demands.append(Demand(created, "gpu", f"m{machine}", start - created, seconds))
        return demands


def _outages(dice: random.Random, share_down: float) -> list[Span]:
    count = round(QUEUE_HOURS * share_down / MEAN_OUTAGE_HOURS)
    starts = sorted(dice.uniform(0, QUEUE_HOURS * HOUR_S) for _ in range(count))
    outages = []
    for start in starts:
        length = dice.expovariate(1 / (MEAN_OUTAGE_HOURS * HOUR_S))
        outages.append((start, start + length))
    return outages
