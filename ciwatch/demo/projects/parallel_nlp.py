"""A shell harness with retries and baselines, on a runner group, against each night's framework wheel."""

from datetime import datetime
from typing import NamedTuple

from ciwatch.demo.downloads import FILES
from ciwatch.demo.stage import Fleet, Stage
from ciwatch.demo.world import Step, sha_of


class Baseline(NamedTuple):
    loss: float
    ips: float
    memory: float


class CaseResult(NamedTuple):
    lines: list[str]
    passed: bool


CASES = {
    "llama_DP2-MP2": Baseline(loss=9.41, ips=912, memory=6.2),
    "llama_DP2-MP2-PP2": Baseline(loss=9.38, ips=655, memory=4.4),
    "gpt_DP4": Baseline(loss=10.57, ips=3480, memory=9.1),
    "qwen_MP4": Baseline(loss=11.02, ips=508, memory=7.7),
}
SLOWER = "llama_DP2-MP2"
FRAGILE = "gpt_DP4"  # its loss is wrong for two nights, and one pull request slows it
RETRIED = "qwen_MP4"
BLACKLISTED = "baichuan_PP4"

WRONG_LOSS_DAYS = (8, 9)
NEW_BASELINE_DAY = 30
SLOWER_DAY = 51
SLOW_PULL_DAY = 58
LEAST_IPS_SHARE = 0.95  # of its baseline, below which the harness fails a case


class Project:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.repository = stage.world.repository("simulated/parallel-nlp")
        self.workflow = self.repository.workflow("Distribute CI (A100)", "1 0 * * *", "distribute", 80)
        self.fleet = Fleet((), ["a100-1"], "Distribute")
        self.repository.set_codeowners("* @simulated/recipes")

    def night(self, at: datetime) -> None:
        steps = self._steps(self.stage.day_of(at), folder=f"{at:%Y%m%d}")
        job = self.fleet.job("distribute", at, lambda _machine: steps)
        self.repository.run(self.workflow, "schedule", at, [job])

    def open_pull(self, at: datetime) -> None:
        day = self.stage.day_of(at)
        is_slow = day == SLOW_PULL_DAY
        title = "Recompute attention to save memory" if is_slow else "Update a recipe"
        pull = self.repository.pull(at, title, fork=True)

        if day % 6 == 0:
            steps = [Step("Test", 30, ["Changed Not CI case, Skips"])]
        else:
            steps = self._steps(day, folder=str(pull.number), fragile_speed=0.9 if is_slow else 1)
        job = self.fleet.job("distribute", at, lambda _machine: steps)
        self.repository.run(self.workflow, "pull_request", at, [job], pull)

    def _steps(self, day: int, folder: str, fragile_speed: float = 1) -> list[Step]:
        lines = [f"paddle commit: {sha_of('framework', day)}", " ---- running case 1/1: llm_auto"]
        failed = []
        for name in CASES:
            result = self._run_case(name, day, speed=fragile_speed if name == FRAGILE else 1)
            lines += result.lines
            if not result.passed:
                failed.append(name)
        lines += _summary(failed)

        log_path = f"logs/{folder}/result.log"
        self.stage.world.files[log_path] = "\n".join(lines).encode()
        printed = [f"{line}\r" for line in lines]
        conclusion = "failure" if failed else "success"
        return [
            Step("Download the wheel", 200),
            Step("Test", self.stage.noisy(2300), printed, conclusion, script="bash run_ci.sh"),
            Step("Upload logs", 8, [f"result.log: {FILES}/{log_path}"]),
        ]

    def _run_case(self, name: str, day: int, speed: float) -> CaseResult:
        usual = CASES[name]
        loss = usual.loss
        if name == FRAGILE and day in WRONG_LOSS_DAYS:
            loss += 0.00002
        ips = usual.ips * speed
        if name == SLOWER and day >= SLOWER_DAY:
            ips *= 0.965
        ips = self.stage.noisy(ips, 0.004)
        base_ips = usual.ips * 0.98 if day < NEW_BASELINE_DAY else usual.ips

        begin = f"=========== {name} run begin ==========="
        lines = [begin]
        if name == RETRIED and day >= 10 and day % 5 == 0:
            lines.append("OSError: NCCL error(2), unhandled system error, in ring 3")
            lines.append(" first time execute failed, try again!")
            lines.append(begin)
        lines.append(f"result: loss={loss:.5f} ips={ips:.1f} mem={usual.memory}")

        lines.append(f"loss_base: {usual.loss:.5f} loss_test: {loss:.5f} loss_diff: 0.00%")
        if loss != usual.loss:
            return _failed_check(lines, name, "loss")

        percent = 100 * (ips / base_ips - 1)
        lines.append(f"ips_base: {base_ips:.1f} ips_test: {ips:.1f} ips_diff: {percent:.2f}% ")
        if ips < LEAST_IPS_SHARE * base_ips:
            return _failed_check(lines, name, "IPS")

        lines.append(f"mem_base: {usual.memory} mem_test: {usual.memory} mem_diff: 0.00%")
        lines.append(f"=========== {name} run  end ===========")
        lines.append(" test success!")
        return CaseResult(lines, passed=True)


def _failed_check(lines: list[str], name: str, check: str) -> CaseResult:
    return CaseResult([*lines, f" {name} {check} diff check failed!", " verification failed!"], passed=False)


def _summary(failed: list[str]) -> list[str]:
    lines = [f"Function '{BLACKLISTED}' is blacklisted and will be skipped.", f" \t  total tests :  {len(CASES) + 1}"]
    if failed:
        lines.append(f" ---- verification failed test  :  {len(failed)}")
        lines += [f"\t{name}(failed)" for name in failed]
    else:
        lines.append(" ---- all cases Success")
    return lines


def tell(stage: Stage) -> None:
    project = Project(stage)
    for day in range(-2, len(stage.days), 3):
        project.repository.commit(stage.time(day, 12), f"Add a training recipe (#{300 + day})")
    stage.nightly(0.02, project.night)
    for day in stage.days[::2]:
        hour = stage.hour(day, 0.4, 3)
        stage.at(stage.time(day, hour), project.open_pull)

    stage.plant("nightly", project.workflow.name, ended=True)
    stage.plant("flaky", RETRIED, ended=False)
    stage.plant("benchmark", f"{SLOWER} ips", ended=False)
