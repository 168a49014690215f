"""PHPUnit."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.lines import on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

_OUTCOMES = {"error": Outcome.ERROR, "failure": Outcome.FAILED}
_END_OF_MESSAGE = Pattern(r"^$|^--- Expected")
_COUNT = Pattern(r"(\w+): (\d{1,9})")


class PHPUnitReader(LineReader):
    framework = "phpunit"

    def reset(self) -> None:
        self.listing: Outcome | None = None  # risky and skipped tests are listed in the same way

    @on(r"There (was|were) \d|\d tests? triggered \d", r"(?:There (?:was|were)|\d+ tests? triggered) \d+ (.*?)s?:$")
    def start_of_list(self, what: str) -> None:
        self.listing = _OUTCOMES.get(what)

    @on(r"(^| )\d+\) [\w\\]+::\w", r"\d+\) ([\w\\]+)::(\w+(?: with data set (?:#\d+|\x22.*?\x22))?)")
    def failure(self, owner: str, name: str) -> None:
        if self.listing:
            dotted_owner = owner.replace("\\", ".")  # as in its JUnit report
            test = self.record(f"{dotted_owner}::{name}", self.listing)
            self.explain(test, list(until(_END_OF_MESSAGE, self.following())))

    @on(
        r"Tests: \d+, Assertions: |OK \(\d+ tests?, \d+ assert",
        r"(?:Tests: |OK \()(\d{1,9})(?:, Assertions: | tests?, \d+ assert)(.*)",
    )
    def summary(self, tests: str, rest: str) -> None:
        stated = {count[1]: int(count[2]) for count in _COUNT.finditer(rest)}
        counts = {
            "failed": stated.get("Failures", 0),
            "error": stated.get("Errors", 0),
            "skipped": stated.get("Skipped", 0) + stated.get("Incomplete", 0),
        }
        self.open()
        self.totals = counts | {"passed": max(0, int(tests) - sum(counts.values()))}
        self.finish()
