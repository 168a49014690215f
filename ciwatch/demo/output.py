"""What simulated jobs print."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from ciwatch.demo.world import Step

RED = 31
GREEN = 32
YELLOW = 33
PYTEST_START_S = 5


class Shown(NamedTuple):
    """How pytest shows an outcome."""

    colour: int
    letter: str
    in_summary: str


OUTCOMES = {
    "FAILED": Shown(RED, "F", "failed"),
    "PASSED": Shown(GREEN, ".", "passed"),
    "SKIPPED": Shown(YELLOW, "s", "skipped"),
    "XFAIL": Shown(YELLOW, "x", "xfailed"),
}


@dataclass
class Case:
    id: str
    seconds: float = 0.5
    error: str = ""  # its traceback, which ends in the error itself
    word: str = "PASSED"

    @property
    def outcome(self) -> str:
        return "FAILED" if self.error else self.word

    @property
    def path(self) -> str:
        return self.id.partition("::")[0]

    @property
    def name(self) -> str:
        return self.id.partition("::")[2]


def pytest_step(cases: Sequence[Case], name: str = "Unit tests", verbose: bool = True, durations: bool = True) -> Step:
    failed = [case for case in cases if case.error]
    seconds = sum(case.seconds for case in cases)

    lines = [
        _banner("test session starts"),
        "platform linux -- Python 3.11.9, pytest-8.3.3, pluggy-1.5.0",
        f"collected {len(cases)} items",
        "",
    ]
    lines += _verbose_progress(cases) if verbose else _quiet_progress(cases)
    if failed:
        lines += _failures(failed)
    if durations:
        lines += _durations(cases)
    if failed:
        lines += _short_summary(failed)
    lines.append(_banner(f"{_totals(cases)} in {seconds:.2f}s"))

    conclusion = "failure" if failed else "success"
    return Step(name, seconds + PYTEST_START_S, lines, conclusion, script="pytest tests")


def _banner(title: str) -> str:
    return f"{'=' * 20} {title} {'=' * 20}"


def _coloured(text: str, colour: int) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m"


def _verbose_progress(cases: Sequence[Case]) -> list[str]:
    lines = []
    for number, case in enumerate(cases, 1):
        outcome = _coloured(case.outcome, OUTCOMES[case.outcome].colour)
        percent = 100 * number // len(cases)
        lines.append(f"{case.id} {outcome} [{percent:3}%]")
    return lines


def _quiet_progress(cases: Sequence[Case]) -> list[str]:
    lines = []
    for path, in_file in groupby(cases, lambda case: case.path):
        letters = "".join(OUTCOMES[case.outcome].letter for case in in_file)
        lines.append(f"{path} {letters}")
    return lines


def _failures(failed: Sequence[Case]) -> list[str]:
    lines = [_banner("FAILURES")]
    for case in failed:
        title = case.name.replace("::", ".")
        function = case.name.partition("[")[0]
        lines += [f"{'_' * 12} {title} {'_' * 12}", "", f"{case.path}:41: in {function}"]
        for line in case.error.split("\n"):
            lines.append(_coloured(f"E   {line}", RED))
    return lines


def _durations(cases: Sequence[Case]) -> list[str]:
    lines = [_banner("slowest durations")]
    for case in sorted(cases, key=lambda case: -case.seconds):
        if case.outcome != "SKIPPED":
            lines.append(f"{case.seconds:.2f}s call     {case.id}")
    return lines


def _short_summary(failed: Sequence[Case]) -> list[str]:
    lines = [_banner("short test summary info")]
    for case in failed:
        first_line = case.error.splitlines()[0]
        lines.append(f"FAILED {case.id} - {first_line[:60]}")
    return lines


def _totals(cases: Sequence[Case]) -> str:
    counts = Counter(case.outcome for case in cases)
    parts = []
    for outcome, shown in OUTCOMES.items():
        if counts[outcome]:
            parts.append(f"{counts[outcome]} {shown.in_summary}")
    return ", ".join(parts)


def junit(cases: Sequence[Case]) -> bytes:
    elements = "".join(_junit_case(case) for case in cases)
    return f'<testsuites><testsuite name="pytest" tests="{len(cases)}">{elements}</testsuite></testsuites>'.encode()


def _junit_case(case: Case) -> str:
    failure = ""
    if case.error:
        message = case.error.splitlines()[-1]
        failure = f"<failure message={quoteattr(message)}>{escape(case.error)}</failure>"

    module = case.path.removesuffix(".py").replace("/", ".")
    names = f"classname={quoteattr(module)} name={quoteattr(case.name)}"
    return f'<testcase {names} time="{case.seconds:.3f}">{failure}</testcase>'


def checkout_step(repository: str, sha: str) -> Step:
    short_name = repository.partition("/")[2]
    lines = [f"Syncing repository: {repository}", "[command]/usr/bin/git log -1 --format=%H", sha]
    return Step(f"Check out {short_name}", 6, lines, script="actions/checkout@v4")


def install_step(packages: dict[str, str], gpu: str = "", gpus: int = 4, driver: str = "550.90.07") -> Step:
    lines = []
    if gpu:
        lines.append(f"| NVIDIA-SMI {driver}    Driver Version: {driver}    CUDA Version: 12.4 |")
        for index in range(gpus):
            lines.append(f"|   {index}  {gpu}        On  | 00000000:0{index}:00.0 Off |    0 |")

    lines += ["Package          Version", "---------------- -------"]
    for name, version in sorted(packages.items()):
        lines.append(f"{name:16} {version}")
    return Step("Install dependencies", 110, lines, script="pip install .\npip list")


def serving_block(model: str, tokens_per_s: float) -> list[str]:
    """What `vllm bench serve` prints, with fewer rows."""
    rows = {
        "Successful requests:": "200",
        "Output token throughput (tok/s):": f"{tokens_per_s:.2f}",
        "Median TTFT (ms):": f"{160_000 / tokens_per_s:.2f}",
    }
    return [
        f"Namespace(model='{model}', dataset_name='sharegpt', num_prompts=200, request_rate=8.0, port=8000)",
        " Serving Benchmark Result ".center(50, "="),
        *(f"{label:<40} {value}" for label, value in rows.items()),
        "=" * 50,
    ]


def lm_eval_table(model: str, accuracy: float) -> list[str]:
    return [
        f"vllm (pretrained={model}), gen_kwargs: (None), limit: None, num_fewshot: 5, batch_size: auto",
        "|Tasks|Version|   Filter   |n-shot|  Metric   |   |Value |   |Stderr|",
        "|-----|------:|------------|-----:|-----------|---|-----:|---|-----:|",
        f"|gsm8k|      3|strict-match|     5|exact_match|↑  |{accuracy:.4f}|±  |0.0117|",
    ]
