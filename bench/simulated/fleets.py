"""Fleets of machines: one kind with a bad machine among them, and one with outages and a queue."""

import random
from datetime import date, timedelta
from types import SimpleNamespace
from typing import cast

from dashboards.kit.rollups import DayJob
from dashboards.queue.machines import Demand
from dashboards.queue.rollup import runner_days
from dashboards.queue.spans import Span
from dashboards.queue.suspects import Tally

DAYS, DAY_S = 30, 86_400


def health(seed: int, with_bad_machine: bool) -> list[Tally]:
    """Machine 0 is the bad one: for the last 10 to 30 days, a further 25% to 50% of its jobs fail.

    There are 3 to 8 machines, each with 5 to 15 jobs a day. Jobs differ in how often they fail and in which
    machines they favour, and some commits, and some days, are broken everywhere. In odd seeds the bad machine's
    failures look like any other; in even ones they are GPU faults.
    """
    dice, tallies = random.Random(seed), list[Tally]()
    machines, load = dice.randint(3, 8), dice.randint(5, 15)
    kinds = [
        (dice.uniform(0.01, 0.15), [dice.uniform(0.3, 1) for _ in range(machines)]) for _ in range(dice.randint(2, 6))
    ]
    bad_from, extra = dice.randint(0, DAYS - 10), dice.uniform(0.25, 0.5) * with_bad_machine
    for number in range(DAYS):
        jobs, broken_kind = list[SimpleNamespace](), dice.randrange(len(kinds)) if dice.random() < 0.1 else None
        while len(jobs) < machines * load:
            sha, broken_commit = str(dice.random()), dice.random() < 0.05
            for kind, (rate, favour) in enumerate(kinds):
                machine = dice.choices(range(machines), favour)[0]
                category = "test" if broken_commit or kind == broken_kind or dice.random() < rate else None
                if dice.random() < 0.002:
                    category = "runner-lost"
                elif machine == 0 and number >= bad_from and dice.random() < extra:
                    category = "test" if seed % 2 else "gpu"
                job = SimpleNamespace(id=len(jobs), runner=f"m{machine}", name=f"job{kind}", sha=sha, category=category)
                vars(job).update(
                    pool="gpu", workflow_id=1, duration_s=600, conclusion="failure" if category else "success"
                )
                jobs.append(job)
        day = date(2026, 1, 1) + timedelta(days=number)
        for row in runner_days(cast(list[DayJob], jobs)):
            for job_kind, counts in row.by_job.items():
                tallies.append(Tally(row.runner, job_kind, day, counts.jobs, counts.failures, counts.faults))
    return tallies


class Queueing:
    """Four weeks of jobs on 2 to 5 machines, each down a tenth to a third of the time, and 35% to 60% loaded."""

    def __init__(self, seed: int) -> None:
        dice = random.Random(seed)
        machines, load, down = dice.randint(2, 5), dice.uniform(0.35, 0.6), dice.uniform(0.1, 0.33)
        self.outages, self.jobs, now = list[list[Span]](), list[tuple[float, float]](), 0.0
        for _ in range(machines):
            starts = sorted(dice.uniform(0, 28 * DAY_S) for _ in range(round(28 * 24 * down / 6)))
            self.outages.append([(start, start + dice.expovariate(1 / (6 * 3600))) for start in starts])
        while (now := now + dice.expovariate(load * machines / 1800 / 2.5)) < 28 * DAY_S:
            self.jobs += [
                (now, 1800 * dice.lognormvariate(-0.125, 0.5)) for _ in range(dice.randint(1, 4))
            ]  # a run's jobs

    def play(self, extra_runners: int = 0) -> list[Demand]:
        """What really happens. This shares no code with the replay that it checks."""
        outages, demands = [*self.outages, *[[]] * extra_runners], []
        free = [0.0] * len(outages)

        def ready(machine: int, created: float) -> float:
            at = max(created, free[machine])
            for start, end in outages[machine]:
                at = end if start <= at < end else at
            return at

        for created, seconds in self.jobs:
            machine = min(range(len(free)), key=lambda each: (ready(each, created), free[each]))
            start = ready(machine, created)
            free[machine] = start + seconds
            demands.append(Demand(created, "gpu", f"m{machine}", start - created, seconds))
        return demands
