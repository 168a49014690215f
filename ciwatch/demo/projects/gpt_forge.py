"""Pull-request tests that pass twice, and then hold their only runner with a step that never exits."""

from datetime import datetime

from ciwatch.demo.output import Case, checkout_step, pytest_step
from ciwatch.demo.stage import Fleet, Stage
from ciwatch.demo.world import Step

OFFLINE_DAY = 27
LIMIT_S = 6 * 3600


def tell(stage: Stage) -> None:
    repository = stage.world.repository("simulated/gpt-forge")
    workflow = repository.workflow("Pull Request CPU Tests", job="run-tests")
    repository.commit(stage.time(-1), "Begin")
    repository.runners = [{"name": "forge-1", "status": "online", "busy": False}]
    fleet = Fleet(
        ("test", "self-hosted"),
        ["forge-1"],
        outages={"forge-1": [(stage.time(OFFLINE_DAY), stage.time(OFFLINE_DAY + 1, 3))]},
    )

    def steps(at: datetime) -> list[Step]:
        checkout = checkout_step(repository.full_name, repository.tip(at))  # the base, not the pull request
        if stage.day_of(at) % 15 == 12 and stage.day_of(at) != OFFLINE_DAY:
            error = "ERROR: failed to solve: process did not complete successfully: exit code: 100"
            return [checkout, Step("Build the image", 300, [error], "failure"), Step("CPU tests", conclusion="skipped")]
        cases = [Case(f"tests/unit/test_arguments.py::test_config[{n}]", 1.2) for n in range(10)]
        cases += [Case(f"tests/unit/test_urls.py::test_url[{n}]", 0.4, word="XFAIL") for n in range(5)]
        passes = [pytest_step(cases, name, durations=False) for name in ("CPU tests", "CPU tests with Python protobuf")]
        done = [checkout, Step("Build the image", 540), *passes]
        serving = ["Serving HTTP on 0.0.0.0 port 8000 ..."]
        return [
            *done,
            Step(
                "Generate report",
                LIMIT_S - sum(step.seconds for step in done),
                serving,
                "cancelled",
                "python -m http.server",
            ),
        ]

    def pull_request(at: datetime) -> None:
        job = fleet.job("run-tests", at, lambda _machine: steps(at))
        job.annotations = ["The job has exceeded the maximum execution time of 6h0m0s"] * (
            job.conclusion == "cancelled"
        )
        repository.run(
            workflow, "pull_request", at, [job], repository.pull(at, "Change the attention layer", fork=True)
        )

    for day in stage.days[::3]:
        stage.at(stage.time(day, 11), pull_request)
    stage.plant("pool", "self-hosted,test", ended=True)
