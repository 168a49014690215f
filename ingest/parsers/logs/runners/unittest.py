"""Python's unittest."""

import re

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.types import Outcome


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
