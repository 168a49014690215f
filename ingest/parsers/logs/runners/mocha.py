"""Mocha. Its reporters differ in how they show progress, but all end with totals and then numbered failures."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.javascript import javascript_id, javascript_message
from ingest.parsers.logs.runners.lines import Line, counts_in, on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

_TOTAL = Pattern(r"^  \d+ (?:pending|failing)$")
_TOTAL_LINES = 10  # they follow directly, but other processes may print in between
_END_OF_FAILURE = Pattern(r"^  \d+\)(?: |$)")
_HOOK = Pattern(r'^"(?:before|after) (?:all|each)" hook')
_TITLE_INDENT = 7  # of a title's further lines; the message is indented less


class MochaReader(LineReader):
    framework = "mocha"

    def reset(self) -> None:
        self.failing = 0
        self.listed = 0

    @on(r"\d passing \(\d", r"  (\d{1,9}) passing \(\d+(?:ms|s|m|h)\)$")
    def summary(self, passed: str) -> None:
        self.begin()
        self.open()

        counts: dict[str, int] = {}
        for line in self.following(_TOTAL_LINES):
            if not _TOTAL.search(line.text):
                break
            counts |= counts_in(line.text)

        self.failing = counts.get("failing", 0)
        self.totals = {"passed": int(passed), "failed": self.failing, "error": 0, "skipped": counts.get("pending", 0)}
        if not self.failing:
            self.finish()

    @on(r"  \d+\)( |$)", r"  (\d{1,9})\)(?: (.*))?$")
    def failure(self, number: str, first_title: str) -> None:
        if self.totals is None or int(number) != self.listed + 1 or self.listed == self.failing:
            return

        lines = [Line(self.log.number, first_title), *until(_END_OF_FAILURE, self.following())]
        title_length = _title_length(lines)
        if not title_length:
            return

        *suites, title = [line.text.strip() for line in lines[:title_length] if line.text]
        outcome = Outcome.FAILED
        if _HOOK.search(title):
            outcome = Outcome.ERROR
            self.totals["failed"] -= 1
            self.totals["error"] += 1

        self.listed += 1
        test = self.record(javascript_id(" ".join(suites), title.removesuffix(":")), outcome)
        printed = lines[title_length:]
        self.explain(test, javascript_message(printed), printed)


def _title_length(lines: list[Line]) -> int:
    """A title has a line for each suite and one for the test, which ends in a colon. A suite's name may too."""
    for length, line in enumerate(lines[:-1], 1):
        if line.text.endswith(":") and lines[length].indent < _TITLE_INDENT:
            return length
    return 0
