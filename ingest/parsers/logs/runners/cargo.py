"""`cargo test`."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.types import FAILING, Outcome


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
