"""A shell harness with retries and baselines, on a runner group, against each night's framework wheel."""

from datetime import datetime
from functools import partial

from ciwatch.demo.replies import FILES
from ciwatch.demo.stage import Fleet, Stage
from ciwatch.demo.world import Step, sha_of

SLOWER_DAY, NEW_BASELINE_DAY, WRONG_LOSS_DAYS = 51, 30, (8, 9)
CASES = {
    "llama_DP2-MP2": (9.41, 912, 6.2),
    "llama_DP2-MP2-PP2": (9.38, 655, 4.4),
    "gpt_DP4": (10.57, 3480, 9.1),
    "qwen_MP4": (11.02, 508, 7.7),
}
SLOWER, RETRIED, BLACKLISTED = "llama_DP2-MP2", "qwen_MP4", "baichuan_PP4"


def _case(stage: Stage, name: str, day: int, slowdown: float) -> tuple[list[str], bool]:
    loss, ips, memory = CASES[name]
    begin = f"=========== {name} run begin ==========="
    lines = [begin]
    if name == RETRIED and day >= 10 and day % 5 == 0:
        lines += [
            "OSError: NCCL error(2), unhandled system error, in ring 3",
            " first time execute failed, try again!",
            begin,
        ]
    got_loss = loss + 0.00002 * (name == "gpt_DP4" and day in WRONG_LOSS_DAYS)
    got_ips = stage.noisy(ips * slowdown * (0.965 if name == SLOWER and day >= SLOWER_DAY else 1), 0.004)
    base_ips = ips * (0.98 if day < NEW_BASELINE_DAY else 1)
    lines += [
        f"result: loss={got_loss:.5f} ips={got_ips:.1f} mem={memory}",
        f"loss_base: {loss:.5f} loss_test: {got_loss:.5f} loss_diff: 0.00%",
    ]
    if got_loss != loss:
        return [*lines, f" {name} loss diff check failed!", " verification failed!"], False
    lines.append(f"ips_base: {base_ips:.1f} ips_test: {got_ips:.1f} ips_diff: {100 * (got_ips / base_ips - 1):.2f}% ")
    if got_ips < 0.95 * base_ips:
        return [*lines, f" {name} IPS diff check failed!", " verification failed!"], False
    return [
        *lines,
        f"mem_base: {memory} mem_test: {memory} mem_diff: 0.00%",
        f"=========== {name} run  end ===========",
        " test success!",
    ], True


def _steps(stage: Stage, day: int, slowdown: float, prefix: str, _machine: str) -> list[Step]:
    results = {name: _case(stage, name, day, slowdown if name == "gpt_DP4" else 1) for name in CASES}
    failed = [name for name, (_, passed) in results.items() if not passed]
    lines = [f"paddle commit: {sha_of('framework', day)}", " ---- running case 1/1: llm_auto"]
    lines += [line for printed, _ in results.values() for line in printed]
    lines += [f"Function '{BLACKLISTED}' is blacklisted and will be skipped.", f" \t  total tests :  {len(CASES) + 1}"]
    lines += (
        [f" ---- verification failed test  :  {len(failed)}", *(f"\t{name}(failed)" for name in failed)]
        if failed
        else [" ---- all cases Success"]
    )
    stage.world.files[f"logs/{prefix}/result.log"] = "\n".join(lines).encode()
    tests = Step(
        "Test", stage.noisy(2300), [f"{line}\r" for line in lines], "failure" if failed else "success", "bash run_ci.sh"
    )
    return [
        Step("Download the wheel", 200),
        tests,
        Step("Upload logs", 8, [f"result.log: {FILES}/logs/{prefix}/result.log"]),
    ]


def tell(stage: Stage) -> None:
    repository = stage.world.repository("simulated/parallel-nlp")
    workflow = repository.workflow("Distribute CI (A100)", "1 0 * * *", "distribute", 80)
    fleet = Fleet((), ["a100-1"], "Distribute")
    for day in range(-2, len(stage.days), 3):
        repository.commit(stage.time(day, 12), f"Add a training recipe (#{300 + day})")

    def night(at: datetime) -> None:
        steps = partial(_steps, stage, stage.day_of(at), 1, f"{at:%Y%m%d}")
        repository.run(workflow, "schedule", at, [fleet.job("distribute", at, steps)])

    def pull_request(at: datetime) -> None:
        day = stage.day_of(at)
        pull = repository.pull(at, "Recompute attention to save memory" if day == 58 else "Update a recipe", fork=True)
        steps = partial(_steps, stage, day, 0.9 if day == 58 else 1, str(pull.number))
        skipped = [Step("Test", 30, ["Changed Not CI case, Skips"])]
        job = fleet.job("distribute", at, (lambda _machine: skipped) if day % 6 == 0 else steps)
        repository.run(workflow, "pull_request", at, [job], pull)

    stage.nightly(0.02, night)
    for day in stage.days[::2]:
        stage.at(stage.time(day, stage.dice.uniform(0.4, 3)), pull_request)
    stage.plant("nightly", workflow.name, ended=True)
    stage.plant("flaky", RETRIED, ended=False)
    stage.plant("benchmark", f"{SLOWER} ips", ended=False)
