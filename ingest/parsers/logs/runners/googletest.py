"""GoogleTest."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.types import Outcome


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
