"""Benchmarks that a comment hands to Slurm, and a healthy nightly on one-job cloud runners."""

import random
from datetime import datetime, timedelta

from ciwatch.demo.output import Case, install_step, junit, pytest_step
from ciwatch.demo.stage import Stage
from ciwatch.demo.training import SimulatedRun, learning_curve
from ciwatch.demo.world import Job, Step

NAN_DAY = 36
UNANSWERED_DAY = 59
CRASH_DAY = 38
LESS_REWARD_DAY = 52
COMMAND = "/benchmark-experiments benchmark/level1.sh"
RESULTS = "Here are the results\n![reward](https://plots.invalid/1.png)"
PACKAGES = {"torch": "2.5.1", "peft": "0.13.2"}
WANDB_PROJECT = "simulated/rlhf-lab"
WANDB_SETTINGS = f'\n[[wandb]]\nproject = "{WANDB_PROJECT}"\n'
SEEDS = (1, 2, 3)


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

        tags = [f"no-tag-4-g{pull.head[:7]}", f"pr-{pull.number}"]
        self.train(at + timedelta(hours=1), pull.head, tags, day)
        lines = [f"Job IDs: {7000 + day}", f"WANDB_TAGS: {' '.join(tags)}", f"Submitted batch job {7100 + day}"]
        submit = Step("Run benchmark", 95, lines, script="bash benchmark/level1.sh")
        job = Job("benchmark", at, [submit], runner="slurm-login", labels=("self-hosted",))
        self.repository.comment(pull.number, at - timedelta(seconds=5), COMMAND)
        self.repository.run(self.on_comment, "issue_comment", at, [job], pull)
        if day != UNANSWERED_DAY:
            self.repository.comment(pull.number, at + timedelta(hours=5), RESULTS)

    def train_main(self, at: datetime) -> None:
        """Somebody starts this by hand, so only its commit says whose it is."""
        sha = self.repository.tip(at - timedelta(days=1))
        self.train(at, sha, [f"no-tag-3-g{sha[:7]}"], self.stage.day_of(at))

    def train(self, at: datetime, sha: str, tags: list[str], day: int) -> None:
        gain = 0.75 if day == LESS_REWARD_DAY else 1
        took = timedelta(days=5) if day == UNANSWERED_DAY else timedelta(hours=3)
        for seed in SEEDS:
            dice = random.Random(f"{day}/{seed}")
            curves = {
                "env/reward_mean": learning_curve(dice, start=0.3, end=2.4 * gain),
                "objective/kl": learning_curve(dice, start=0, end=6.5 / gain),
            }
            config = {"trl_ppo_trainer_config": {"exp_name": "ppo", "model_name": "gpt2-imdb", "seed": seed}}
            run = SimulatedRun(WANDB_PROJECT, f"d{day}seed{seed}", at, took, config, curves, tags, sha)
            if day == CRASH_DAY and seed == SEEDS[-1]:
                run.ending = "crashed"
                run.stops_at = 0.4
            self.stage.world.training_runs.append(run)


def tell(stage: Stage) -> None:
    project = Project(stage)
    for day in range(-1, len(stage.days), 2):
        project.repository.commit(stage.time(day, 15), f"Refine the reward model (#{400 + day})")
    stage.nightly(2.5, project.night)
    for day in stage.days[3::7]:
        stage.at(stage.time(day, 13), project.discuss)
    for day in stage.days[2::7]:
        stage.at(stage.time(day, 9), project.train_main)
    stage.plant("benchmark", "train_loss", ended=True)
