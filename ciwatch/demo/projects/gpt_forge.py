"""Pull-request tests that pass twice, and then hold their only runner with a step that never exits."""

from datetime import datetime

from ciwatch.demo.output import Case, checkout_step, pytest_step
from ciwatch.demo.stage import Fleet, Outage, Stage
from ciwatch.demo.world import Step

OFFLINE_DAY = 27
BROKEN_IMAGE_DAYS = (12, 42, 57)
LIMIT_S = 6 * 3600
IMAGE_ERROR = "ERROR: failed to solve: process did not complete successfully: exit code: 100"


class Project:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.repository = stage.world.repository("simulated/gpt-forge")
        self.repository.runners = [{"name": "forge-1", "status": "online", "busy": False}]
        self.workflow = self.repository.workflow("Pull Request CPU Tests", job="run-tests")
        offline = Outage(stage.time(OFFLINE_DAY), stage.time(OFFLINE_DAY + 1, 3))
        self.fleet = Fleet(("test", "self-hosted"), ["forge-1"], outages={"forge-1": [offline]})

    def open_pull(self, at: datetime) -> None:
        job = self.fleet.job("run-tests", at, lambda _machine: self._steps(at))
        if job.conclusion == "cancelled":
            job.annotations = ["The job has exceeded the maximum execution time of 6h0m0s"]
        pull = self.repository.pull(at, "Change the attention layer", fork=True)
        self.repository.run(self.workflow, "pull_request", at, [job], pull)

    def _steps(self, at: datetime) -> list[Step]:
        base = self.repository.tip(at)  # and not the pull request
        steps = [checkout_step(self.repository.full_name, base)]
        if self.stage.day_of(at) in BROKEN_IMAGE_DAYS:
            steps.append(Step("Build the image", 300, [IMAGE_ERROR], "failure"))
            steps.append(Step("CPU tests", conclusion="skipped"))
            return steps

        cases = [Case(f"tests/unit/test_arguments.py::test_config[{number}]", 1.2) for number in range(10)]
        cases += [Case(f"tests/unit/test_urls.py::test_url[{number}]", 0.4, word="XFAIL") for number in range(5)]
        steps.append(Step("Build the image", 540))
        steps.append(pytest_step(cases, "CPU tests", durations=False))
        steps.append(pytest_step(cases, "CPU tests with Python protobuf", durations=False))

        until_the_limit = LIMIT_S - sum(step.seconds for step in steps)
        serving = ["Serving HTTP on 0.0.0.0 port 8000 ..."]
        steps.append(Step("Generate report", until_the_limit, serving, "cancelled", script="python -m http.server"))
        return steps


def tell(stage: Stage) -> None:
    project = Project(stage)
    project.repository.commit(stage.time(-1), "Begin")
    for day in stage.days[::3]:
        stage.at(stage.time(day, 11), project.open_pull)
    stage.plant("pool", "self-hosted,test", ended=True)
