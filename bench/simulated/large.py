"""A large repository: 2,000 jobs a day, in runs of one job to over a hundred, with GPU jobs that wait for hours."""

import random
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from ciwatch.demo.output import Case, junit, pytest_step
from ciwatch.demo.world import Job, PullRequest, Run, Step, World

CHANGES_A_DAY = 28  # each starts every workflow of ON_EACH_CHANGE
CHANGES_IN_THE_RUSH = 15  # of those, which come within one hour of the afternoon
RUSH_HOUR = 15
CHORES_A_DAY = 25
FULL_RUNS_A_DAY = 3
MEAN_GPU_WAIT_S = 6400
STEPS_A_JOB = 10  # each one that starts or ends changes its page of jobs

# Shares of the jobs.
FAILING = 0.055
SKIPPED = 0.14
UPLOADING = 0.405  # of those that ran
REPORTING = 0.1  # of those uploads; the rest are wheels, which are never downloaded
MISSING_FROM_ARCHIVE = 0.03
# Shares of the runs.
CANCELLED = 0.1  # of the larger ones
RERUN = 0.08  # of the failed ones
CANCELLATION = "Canceling since a higher priority waiting request for ci exists"


class Kind(NamedTuple):
    """Of workflow."""

    name: str
    jobs: int
    gpu_jobs: int
    longest_minutes: int


ON_EACH_CHANGE = (
    Kind("Lint", 1, 0, 3),
    Kind("Labels", 1, 0, 2),
    Kind("Docs", 2, 0, 8),
    Kind("Build", 28, 2, 40),
    Kind("Packages", 25, 8, 30),
)
CHORE = Kind("Chore", 1, 0, 5)
FULL = Kind("Full", 128, 24, 60)


class _FixedJob(Job):
    """One that will not be changed, so that listing a month of runs need not add up every step again."""

    @cached_property
    def completed(self) -> datetime:
        return super().completed


class LargeRepository:
    def __init__(self, world: World, seed: int) -> None:
        self.remote = world.repository("simulated/large")
        self._dice = random.Random(seed)
        self._workflows = {kind: self.remote.workflow(kind.name) for kind in (*ON_EACH_CHANGE, CHORE, FULL)}

    def add_day(self, midnight: datetime) -> None:
        hours = [self._dice.uniform(0, 24) for _ in range(CHANGES_A_DAY - CHANGES_IN_THE_RUSH)]
        hours += [RUSH_HOUR + self._dice.random() for _ in range(CHANGES_IN_THE_RUSH)]
        for hour in sorted(hours):
            at = _at(midnight, hour)
            pull = self.remote.pull(at, f"Proposal of {at}") if self._dice.random() < 0.7 else None
            if not pull:
                self.remote.commit(at, f"Change of {at}")
            for kind in ON_EACH_CHANGE:
                self._add_run(kind, at, pull)

        for _ in range(CHORES_A_DAY):
            self._add_run(CHORE, _at(midnight, self._dice.uniform(0, 24)), None)
        for number in range(FULL_RUNS_A_DAY):
            self._add_run(FULL, _at(midnight, RUSH_HOUR - 5 * number + self._dice.random()), None)

    def _add_run(self, kind: Kind, at: datetime, pull: PullRequest | None) -> None:
        jobs = [self._job(kind, number, at) for number in range(kind.jobs)]
        if kind.gpu_jobs and self._dice.random() < CANCELLED:
            cancelled_at = at + timedelta(minutes=self._dice.randrange(5, 40))
            for job in jobs:
                self._cancel(job, cancelled_at)
        run = self.remote.run(self._workflows[kind], "pull_request" if pull else "push", at, _fixed(jobs), pull)
        self._rerun_at_times(kind, run)

    def _job(self, kind: Kind, number: int, at: datetime) -> Job:
        dice = self._dice
        name = f"{kind.name.lower()} / test (part: {number})"
        if kind.gpu_jobs and dice.random() < SKIPPED:
            return Job(name, at, [], wait_s=0)

        cases = [Case(f"tests/test_{kind.name}_{number}.py::test_{case}", seconds=1) for case in range(5)]
        if dice.random() < FAILING:
            cases[dice.randrange(5)].error = "RuntimeError: the rendezvous was closed"
        step_s = 60 * dice.uniform(0.1, 1) * kind.longest_minutes / STEPS_A_JOB
        steps = [Step(f"Stage {stage}", dice.uniform(0, 2) * step_s) for stage in range(STEPS_A_JOB - 1)]
        job = Job(name, at, [*steps, pytest_step(cases)], f"GitHub Actions {dice.randrange(10**9)}", ("ubuntu-24.04",))

        if number < kind.gpu_jobs:
            job.labels = ("self-hosted", "gpu")
            job.runner = f"gpu-{dice.randrange(12)}"
            job.wait_s = min(dice.expovariate(1 / MEAN_GPU_WAIT_S), 10 * 3600)
        job.in_archive = dice.random() > MISSING_FROM_ARCHIVE
        if dice.random() < UPLOADING:
            is_report = dice.random() < REPORTING
            job.files = {f"report-{number}": {"junit.xml": junit(cases)}} if is_report else {f"wheel-{number}": b"PK"}
        return job

    def _cancel(self, job: Job, at: datetime) -> None:
        if job.completed <= at:
            return
        job.files = {}
        job.annotations = [CANCELLATION]
        if job.started >= at:
            job.runner = ""
            job.steps = []
            job.wait_s = (at - job.created).total_seconds()
        else:
            seconds = (at - job.started).total_seconds() + self._dice.randrange(30)
            job.steps = [Step("Stage 0", seconds, conclusion="cancelled")]

    def _rerun_at_times(self, kind: Kind, run: Run) -> None:
        failed = [number for number, job in enumerate(run.attempts[0]) if job.conclusion == "failure"]
        if failed and self._dice.random() < RERUN:
            hours_later = self._dice.choice([0.2, 1, 5, 30])
            at = run.completed() + timedelta(hours=hours_later)
            self.remote.rerun(run, _fixed(self._job(kind, number, at) for number in failed))


def _fixed(jobs: Iterable[Job]) -> list[Job]:
    return [_FixedJob(**vars(job)) for job in jobs]


def _at(midnight: datetime, hour: float) -> datetime:
    return midnight + timedelta(seconds=round(3600 * hour))
