"""`cargo nextest`."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.lines import Groups, Line, counts_in, is_decimal, non_blank, on, until
from ingest.parsers.logs.runners.rust import rust_message
from ingest.parsers.logs.scan import LineRun
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category, Outcome, TestResult

# After `TRY n`, a status is shortened and a signal loses its `SIG`.
_FAILURES = ("FAIL", "XFAIL", "LEAK-FAIL", "LKFAIL", "FAIL + LEAK", "FL+LK")
_PASSES = ("PASS", "LEAK")
_TIMEOUTS = ("TIMEOUT", "TMT")
_INTERRUPTS = ("SIGINT", "SIGTERM", "INT", "TERM")
_SIGNAL = Pattern(r"^(?:SIG.*|ABORT|ABRT|SEGV|BUS|ILL|FPE|KILL|TRAP|HUP|QUIT|PIPE|ALRM|INT|TERM)$")
_END_OF_OUTPUT = Pattern(r"[A-Za-z\d] \[[ >]*\d+\.\d+s\] |^(?:─{12}|-{12})$|^error: test run failed")
_BOILERPLATE = Pattern(r"(?i)^\W*(?:TRY \d+ )?(?:stdout|stderr|output)\b|^\s*running 1 test|^\s*\(test ")
_QUICK_PASSES = LineRun(r"{start} *PASS \[  [ \d]\d\.\d{3}s\] (?:\( *\d+/\d+\) )?[\w:/-]+ +[\w:]+{end}")


def _plain_pass(text: str) -> Groups | None:
    status, _, rest = text.partition(" [")
    seconds, _, rest = rest.lstrip().partition("s] ")
    if rest.startswith("("):
        rest = rest.partition(") ")[2]

    binary, _, name = rest.partition(" ")
    if status.lstrip() == "PASS" and is_decimal(seconds) and binary and name:
        return "", "PASS", seconds, binary, name.lstrip()
    return None


class NextestReader(LineReader):
    """After its summary it lists the failures again, and under `--failure-output final` explains them only there."""

    framework = "nextest"

    @on(r"Starting \d+ tests? across", r" *Starting \d+ tests? across")
    def start_of_run(self) -> None:
        self.begin()
        self.open()

    @on(
        r"[A-Z] \[[ \d]{4,5}\.\d{3}s\] ",
        r" *(?:TRY (\d{1,9}) )?([A-Z][A-Z +-]*?) \[ *(\d+\.\d{3})s\] (?:\([^)]*\) )?(\S+) +(\S.*)",
        shortcut=_plain_pass,
    )
    def result(self, attempt: str, status: str, seconds: str, binary: str, name: str) -> None:
        passed = status in _PASSES
        if not (passed or status in _TIMEOUTS or status in _FAILURES or _SIGNAL.search(status)):
            return

        test_id = f"{binary}::{name}"
        known = self.tests.get(test_id)
        if self.totals is not None and known and known.outcome == Outcome.PASSED:
            return  # the recap shows a failed try of a test that passed later

        test = self.record(test_id, Outcome.PASSED if passed else Outcome.FAILED, float(seconds))
        test.retries = max(test.retries, int(attempt or 1) - 1)
        test.interrupted = status in _INTERRUPTS
        if not passed:
            self._explain(test, status)
        elif self.totals is None:
            self._read_quick_passes()

    @on(r" Summary \[ *\d", r" *Summary \[ *(\d+\.\d+)s\] \d+(/\d+)? tests? run: (.*)")
    def summary(self, seconds: str, planned: str, verdicts: str) -> None:
        session = self.open()
        session.seconds = float(seconds)
        session.stopped_early = bool(planned)

        counts = counts_in(verdicts)
        failed = counts.get("failed", 0) + counts.get("timed", 0) + counts.get("exec", 0)
        self.totals = {"passed": counts.get("passed", 0), "failed": failed, "skipped": counts.get("skipped", 0)}
        if not failed and not counts.get("flaky"):
            self.finish()

    @on(r"error: test run failed", r"error: test run failed")
    def end_of_run(self) -> None:
        self.begin()

    @on(r"Running (unittests|tests/)|Doc-tests ", r" +(?:Running|Doc-tests) ")
    def start_of_cargo_test(self) -> None:
        if self.totals is not None:
            self.finish()

    def _read_quick_passes(self) -> None:
        passed = Outcome.PASSED
        for number, text in enumerate(self.take_run(_QUICK_PASSES), self.log.number + 1):
            _status, _bracket, timing, *_count, binary, name = text.split()
            test_id = f"{binary}::{name}"
            seconds = float(timing.removesuffix("s]"))
            if test_id in self.tests:
                self.record(test_id, passed, seconds).interrupted = False
            elif self.sessions.has_room_for(passed):
                self.tests[test_id] = TestResult(test_id, passed, 0, seconds, number)

    def _explain(self, test: TestResult, status: str) -> None:
        printed = list(until(_END_OF_OUTPUT, self.following()))
        if message := rust_message(printed):
            self.explain(test, message, printed)
            return

        said = [line for line in non_blank(printed) if not _BOILERPLATE.search(line.text)]
        if test.error and not said:
            return

        if status in _TIMEOUTS:
            self._explain_as(test, Line(self.log.number, "Timeout"), Category.TIMEOUT)
        elif _SIGNAL.search(status):
            self._explain_as(
                test, said[-1] if said else Line(self.log.number, f"Died of signal {status}"), Category.CRASH
            )

    def _explain_as(self, test: TestResult, line: Line, category: Category) -> None:
        self.explain(test, [line])
        if test.error:
            test.error.category = category
