"""Lines that may be the reason for a failure. They are looked for only where something failed.

`forms` and `wrappers` say what a line is, `finding` applies them to a passage, and `ranking` chooses among the clues.
"""

from bisect import bisect_right

from ingest.parsers.logs.clues.clue import Clue
from ingest.parsers.logs.clues.finding import Finder
from ingest.parsers.logs.clues.forms import Kind
from ingest.parsers.logs.clues.ranking import innermost_of_test
from ingest.parsers.logs.clues.wrappers import is_wrapper
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.rules import Rules
from ingest.parsers.logs.scan import Log
from ingest.parsers.types import Category, Error

__all__ = ["Clue", "Clues", "innermost_of_test", "is_wrapper"]

MAX_DISMISSED_RANGES = 200_000  # past it the oldest half is forgotten

_CAPTURED = b"-- Captured "


class Clues:
    """The clues of one log, and the stretches of it that are already accounted for."""

    def __init__(self, log: Log, rules: Rules, repository: str = "") -> None:
        self.log = log
        self.rules = rules
        self.repository = repository
        self._dismissed_firsts: list[int] = []
        self._dismissed_lasts: list[int] = []

    def finder(self, passage: Passage) -> Finder:
        return Finder(passage, self.rules.cause, self.repository)

    def between(self, first: int, last: int) -> list[Clue]:
        return self.finder(self.log.passage(first, last)).find(0, self.is_dismissed)

    def of_report(self, first: int, last: int) -> Clue | None:
        """The error in pytest's report of a failure. The captured output is long, and is read only if it may matter."""
        report = self.log.passage(first, last)
        captured_at = report.data.find(_CAPTURED)
        if captured_at >= 0 and not self.rules.cause:
            traceback = report.between(first, report.number_at(captured_at))
            clue = innermost_of_test(self.finder(traceback).find(0, self.is_dismissed))
            if clue and clue.marked and not clue.is_wrapper:
                return clue
        return innermost_of_test(self.finder(report).find(0, self.is_dismissed))

    def since(self, line: int) -> list[Clue]:
        """Those from that line up to the current one."""
        return self.between(line, self.log.number)

    def take_since(self, line: int) -> list[Clue]:
        """What a test printed. It is that test's error, or nothing if the test passed, but never the step's."""
        clues = self.since(line)
        self.dismiss(line, self.log.number)
        return clues

    def error_of_message(self, text: str, test_id: str, line: int) -> Error:
        """A test's error of which the log has only one line, quoted in a summary."""
        passage = Passage.of(text.encode(errors="replace") + b"\n", line)
        return self.finder(passage).clue_at(line, Kind.EXCEPTION).error(Category.TEST, test_id)

    def dismiss(self, first: int, last: int) -> None:
        """Say that these lines are no cause of the step's failure. Each call must end no earlier than the last did."""
        firsts = self._dismissed_firsts
        lasts = self._dismissed_lasts
        while lasts and lasts[-1] >= first - 1:
            first = min(first, firsts.pop())
            last = max(last, lasts.pop())

        if len(firsts) >= MAX_DISMISSED_RANGES:
            del firsts[: MAX_DISMISSED_RANGES // 2]
            del lasts[: MAX_DISMISSED_RANGES // 2]

        firsts.append(first)
        lasts.append(last)

    def is_dismissed(self, line: int) -> bool:
        index = bisect_right(self._dismissed_firsts, line) - 1
        return index >= 0 and line <= self._dismissed_lasts[index]
