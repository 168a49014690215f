"""Verbose, shuffled pytest on three shared V100 machines: a dependency release, flakes, a bad GPU and a queue."""

from datetime import datetime, timedelta
from functools import partial
from itertools import count

from ciwatch.demo.output import Case, checkout_step, install_step, pytest_step
from ciwatch.demo.stage import Fleet, Stage
from ciwatch.demo.world import Job, PullRequest, Run, Step, sha_of

RELEASE_DAY, BAD_GPU_DAY = 57, 47
BROKEN_DAYS, INFERENCE_BROKEN_DAYS, PORT_DAYS = range(33, 37), range(20, 23), range(4, 22)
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
OVERLAP, GROUP = "tests/unit/test_comm.py::test_all_reduce_overlap", "tests/unit/test_comm.py::test_init_process_group"
CHECKPOINT = "tests/unit/test_checkpoint.py::test_roundtrip"
STAGES = [f"tests/unit/test_zero.py::test_step[stage{n}-{kind}]" for n in range(4) for kind in ("fp16", "bf16", "fp32")]
TITLES = ("Fuse the optimizer step", "Offload buckets sooner", "Fix a leak in the partitioner", "Support tied weights")


class Project:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.repository, self.turns = stage, stage.world.repository("simulated/zero-chat"), count()
        outages = {
            name: [(stage.time(day, 7), stage.time(day, 15)) for day in stage.days if day % 3 == n]
            for n, name in enumerate(("v100-1", "v100-2"))
        }
        outages["v100-3"] = [(stage.time(day, 0), stage.time(day, 13)) for day in stage.days if day % 3]
        self.fleet = Fleet(("self-hosted", "nvidia", "cu121", "v100"), list(outages), outages=outages)
        self.unit = self.repository.workflow("nv-torch", job="unit-tests")
        self.nightlies = {
            name: self.repository.workflow(name, "0 0 * * *", "unit-tests")
            for name in ("nv-chat", "nv-inference", "nv-kernels")
        }

    def _job(self, at: datetime, cases: list[Case], sha: str, faulty: bool = False) -> Job:
        day = self.stage.day_of(at)
        packages = {"torch": "2.5.1+cu121", "accelerate": "1.0.1", "botocore": f"1.35.{day}", "numpy": "1.26.4"}
        packages |= {
            "transformers": "4.46.0" if day >= RELEASE_DAY else "4.45.2",
            "regex": f"2024.{9 + (day >= RELEASE_DAY)}.6",
        }

        def steps(machine: str) -> list[Step]:
            if faulty and machine == "v100-2" and day >= BAD_GPU_DAY and self.stage.dice.random() < 0.6:
                self.stage.dice.choice([case for case in cases if case.id in STAGES]).error = ECC
            setup = install_step(
                packages, "Tesla V100-SXM2-32GB", driver="535.104.05" if machine == "v100-2" else "550.90.07"
            )
            return [checkout_step(self.repository.full_name, sha), setup, pytest_step(cases)]

        return self.fleet.job(
            "unit-tests", at, steps, ("self-hosted", "nvidia", "cu124" if day >= 25 else "cu121", "v100")
        )

    def night(self, name: str, at: datetime) -> None:
        day, noisy = self.stage.day_of(at), self.stage.noisy
        if name == "nv-chat":
            cases = [
                Case(f"test_training.py::test_chat[zero{n}-{engine}-{lora}]", noisy(260))
                for n in (2, 3)
                for engine in ("he", "")
                for lora in ("lora", "")
            ]
            self.stage.dice.shuffle(cases)
            first = next(index for index, case in enumerate(cases) if "-he-" in case.id)
            for index in range(first, len(cases)) if day >= RELEASE_DAY else ():
                cases[index].error = VICTIM if index > first else RELEASE
        else:
            cases = [Case(f"tests/{name[3:]}/test_models.py::test_model[{n}]", noisy(170)) for n in range(12)]
            if name == "nv-inference" and day >= RELEASE_DAY:
                cases[3].error = RELEASE
            elif name == "nv-inference" and day in INFERENCE_BROKEN_DAYS:
                cases[7].error = "ValueError: the kernel does not support head_dim 80"
        self.repository.run(self.nightlies[name], "schedule", at, [self._job(at, cases, self.repository.tip(at))])

    def _unit_job(self, at: datetime, pull: PullRequest | None, mistake: bool, again: bool = False) -> Job:
        day, turn = self.stage.day_of(at), 1 if again else next(self.turns)
        cases = {name: Case(name, self.stage.noisy(170)) for name in (*STAGES, CHECKPOINT, GROUP, OVERLAP)}
        if mistake:
            cases[
                STAGES[turn % 12]
            ].error = f"TypeError: step() got an unexpected keyword argument 'option_{chr(97 + turn % 26)}'"
        elif day in BROKEN_DAYS:
            cases[CHECKPOINT].error = "KeyError: 'optimizer_state' is missing from the checkpoint"
        elif day >= 12 and turn % 7 == 0:
            cases[OVERLAP].error = WATCHDOG
        elif day in PORT_DAYS and turn % 6 == 2:
            cases[GROUP].error = PORT
        clean = not any(case.error for case in cases.values())
        job = self._job(
            at, list(cases.values()), sha_of("merge", at) if pull else self.repository.tip(at), clean and bool(pull)
        )
        if clean and turn % 41 == 5:
            job.steps[1:] = [Step("Download models", 40, [HUB], "failure"), Step("Unit tests", conclusion="skipped")]
            self.fleet.free_at[job.runner] = job.completed
        return job

    def test(self, pull: PullRequest | None, mistake: bool, at: datetime) -> None:
        job = self._unit_job(at, pull, mistake)
        run = self.repository.run(self.unit, "pull_request" if pull else "push", at, [job], pull)
        if mistake and pull:
            self.stage.at(job.completed + timedelta(hours=20), partial(self._fix, pull))
        elif job.conclusion == "failure" and self.stage.day_of(at) not in BROKEN_DAYS:
            self.stage.at(job.completed + timedelta(minutes=25), partial(self._rerun, run))

    def _rerun(self, run: Run, at: datetime) -> None:
        self.repository.rerun(run, [self._unit_job(at, run.pull, mistake=False, again=True)])

    def _fix(self, pull: PullRequest, at: datetime) -> None:
        pull.head = sha_of(pull.head)
        self.test(pull, False, at)

    def open_pull(self, at: datetime) -> None:
        number = len(self.repository.pulls)
        pull = self.repository.pull(at, TITLES[number % 4], fork=number % 3 == 0)
        if number % 19 == 4:  # a newer push cancels its first run while that waits
            waiting = Job("unit-tests", at, [], "", self.fleet.labels, wait_s=1500)
            self.repository.run(self.unit, "pull_request", at, [waiting], pull)
            self.stage.at(waiting.completed, partial(self._fix, pull))
        else:
            self.test(pull, number % 13 == 6, at)


def tell(stage: Stage) -> None:
    project = Project(stage)
    project.repository.commit(stage.time(-1), "Begin")
    for name in project.nightlies:
        stage.nightly(0, partial(project.night, name))
    for day in stage.days:
        if day != RELEASE_DAY - 1:
            project.repository.commit(
                stage.time(day, 16), f"{TITLES[day % 4]} (#{101 + 4 * day})", f"simulated-user-{day % 3 + 1}"
            )
            stage.at(stage.time(day, 16), partial(project.test, None, False))
        for _ in range(4):
            stage.at(stage.time(day, stage.dice.uniform(8.5, 9.2)), project.open_pull)
    for minutes in (24, 17, 11, 6):  # so that the queue has something in it now
        stage.at(stage.end - timedelta(minutes=minutes), project.open_pull)
    stage.plant("nightly", "nv-inference", ended=True)
    stage.plant("nightly", "nv-inference", ended=False)
    stage.plant("nightly", "nv-chat", ended=False)
    stage.plant("flaky", GROUP, ended=True)
    stage.plant("flaky", OVERLAP, ended=False)
    stage.plant("broken", CHECKPOINT, ended=True)
    stage.plant("runner", "v100-2", ended=False)
