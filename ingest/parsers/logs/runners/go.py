"""`go test`."""

import re

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.types import Outcome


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
