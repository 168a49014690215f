"""Benchmarks that a comment hands to Slurm, and a healthy nightly on one-job cloud runners."""

from datetime import datetime, timedelta

from ciwatch.demo.output import Case, install_step, junit, pytest_step
from ciwatch.demo.stage import Stage
from ciwatch.demo.world import Job, Step

NAN_DAY, UNANSWERED_DAY = 36, 59
COMMAND = "/benchmark-experiments benchmark/level1.sh"


def tell(stage: Stage) -> None:
    repository = stage.world.repository("simulated/rlhf-lab")
    on_comment, slow = repository.workflow("Benchmark on Comment"), repository.workflow("Slow tests", "30 2 * * *")
    for day in range(-1, len(stage.days), 2):
        repository.commit(stage.time(day, 15), f"Refine the reward model (#{400 + day})")

    def night(at: datetime) -> None:
        day = stage.day_of(at)
        cases = [
            Case(f"tests/slow/test_{name}.py::test_train[{n}]", stage.noisy(40))
            for name in ("dpo", "sft")
            for n in range(8)
        ]
        loss = "nan" if day == NAN_DAY else f"{stage.noisy(0.62, 0.01):.4f}"
        metrics = [
            "***** train metrics *****",
            f"  train_loss = {loss}",
            f"  train_samples_per_second = {stage.noisy(41, 0.015):.2f}",
        ]
        steps = [
            install_step({"torch": "2.5.1", "peft": "0.13.2"}, "Tesla T4", 1),
            pytest_step(cases, verbose=False, durations=False),
        ]
        job = Job(
            "test",
            at,
            [*steps, Step("Train a small model", 300, metrics)],
            f"cloud-{day}",
            (),
            "aws-g4dn-2xlarge",
            stage.noisy(95, 0.2),
        )
        job.files = {"reports": {"junit.xml": junit(cases)}}
        repository.run(slow, "schedule", at, [job])

    def discuss(at: datetime) -> None:
        day = stage.day_of(at)
        pull = repository.pull(at - timedelta(hours=1), f"Try KL schedule {day}", fork=True)
        for minutes in (-40, -25, -10):  # every comment starts a run, and nearly all are skipped
            repository.run(on_comment, "issue_comment", at + timedelta(minutes=minutes), [], pull)
        lines = [f"WANDB_TAGS: no-tag-4-g{pull.head[:7]} pr-{pull.number}", f"Submitted batch job {7100 + day}"]
        job = Job(
            "benchmark",
            at,
            [Step("Run benchmark", 95, lines, script="bash benchmark/level1.sh")],
            "slurm-login",
            ("self-hosted",),
        )
        repository.comment(pull.number, at - timedelta(seconds=5), COMMAND)
        repository.run(on_comment, "issue_comment", at, [job], pull)
        if day != UNANSWERED_DAY:
            repository.comment(
                pull.number, at + timedelta(hours=5), "Here are the results\n![reward](https://plots.invalid/1.png)"
            )

    stage.nightly(2.5, night)
    for day in stage.days[3::7]:
        stage.at(stage.time(day, 13), discuss)
    stage.plant("benchmark", "train_loss", ended=True)
