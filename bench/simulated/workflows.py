"""A workflow of random shape, among other work on its pool, which can be played again with its jobs split."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from statistics import median

from ciwatch.demo.needs import Chain, Declared
from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.stage import Fleet, Stage
from ciwatch.demo.world import Job, Repository, Step

POOLS = ("machines", "slots", "elastic")
SEEN = ("durations", "steps", "times")  # how much GitHub and the logs show of a job

DAYS = 26
FAILURE_RATE = 0.08  # of each job
SKIP_RATE = 0.2  # of the runs, which change only documents
JOB_NOISE = 0.08
TEST_NOISE = 0.15
PLENTY = 60  # runners
BUSY_HOURS = 14  # of a day, in which all work comes


@dataclass
class Suite:
    name: str
    setup_s: float
    tests: dict[str, float]
    shards: list[list[str]]
    needs: set[str]


@dataclass
class Design:
    """What stays the same from one period to the next, unless advice is followed."""

    pool: str
    seen: str
    runners: int
    runs_a_day: float
    other_jobs_a_day: float
    lint_s: float
    build_s: float
    suites: list[Suite] = field(default_factory=list)

    @classmethod
    def drawn(cls, seed: int) -> "Design":
        dice = random.Random(seed)
        pool = POOLS[seed % len(POOLS)]
        seen = SEEN[seed // len(POOLS) % len(SEEN)]
        design = cls(pool, seen, 0, dice.uniform(3, 6), 0, dice.uniform(120, 900), dice.choice([0, 300, 1200]))
        needs = {"lint", "build"} if design.build_s else {"lint"}

        longest_s = dice.uniform(2400, 12000)
        for number in range(dice.randint(1, 3)):
            total_s = longest_s * (dice.uniform(0.2, 1) if number else 1)
            design.suites.append(_suite(dice, f"e2e-{'abc'[number]}", total_s, set(needs)))

        own_s = design.runs_a_day * sum(sum(suite.tests.values()) for suite in design.suites)
        design.other_jobs_a_day = dice.uniform(0, 12)
        busy = (own_s + 1800 * design.other_jobs_a_day) / (BUSY_HOURS * 3600)
        design.runners = PLENTY if pool == "elastic" else max(2, round(busy / dice.uniform(0.2, 0.6)))
        return design

    def suite(self, job_name: str) -> Suite | None:
        return next((suite for suite in self.suites if job_name.startswith(suite.name)), None)


def _suite(dice: random.Random, name: str, total_s: float, needs: set[str]) -> Suite:
    weights = [dice.lognormvariate(0, 1) for _ in range(dice.randint(15, 60))]
    tests = {f"tests/{name}/test_it.py::test_{n}": total_s * weight / sum(weights) for n, weight in enumerate(weights)}
    names = list(tests)
    cut = round(len(names) * dice.uniform(0.5, 0.8))
    shards = [names] if dice.random() < 0.7 else [names[:cut], names[cut:]]
    return Suite(name, dice.uniform(60, 600), tests, shards, needs)


class Period:
    """The days before the stage's end. The pool's other work is a second workflow."""

    def __init__(self, design: Design, stage: Stage, name: str, days: int = DAYS) -> None:
        self.design = design
        self.stage = stage
        self.dice = stage.dice
        self.repository: Repository = stage.world.repository(f"simulated/{name}")
        self.workflow = self.repository.workflow("Tests")
        self.other = self.repository.workflow("Other")

        machines = [f"{name}-gpu-{number}" for number in range(design.runners)]
        is_pods = design.pool != "machines"
        self.gpus = Fleet(("gpu", name), machines, one_job_each=is_pods, start_up_s=40 if is_pods else 3)
        self.cpus = Fleet(("ubuntu-latest",), [f"GitHub Actions {number}" for number in range(20)])

        for per_day, action in ((design.runs_a_day, self._run), (design.other_jobs_a_day, self._other_job)):
            for _ in range(round(per_day * days)):
                day = stage.end - timedelta(days=self.dice.randint(2, days + 1))
                stage.at(day + timedelta(seconds=self.dice.randrange(BUSY_HOURS * 3600)), action)

    def median_s(self) -> float:
        """Of the green runs that did the work."""
        runs = [run for run in self.repository.runs.values() if run.workflow is self.workflow]
        green = [run for run in runs if all(job.conclusion == "success" for job in run.real_jobs())]
        return median((run.completed() - run.created).total_seconds() for run in green)

    def _other_job(self, at: datetime) -> None:
        job = self.gpus.job("other", at, lambda _machine: [Step("Work", 60 + self.dice.expovariate(1 / 1740))])
        self.repository.run(self.other, "workflow_dispatch", at, [job])

    def _run(self, at: datetime) -> None:
        is_skipped = self.dice.random() < SKIP_RATE
        lint = self._step("Lint", self.design.lint_s)
        declared = [Declared("lint", self.cpus, [Step("Lint", 30)] if is_skipped else [lint])]
        if self.design.build_s:
            declared.append(
                Declared("build", self.cpus, [] if is_skipped else [self._step("Build", self.design.build_s)])
            )

        for suite in self.design.suites:
            for number, tests in enumerate(suite.shards, 1):
                name = f"{suite.name} (shard {number})" if len(suite.shards) > 1 else suite.name
                steps = [] if is_skipped else self._test_steps(suite, tests)
                declared.append(Declared(name, self.gpus, steps, sorted(suite.needs)))
        Chain(self.stage, declared, partial(self._store, at)).go_on(at)

    def _step(self, name: str, seconds: float) -> Step:
        conclusion = "failure" if self.dice.random() < FAILURE_RATE else "success"
        return Step(name, seconds * self.dice.lognormvariate(0, JOB_NOISE), conclusion=conclusion)

    def _test_steps(self, suite: Suite, tests: Sequence[str]) -> list[Step]:
        speed = self.dice.lognormvariate(0, JOB_NOISE)
        cases = [Case(test, suite.tests[test] * speed * self.dice.lognormvariate(0, TEST_NOISE)) for test in tests]
        if self.dice.random() < FAILURE_RATE * len(tests) / len(suite.tests):
            cases = cases[: self.dice.randint(1, len(cases))]
            cases[-1].error = "AssertionError: wrong"
        setup = Step("Install dependencies", suite.setup_s * self.dice.lognormvariate(0, TEST_NOISE))
        return [setup, pytest_step(cases)]

    def _store(self, at: datetime, jobs: list[Job]) -> None:
        for job in jobs:
            job.lists_steps = self.design.seen != "times"
        self.repository.run(self.workflow, "pull_request", at, jobs, self.repository.pull(at, "A change"))
