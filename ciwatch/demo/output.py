"""What simulated jobs print."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from xml.sax.saxutils import escape, quoteattr

from ciwatch.demo.world import Step

_COLOURS = {"PASSED": 32, "FAILED": 31, "SKIPPED": 33, "XFAIL": 33}
_COUNTED = {"FAILED": "failed", "PASSED": "passed", "SKIPPED": "skipped", "XFAIL": "xfailed"}


@dataclass
class Case:
    id: str
    seconds: float = 0.5
    error: str = ""  # its traceback, which ends in the error itself
    word: str = "PASSED"

    @property
    def outcome(self) -> str:
        return "FAILED" if self.error else self.word


def _failure(case: Case) -> list[str]:
    path, _, name = case.id.partition("::")
    title = f"{'_' * 12} {name.replace('::', '.')} {'_' * 12}"
    return [
        title,
        "",
        f"{path}:41: in {name.partition('[')[0]}",
        *(f"\x1b[31mE   {line}\x1b[0m" for line in case.error.split("\n")),
    ]


def pytest_step(cases: Sequence[Case], name: str = "Unit tests", verbose: bool = True, durations: bool = True) -> Step:
    lines = [
        f"{'=' * 20} test session starts {'=' * 20}",
        "platform linux -- Python 3.11.9, pytest-8.3.3, pluggy-1.5.0",
    ]
    lines += [f"collected {len(cases)} items", ""]
    if verbose:
        lines += [
            f"{case.id} \x1b[{_COLOURS[case.outcome]}m{case.outcome}\x1b[0m [{100 * n // len(cases):3}%]"
            for n, case in enumerate(cases, 1)
        ]
    else:
        letters = {"PASSED": ".", "FAILED": "F", "SKIPPED": "s", "XFAIL": "x"}
        for path, group in groupby(cases, lambda case: case.id.partition("::")[0]):
            lines.append(f"{path} {''.join(letters[case.outcome] for case in group)}")
    if failed := [case for case in cases if case.error]:
        lines += [f"{'=' * 20} FAILURES {'=' * 20}", *(line for case in failed for line in _failure(case))]
    if durations:
        timed = sorted((case for case in cases if case.outcome != "SKIPPED"), key=lambda case: -case.seconds)
        lines += [
            f"{'=' * 20} slowest durations {'=' * 20}",
            *(f"{case.seconds:.2f}s call     {case.id}" for case in timed),
        ]
    if failed:
        lines.append(f"{'=' * 20} short test summary info {'=' * 20}")
        lines += [f"FAILED {case.id} - {case.error.splitlines()[0][:60]}" for case in failed]
    counts, seconds = Counter(case.outcome for case in cases), sum(case.seconds for case in cases)
    summary = ", ".join(f"{counts[word]} {text}" for word, text in _COUNTED.items() if counts[word])
    lines.append(f"{'=' * 20} {summary} in {seconds:.2f}s {'=' * 20}")
    return Step(name, seconds + 5, lines, "failure" if failed else "success", "pytest tests")


def junit(cases: Sequence[Case]) -> bytes:
    rows = []
    for case in cases:
        path, _, name = case.id.partition("::")
        failure = (
            f"<failure message={quoteattr(case.error.splitlines()[-1])}>{escape(case.error)}</failure>"
            if case.error
            else ""
        )
        names = f"classname={quoteattr(path.removesuffix('.py').replace('/', '.'))} name={quoteattr(name)}"
        rows.append(f'<testcase {names} time="{case.seconds:.3f}">{failure}</testcase>')
    return (
        f'<testsuites><testsuite name="pytest" tests="{len(cases)}">{"".join(rows)}</testsuite></testsuites>'.encode()
    )


def checkout_step(repository: str, sha: str) -> Step:
    lines = [f"Syncing repository: {repository}", "[command]/usr/bin/git log -1 --format=%H", sha]
    return Step(f"Check out {repository.partition('/')[2]}", 6, lines, script="actions/checkout@v4")


def install_step(packages: dict[str, str], gpu: str = "", gpus: int = 4, driver: str = "550.90.07") -> Step:
    lines = [f"| NVIDIA-SMI {driver}    Driver Version: {driver}    CUDA Version: 12.4 |"] if gpu else []
    lines += [
        f"|   {index}  {gpu}        On  | 00000000:0{index}:00.0 Off |    0 |" for index in range(gpus if gpu else 0)
    ]
    lines += ["Package          Version", "---------------- -------"]
    lines += [f"{name:16} {version}" for name, version in sorted(packages.items())]
    return Step("Install dependencies", 110, lines, script="pip install .\npip list")
