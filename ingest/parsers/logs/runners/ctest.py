"""CTest."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.types import FAILING, Outcome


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
