"""Verbose, shuffled pytest on three shared V100 machines: a dependency release, flakes, a bad GPU and a queue."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import count, product
from string import ascii_lowercase

from ciwatch.demo.output import Case, checkout_step, install_step, pytest_step
from ciwatch.demo.stage import Fleet, Outage, Stage, hurried
from ciwatch.demo.world import Job, PullRequest, Run, Start, Step, sha_of

PORT_DAYS = range(4, 22)
FIRST_WATCHDOG_DAY = 12
INFERENCE_BROKEN_DAYS = range(20, 23)
NEW_CUDA_DAY = 25
BROKEN_DAYS = range(33, 37)
BAD_GPU_DAY = 47
RELEASE_DAY = 57

BAD_MACHINE = "v100-2"
BAD_GPU_FAILURE_RATE = 0.6
PULLS_A_DAY = 4

RELEASE = """\
Traceback (most recent call last):
  File "/opt/venv/lib/python3.11/site-packages/transformers/generation/utils.py", line 2215, in generate
    cache = self._prepare_cache(past_key_values)
AttributeError: 'DynamicCache' object has no attribute 'seen_tokens'"""
VICTIM = "FileNotFoundError: [Errno 2] No such file or directory: 'training/step3'"
WATCHDOG = (
    "torch.distributed.DistBackendError: Watchdog caught collective operation timeout: ALLREDUCE ran for 600012 ms"
)
PORT = "RuntimeError: The server socket has failed to listen on port 29500 (errno: 98 - Address already in use)"
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
HUB = "requests.exceptions.HTTPError: 429 Client Error: Too Many Requests for url: https://hub.invalid/tiny-model"

OVERLAP = "tests/unit/test_comm.py::test_all_reduce_overlap"
GROUP = "tests/unit/test_comm.py::test_init_process_group"
CHECKPOINT = "tests/unit/test_checkpoint.py::test_roundtrip"
ZERO_TESTS = [
    f"tests/unit/test_zero.py::test_step[stage{level}-{precision}]"
    for level, precision in product(range(4), ("fp16", "bf16", "fp32"))
]
TEST_FILES = (
    "applications/chat/tests/test_training.py",  # run from its own folder
    "tests/inference/test_models.py",
    "tests/kernels/test_models.py",
    "tests/unit/test_checkpoint.py",
    "tests/unit/test_comm.py",
    "tests/unit/test_zero.py",
)
CODEOWNERS = (
    "* @simulated/core",
    "/.github/ @simulated/ci",
    "/applications/chat/ @simulated/chat",
    "/tests/inference/ @simulated/inference",
    "/tests/kernels/ @simulated/kernels",
    "test_comm.py @simulated/distributed",
)
TITLES = ("Fuse the optimizer step", "Offload buckets sooner", "Fix a leak in the partitioner", "Support tied weights")


def _outages(stage: Stage) -> dict[str, list[Outage]]:
    """Other teams borrow the machines, in a cycle of three days."""
    outages: dict[str, list[Outage]] = {"v100-1": [], "v100-2": [], "v100-3": []}
    for day in stage.days:
        working_hours = Outage(stage.time(day, 7), stage.time(day, 15))
        if day % 3 == 0:
            outages["v100-1"].append(working_hours)
        if day % 3 == 1:
            outages["v100-2"].append(working_hours)
        if day % 3 != 0:
            outages["v100-3"].append(Outage(stage.time(day, 0), stage.time(day, 13)))
    return outages


def _labels(day: int) -> tuple[str, ...]:
    cuda = "cu124" if day >= NEW_CUDA_DAY else "cu121"
    return ("self-hosted", "nvidia", cuda, "v100")


def _packages(day: int) -> dict[str, str]:
    released = day >= RELEASE_DAY
    return {
        "torch": "2.5.1+cu121",
        "accelerate": "1.0.1",
        "botocore": f"1.35.{day}",
        "numpy": "1.26.4",
        "transformers": "4.46.0" if released else "4.45.2",
        "regex": "2024.10.6" if released else "2024.9.6",
    }


class Project:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.repository = stage.world.repository("simulated/zero-chat")
        self.turns = count()  # of the unit tests; a flake strikes on every so many

        outages = _outages(stage)
        self.fleet = Fleet(_labels(day=0), list(outages), outages=outages)
        self.unit = self.repository.workflow("nv-torch", job="unit-tests")
        self.unit.play = self._when_asked
        self.real_failures: dict[str, Job] = {}  # by commit; a re-run does not cure these
        self.nightlies = {
            name: self.repository.workflow(name, "0 0 * * *", "unit-tests")
            for name in ("nv-chat", "nv-inference", "nv-kernels")
        }
        self.repository.set_codeowners(*CODEOWNERS, test_files=TEST_FILES)

    def _job(self, at: datetime, cases: list[Case], sha: str, gpu_may_fail: bool = False) -> Job:
        day = self.stage.day_of(at)
        dice = self.stage.dice

        def steps(machine: str) -> list[Step]:
            on_bad_gpu = machine == BAD_MACHINE and day >= BAD_GPU_DAY
            if gpu_may_fail and on_bad_gpu and dice.random() < BAD_GPU_FAILURE_RATE:
                victim = dice.choice([case for case in cases if case.id in ZERO_TESTS])
                victim.error = ECC
            driver = "535.104.05" if machine == BAD_MACHINE else "550.90.07"
            return [
                checkout_step(self.repository.full_name, sha),
                install_step(_packages(day), "Tesla V100-SXM2-32GB", driver=driver),
                pytest_step(cases),
            ]

        return self.fleet.job("unit-tests", at, steps, _labels(day))

    def night(self, name: str, at: datetime) -> None:
        day = self.stage.day_of(at)
        cases = self._chat_cases(day) if name == "nv-chat" else self._model_cases(name.removeprefix("nv-"), day)
        job = self._job(at, cases, self.repository.tip(at))
        self.repository.run(self.nightlies[name], "schedule", at, [job])

    def _chat_cases(self, day: int) -> list[Case]:
        cases = []
        for level, engine, lora in product((2, 3), ("he", ""), ("lora", "")):
            cases.append(Case(f"test_training.py::test_chat[zero{level}-{engine}-{lora}]", self.stage.noisy(260)))
        self.stage.dice.shuffle(cases)

        if day >= RELEASE_DAY:
            # The first test of the hybrid engine fails, and leaves all later ones in the wrong folder.
            first = next(index for index, case in enumerate(cases) if "-he-" in case.id)
            cases[first].error = RELEASE
            for case in cases[first + 1 :]:
                case.error = VICTIM
        return cases

    def _model_cases(self, area: str, day: int) -> list[Case]:
        cases = []
        for number in range(12):
            cases.append(Case(f"tests/{area}/test_models.py::test_model[{number}]", self.stage.noisy(170)))
        if area == "inference" and day >= RELEASE_DAY:
            cases[3].error = RELEASE
        elif area == "inference" and day in INFERENCE_BROKEN_DAYS:
            cases[7].error = "ValueError: the kernel does not support head_dim 80"
        return cases

    def _unit_cases(self, day: int, turn: int, mistake: bool) -> list[Case]:
        cases = {name: Case(name, self.stage.noisy(170)) for name in (*ZERO_TESTS, CHECKPOINT, GROUP, OVERLAP)}
        if mistake:
            test = ZERO_TESTS[turn % len(ZERO_TESTS)]
            letter = ascii_lowercase[turn % len(ascii_lowercase)]
            cases[test].error = f"TypeError: step() got an unexpected keyword argument 'option_{letter}'"
        elif day in BROKEN_DAYS:
            cases[CHECKPOINT].error = "KeyError: 'optimizer_state' is missing from the checkpoint"
        elif day >= FIRST_WATCHDOG_DAY and turn % 7 == 0:
            cases[OVERLAP].error = WATCHDOG
        elif day in PORT_DAYS and turn % 6 == 2:
            cases[GROUP].error = PORT
        return list(cases.values())

    def _unit_job(self, at: datetime, pull: PullRequest | None, mistake: bool, again: bool = False) -> Job:
        turn = 1 if again else next(self.turns)  # nothing strikes on turn 1
        cases = self._unit_cases(self.stage.day_of(at), turn, mistake)
        clean = not any(case.error for case in cases)
        sha = sha_of("merge", at) if pull else self.repository.tip(at)

        job = self._job(at, cases, sha, gpu_may_fail=clean and pull is not None)
        if clean and turn % 41 == 5:
            job.steps[1:] = [Step("Download models", 40, [HUB], "failure"), Step("Unit tests", conclusion="skipped")]
            self.fleet.free_at[job.runner] = job.completed
        return job

    def push(self, at: datetime) -> None:
        self._test(at, pull=None)

    def _test(self, at: datetime, pull: PullRequest | None, mistake: bool = False) -> None:
        job = self._unit_job(at, pull, mistake)
        event = "pull_request" if pull else "push"
        run = self.repository.run(self.unit, event, at, [job], pull)
        if mistake or self.stage.day_of(at) in BROKEN_DAYS:
            self.real_failures[run.sha] = job
        if mistake and pull:
            self.stage.at(job.completed + timedelta(hours=20), partial(self._fix, pull))
        elif job.conclusion == "failure" and self.stage.day_of(at) not in BROKEN_DAYS:
            self.stage.at(job.completed + timedelta(minutes=25), partial(self._rerun, run))

    def _rerun(self, run: Run, at: datetime) -> None:
        self.repository.rerun(run, [self._unit_job(at, run.pull, mistake=False, again=True)])

    def _when_asked(self, start: Start) -> list[Job]:
        cases = self._unit_cases(self.stage.day_of(start.at), turn=1, mistake=False)
        job = self.real_failures.get(start.sha) or self._job(start.at, cases, start.sha)
        return [hurried(replace(job, created=start.at))]

    def _fix(self, pull: PullRequest, at: datetime) -> None:
        pull.head = sha_of(pull.head)
        self._test(at, pull)

    def open_pull(self, at: datetime) -> None:
        number = len(self.repository.pulls)
        pull = self.repository.pull(at, TITLES[number % len(TITLES)], fork=number % 3 == 0)
        if number % 19 == 4:  # a newer push cancels its first run while that waits
            waiting = Job("unit-tests", at, steps=[], runner="", labels=self.fleet.labels, wait_s=1500)
            self.repository.run(self.unit, "pull_request", at, [waiting], pull)
            self.stage.at(waiting.completed, partial(self._fix, pull))
        else:
            self._test(at, pull, mistake=number % 13 == 6)


def tell(stage: Stage) -> None:
    project = Project(stage)
    project.repository.commit(stage.time(-1), "Begin")
    for name in project.nightlies:
        stage.nightly(0, partial(project.night, name))
    for day in stage.days:
        if day != RELEASE_DAY - 1:  # so that the release meets an unchanged commit
            title = f"{TITLES[day % len(TITLES)]} (#{101 + PULLS_A_DAY * day})"
            project.repository.commit(stage.time(day, 16), title, author=f"simulated-user-{day % 3 + 1}")
            stage.at(stage.time(day, 16), project.push)
        for _ in range(PULLS_A_DAY):
            hour = stage.hour(day, 8.5, 9.2)
            stage.at(stage.time(day, hour), project.open_pull)
    for minutes in (24, 17, 11, 6):  # so that the queue has something in it now
        stage.at(stage.end - timedelta(minutes=minutes), project.open_pull)

    stage.plant("nightly", "nv-inference", ended=True)
    stage.plant("nightly", "nv-chat", ended=False)  # the same release breaks nv-inference
    stage.plant("flaky", GROUP, ended=True)
    stage.plant("flaky", OVERLAP, ended=False)
    stage.plant("broken", CHECKPOINT, ended=True)
    stage.plant("runner", BAD_MACHINE, ended=False)
