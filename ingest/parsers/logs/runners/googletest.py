"""GoogleTest."""

from ingest.parsers.logs.runners.base import FAILURE_LINES, MESSAGE_LINES, LineReader, stated_error
from ingest.parsers.logs.runners.lines import Groups, Line, on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Error, Outcome

_OUTCOMES = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
_MAX_DIGITS = 12
_NAME = r"([^\s,]+\.[^\s,]+)"
_STATUS = Pattern(r"\[ +(?:RUN|OK|FAILED|SKIPPED) +\]|\[[=-]{10}\]")
_PLACE_OF_FAILURE = Pattern(r": Failure$")
_PLACE_IN_REPORT = Pattern(r"^(?:\S+\.\w+:\d+|unknown file)$")
_END_OF_MESSAGE = Pattern(r": Failure$|^$|^Stack trace:")
_END_OF_SUMMARY = Pattern(r"^(?:$|[^\[]|\[=|\[-|\[ RUN )")
_SUMMARY_LINES = 2000  # it lists every skipped test before the failed ones
_LISTED_FAILURE = Pattern(rf"^\[  FAILED  \] {_NAME}(?:, where |$)")
_TOTAL = Pattern(r"^\[  (PASSED|SKIPPED|FAILED) +\] (\d{1,9}) tests?\b")


def _plain_start(text: str) -> Groups | None:
    status, _, name = text.partition("] ")
    return (name,) if status == "[ RUN      " and name and " " not in name else None


def _plain_pass(text: str) -> Groups | None:
    status, _, rest = text.partition("] ")
    name, _, rest = rest.partition(" (")
    milliseconds = rest.removesuffix(" ms)")
    is_number = milliseconds.isdecimal() and len(milliseconds) <= _MAX_DIGITS
    if status == "[       OK " and "." in name and " " not in name and is_number:
        return "OK", name, milliseconds
    return None


class GoogleTestReader(LineReader):
    """A test's own output need not end its line, so a status may follow any text."""

    framework = "googletest"

    @on(r"\[==========\] Running", r"\[==========\] Running \d+ tests? from")
    def start_of_run(self) -> None:
        """Ranks that share a stream each print this, before any of their tests."""
        if self.tests or self.running:
            self.begin()

    @on(r"\[ RUN      \]", r"\[ RUN      \] (\S+)", mid_line=True, shortcut=_plain_start)
    def start_of_test(self, test_id: str) -> None:
        self.start(test_id)

    @on(
        r"\[ +(OK|FAILED|SKIPPED) +\]",
        rf"\[ +(OK|FAILED|SKIPPED) +\] {_NAME}.* \((\d{{1,{_MAX_DIGITS}}}) ms\)",
        mid_line=True,
        shortcut=_plain_pass,
    )
    def result(self, word: str, test_id: str, milliseconds: str) -> None:
        test = self.record(test_id, _OUTCOMES[word], int(milliseconds) / 1000)
        if test.outcome != Outcome.FAILED:
            return

        printed = self._printed_since_failure()
        message = list(until(_END_OF_MESSAGE, printed[1:]))
        if not test.error or not _is_uncaught_exception(message):
            self.explain(test, message, printed)

    @on(r"\[  FAILED  \] [^\d]", rf"\[  FAILED  \] {_NAME}(?:, where .*[^)])?$")
    def recap(self, test_id: str) -> None:
        """The closing list, in a log that has lost the summary above it."""
        latest = self.latest_session
        if self.session or not latest or not latest.counts.get("failed"):
            self.record(test_id, Outcome.FAILED)

    @on(r"\[==========\] \d", r"\[==========\] \d+ tests? from .* ran\.", mid_line=True)
    def summary(self) -> None:
        """Under --gtest_brief, or in a trimmed log, the totals count tests that no line has named."""
        stated: dict[str, int] = {}
        for line in until(_END_OF_SUMMARY, self.following(_SUMMARY_LINES)):
            if total := _TOTAL.search(line.text):
                stated[total[1].lower()] = int(total[2])
            elif failure := _LISTED_FAILURE.search(line.text):
                test = self.record(failure[1], Outcome.FAILED)
                if test.line == self.log.number:  # so no earlier line has named it
                    test.line = line.number

        if any(stated.values()):
            self.open()
        if self.session:
            named = {outcome.value: self.count_named(outcome) for outcome in _OUTCOMES.values()}
            self.totals = named | stated
            self.finish()

    def _printed_since_failure(self) -> list[Line]:
        """From the first `file:line: Failure` of the test that has just ended."""
        printed = list(until(_STATUS, self.preceding(FAILURE_LINES)))
        printed.reverse()
        for index, line in enumerate(printed):
            if _PLACE_OF_FAILURE.search(line.text):
                return printed[index:]
        return []


def _is_uncaught_exception(message: list[Line]) -> bool:
    """What the test logged as it threw says more than GoogleTest's wrapping of it."""
    return bool(message) and "C++ exception" in message[0].text


def error_in_report(failure: str, test_id: str) -> Error | None:
    """In GoogleTest's XML a failure begins with its place alone, and goes on as it does in the log."""
    texts = failure.split("\n", FAILURE_LINES)[:FAILURE_LINES]
    if not _PLACE_IN_REPORT.search(texts[0].strip()):
        return None

    printed = [Line(number, text.rstrip()) for number, text in enumerate(texts, 1)]
    message = list(until(_END_OF_MESSAGE, printed[1:]))[:MESSAGE_LINES]
    return stated_error(test_id, message, printed) if message else None
