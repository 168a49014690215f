"""Python's unittest."""

from itertools import dropwhile

from ingest.parsers.logs.runners.base import FAILURE_LINES, LineReader
from ingest.parsers.logs.runners.lines import Groups, Line, first_match, on, until
from ingest.parsers.logs.sessions import is_unexplained
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import FAILING, Outcome

_OUTCOMES = {
    "ok": Outcome.PASSED,
    "FAIL": Outcome.FAILED,
    "ERROR": Outcome.ERROR,
    "skipped": Outcome.SKIPPED,
    "expected fail": Outcome.XFAILED,
    "unexpected": Outcome.XPASSED,
}
_COUNT_NAMES = {
    "failures": "failed",
    "errors": "error",
    "skipped": "skipped",
    "expected failures": "xfailed",
    "unexpected successes": "xpassed",
}
_FIXTURES = (".setUpClass", ".tearDownClass", ".setUpModule", ".tearDownModule")
_RULER = "=" * 20
_END_OF_EXCEPTION = Pattern(r"^$|^[=-]{20}")
_VERDICT = Pattern(r"^(?:OK|FAILED|NO TESTS)")
_VERDICT_LINES = 4  # it follows the number of tests after a blank line
_COUNT = Pattern(r"(\w[\w ]*)=(\d{1,9})")


def _plain_pass(text: str) -> Groups | None:
    if not text.endswith(") ... ok") or not text.isascii():
        return None

    name, _, owner = text.removesuffix(") ... ok").partition(" (")
    if name.isidentifier() and owner.replace(".", "_").isidentifier():
        return name, owner, "ok"
    return None


class UnittestReader(LineReader):
    framework = "unittest"

    def reset(self) -> None:
        self.explaining = ""  # the test whose traceback is being printed
        self.traceback_line = 0
        self.tracebacks = 0

    @on(
        r"\) \.\.\. ",
        r"(\w+) \(([\w.]+)\) \.\.\. .*?(ok$|FAIL$|ERROR$|skipped|expected fail|unexpected|$)",
        shortcut=_plain_pass,
    )
    def result(self, name: str, owner: str, word: str) -> None:
        test_id = _test_id(name, owner)
        self.start(test_id)
        if word:
            self.record(test_id, _OUTCOMES[word])

    @on(r"(^|[^.] )(ok|FAIL|ERROR)$", r"(ok|FAIL|ERROR)$")
    def result_after_output(self, word: str) -> None:
        if self.running:
            self.record(self.running[0], _OUTCOMES[word])

    @on(r"(FAIL|ERROR): [\w.]+( \(|$)", r"(FAIL|ERROR): ([\w.]+)(?: \(([\w.]+)\).*)?$")
    def start_of_traceback(self, word: str, name: str, owner: str) -> None:
        if not self.previous_text().startswith(_RULER):
            return

        self._end_traceback()
        test = self.record(_test_id(name, owner), _OUTCOMES[word])
        self.explaining = test.id
        self.traceback_line = self.log.number
        self.tracebacks += 1

    @on(r"Ran \d+ tests? in", r"Ran (\d{1,9}) tests? in (\d+(?:\.\d+)?)s")
    def summary(self, ran: str, seconds: str) -> None:
        self._end_traceback()
        verdict = first_match(_VERDICT, self.following(_VERDICT_LINES))
        counts = _counts(verdict.text if verdict else "")

        # Each subtest and fixture that fails is counted as a failure, but not as a test that ran.
        failed_tests = [test for test in self.tests.values() if test.outcome in FAILING]
        failed_runs = [test for test in failed_tests if not test.id.endswith(_FIXTURES)]
        surplus = max(0, self.tracebacks - len(failed_runs))
        passed = int(ran) - sum(counts.values()) + surplus

        self.open().seconds = float(seconds)
        self.totals = counts | {"passed": max(0, passed)}
        self.finish()

    def _end_traceback(self) -> None:
        self.running = None
        test = self.tests.get(self.explaining)
        self.explaining = ""
        if test is None:
            return

        raised = [clue for clue in self.clues.take_since(self.traceback_line) if clue.raised]
        if raised:
            # What the test printed as it ran says more than a report that another process failed.
            if is_unexplained(test.error) or not all(clue.is_wrapper for clue in raised):
                test.error = self.error(test.id, raised)
        else:
            printed = list(self.preceding(min(FAILURE_LINES, self.log.number - self.traceback_line)))[::-1]
            self.explain(test, _exception_in(printed), printed)

    def end_of_step(self, interrupted: bool) -> None:
        if self.explaining:
            self._end_traceback()
        super().end_of_step(interrupted)


def _test_id(name: str, owner: str) -> str:
    """Since Python 3.11 the owner ends with the name."""
    if not owner:
        return name
    return owner if owner.endswith(f".{name}") else f"{owner}.{name}"


def _exception_in(printed: list[Line]) -> list[Line]:
    """Whatever its class is called, it is the first line at the margin after the last frame."""
    frames = [index for index, line in enumerate(printed) if line.text.startswith('  File "')]
    if not frames:
        return []
    return list(until(_END_OF_EXCEPTION, dropwhile(lambda line: line.indent > 0, printed[frames[-1] :])))


def _counts(verdict: str) -> dict[str, int]:
    counts = {}
    for match in _COUNT.finditer(verdict):
        if name := _COUNT_NAMES.get(match[1]):
            counts[name] = int(match[2])
    return counts
