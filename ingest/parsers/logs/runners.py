"""Test runners whose output is a line for each test."""

import re
from functools import partial

from ingest.parsers.logs.rules import Rules, TestRule
from ingest.parsers.logs.sessions import RunnerReader, Sessions
from ingest.parsers.types import FAILING, Outcome


class LineReader(RunnerReader):
    """`lines` maps a method's name to a quick trigger and the exact pattern whose groups the method takes."""

    lines: dict[str, tuple[str, str]] = {}

    def __init__(self, sessions: Sessions) -> None:
        super().__init__(sessions)
        self.triggers = [
            (trigger, partial(self._read, re.compile(pattern), method))
            for method, (trigger, pattern) in self.lines.items()
        ]

    def _read(self, pattern: re.Pattern[str], method: str, text: str) -> None:
        if not self.sessions.quoting and (match := pattern.search(text)):
            getattr(self, method)(*match.groups())

    def first_line_after(self, pattern: str, limit: int = 30) -> str:
        return next((line.strip() for line in self.log.after(limit) if re.search(pattern, line)), "")


class UnittestReader(LineReader):
    framework = "unittest"
    lines = {
        "result": (
            r"\) \.\.\. ",
            r"^(\w+) \(([\w.]+)\) \.\.\. .*?(ok$|FAIL$|ERROR$|skipped|expected fail|unexpected|$)",
        ),
        "late_result": (r"^(ok|FAIL|ERROR)$", r"^(ok|FAIL|ERROR)$"),
        "failure": (r"^(FAIL|ERROR): \w", r"^(FAIL|ERROR): ([\w.]+)(?: \(([\w.]+)\).*)?$"),
        "summary": (r"^Ran \d+ tests? in", r"^Ran (\d+) tests? in ([\d.]+)s"),
    }
    outcomes = {
        "ok": Outcome.PASSED,
        "FAIL": Outcome.FAILED,
        "ERROR": Outcome.ERROR,
        "skipped": Outcome.SKIPPED,
        "expected fail": Outcome.XFAILED,
        "unexpected": Outcome.XPASSED,
    }
    explaining: tuple[str, int] | None = None

    @staticmethod
    def _id(name: str, owner: str | None) -> str:
        return name if not owner else owner if owner.endswith(f".{name}") else f"{owner}.{name}"

    def result(self, name: str, owner: str, word: str) -> None:
        self.start(self._id(name, owner))
        if word:
            self.late_result(word)

    def late_result(self, word: str) -> None:
        if self.running:
            self.record(self.running[0], self.outcomes[word])

    def failure(self, word: str, name: str, owner: str | None) -> None:
        if next(self.log.before(1), "").startswith("=" * 20):
            self._explain()
            self.explaining = self.record(self._id(name, owner), self.outcomes[word]).id, self.log.number

    def _explain(self) -> None:
        self.running = None
        if self.explaining and (test := self.tests.get(self.explaining[0])):
            clues = self.clues.take_since(self.explaining[1])
            test.error = self.error(test.id, [clue for clue in clues if clue.raised])
        self.explaining = None

    def summary(self, ran: str, seconds: str) -> None:
        self._explain()
        verdict = self.first_line_after(r"^(OK|FAILED|NO TESTS)", 4)
        named = {"failures": "failed", "errors": "error", "skipped": "skipped"}
        named |= {"expected failures": "xfailed", "unexpected successes": "xpassed"}
        counts = {named[name]: int(n) for name, n in re.findall(r"(\w[\w ]*)=(\d+)", verdict) if name in named}
        self.open().seconds = float(seconds)
        self.close(True, counts | {"passed": max(0, int(ran) - sum(counts.values()))})


class GoogleTestReader(LineReader):
    framework = "googletest"
    lines = {
        "start": (r"\[ RUN      \]", r"\[ RUN      \] (\S+)"),
        "result": (r"\[ +(OK|FAILED|SKIPPED) +\]", r"\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+\.[^\s,]+).* \((\d+) ms\)"),
        "recap": (r"\[  FAILED  \] [^\d]", r"^\[  FAILED  \] ([^\s,]+\.[^\s,]+)(?:, where .*[^)])?$"),
        "summary": (r"\[==========\] \d", r"\[==========\] \d+ tests? from .* ran\."),
    }
    outcomes = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}

    def result(self, word: str, test_id: str, milliseconds: str) -> None:
        message = ""
        if word == "FAILED" and self.running:
            printed = list(self.log.before(min(200, self.log.number - self.running[1] - 1)))[::-1]
            at = next((n for n, line in enumerate(printed) if line.endswith("Failure")), None)
            message = "" if at is None else " ".join(line.strip() for line in printed[at + 1 : at + 4])
        self.record(test_id, self.outcomes[word], int(milliseconds) / 1000, message)

    def recap(self, test_id: str) -> None:
        """Under --gtest_brief, or in a trimmed log, the closing list may be the only word of a failure."""
        last = next((s for s in reversed(self.sessions.found) if s.framework == self.framework), None)
        if not (last and any(test.id == test_id for test in last.tests)):
            self.record(test_id, Outcome.FAILED)

    def summary(self) -> None:
        self.close(True)


class CTestReader(LineReader):
    framework = "ctest"
    lines = {
        "started": (r" Start +\d+: ", r"^ +Start +\d+: (.+)"),
        "result": (r"\d Test +#\d", r"^ *\d+/\d+ Test +#\d+: (.+?) \.* *(?:\*\*\*)?([A-Z][\w :()]*?) +([\d.]+) sec"),
        "summary": (r"% tests passed", r"^\d+% tests passed"),
    }

    def started(self, name: str) -> None:
        self.start(name)

    def result(self, name: str, word: str, seconds: str) -> None:
        skipped = word in ("Skipped", "Not Run (Disabled)")
        outcome = Outcome.PASSED if word == "Passed" else Outcome.SKIPPED if skipped else Outcome.FAILED
        retried = name in self.tests and self.tests[name].outcome in FAILING  # --repeat until-pass
        self.record(name, outcome, float(seconds), f"Test failed: {word}").retries += retried

    def summary(self) -> None:
        self.running = None
        self.close(True)


class GoReader(LineReader):
    framework = "go"
    lines = {
        "start": (r"^=== RUN ", r"^=== RUN +(\S+)"),
        "result": (r"--- (PASS|FAIL|SKIP): ", r"^ *--- (PASS|FAIL|SKIP): (\S+) \(([\d.]+)s\)"),
        "package": (r"^(ok  |FAIL)\t", r"^(?:ok  |FAIL)\t(\S+)\t"),
    }
    outcomes = {"PASS": Outcome.PASSED, "FAIL": Outcome.FAILED, "SKIP": Outcome.SKIPPED}

    def result(self, word: str, name: str, seconds: str) -> None:
        message = ""
        if word == "FAIL":  # the message follows the result, except under -v
            nearby = [*self.log.before(1), *self.log.after(4)]
            message = next((line.strip() for line in nearby if re.search(r"_test\.go:\d+: ", line)), "")
        self.record(name, self.outcomes[word], float(seconds), message)

    def package(self, name: str) -> None:
        if self.running:  # a panic ended the package
            self.record(self.running[0], Outcome.FAILED)
        for test in self.tests.values():
            test.id = f"{name}::{test.id}"
        self.close(True)


class CargoReader(LineReader):
    framework = "cargo"
    lines = {
        "result": (r"\.\.\. (ok|FAILED|ignored)", r"^test (.+?) \.\.\. (ok|FAILED|ignored)"),
        "panic": (r"panicked at ", r"^thread '(.+?)'.* panicked at "),
        "summary": (r"^test result: ", r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored"),
        "nextest": (r"(PASS|FAIL) \[ +\d", r"^ +(TRY \d+ )?(PASS|FAIL) \[ *([\d.]+)s\] (?:\([^)]*\) )?(\S+) (\S+)"),
        "nextest_summary": (r" Summary \[ *\d", r"^ +Summary \["),
    }
    outcomes = {"ok": Outcome.PASSED, "PASS": Outcome.PASSED, "ignored": Outcome.SKIPPED}
    recapping = False  # nextest lists the failures again after its summary

    def result(self, name: str, word: str) -> None:
        self.record(name, self.outcomes.get(word, Outcome.FAILED))

    def panic(self, name: str) -> None:
        if (test := self.tests.get(name)) and test.outcome in FAILING:
            test.error = self.error(name, [], self.first_line_after(r"\S", 2))

    def summary(self, passed: str, failed: str, ignored: str) -> None:
        self.open()
        self.close(True, {"passed": int(passed), "failed": int(failed), "skipped": int(ignored)})

    def nextest(self, tried: str | None, word: str, seconds: str, binary: str, name: str) -> None:
        if word == "PASS" or not self.recapping:
            self.recapping = False
            test = self.record(f"{binary}::{name}", self.outcomes.get(word, Outcome.FAILED), float(seconds))
            test.retries = int(tried.split()[1]) - 1 if tried else 0

    def nextest_summary(self) -> None:
        self.recapping = True
        self.close(True)


class ConfiguredReader(RunnerReader):
    """Test lines that a user's rules describe. They have no summary, so their session is never complete."""

    framework = "rules"

    def __init__(self, sessions: Sessions, rules: Rules) -> None:
        super().__init__(sessions)
        self.triggers = [(rule.pattern, partial(self._read, rule)) for rule in rules.test]

    def _read(self, rule: TestRule, text: str) -> None:
        if (match := rule.search(text)) and (test_id := match["id"]):
            retried = test_id in self.tests and self.tests[test_id].outcome in FAILING
            self.record(test_id, rule.outcome, message=text.strip()).retries += retried
