"""A month of a GPU repository in which ten tests are flaky, and many more fail for other reasons."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ciwatch.demo.output import Case, install_step, pytest_step
from ciwatch.demo.world import Job, PullRequest, Step, World, sha_of

DAYS, TESTS, FLAKY = 30, 70, 10
MATRIX, SHARDS = ("cu118", "cu124"), (1, 2)
FLAKE_ERRORS = (
    "RuntimeError: Watchdog caught collective operation timeout after 600012 ms",
    "OSError: [Errno 98] Address already in use",
    "AssertionError: Tensor-likes are not close",
    "requests.exceptions.ReadTimeout: Read timed out",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20 MiB",
)
VICTIM = "FileNotFoundError: [Errno 2] No such file or directory: 'configs'"


@dataclass
class Truth:
    flaky: set[str]
    flakes: Counter[str] = field(default_factory=Counter)  # how often each really flaked
    outcomes: dict[tuple[str, str], set[bool]] = field(default_factory=lambda: defaultdict(set))  # by test and commit

    def by_the_one_commit_rule(self) -> set[str]:
        return {test for (test, _), seen in self.outcomes.items() if len(seen) == 2}


class History:
    """Odd seeds print quiet pytest output. Every session runs its shard in a random order."""

    def __init__(self, world: World, seed: int, end: datetime) -> None:
        self.dice, self.seed, self.start = random.Random(seed), seed, end - timedelta(days=DAYS + 1)
        self.repository = world.repository(f"simulated/flakes-{seed}")
        self.ci, self.nightly = self.repository.workflow("CI"), self.repository.workflow("Nightly")
        self.tests = [f"tests/test_area{n % 7}.py::test_{n}" for n in range(TESTS)]
        roles = self.dice.sample(self.tests, TESTS)
        self.rates = {test: self.dice.uniform(0.01, 0.08) for test in roles[:FLAKY]}
        self.errors = {test: self.dice.choice(FLAKE_ERRORS) for test in self.rates}
        self.polluter, self.matrix_only = roles[0], roles[10]  # the first leaves the session in a wrong folder
        self.rates[self.polluter] = 0.03
        self.released, self.spells = roles[11:14], {test: self._span(2, 4) for test in roles[14:17]}
        self.release_days, self.bad_gpu_days, self.corrupt_days = self._span(3, 6), self._span(3, 6), self._span(8, 14)
        self.truth = Truth(set(self.rates))
        for day in range(DAYS):
            self._day(day)

    def _span(self, shortest: int, longest: int) -> range:
        length = self.dice.randint(shortest, longest)
        first = self.dice.randrange(2, DAYS - length + 2)
        return range(first, first + length)

    def _day(self, day: int) -> None:
        def at(hour: float) -> datetime:
            return self.start + timedelta(days=day, hours=hour)

        self._run("schedule", at(0), day)
        if day + 1 not in (self.release_days.start, self.release_days.stop):  # a release then meets an unchanged commit
            self.repository.commit(at(3), f"Change {day}")
            self._run("push", at(3), day)
        for hour in (6, 14):
            pull = self.repository.pull(at(hour), f"Proposal {day}.{hour}", fork=self.dice.random() < 0.5)
            if self.dice.random() < 0.3:
                error = self.dice.choice(
                    ("AssertionError", "TypeError: bad argument", f"NameError: name 'x{day}y' is not defined")
                )
                self._run("pull_request", at(hour), day, pull, dict.fromkeys(self.dice.sample(self.tests, 2), error))
                pull.head, hour = sha_of(pull.head), hour + 4
            self._run("pull_request", at(hour), day, pull)

    def _run(
        self, event: str, at: datetime, day: int, pull: PullRequest | None = None, own: dict[str, str] | None = None
    ) -> None:
        sha = pull.head if pull else self.repository.tip(at)
        places = [(cuda, shard) for cuda in MATRIX for shard in SHARDS]
        jobs = [self._job(at, day, sha, place, own or {}) for place in places]
        run = self.repository.run(self.nightly if event == "schedule" else self.ci, event, at, jobs, pull)
        red = [place for place, job in zip(places, jobs, strict=True) if job.conclusion != "success"]
        if red and self.dice.random() < (0.6 if pull else 0.25):
            self.repository.rerun(
                run, [self._job(at + timedelta(hours=1), day, sha, place, own or {}) for place in red]
            )

    def _lasting_error(self, test: str, day: int, cuda: str) -> str:
        if test == self.matrix_only and cuda == "cu118" and day >= DAYS - 8:
            return "RuntimeError: this kernel needs a newer CUDA"
        if test in self.released and day in self.release_days:
            return "AttributeError: 'Config' object has no attribute 'rope'"
        return f"KeyError: '{test[-7:]}'" if day in self.spells.get(test, ()) else ""

    def _job(self, at: datetime, day: int, sha: str, place: tuple[str, int], own: dict[str, str]) -> Job:
        (cuda, shard), machine, accident = place, self.dice.randrange(6), self.dice.random()
        cases = [
            Case(test, 3, own.get(test) or self._lasting_error(test, day, cuda)) for test in self.tests[shard - 1 :: 2]
        ]
        self.dice.shuffle(cases)
        unlucky = self.dice.randrange(len(cases))
        if machine == 0 and day in self.bad_gpu_days and accident < 0.5:
            cases[unlucky].error = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
        elif machine == 1 and day in self.corrupt_days and accident < 0.8:  # a bad machine that does not say so
            cases[unlucky].error = "AssertionError: Tensor-likes are not close"
        elif accident > 0.995:
            cases[unlucky].error = "OSError: [Errno 28] No space left on device"
        elif accident > 0.985:
            for case in cases[3:]:
                case.error = "huggingface_hub.errors.HfHubHTTPError: 503 Server Error"
        cancelled = 0.965 < accident <= 0.985
        cases = self._flake(cases[:unlucky] if cancelled else cases) + cases[unlucky : unlucky + cancelled]
        for case in cases:
            self.truth.outcomes[case.id, sha].add(bool(case.error) or (cancelled and case is cases[-1]))
        step = pytest_step(cases, verbose=self.seed % 2 == 0, durations=False)
        if cancelled:
            shown = [*step.lines[: 3 + len(cases)], f"{cases[-1].id} "] if self.seed % 2 == 0 else step.lines[:5]
            step = Step(step.name, 60, shown, "cancelled")
        packages = {"transformers": f"4.{45 + (day >= self.release_days.start) + (day >= self.release_days.stop)}.0"}
        setup = [install_step(packages)] if self.seed % 4 < 2 else []  # half of the repositories print no packages
        return Job(f"test ({cuda}, shard {shard})", at, [*setup, step], f"gpu-{self.seed}-{machine}")

    def _flake(self, cases: list[Case]) -> list[Case]:
        polluted = False
        for case in cases:
            if polluted and self.tests.index(case.id) % 5 == 0:
                case.error = VICTIM
            elif not case.error and self.dice.random() < self.rates.get(case.id, 0):
                case.error, polluted = self.errors[case.id], polluted or case.id == self.polluter
                self.truth.flakes[case.id] += 1
        return cases
