"""`go test`. Each package is a session."""

from itertools import takewhile

from ingest.parsers.logs.runners.base import MESSAGE_LINES, LineReader
from ingest.parsers.logs.runners.lines import Groups, Line, first_match, is_decimal, non_blank, on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category, Outcome, TestResult

_OUTCOMES = {"PASS": Outcome.PASSED, "FAIL": Outcome.FAILED, "SKIP": Outcome.SKIPPED}
_RESULT = Pattern(r"^ *--- (?:PASS|FAIL|SKIP): ")
_FAILURE = Pattern(r"^ *--- FAIL: (\S+)")
_TURN = Pattern(r"^=== (?:RUN|CONT|NAME) +(\S+)")  # under -v, what follows is this test's
_LOGGED = Pattern(r"^\s+\w[\w.-]*\.go:\d+:")
_COMPLAINT = Pattern(r"(?i)\b(?:want|got|expect|error|fail|mismatch|panic)")
_TESTIFY_ERROR = Pattern(r"^\s+Error: +\t")
_TESTIFY_MESSAGE = Pattern(r"^\s+Messages: +\t")
_END_OF_MESSAGE = Pattern(r"^\s+\w[\w.-]*\.go:\d+:|^\s+(?:Test|Messages): +\t|^\S")
_END_OF_PACKAGE = Pattern(r"^FAIL\t")
_LISTED_AS_RUNNING = Pattern(r"^\t+(Test\S*) \(\d")
_TEST_FRAME = Pattern(r"^\S+?\.(Test\w+)[.(]")
_STACK_LINES = 500  # a timeout prints the stack of every goroutine


def _plain_start(text: str) -> Groups | None:
    words = text.split()
    return (words[2],) if text.startswith("=== RUN ") and len(words) == 3 else None


def _plain_pass(text: str) -> Groups | None:
    indent, _, rest = text.partition("--- PASS: ")
    name, _, rest = rest.partition(" (")
    seconds = rest.removesuffix("s)")
    if not indent.strip(" ") and name and " " not in name and is_decimal(seconds):
        return indent, "PASS", name, seconds
    return None


def _plain_package(text: str) -> Groups | None:
    fields = text.split("\t")
    return ("ok  ", fields[1]) if len(fields) > 2 and fields[0] == "ok  " and fields[1] else None


class GoReader(LineReader):
    framework = "go"

    def reset(self) -> None:
        self.unfinished: dict[str, int] = {}  # the line at which each started
        self.panic: Line | None = None
        self.panicked: list[str] = []

    @on(r"=== RUN ", r"=== RUN +(\S+)", shortcut=_plain_start)
    def start_of_test(self, name: str) -> None:
        self.start(name)
        self.unfinished[name] = self.log.number

    @on(r"--- (PASS|FAIL|SKIP): ", r"( *)--- (PASS|FAIL|SKIP): (\S+) \((\d+\.\d+)s\)", shortcut=_plain_pass)
    def result(self, indent: str, word: str, name: str, seconds: str) -> None:
        start_line = self.unfinished.pop(name, None)
        if self.has_failed(name):  # -count repeats a test, and one failure fails it
            self.running = None
            return

        test = self.record(name, _OUTCOMES[word], float(seconds))
        if test.outcome == Outcome.FAILED:
            printed = self._printed_below(len(indent)) or self._printed_above(name, start_line)
            self.explain(test, _message(printed), printed)

    @on(r"(panic|fatal error): ", r"((?:panic|fatal error): .*?)(?: \[recovered.*\])?$")
    def start_of_panic(self, text: str) -> None:
        """Any Go program may panic, so this fails no test until the package's own verdict follows."""
        if names := self._tests_in_panic():
            self.panic = Line(self.log.number, text)
            self.panicked = names

    @on(r"(ok  |FAIL)\t", r"(ok  |FAIL)\t(\S+)\t", shortcut=_plain_package)
    def end_of_package(self, verdict: str, package: str) -> None:
        if verdict == "FAIL":
            self._fail_unfinished()
        self._explain_parents()

        for test in self.tests.values():
            test.id = f"{package}::{test.id}"
        self.finish()

    def _printed_below(self, indent: int) -> list[Line]:
        """Without -v, a test's output is indented under its result."""
        return list(takewhile(lambda line: line.indent > indent, until(_RESULT, self.following())))

    def _printed_above(self, name: str, start_line: int | None) -> list[Line]:
        if start_line is None:
            return []

        own: list[Line] = []
        turn: list[Line] = []
        for line in self.preceding(min(_STACK_LINES, self.log.number - start_line)):
            if header := _TURN.search(line.text):
                if header[1] == name:
                    own.extend(turn)
                turn = []
            elif not line.text.lstrip().startswith(("--- ", "=== ")):
                turn.append(line)
        return own[::-1]

    def _tests_in_panic(self) -> list[str]:
        if failure := _FAILURE.search(self.previous_text()):
            return [failure[1]]

        stack = list(until(_END_OF_PACKAGE, self.following(_STACK_LINES)))
        for pattern in (_LISTED_AS_RUNNING, _TEST_FRAME):
            if names := _names(pattern, stack):
                return names
        return [self.running[0]] if self.running else []

    def _fail_unfinished(self) -> None:
        """A panic, a timeout or an exit ended the package before its last tests had a result."""
        if self.running:
            self.record(self.running[0], Outcome.FAILED)
        if self.panic is None:
            return

        self.open().stopped_early = True
        for name in self.panicked:
            test = self.record(name, Outcome.FAILED)
            self.explain(test, [self.panic])
            if test.error and "test timed out" in self.panic.text:
                test.error.category = Category.TIMEOUT

    def _explain_parents(self) -> None:
        """A test fails with its subtests. Unless it complains itself, what it printed is only its log."""
        failed = [test for test in self.tests.values() if test.outcome == Outcome.FAILED]
        silent = {test.id: test for test in failed if not _complains(test)}
        for test in reversed(failed):  # so that the first subtest has the last word
            parent = silent.get(test.id.rpartition("/")[0])
            if parent and test.error:
                parent.error = test.error


def _complains(test: TestResult) -> bool:
    return test.error is not None and bool(_COMPLAINT.search(test.error.text))


def _names(pattern: Pattern[str], lines: list[Line]) -> list[str]:
    return [match[1] for line in lines if (match := pattern.search(line.text))]


def message_in(output: str) -> str:
    """Of a test whose output a report holds."""
    printed = [Line(number, text) for number, text in enumerate(output.splitlines()[-_STACK_LINES:])]
    own = [line for line in printed if not line.text.lstrip().startswith(("--- ", "=== "))]
    return " ".join(line.text.strip() for line in non_blank(_message(own))[:MESSAGE_LINES])


def _message(printed: list[Line]) -> list[Line]:
    """t.Log and t.Error print alike, so take the first entry that complains, or else the last."""
    logged = [line for line in printed if _LOGGED.search(line.text)]
    first = first_match(_TESTIFY_ERROR, printed) or first_match(_COMPLAINT, logged)
    if first is None and logged:
        first = logged[-1]
    if first is None:
        return []

    rest = printed[printed.index(first) + 1 :]
    message = [first, *until(_END_OF_MESSAGE, rest)]
    if authors_words := first_match(_TESTIFY_MESSAGE, list(until(_LOGGED, rest))):
        message.append(authors_words)
    return message
