"""Jobs that need each other, on a pool of one-job runners: a long job to split, a slower step and a broken branch."""

from datetime import datetime, timedelta
from functools import partial

from ciwatch.demo.needs import Chain, Declared
from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.stage import Fleet, Stage
from ciwatch.demo.world import Job, PullRequest, Run, Step

FIRST_DAY = 42
SLOWER_DAY = 51
BROKEN_DAY = 58

SLOTS = 3
PULL_HOURS = (1.0, 3.5, 6.0)
RUSH_HOURS = (1.0, 1.1, 1.2)
RUSH_EVERY = 3  # days
DOCUMENTS_EVERY = 5  # of so many pull requests, one changes no code
NETWORK_FAILS_ON = (46, 55)  # days
RERUN_AFTER = timedelta(minutes=35)

MODEL_MINUTES = {"qwen": 24, "llama": 19, "mixtral": 17, "glm": 14, "gemma": 11, "phi": 9, "opt": 4, "gpt2": 2}
NO_HOST = "curl: (6) Could not resolve host: models.invalid"
NO_HEADER = "csrc/paged_attention.cpp:12:10: fatal error: kernels/rope.h: No such file or directory"


class Project:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.repository = stage.world.repository("simulated/npu-serve")
        self.e2e = self.repository.workflow("E2E", job="multicard")
        self.package = self.repository.workflow("Package", job="wheel")

        self.hosted = Fleet(("ubuntu-latest",), [f"GitHub Actions {number}" for number in range(1, 9)])
        slots = [f"slot-{number}" for number in range(SLOTS)]
        self.npus = Fleet(("linux-npu-910b",), slots, one_job_each=True, start_up_s=40)

    def _hosted(self, name: str, step: str, seconds: float, needs: tuple[str, ...] = ()) -> Declared:
        return Declared(name, self.hosted, [Step(step, self.stage.noisy(seconds))], needs)

    def _tests(self, folder: str, scale: float) -> list[Step]:
        cases = [
            Case(f"tests/{folder}/test_serving.py::test_generate[{model}]", self.stage.noisy(60 * scale * minutes))
            for model, minutes in MODEL_MINUTES.items()
        ]
        return [Step("Install dependencies", self.stage.noisy(280)), pytest_step(cases, "Run tests")]

    def open_pull(self, at: datetime) -> None:
        only_documents = len(self.repository.pulls) % DOCUMENTS_EVERY == DOCUMENTS_EVERY - 1
        pull = self.repository.pull(at, "Explain the scheduler" if only_documents else "Speed up paged attention")

        single = self._tests("singlecard", scale=0.2)
        if self.stage.day_of(at) in NETWORK_FAILS_ON and at == self.stage.time(self.stage.day_of(at), PULL_HOURS[0]):
            single = [Step("Download the models", 45, [NO_HOST], "failure", exit_code=6)]

        declared = [
            self._hosted("changes", "Filter paths", 15),
            self._hosted("lint", "Run pre-commit", 200, needs=("changes",)),
            Declared("singlecard", self.npus, single, ("lint",)),
            Declared("multicard", self.npus, self._tests("multicard", scale=1), ("lint",)),
        ]
        if only_documents:
            for each in declared[1:]:
                each.steps = []
        Chain(self.stage, declared, partial(self._store, at, pull)).go_on(at)

    def _store(self, at: datetime, pull: PullRequest, jobs: list[Job]) -> None:
        run = self.repository.run(self.e2e, "pull_request", at, jobs, pull)
        if any(job.conclusion == "failure" for job in jobs):
            self.stage.at(run.completed() + RERUN_AFTER, partial(self._rerun, run))

    def _rerun(self, run: Run, at: datetime) -> None:
        job = self.npus.job("singlecard", at, lambda _machine: self._tests("singlecard", scale=0.2))
        self.repository.rerun(run, [job])

    def merge(self, at: datetime) -> None:
        day = self.stage.day_of(at)
        titles = {SLOWER_DAY: "Build kernels for a second chip", BROKEN_DAY: "Move the rotary kernels"}
        self.repository.commit(at, titles.get(day, "Tune the scheduler"))

        build = Step("Compile the kernels", self.stage.noisy(1100 if day >= SLOWER_DAY else 600))
        source = self._hosted("sdist", "Pack the source", 50)
        wheel = Declared("wheel", self.hosted, [Step("Install the toolkit", self.stage.noisy(90)), build])
        docs = Declared("api-reference", self.hosted, [Step("Render", self.stage.noisy(70))])
        if day >= BROKEN_DAY:
            docs.steps = [Step("Render", 30, [NO_HEADER], "failure")]

        check = Declared("import-test", self.hosted, [Step("Test the import", self.stage.noisy(40))], ("wheel",))
        store = partial(self.repository.run, self.package, "push", at)
        Chain(self.stage, [source, wheel, docs, check], store).go_on(at)


def tell(stage: Stage) -> None:
    project = Project(stage)
    project.repository.commit(stage.time(-1), "Begin")
    for day in stage.days[FIRST_DAY:]:
        stage.at(stage.time(day, 0.2), project.merge)
        for hour in PULL_HOURS if day % RUSH_EVERY else RUSH_HOURS:
            stage.at(stage.time(day, hour), project.open_pull)
    stage.plant("job", "api-reference", ended=False)
