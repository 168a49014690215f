"""A busy repository whose two nightlies can be dispatched: one has a broken test, the other a slower benchmark."""

import random
from datetime import datetime, timedelta
from typing import NamedTuple

from ciwatch.demo.output import Case, checkout_step, install_step, lm_eval_table, pytest_step, serving_block
from ciwatch.demo.stage import Stage, hurried
from ciwatch.demo.world import LONG_AGO, Job, Start, Step

FIRST_DAY = 36
SLOWER_DAY = 52
BREAKING_DAY = 57
LABELS = ("self-hosted", "l40s")
PACKAGES = {"torch": "2.5.1", "triton": "3.1.0"}
MODEL = "simulated/llama-8b-int4"

BROKEN_TEST = "tests/test_int4.py::test_round_trip[odd]"
ERROR = """\
Traceback (most recent call last):
  File "/opt/venv/lib/python3.11/site-packages/quant_kit/linear.py", line 61, in forward
    weight = unpack(self.packed, self.layout)
  File "/opt/venv/lib/python3.11/site-packages/quant_kit/packing.py", line 118, in unpack
    return rows.view(-1, layout.group_size)
RuntimeError: shape '[-1, 128]' is invalid for input of size 12352"""
COMPILER_ERROR = 'csrc/gemm.cu(214): error: identifier "kTileRows" is undefined'

WORKFLOW = """\
on:
  schedule:
    - cron: '{cron}'
  workflow_dispatch:
{inputs}jobs:
  {job}:
    runs-on: [self-hosted, l40s]
    steps:
      - uses: actions/checkout@v4
{checkout}      - run: {command}
"""
COMMIT_INPUT = "    inputs:\n      commit:\n        description: The commit to test\n"
CHECKOUT_OF_INPUT = "        with:\n          ref: ${{ inputs.commit }}\n"


class Change(NamedTuple):
    title: str
    path: str


SLOWER = Change("Check scales for overflow in every call", "src/quant_kit/scales.py")
BREAKING = Change("Pad groups only when saving", "src/quant_kit/packing.py")
BREAKS_BUILD = Change("Rename the tile sizes", "csrc/gemm.cu")
MENDS_BUILD = Change("Finish renaming the tile sizes", "csrc/gemm.cu")
USUAL = (
    Change("Describe the calibration sets", "guide/calibration.md"),
    Change("Log the chosen kernel", "src/quant_kit/dispatch.py"),
    Change("Read configurations lazily", "src/quant_kit/config.py"),
    Change("Add an example for small models", "examples/small.py"),
    Change("Shorten the help text", "src/quant_kit/cli.py"),
    Change("Mend a link", "README.md"),
)
DAYS_OF_NOTE = {
    SLOWER_DAY: (*USUAL[:4], SLOWER, *USUAL[4:], *USUAL[1:3]),
    BREAKING_DAY: (
        *USUAL[:3],
        Change("Give linear layers a readable name", "src/quant_kit/linear.py"),  # a suspect, and innocent
        BREAKS_BUILD,
        MENDS_BUILD,
        *USUAL[3:5],
        BREAKING,
        Change("Type the helpers for packing", "src/quant_kit/packing.py"),  # likewise
        *USUAL[2:],
    ),
}


class Project:
    def __init__(self, stage: Stage) -> None:
        self.dice = random.Random(0)  # its own, since a dispatch draws from it at any time
        self.repository = stage.world.repository("simulated/quant-kit")
        self.landed: dict[Change, datetime] = {}

        self.tests = self.repository.workflow("GPU tests")
        text = WORKFLOW.format(
            cron="0 1 * * *", inputs=COMMIT_INPUT, job="tests", checkout=CHECKOUT_OF_INPUT, command="pytest tests"
        )
        self.tests.versions = [(LONG_AGO, text)]
        self.tests.play = lambda start: [hurried(self._test(start.at, _checked_out(start)))]

        self.speed = self.repository.workflow("Training speed")
        text = WORKFLOW.format(cron="0 4 * * *", inputs="", job="train", checkout="", command="python train.py")
        self.speed.versions = [(LONG_AGO, text)]
        self.speed.play = lambda start: [hurried(self._train(start.at, start.sha))]

    def land(self, at: datetime, change: Change) -> None:
        number = len(self.repository.commits)
        title = f"{change.title} (#{700 + number})"
        self.repository.commit(at, title, f"simulated-user-{number % 5 + 1}", files={change.path: ""})
        self.landed[change] = at

    def _has(self, sha: str, change: Change) -> bool:
        made_at = next(commit.at for commit in self.repository.commits if commit.sha == sha)
        return made_at >= self.landed[change]

    def _job(self, name: str, at: datetime, sha: str, *work: Step) -> Job:
        build = Step("Build the kernels", 240)
        if self._has(sha, BREAKS_BUILD) and not self._has(sha, MENDS_BUILD):
            build = Step(build.name, 90, [COMPILER_ERROR], "failure")
            work = tuple(Step(step.name, conclusion="skipped") for step in work)
        steps = [checkout_step(self.repository.full_name, sha), install_step(PACKAGES, "NVIDIA L40S", 2), build, *work]
        return Job(name, at, steps, runner="l40s-1", labels=LABELS)

    def _test(self, at: datetime, sha: str) -> Job:
        cases = [Case(f"tests/test_int8.py::test_matmul[{size}]", 95) for size in (64, 256, 1024, 4096)]
        cases.append(Case("tests/test_int4.py::test_round_trip[even]", 140))
        cases.append(Case(BROKEN_TEST, 140, ERROR if self._has(sha, BREAKING) else ""))
        return self._job("tests", at, sha, pytest_step(cases))

    def _train(self, at: datetime, sha: str) -> Job:
        speed = (57 if self._has(sha, SLOWER) else 66) * self.dice.uniform(0.985, 1.015)
        lines = ["***** train metrics *****", f"  train_samples_per_second = {speed:.2f}"]
        training = Step("Train a quantised model", 300, lines)

        dice = random.Random(at.toordinal())
        evaluation = Step("Evaluate it", 60, lm_eval_table(MODEL, accuracy=dice.uniform(0.758, 0.764)))
        serving = Step("Serve it", 60, serving_block(MODEL, tokens_per_s=1850 * dice.uniform(0.994, 1.006)))
        return self._job("train", at, sha, training, evaluation, serving)

    def test_by_night(self, at: datetime) -> None:
        self.repository.run(self.tests, "schedule", at, [self._test(at, self.repository.tip(at))])

    def train_by_night(self, at: datetime) -> None:
        self.repository.run(self.speed, "schedule", at, [self._train(at, self.repository.tip(at))])


def _checked_out(start: Start) -> str:
    return start.inputs.get("commit") or start.sha


def tell(stage: Stage) -> None:
    project = Project(stage)
    for day in stage.days[FIRST_DAY - 1 :]:
        for number, change in enumerate(DAYS_OF_NOTE.get(day, USUAL[day % 3 :: 3])):
            project.land(stage.time(day, 8) + number * timedelta(minutes=40), change)
    for day in stage.days[FIRST_DAY:]:
        stage.at(stage.time(day, 1.1), project.test_by_night)
        stage.at(stage.time(day, 4.1), project.train_by_night)

    stage.plant("nightly", project.tests.name, ended=False)
    stage.plant("benchmark", "train_samples_per_second", ended=False)
