"""A busy repository, for throughput and fault runs. All of it has finished, so it looks the same at any later time."""

import json
import random
from datetime import datetime, timedelta

from ciwatch.demo import replies
from ciwatch.demo.output import Case, install_step, pytest_step
from ciwatch.demo.world import Job, Repository, Step, World

JOBS_A_RUN, TESTS_A_JOB = 10, 100


def busy_repository(world: World, runs: int, end: datetime, log_kb: int = 100) -> Repository:
    """Each job installs 60 packages, prints training output and runs 100 named tests; 4% fail, and are run again."""
    repository, dice = world.repository("simulated/busy"), random.Random(1)
    workflow, setup = (
        repository.workflow("CI"),
        install_step({f"package-{n}": f"1.{n}" for n in range(60)}, "NVIDIA A100"),
    )
    chatter = [
        f"[rank0] step {n} loss {dice.random():.6f} lr {dice.random():.3e} tokens/s {dice.randrange(9999)}"
        for n in range(12 * log_kb)
    ]

    def job(at: datetime, part: int, may_fail: bool) -> Job:
        cases = [Case(f"tests/test_part{part}.py::test_case[{n}]", 1 + n % 9) for n in range(TESTS_A_JOB)]
        if may_fail and dice.random() < 0.04:
            cases[dice.randrange(2)].error = "RuntimeError: the rendezvous was closed"
        printed = Step("Train", 300, chatter[: max(0, round(12.4 * (log_kb - 21)))])
        made = Job(
            f"test (part-{part})",
            at,
            [setup, printed, pytest_step(cases)],
            f"gpu-{part}-{dice.randrange(2)}",
            wait_s=dice.randrange(900),
        )
        made.log = replies.log(made, "")  # now, so that serving it takes little from the workers
        return made

    for number in range(runs):
        at = end - timedelta(hours=3 + (runs - number) * min(6, 600 / runs))
        repository.commit(at, f"Change {number}")
        jobs = [job(at, part, may_fail=True) for part in range(JOBS_A_RUN)]
        step_ms = dice.gauss(100, 1) * (1.1 if number > 0.7 * runs else 1)
        jobs[0].files = {
            "results": {"step.json": json.dumps([{"name": "step", "unit": "ms", "value": step_ms}]).encode()}
        }
        run = repository.run(workflow, "push", at, jobs)
        if red := [part for part, each in enumerate(jobs) if each.conclusion == "failure"]:
            repository.rerun(run, [job(at + timedelta(hours=1), part, may_fail=False) for part in red])
    return repository
