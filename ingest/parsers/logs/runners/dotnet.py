"""`dotnet test`, which prints the results of xUnit, NUnit and MSTest alike."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.lines import on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

_END_OF_MESSAGE = Pattern(r"^  (?:Stack Trace:|Standard \w+ Messages:|(?:Failed|Passed|Skipped) )|^(?:Failed|Passed)!")
_COUNT = Pattern(r"(Failed|Passed|Skipped): +(\d{1,9})")
_TOTAL_LINES = 3


class DotnetReader(LineReader):
    framework = "dotnet"

    @on(r"  Failed .*s\]", r"  Failed (.+) \[[<\d][\w ]*s\]$")
    def failure(self, name: str) -> None:
        test = self.record(name, Outcome.FAILED)
        if self.next_text().strip() == "Error Message:":
            _heading, *below = self.following()
            self.explain(test, list(until(_END_OF_MESSAGE, below)), below)

    @on(r"ed! +- Failed: ", r"(?:Failed|Passed|Skipped)! +- (Failed: .*)")
    def summary(self, counts: str) -> None:
        self._add_totals(counts)

    @on(r"Total tests: \d", r"Total tests: \d+$")
    def verbose_summary(self) -> None:
        if self.previous_text().startswith("Test Run "):
            self._add_totals(" ".join(line.text for line in self.following(_TOTAL_LINES)))

    def _add_totals(self, counts: str) -> None:
        """Projects are tested side by side, so a session lasts until the totals cover the failures that it names."""
        self.open()
        totals = self.totals or {"failed": 0, "passed": 0, "skipped": 0}
        for count in _COUNT.finditer(counts):
            totals[count[1].lower()] += int(count[2])

        self.totals = totals
        if totals["failed"] >= len(self.tests):
            self.finish()
