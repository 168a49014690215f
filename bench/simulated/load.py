"""A busy repository, for throughput and fault runs. All of it has finished, so it looks the same at any later time."""

import json
import random
from datetime import datetime, timedelta

from ciwatch.demo import downloads
from ciwatch.demo.output import Case, install_step, pytest_step
from ciwatch.demo.world import Job, Repository, Step, World

JOBS_A_RUN = 10
TESTS_A_JOB = 100
FAILURE_RATE = 0.04
HISTORY_HOURS = 600  # at most, so that all of it is within the default window
# Measured on the logs that this makes.
KB_WITHOUT_TRAINING = 21
TRAINING_LINES_A_KB = 12.4


class _Jobs:
    def __init__(self, dice: random.Random, log_kb: int) -> None:
        self.dice = dice
        packages = {f"package-{number}": f"1.{number}" for number in range(60)}
        self.setup = install_step(packages, "NVIDIA A100")

        lines = [self._training_line(step) for step in range(12 * log_kb)]
        wanted_lines = max(0, round(TRAINING_LINES_A_KB * (log_kb - KB_WITHOUT_TRAINING)))
        self.training = Step("Train", 300, lines[:wanted_lines])

    def _training_line(self, step: int) -> str:
        loss = self.dice.random()
        rate = self.dice.random()
        speed = self.dice.randrange(9999)
        return f"[rank0] step {step} loss {loss:.6f} lr {rate:.3e} tokens/s {speed}"

    def make(self, at: datetime, part: int, may_fail: bool) -> Job:
        cases = [Case(f"tests/test_part{part}.py::test_case[{n}]", 1 + n % 9) for n in range(TESTS_A_JOB)]
        if may_fail and self.dice.random() < FAILURE_RATE:
            cases[self.dice.randrange(2)].error = "RuntimeError: the rendezvous was closed"

        steps = [self.setup, self.training, pytest_step(cases)]
        runner = f"gpu-{part}-{self.dice.randrange(2)}"
        job = Job(f"test (part-{part})", at, steps, runner, wait_s=self.dice.randrange(900))
        job.log = downloads.log(job, "")  # now, so that serving it takes little from the workers
        return job


def busy_repository(world: World, runs: int, end: datetime, log_kb: int = 100) -> Repository:
    """Each job installs 60 packages, prints training output and runs 100 named tests; 4% fail, and are run again."""
    repository = world.repository("simulated/busy")
    workflow = repository.workflow("CI")
    dice = random.Random(1)
    maker = _Jobs(dice, log_kb)
    hours_apart = min(6, HISTORY_HOURS / runs)

    for number in range(runs):
        at = end - timedelta(hours=3 + (runs - number) * hours_apart)
        repository.commit(at, f"Change {number}")
        jobs = [maker.make(at, part, may_fail=True) for part in range(JOBS_A_RUN)]

        step_ms = dice.gauss(100, 1)
        if number > 0.7 * runs:
            step_ms *= 1.1
        results = json.dumps([{"name": "step", "unit": "ms", "value": step_ms}])
        jobs[0].files = {"results": {"step.json": results.encode()}}
        run = repository.run(workflow, "push", at, jobs)

        failed_parts = [part for part, job in enumerate(jobs) if job.conclusion == "failure"]
        if failed_parts:
            later = at + timedelta(hours=1)
            repository.rerun(run, [maker.make(later, part, may_fail=False) for part in failed_parts])
    return repository
