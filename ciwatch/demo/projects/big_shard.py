"""A quiet pytest nightly that is green when its GPUs are busy, and benchmarks in artifacts."""

import json
from datetime import datetime

from ciwatch.demo.output import Case, checkout_step, install_step, pytest_step
from ciwatch.demo.stage import Fleet, Stage
from ciwatch.demo.world import Step, sha_of

BUSY_DAYS = (14, 15, 45, *range(58, 999))
MISSED_DAY = 24
HUNG_DAYS = (30, 31)
FAILED_DAYS = range(43, 48)
SLOW_KERNEL_DAYS = range(18, 28)
FASTER_DAY = 38
COMMIT_TITLES = {
    SLOW_KERNEL_DAYS.start: "Check attention inputs for NaN",
    SLOW_KERNEL_DAYS.stop: "Check for NaN only in debug mode",
    FASTER_DAY: "Overlap all_gather with compute",
    FAILED_DAYS.start: "Keep activations of every micro-batch",
}

BEFORE_TESTS_S = 125  # the check, two checkouts and the installation
AREAS = ("pipeline", "tensor", "zero")
LIMIT_MINUTES = 90
WORKER_ERROR = """\
torch.multiprocessing.spawn.ProcessRaisedException:

-- Process 2 terminated with the following error:
Traceback (most recent call last):
  File "/work/big_shard/pipeline/schedule.py", line 188, in forward_step
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.25 GiB"""
CHECK = 'if [ "$used" -gt 2000 ]; then echo "GPU is available: false"; else echo "GPU is available: true"; fi'
PACKAGES = {"torch": "2.4.1", "triton": "3.0.0", "transformers": "4.39.3"}


class Project:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.repository = stage.world.repository("simulated/big-shard")
        self.build = self.repository.workflow("Build on Schedule", "0 0 * * *", "build", LIMIT_MINUTES)
        self.kernels = self.repository.workflow("Kernel benchmarks", "0 3 * * *", "kernels")
        self.fleet = Fleet(("self-hosted", "8-gpu"), ["h800-a", "h800-b"])
        self.repository.set_codeowners(
            "/.github/ @simulated/ci",
            "/tests/ @simulated/distributed",
            f"/{self.kernels.path} @simulated/kernels",
            test_files=[f"tests/test_{area}/test_{area}.py" for area in AREAS],
        )

    def night(self, at: datetime) -> None:
        day = self.stage.day_of(at)
        available = "false" if day in BUSY_DAYS else "true"
        steps = [
            Step("Check GPU Availability", 3, [f"GPU is available: {available}"], script=CHECK),
            checkout_step("simulated/nvme-offload", sha_of("nvme")),
            checkout_step(self.repository.full_name, self.repository.tip(at)),
            *self._test_steps(day),
        ]

        job = self.fleet.job("build", at, lambda _machine: steps)
        if day in BUSY_DAYS:
            job.runner = "h800-b"
        if day in HUNG_DAYS:
            job.annotations = [f"The job has exceeded the maximum execution time of {LIMIT_MINUTES}m0s"]
        self.repository.run(self.build, "schedule", at, [job])

    def _test_steps(self, day: int) -> list[Step]:
        if day in BUSY_DAYS:
            return [Step("Install dependencies", conclusion="skipped"), Step("Unit Testing", conclusion="skipped")]

        cases = []
        for area in AREAS:
            for number in range(13):
                seconds = self.stage.noisy(80, 0.02)
                cases.append(Case(f"tests/test_{area}/test_{area}.py::test_case_{number}", seconds))
        ever_slower = self.stage.noisy(400 + 19 * day, 0.02)
        cases.append(Case("tests/test_shard/test_shard_llama.py::test_llama", ever_slower))
        if day in FAILED_DAYS:
            cases[4].error = WORKER_ERROR

        tests = pytest_step(cases, "Unit Testing", verbose=False)
        if day in HUNG_DAYS:
            tests.seconds = 60 * LIMIT_MINUTES - BEFORE_TESTS_S
            tests.lines = tests.lines[:6]
            tests.conclusion = "cancelled"
        return [install_step(PACKAGES, "NVIDIA H800", 8), tests]

    def measure(self, at: datetime) -> None:
        steps = [install_step(PACKAGES, "NVIDIA H800", 8), Step("Measure", 600)]
        job = self.fleet.job("kernels", at, lambda _machine: steps)
        job.files = {
            "results": {"kernels.json": self._results(self.stage.day_of(at))},
            "wheel": {"big_shard.whl": b"\0" * 99},
        }
        self.repository.run(self.kernels, "schedule", at, [job])

    def _results(self, day: int) -> bytes:
        seconds_at_2048 = {"attention": 0.0124, "layer_norm": 0.00081, "all_gather": 0.046}
        if day in SLOW_KERNEL_DAYS:
            seconds_at_2048["attention"] *= 1.12
        if day >= FASTER_DAY:
            seconds_at_2048["all_gather"] *= 0.85

        rows = []
        for kernel, seconds in seconds_at_2048.items():
            for length in (2048, 8192):
                name = f"{kernel}[{length}]"
                median = self.stage.noisy(seconds * length / 2048, 0.012)
                stats = {"median": median, "mean": median}
                rows.append({"name": name, "fullname": name, "params": None, "stats": stats})
        return json.dumps({"machine_info": {}, "benchmarks": rows}).encode()


def tell(stage: Stage) -> None:
    project = Project(stage)
    for day in stage.days:
        title = COMMIT_TITLES.get(day, "Tidy the sharding policies")
        project.repository.commit(stage.time(day, -8), f"{title} (#{200 + day})")
    stage.nightly(0, project.night, dropped=(MISSED_DAY,))
    stage.nightly(3, project.measure)

    build = project.build.name
    stage.plant("untested", build, ended=True)
    stage.plant("untested", build, ended=True)
    stage.plant("untested", build, ended=False)
    stage.plant("missed", build, ended=True)
    stage.plant("nightly", build, ended=True)
    stage.plant("nightly", build, ended=True)
    stage.plant("benchmark", "attention", ended=True)
