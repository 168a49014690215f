"""Weeks of pull requests on a simulated GPU project. Each failure's mechanism gives its right label."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Job, PullRequest, Run, Step, World

DAYS = 14
PUSHES_A_DAY = 4
PULLS_A_DAY = 10
AUTHORS = 25
MACHINES = 5
TESTS = [f"tests/test_{area}.py::test_{verb}" for area in ("mesh", "rope", "lora") for verb in ("save", "load", "step")]
BACK_ENDS = ("cuda", "rocm")
LINT = "lint"
GATE = "all-green"

OWN_BUG_RATE = 0.45
MIMIC_SHARE = 0.02  # of authors' bugs
RERUN_RATE = 0.4
NETWORK_RATE = 0.015
HANG_RATE = 0.04
BAD_MACHINE_RATE = 0.5

# Authors and breaks draw on the same few errors, so they often share one by chance.
ERRORS = (
    "TypeError: forward() got an unexpected keyword argument '{word}'",
    "KeyError: '{word}'",
    "AttributeError: 'NoneType' object has no attribute '{word}'",
    "RuntimeError: The size of tensor a ({size}) must match the size of tensor b ({other_size})",
    "AssertionError: assert {share} < 0.01",
    "FileNotFoundError: [Errno 2] No such file or directory: '/data/{word}.json'",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {size}.00 GiB.",
    "AssertionError",
)
WORDS = ("rank", "dtype", "cache", "scale", "mask", "bias")
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
FULL_DISK = "OSError: [Errno 28] No space left on device"


class Mechanism(StrEnum):
    OWN_BUG = "the author's bug"
    MIMIC = "the author's bug, in the very words of a flake or a full disk"
    BREAK = "a break of the default branch"
    RELEASE = "a package's release"
    FLAKE = "a flaky test"
    HANG = "a habitual hang"
    MACHINE = "a bad machine"
    NETWORK = "the network"
    GATE = "a gate"


class Place(NamedTuple):
    job: str
    test: str = ""


@dataclass
class Trouble:
    """It fails one test on some back ends, or lint."""

    mechanism: Mechanism
    error: str
    jobs: tuple[str, ...]
    test: str = ""
    begins: datetime | None = None
    ends: datetime | None = None

    def holds_at(self, time: datetime) -> bool:
        return bool(self.begins and self.ends and self.begins <= time < self.ends)


class Planted(NamedTuple):
    mechanism: Mechanism
    trouble: Trouble | None = None


@dataclass
class Proposal:
    """A pull request, with what failed in its last attempt."""

    pull: PullRequest
    run: Run
    failures: dict[Place, Planted] = field(default_factory=dict)


class Flake(NamedTuple):
    rate: float
    error: Callable[[], str]


def _test_job(back_end: str) -> str:
    return f"test ({back_end})"


class History:
    def __init__(self, world: World, seed: int, start: datetime) -> None:
        self.dice = dice = random.Random(seed)
        self.repository = world.repository(f"simulated/pulls-{seed}")
        self.workflow = self.repository.workflow("CI")
        self.tests_default = seed % 4 != 0  # some projects test only their pull requests
        self.is_verbose = seed % 3 != 0
        self.machines = [f"gpu-{seed}-{number}" for number in range(MACHINES)]
        self.bad_from = start + timedelta(days=dice.uniform(0, DAYS))
        self.proposals: list[Proposal] = []
        self.pushes: list[datetime] = []

        drifting, racing = dice.sample(TESTS, 2)
        self.flakes = {
            drifting: Flake(
                dice.uniform(0.03, 0.1), lambda: f"AssertionError: assert {dice.uniform(0.011, 0.016):.4f} < 0.01"
            ),
            racing: Flake(dice.uniform(0.03, 0.1), lambda: "RuntimeError: the stream closed early"),
        }
        self.troubles = [self._lasting(Mechanism.BREAK, start) for _ in range(5 if self.tests_default else 0)]
        self.troubles += [self._lasting(Mechanism.RELEASE, start) for _ in range(2)]

        self.repository.commit(start - timedelta(days=1), "Begin")
        for number in range(DAYS * PUSHES_A_DAY):
            self._push(start + timedelta(days=(number + dice.random()) / PUSHES_A_DAY))
        for number in range(DAYS * PULLS_A_DAY):
            self._propose(start + timedelta(days=(number + dice.random()) / PULLS_A_DAY))

    def is_seen_mended(self, trouble: Trouble, by: datetime) -> bool:
        """Whether the default branch has run since it ended."""
        return any(trouble.ends and trouble.ends <= pushed_at <= by for pushed_at in self.pushes)

    def _trouble(self, mechanism: Mechanism) -> Trouble:
        dice = self.dice
        word = dice.choice(WORDS)
        if mechanism != Mechanism.RELEASE and dice.random() < 0.25:
            finding = dice.choice([f"F821 Undefined name `{word}`", "E501 Line too long (131 > 120)"])
            return Trouble(mechanism, f"src/{dice.choice(WORDS)}.py:{dice.randint(1, 400)}:5: {finding}", (LINT,))

        sizes = {"size": 2 ** dice.randint(2, 8), "other_size": 3 * 2 ** dice.randint(2, 8)}
        error = dice.choice(ERRORS).format(word=word, share=f"{10 ** dice.uniform(-1.5, 0.5):.4f}", **sizes)
        back_ends = dice.choice([BACK_ENDS, BACK_ENDS, BACK_ENDS[:1], BACK_ENDS[1:]])
        return Trouble(mechanism, error, tuple(map(_test_job, back_ends)), dice.choice(TESTS))

    def _lasting(self, mechanism: Mechanism, start: datetime) -> Trouble:
        trouble = self._trouble(mechanism)
        trouble.begins = start + timedelta(days=self.dice.uniform(1, DAYS))
        trouble.ends = trouble.begins + timedelta(hours=self.dice.uniform(8, 48))
        return trouble

    def _own_bug(self) -> Trouble | None:
        if self.dice.random() >= OWN_BUG_RATE:
            return None
        if self.dice.random() >= MIMIC_SHARE:
            return self._trouble(Mechanism.OWN_BUG)
        test, flake = self.dice.choice(list(self.flakes.items()))
        error = self.dice.choice([flake.error(), FULL_DISK])
        return Trouble(Mechanism.MIMIC, error, tuple(map(_test_job, BACK_ENDS)), test)

    def _push(self, at: datetime) -> None:
        self.repository.commit(at, "A change")
        self.pushes.append(at)
        self._run("push", at, None, None)

    def _propose(self, at: datetime) -> None:
        pull = self.repository.pull(at, "A proposal")
        pull.author = f"simulated-{self.dice.randrange(AUTHORS)}"
        self.proposals.append(Proposal(pull, *self._run("pull_request", at, pull, self._own_bug())))

    def _run(
        self, event: str, at: datetime, pull: PullRequest | None, bug: Trouble | None
    ) -> tuple[Run, dict[Place, Planted]]:
        names = [LINT, *map(_test_job, BACK_ENDS)] if pull or self.tests_default else [LINT]
        jobs, failures = self._attempt(names, at, at, bug)
        run = self.repository.run(self.workflow, event, at, jobs, pull)
        if failures and self.dice.random() < RERUN_RATE:
            failed = [name for name in names if any(place.job == name for place in failures)]
            jobs, failures = self._attempt(failed, at, run.completed() + timedelta(minutes=20), bug)
            self.repository.rerun(run, jobs)
        return run, failures

    def _attempt(
        self, names: list[str], merged_at: datetime, at: datetime, bug: Trouble | None
    ) -> tuple[list[Job], dict[Place, Planted]]:
        # A re-run tests the same merge, but installs today's packages.
        troubles = [
            each for each in self.troubles if each.holds_at(at if each.mechanism == Mechanism.RELEASE else merged_at)
        ]
        troubles += [bug] if bug else []

        failures: dict[Place, Planted] = {}
        jobs = []
        for name in names:
            here = [trouble for trouble in troubles if name in trouble.jobs]
            jobs.append(self._lint(at, here, failures) if name == LINT else self._tests(name, at, here, failures))

        gate = Step(
            "Check", 3, conclusion="failure" if failures else "success", script="exit 1" if failures else "true"
        )
        if failures:
            failures[Place(GATE)] = Planted(Mechanism.GATE)
        return [*jobs, self._hosted(GATE, max(job.completed for job in jobs), gate)], failures

    def _hosted(self, name: str, at: datetime, step: Step) -> Job:
        return Job(name, at, [step], runner="GitHub Actions 1", labels=("ubuntu-latest",))

    def _lint(self, at: datetime, troubles: list[Trouble], failures: dict[Place, Planted]) -> Job:
        if troubles:
            failures[Place(LINT)] = Planted(troubles[-1].mechanism, troubles[-1])
        lines = sorted(trouble.error for trouble in troubles)
        step = Step(
            "Lint", 20, lines or ["All checks passed!"], "failure" if lines else "success", script="ruff check ."
        )
        return self._hosted(LINT, at, step)

    def _tests(self, name: str, at: datetime, troubles: list[Trouble], failures: dict[Place, Planted]) -> Job:
        dice = self.dice
        machine = dice.choice(self.machines)
        if dice.random() < NETWORK_RATE:
            failures[Place(name)] = Planted(Mechanism.NETWORK)
            refusal = (
                "fatal: unable to access 'https://github.com/simulated/kernels/': Could not resolve host: github.com"
            )
            return Job(name, at, [Step("Fetch", 30, [refusal], "failure")], runner=machine)
        if name == _test_job("rocm") and dice.random() < HANG_RATE:
            failures[Place(name)] = Planted(Mechanism.HANG)
            limit = "The job has exceeded the maximum execution time of 30m0s"
            return Job(
                name, at, [Step("Warm up", 1800, ["Compiling"], "cancelled")], runner=machine, annotations=[limit]
            )

        errors = {}
        for test, flake in self.flakes.items():
            if dice.random() < flake.rate:
                errors[test] = flake.error()
                failures[Place(name, test)] = Planted(Mechanism.FLAKE)
        for trouble in troubles:
            errors[trouble.test] = trouble.error
            failures[Place(name, trouble.test)] = Planted(trouble.mechanism, trouble)
        is_bad = machine == self.machines[0] and self.bad_from <= at < self.bad_from + timedelta(days=4)
        if is_bad and dice.random() < BAD_MACHINE_RATE:
            victim = dice.choice(TESTS)
            errors[victim] = ECC
            failures[Place(name, victim)] = Planted(Mechanism.MACHINE)

        tests = pytest_step(
            [Case(test, 30, errors.get(test, "")) for test in TESTS], verbose=self.is_verbose, durations=False
        )
        return Job(name, at, [Step("Fetch", 30), Step("Warm up", 60), tests], runner=machine)
