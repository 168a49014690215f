"""Benchmarks that a comment hands to Slurm, and a healthy nightly on one-job cloud runners."""

from datetime import datetime, timedelta

from ciwatch.demo.output import Case, install_step, junit, pytest_step
from ciwatch.demo.stage import Stage
from ciwatch.demo.world import Job, Step

NAN_DAY = 36
UNANSWERED_DAY = 59
COMMAND = "/benchmark-experiments benchmark/level1.sh"
RESULTS = "Here are the results\n![reward](https://plots.invalid/1.png)"
PACKAGES = {"torch": "2.5.1", "peft": "0.13.2"}


class Project:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.repository = stage.world.repository("simulated/rlhf-lab")
        self.on_comment = self.repository.workflow("Benchmark on Comment")
        self.slow_tests = self.repository.workflow("Slow tests", "30 2 * * *")
        self.repository.set_codeowners("* @simulated/alignment")

    def night(self, at: datetime) -> None:
        day = self.stage.day_of(at)
        cases = []
        for method in ("dpo", "sft"):
            for number in range(8):
                cases.append(Case(f"tests/slow/test_{method}.py::test_train[{number}]", self.stage.noisy(40)))

        steps = [
            install_step(PACKAGES, "Tesla T4", 1),
            pytest_step(cases, verbose=False, durations=False),
            self._training_step(day),
        ]
        wait_s = self.stage.noisy(95, 0.2)
        job = Job("test", at, steps, runner=f"cloud-{day}", labels=(), group="aws-g4dn-2xlarge", wait_s=wait_s)
        job.files = {"reports": {"junit.xml": junit(cases)}}
        self.repository.run(self.slow_tests, "schedule", at, [job])

    def _training_step(self, day: int) -> Step:
        loss = float("nan") if day == NAN_DAY else self.stage.noisy(0.62, 0.01)
        speed = self.stage.noisy(41, 0.015)
        lines = [
            "***** train metrics *****",
            f"  train_loss = {loss:.4f}",
            f"  train_samples_per_second = {speed:.2f}",
        ]
        return Step("Train a small model", 300, lines)

    def discuss(self, at: datetime) -> None:
        day = self.stage.day_of(at)
        pull = self.repository.pull(at - timedelta(hours=1), f"Try KL schedule {day}", fork=True)
        for minutes in (40, 25, 10):  # every comment starts a run, and nearly all are skipped
            self.repository.run(self.on_comment, "issue_comment", at - timedelta(minutes=minutes), [], pull)

        lines = [f"WANDB_TAGS: no-tag-4-g{pull.head[:7]} pr-{pull.number}", f"Submitted batch job {7100 + day}"]
        submit = Step("Run benchmark", 95, lines, script="bash benchmark/level1.sh")
        job = Job("benchmark", at, [submit], runner="slurm-login", labels=("self-hosted",))
        self.repository.comment(pull.number, at - timedelta(seconds=5), COMMAND)
        self.repository.run(self.on_comment, "issue_comment", at, [job], pull)
        if day != UNANSWERED_DAY:
            self.repository.comment(pull.number, at + timedelta(hours=5), RESULTS)


def tell(stage: Stage) -> None:
    project = Project(stage)
    for day in range(-1, len(stage.days), 2):
        project.repository.commit(stage.time(day, 15), f"Refine the reward model (#{400 + day})")
    stage.nightly(2.5, project.night)
    for day in stage.days[3::7]:
        stage.at(stage.time(day, 13), project.discuss)
    stage.plant("benchmark", "train_loss", ended=True)
