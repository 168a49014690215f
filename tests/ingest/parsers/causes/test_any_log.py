"""What holds of every log, however it was put together."""

import random
import sys
from pathlib import Path

import pytest

from tests.ingest.parsers.causes.support import read, step

OUTPUTS = [*Path(__file__).parent.glob("steps/*.txt"), *Path(__file__).parent.parent.glob("runners/samples/*.log")]
LINES = [line.removeprefix("» ") for path in sorted(OUTPUTS) for line in path.read_text().splitlines()]
PREFIXES = ["", "", "", "[rank1]: ", "#4 0.120 ", "E   ", "##[error]", "\x1b[31m", "│ ", "\r", "\0"]
TRACEBACK = "Traceback (most recent call last):"
FRAME = '  File "a.py", line 1, in f'


@pytest.mark.parametrize("seed", range(40))
def test_a_failed_job_has_a_cause_inside_its_log(seed):
    chance = random.Random(seed)
    lines = []
    for _ in range(chance.randint(1, 12)):
        start = chance.randrange(len(LINES))
        prefix = chance.choice(PREFIXES)
        lines += [prefix + line[: chance.choice([20, 500])] for line in LINES[start : start + chance.randint(1, 30)]]

    reading = read(step("\n".join(lines)))
    cause = reading.cause
    assert cause.text
    assert cause.signature
    assert cause.line in cause.evidence
    assert cause.evidence == sorted(set(cause.evidence))
    assert cause.evidence[0] >= 1
    assert cause.evidence[-1] <= reading.lines


@pytest.mark.parametrize("seed", range(10))
def test_what_a_passing_step_printed_changes_nothing(seed):
    harmless = [line for line in LINES if "##[" not in line]
    noise = step("\n".join(random.Random(seed).sample(harmless, 200)), exit_code=0)
    failing = step(f"{TRACEBACK}\n{FRAME}\nKeyError: 'labels'")
    assert read(noise, failing).cause.signature == "KeyError: 'labels'"


def calls_to_read(output):
    """A count of calls, unlike a time, is the same on every run."""
    calls = 0

    def count(*_event):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        read(step(output))
    finally:
        sys.setprofile(None)
    return calls


HOSTILE = {
    "errors": lambda n: f"ValueError: bad value {n}",
    "headers of tracebacks": lambda n: f"(Worker pid={n}) {TRACEBACK}",
    "tracebacks behind ever new prefixes": lambda n: f"<{n:b}{'x' * (n % 50)}> {TRACEBACK}\n{FRAME}",
    "nested prefixes": lambda n: "[a] " * (n % 400) + "Error: deep",
    "chained exceptions": lambda n: f"Caused by: java.io.IOException: level {n}",
    "headings": lambda _n: "* What went wrong:\nlint....Failed\nGet-Item: a.ps1:1\ndiff --git a/a b/a",
    "fatal warnings": lambda _n: "ESLint found too many warnings",
    "failed steps": lambda n: f"error: {n} is odd\n##[error]Process completed with exit code 1.",
    "failed tests": lambda n: f"t.py::test_{n} FAILED\n__ test_{n} __\nE   KeyError: {n}",
    "crashes": lambda _n: "Fatal Python error: Aborted",
    "an assertion's lines": lambda n: f"E   assert {n}",
}


@pytest.mark.parametrize("line", HOSTILE.values(), ids=HOSTILE)
def test_work_grows_no_faster_than_the_log(line):
    small, large = ("\n".join(line(n) for n in range(size)) for size in (150, 600))
    read(step(small))  # compiles the patterns
    assert calls_to_read(large) < 6 * calls_to_read(small)


def test_a_very_long_line_is_cut():
    cause = read(step("ValueError: " + "[(" * 10**6)).cause
    assert cause.text.startswith("ValueError: [([(")
    assert len(cause.text) <= 1000
