"""Vitest."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.javascript import EXTENSION, javascript_id, javascript_message
from ingest.parsers.logs.runners.lines import Line, counts_in, on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome, TestResult

# A project's name may stand before the file, and a position after it.
_FILE = rf"(?:[^>]*? )??(\S+{EXTENSION})(?::\d+:\d+)?"
_FIGURES = Pattern(r"(?: \d+ms| \((?:retry|repeat) x\d+\)| \d+ MB heap used)+$")
_MILLISECONDS = Pattern(r" (\d{1,12})ms")
_RETRIES = Pattern(r"\(retry x(\d{1,9})\)")
_FAILURE = Pattern(r"^ FAIL  ")
_END_OF_FAILURE = Pattern(r"^⎯|^ FAIL  |^ Test Files ")


class VitestReader(LineReader):
    """It writes its failures and its totals to different pipes, so that either may come first."""

    framework = "vitest"

    def reset(self) -> None:
        self.listed_file = ""
        self.in_failed_suites = False
        self.sharing_an_error: list[TestResult] = []
        self.explained: set[str] = set()
        self.crossed_out: dict[str, Line] = {}  # failures as they happen, with their messages

    @on(r" RUN  v\d", r" RUN  v\d")
    def start_of_run(self) -> None:
        self.begin()

    @on(r"❯ [^\n]* \(\d+ tests?", rf" ❯ {_FILE} \(\d+ tests?")
    def start_of_failed_file(self, path: str) -> None:
        self.listed_file = path

    @on(r"   × ", r"   × (.+)")
    def failure_under_file(self, rest: str) -> None:
        if self.listed_file:
            self._result("×", self.listed_file, rest)

    @on(rf" (✓|×|↓) [^\n]*{EXTENSION}[\d:]* > ", rf" (✓|×|↓) {_FILE} > (.+)")
    def verbose_result(self, sign: str, path: str, rest: str) -> None:
        self._result(sign, path, rest)

    @on(r"⎯ Failed (Suites|Tests) \d", r"⎯+ Failed (Suites|Tests) \d")
    def start_of_failures(self, kind: str) -> None:
        self.in_failed_suites = kind == "Suites"

    @on(r" FAIL  ", rf" FAIL  {_FILE}(?: > (.+)| \[ .+ \])$")
    def failure(self, path: str, title: str) -> None:
        outcome = Outcome.ERROR if self.in_failed_suites or not title else Outcome.FAILED
        test = self.record(javascript_id(path, title) if title else path, outcome)
        if test.id not in self.explained:
            self.explained.add(test.id)
            self.sharing_an_error.append(test)
        if _FAILURE.search(self.next_text()):
            return

        printed = list(until(_END_OF_FAILURE, self.following()))
        for test in self.sharing_an_error:
            self.explain(test, javascript_message(printed), printed)
        self.sharing_an_error = []

    @on(r"  Tests  (\d|no tests)", r" +Tests  (\d+ [a-z].* \(\d+\)|no tests)$")
    def summary(self, verdicts: str) -> None:
        if self.totals is not None:
            self.finish()

        self.open()
        counts = counts_in(verdicts)
        self.totals = {
            "passed": counts.get("passed", 0),
            "failed": counts.get("failed", 0),
            "skipped": counts.get("skipped", 0) + counts.get("todo", 0),
            "xfailed": counts.get("expected", 0),
        }

    def _result(self, sign: str, path: str, rest: str) -> None:
        title = _FIGURES.sub("", rest)
        figures = rest[len(title) :]
        test_id = javascript_id(path, title)
        if sign == "×":
            self._cross_out(test_id)
            return
        if self.has_failed(test_id):  # in another project
            return

        test = self.record(test_id, Outcome.PASSED if sign == "✓" else Outcome.SKIPPED)
        if milliseconds := _MILLISECONDS.search(figures):
            test.seconds = int(milliseconds[1]) / 1000
        if retries := _RETRIES.search(figures):
            test.retries = int(retries[1])

    def _cross_out(self, test_id: str) -> None:
        self.open()
        message = Line(self.log.number, "")
        below = next(self.following(), message)
        if below.text.lstrip().startswith("→ "):
            message = Line(below.number, below.text.lstrip().removeprefix("→ "))
        self.crossed_out[test_id] = message

    def finish(self) -> None:
        if self.totals is not None:
            self.totals["error"] = self.count_named(Outcome.ERROR)
        super().finish()

    def end_of_step(self, interrupted: bool) -> None:
        """A run that was cut short has not listed its failures."""
        if not self.explained:
            for test_id, message in self.crossed_out.items():
                test = self.record(test_id, Outcome.FAILED)
                test.line = message.number
                self.explain(test, [message])
        super().end_of_step(interrupted)
