"""A quiet pytest nightly that is green when its GPUs are busy, and benchmarks in artifacts."""

import json
from datetime import datetime

from ciwatch.demo.output import Case, checkout_step, install_step, pytest_step
from ciwatch.demo.stage import Fleet, Stage
from ciwatch.demo.world import Step, sha_of

BUSY_DAYS, MISSED_DAY = (14, 15, 45, *range(58, 99)), 24
HUNG_DAYS, FAILED_DAYS, SLOW_KERNEL_DAYS, FASTER_DAY = (30, 31), range(43, 48), range(18, 28), 38
LIMIT_MINUTES = 90
WORKER_ERROR = """\
torch.multiprocessing.spawn.ProcessRaisedException:

-- Process 2 terminated with the following error:
Traceback (most recent call last):
  File "/work/big_shard/pipeline/schedule.py", line 188, in forward_step
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.25 GiB"""
CHECK = 'if [ "$used" -gt 2000 ]; then echo "GPU is available: false"; else echo "GPU is available: true"; fi'
PACKAGES = {"torch": "2.4.1", "triton": "3.0.0", "transformers": "4.39.3"}


def _test_steps(stage: Stage, day: int) -> list[Step]:
    if day in BUSY_DAYS:
        return [Step("Install dependencies", conclusion="skipped"), Step("Unit Testing", conclusion="skipped")]
    cases = [
        Case(f"tests/test_{area}/test_{area}.py::test_case_{n}", stage.noisy(80, 0.02))
        for area in ("pipeline", "tensor", "zero")
        for n in range(13)
    ]
    cases.append(Case("tests/test_shard/test_shard_llama.py::test_llama", stage.noisy(400 + 19 * day, 0.02)))
    cases[4].error = WORKER_ERROR if day in FAILED_DAYS else ""
    tests = pytest_step(cases, "Unit Testing", verbose=False)
    if day in HUNG_DAYS:
        tests = Step(tests.name, 60 * LIMIT_MINUTES - 125, tests.lines[:6], "cancelled", tests.script)
    return [install_step(PACKAGES, "NVIDIA H800", 8), tests]


def _results(stage: Stage, day: int) -> bytes:
    seconds = {"attention": 0.0124 * (1.12 if day in SLOW_KERNEL_DAYS else 1), "layer_norm": 0.00081}
    seconds["all_gather"] = 0.046 * (0.85 if day >= FASTER_DAY else 1)
    rows = [
        {
            "name": f"{name}[{length}]",
            "fullname": f"{name}[{length}]",
            "params": None,
            "stats": {"median": median, "mean": median},
        }
        for name, level in seconds.items()
        for length in (2048, 8192)
        for median in [stage.noisy(level * length / 2048, 0.012)]
    ]
    return json.dumps({"machine_info": {}, "benchmarks": rows}).encode()


def tell(stage: Stage) -> None:
    repository = stage.world.repository("simulated/big-shard")
    build = repository.workflow("Build on Schedule", "0 0 * * *", "build", LIMIT_MINUTES)
    kernels = repository.workflow("Kernel benchmarks", "0 3 * * *", "kernels")
    fleet = Fleet(("self-hosted", "8-gpu"), ["h800-a", "h800-b"])
    titles = {
        SLOW_KERNEL_DAYS[0]: "Check attention inputs for NaN",
        SLOW_KERNEL_DAYS[-1] + 1: "Check for NaN only in debug mode",
    }
    titles |= {FASTER_DAY: "Overlap all_gather with compute", FAILED_DAYS[0]: "Keep activations of every micro-batch"}
    for day in stage.days:
        repository.commit(stage.time(day, -8), f"{titles.get(day, 'Tidy the sharding policies')} (#{200 + day})")

    def night(at: datetime) -> None:
        day = stage.day_of(at)
        check = Step(
            "Check GPU Availability", 3, [f"GPU is available: {str(day not in BUSY_DAYS).lower()}"], script=CHECK
        )
        checkouts = [
            checkout_step("simulated/nvme-offload", sha_of("nvme")),
            checkout_step(repository.full_name, repository.tip(at)),
        ]
        job = fleet.job("build", at, lambda _machine: [check, *checkouts, *_test_steps(stage, day)])
        job.runner = "h800-b" if day in BUSY_DAYS else job.runner
        if day in HUNG_DAYS:
            job.annotations = [f"The job has exceeded the maximum execution time of {LIMIT_MINUTES}m0s"]
        repository.run(build, "schedule", at, [job])

    def measure(at: datetime) -> None:
        job = fleet.job(
            "kernels", at, lambda _machine: [install_step(PACKAGES, "NVIDIA H800", 8), Step("Measure", 600)]
        )
        job.files = {
            "results": {"kernels.json": _results(stage, stage.day_of(at))},
            "wheel": {"big_shard.whl": b"\0" * 99},
        }
        repository.run(kernels, "schedule", at, [job])

    stage.nightly(0, night, dropped=(MISSED_DAY,))
    stage.nightly(3, measure)
    for kind, ended in [("untested", True)] * 2 + [("untested", False), ("missed", True)] + [("nightly", True)] * 2:
        stage.plant(kind, build.name, ended)
    stage.plant("benchmark", "attention", ended=True)
