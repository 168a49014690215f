"""A month of a GPU repository in which twelve tests are flaky, and many more fail for other reasons."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from ciwatch.demo.output import Case, install_step, pytest_step
from ciwatch.demo.world import Job, PullRequest, Step, World, sha_of

DAYS = 30
TESTS = 70  # in the sharded suite
FLAKY = 10  # of those; each of the two small suites has one more
SMALL_SUITE = 8
HEADER_LINES = 4  # of a pytest session
MACHINES = 6
BAD_GPU_MACHINE = 0
CORRUPT_MACHINE = 1  # a bad machine that does not say so
CROWDED_MACHINE = 2  # for some days, a leftover process holds its memory
OLD_GPU_MACHINES = (4, 5)
DAYS_A_PIN = 3  # between bumps of the hash in a job's name

# One draw from 0 to 1 decides a job's accident: it is the last of these that the draw is above.
CANCELLED_ABOVE = 0.965
HUB_DOWN_ABOVE = 0.985
DISK_FULL_ABOVE = 0.995

FLAKE_ERRORS = (
    "RuntimeError: Watchdog caught collective operation timeout after 600012 ms",
    "OSError: [Errno 98] Address already in use",
    "AssertionError: Tensor-likes are not close",
    "requests.exceptions.ReadTimeout: Read timed out",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20 MiB",
)
VICTIM = "FileNotFoundError: [Errno 2] No such file or directory: 'configs'"


HUB_DOWN = "huggingface_hub.errors.HfHubHTTPError: 503 Server Error"
NO_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 14 GiB"


class Leg(NamedTuple):
    """One job of a run."""

    name: str
    variant: str  # what it really has in common with the jobs whose outcomes can be compared with its own
    tests: tuple[str, ...]


class Checkout(NamedTuple):
    """What a run tests."""

    workflow: str
    day: int
    sha: str
    own_errors: dict[str, str]  # by test: what the pull request breaks


class Occasion(NamedTuple):
    test: str
    workflow: str
    variant: str
    sha: str


@dataclass
class Truth:
    flaky: set[str]
    flakes: Counter[str] = field(default_factory=Counter)  # how often each really flaked
    outcomes: dict[Occasion, set[bool]] = field(default_factory=lambda: defaultdict(set))

    def by_the_one_commit_rule(self) -> set[str]:
        return {occasion.test for occasion, seen in self.outcomes.items() if len(seen) == 2}


class History:
    """Odd seeds print quiet pytest output. Every session runs its tests in a random order."""

    def __init__(self, world: World, seed: int, end: datetime) -> None:
        self.dice = random.Random(seed)
        self.seed = seed
        self.verbose = seed % 2 == 0
        self.prints_environment = seed % 4 < 2
        self.reshuffles = seed % 3 == 0  # each run deals the tests to its shards anew
        self.shard_name = self.dice.choice(("test ({}, shard {})", "test ({}, {}, 2)", "test ({}, {})"))
        self.sizes = self.dice.choice((("2, 4", "4, 4"), ("1, 2", "2, 2"), ("1", "2")))
        self.start = end - timedelta(days=DAYS + 1)
        self.repository = world.repository(f"simulated/flakes-{seed}")
        self.ci = self.repository.workflow("CI")
        self.nightly = self.repository.workflow("Nightly")
        self.tests = [f"tests/test_area{n % 7}.py::test_{n}" for n in range(TESTS)]
        self.parallel_tests = tuple(f"tests/test_parallel.py::test_{n}" for n in range(SMALL_SUITE))
        self.e2e_tests = tuple(f"tests/test_e2e.py::test_{n}" for n in range(SMALL_SUITE))

        roles = iter(self.dice.sample(self.tests, TESTS))
        flaky = list(islice(roles, FLAKY))
        flaky += [self.parallel_tests[0], self.e2e_tests[0]]
        self.rates = {test: self.dice.uniform(0.01, 0.08) for test in flaky}
        self.errors = {test: self.dice.choice(FLAKE_ERRORS) for test in flaky}
        self.polluter = flaky[0]  # when it flakes, it leaves the session in a wrong folder
        self.rates[self.polluter] = 0.03

        self.needs_new_cuda = next(roles)
        self.broken_by_release = list(islice(roles, 3))
        self.broken_days = {test: self._span(2, 4) for test in islice(roles, 3)}
        self.release_days = self._span(3, 6)
        self.bad_gpu_days = self._span(3, 6)
        self.corrupt_days = self._span(8, 14)
        self.needs_memory = next(roles)
        self.crowded_days = self._span(3, 8)
        self.downloading = list(islice(roles, 4))
        self.outage_days = [self.dice.randrange(DAYS) for _ in range(2)]
        self.fails_at_one_size = self.parallel_tests[1]
        self.needs_new_gpu = self.e2e_tests[1]
        self.broken_by_a_pin = self.e2e_tests[2]
        self.bad_pin = self.dice.randrange(DAYS // DAYS_A_PIN)
        self.polluted = set(self.tests[::5])

        self.truth = Truth(set(self.rates))
        for day in range(DAYS):
            self._day(day)

    def _span(self, shortest: int, longest: int) -> range:
        length = self.dice.randint(shortest, longest)
        first = self.dice.randrange(2, DAYS - length + 2)
        return range(first, first + length)

    def _time(self, day: int, hour: float) -> datetime:
        return self.start + timedelta(days=day, hours=hour)

    def _day(self, day: int) -> None:
        self._run("schedule", day, hour=0)
        if day + 1 not in (self.release_days.start, self.release_days.stop):  # a release then meets an unchanged commit
            self.repository.commit(self._time(day, 3), f"Change {day}")
            self._run("push", day, hour=3)
        self._pull_request(day, hour=6)
        self._pull_request(day, hour=14)

    def _pull_request(self, day: int, hour: int) -> None:
        fork = self.dice.random() < 0.5
        pull = self.repository.pull(self._time(day, hour), f"Proposal {day}.{hour}", fork)
        if self.dice.random() < 0.3:  # it breaks two tests, and is fixed four hours later
            mistakes = ("AssertionError", "TypeError: bad argument", f"NameError: name 'x{day}y' is not defined")
            error = self.dice.choice(mistakes)
            broken = self.dice.sample(self.tests, 2)
            self._run("pull_request", day, hour, pull, dict.fromkeys(broken, error))
            pull.head = sha_of(pull.head)
            hour += 4
        self._run("pull_request", day, hour, pull)

    def _run(
        self, event: str, day: int, hour: int, pull: PullRequest | None = None, own_errors: dict[str, str] | None = None
    ) -> None:
        at = self._time(day, hour)
        sha = pull.head if pull else self.repository.tip(at)
        workflow = self.nightly if event == "schedule" else self.ci
        checkout = Checkout(workflow.name, day, sha, own_errors or {})
        jobs = {leg: self._job(at, checkout, leg) for leg in self._legs(day)}
        run = self.repository.run(workflow, event, at, list(jobs.values()), pull)

        red_legs = [leg for leg, job in jobs.items() if job.conclusion != "success"]
        rerun_rate = 0.6 if pull else 0.25
        if red_legs and self.dice.random() < rerun_rate:
            later = at + timedelta(hours=1)
            self.repository.rerun(run, [self._job(later, checkout, leg) for leg in red_legs])

    def _legs(self, day: int) -> list[Leg]:
        dealt = self.dice.sample(self.tests, TESTS) if self.reshuffles else self.tests
        legs = []
        for cuda in ("cu118", "cu124"):
            for shard in (1, 2):
                legs.append(Leg(self.shard_name.format(cuda, shard), cuda, tuple(dealt[shard - 1 :: 2])))

        legs += [Leg(f"parallel ({size})", size, self.parallel_tests) for size in self.sizes]
        return [*legs, Leg(f"e2e ({sha_of(self.seed, day // DAYS_A_PIN)})", "e2e", self.e2e_tests)]

    def _lasting_error(self, test: str, checkout: Checkout, leg: Leg) -> str:
        if test in checkout.own_errors:
            return checkout.own_errors[test]
        if test == self.needs_new_cuda and leg.variant == "cu118" and checkout.day >= DAYS - 8:
            return "RuntimeError: this kernel needs a newer CUDA"
        if test == self.fails_at_one_size and leg.variant == self.sizes[0] and checkout.day >= DAYS // 2:
            return "ValueError: the heads are not divisible by the parallel size"
        if test == self.broken_by_a_pin and checkout.day // DAYS_A_PIN == self.bad_pin:
            return "ImportError: cannot import name 'Scheduler'"
        if test in self.broken_by_release and checkout.day in self.release_days:
            return "AttributeError: 'Config' object has no attribute 'rope'"
        if checkout.day in self.broken_days.get(test, ()):
            return f"KeyError: '{test[-7:]}'"
        return ""

    def _error_of_surroundings(self, test: str, at: datetime, day: int, machine: int) -> str:
        if test == self.needs_new_gpu and machine in OLD_GPU_MACHINES:
            return "RuntimeError: FlashAttention only supports Ampere GPUs or newer."
        if test == self.needs_memory and machine == CROWDED_MACHINE and day in self.crowded_days:
            return NO_MEMORY
        if test in self.downloading and day in self.outage_days and at < self._time(day, 6.5):
            return HUB_DOWN
        return ""

    def _job(self, at: datetime, checkout: Checkout, leg: Leg) -> Job:
        machine = self.dice.randrange(MACHINES)
        accident = self.dice.random()
        cases = []
        for test in leg.tests:
            lasting_error = self._lasting_error(test, checkout, leg)
            cases.append(Case(test, 3, lasting_error or self._error_of_surroundings(test, at, checkout.day, machine)))
        self.dice.shuffle(cases)
        unlucky = self.dice.randrange(len(cases))

        if machine == BAD_GPU_MACHINE and checkout.day in self.bad_gpu_days and accident < 0.5:
            cases[unlucky].error = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
        elif machine == CORRUPT_MACHINE and checkout.day in self.corrupt_days and accident < 0.8:
            cases[unlucky].error = "AssertionError: Tensor-likes are not close"
        elif accident > DISK_FULL_ABOVE:
            cases[unlucky].error = "OSError: [Errno 28] No space left on device"
        elif accident > HUB_DOWN_ABOVE:
            for case in cases[3:]:
                case.error = HUB_DOWN

        if CANCELLED_ABOVE < accident <= HUB_DOWN_ABOVE:
            tests = self._cancelled_session(cases[:unlucky], cases[unlucky], checkout, leg)
        else:
            self._execute(cases, checkout, leg)
            tests = pytest_step(cases, verbose=self.verbose, durations=False)

        steps = [*self._setup(checkout.day, machine), tests]
        return Job(leg.name, at, steps, f"gpu-{self.seed}-{machine}")

    def _setup(self, day: int, machine: int) -> list[Step]:
        if not self.prints_environment:
            return []
        minor = 45
        if day >= self.release_days.start:
            minor += 1
        if day >= self.release_days.stop:  # the release that mends it
            minor += 1
        gpu = "Tesla T4" if machine in OLD_GPU_MACHINES else "NVIDIA A10G"
        return [install_step({"transformers": f"4.{minor}.0"}, gpu, gpus=1)]

    def _cancelled_session(self, finished: list[Case], running: Case, checkout: Checkout, leg: Leg) -> Step:
        self._execute(finished, checkout, leg)

        whole = pytest_step([*finished, running], verbose=self.verbose, durations=False)
        if self.verbose:
            shown = [*whole.lines[: HEADER_LINES + len(finished)], f"{running.id} "]
        else:
            shown = whole.lines[: HEADER_LINES + 1]
        return Step(whole.name, 60, shown, "cancelled")

    def _execute(self, cases: list[Case], checkout: Checkout, leg: Leg) -> None:
        """Lets the flaky ones flake, and notes the truth."""
        polluted = False
        for case in cases:
            if polluted and case.id in self.polluted:
                case.error = VICTIM
            elif not case.error and self.dice.random() < self.rates.get(case.id, 0):
                case.error = self.errors[case.id]
                self.truth.flakes[case.id] += 1
                if case.id == self.polluter:
                    polluted = True
            occasion = Occasion(case.id, checkout.workflow, leg.variant, checkout.sha)
            self.truth.outcomes[occasion].add(bool(case.error))
