"""Jest."""

from itertools import takewhile
from typing import NamedTuple

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.javascript import EXTENSION, javascript_id, javascript_message
from ingest.parsers.logs.runners.lines import Groups, Line, counts_in, on, until
from ingest.parsers.logs.scan import LineRun
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

_SEPARATOR = " › "
_LOAD_FAILURE = "Test suite failed to run"
_NOTICE = Pattern(r"^(?:Console$|(?:Validation|Deprecation) (?:Warning|Error))")
_END_OF_FAILURE = Pattern(r"^ {0,3}\S")
_END_OF_RETRIES = Pattern(r"^ ?(?:PASS|FAIL|LOGGING RETRY ERRORS) ")
_RETRY = Pattern(r"^ ?RETRY \d+$")
_THROWN = Pattern(r"^    \w*Error\b")
_PASSED_FILES = LineRun(r"{start}PASS [\w./@-]+\.[jt]sx?{end}", leaves_last=True)  # a tree may follow the last

# The tree of tests that --verbose prints under a file. Windows has signs of its own.
_TREE_LINES = 5000
_LEAF = Pattern(r"^ +(✓|√|✕|×|○ skipped|✎ todo) (.*?)(?: \((\d{1,12}) ?ms\))?$")
_OUTCOMES = {"✓": Outcome.PASSED, "√": Outcome.PASSED, "✕": Outcome.FAILED, "×": Outcome.FAILED}
_INDENT = 2


class Retried(NamedTuple):
    title: str
    retries: int
    printed: list[Line]


def _plain_pass(text: str) -> Groups | None:
    verdict, _, path = text.partition(" ")
    if verdict == "PASS" and " " not in path and path.endswith((".js", ".jsx", ".ts", ".tsx")):
        return verdict, path.removeprefix("./")
    return None


class JestReader(LineReader):
    """With many files, it prints every failure a second time before its totals."""

    framework = "jest"

    def reset(self) -> None:
        self.failing_file = ""
        self.explained: set[str] = set()
        self.retried: list[Retried] = []  # printed before the name of their file

    @on(
        rf"(PASS|FAIL) [^\n]*{EXTENSION}( \(|$)",
        rf" ?(PASS|FAIL) +(?:[^>\[]*? )??(?:\./)?(\S+{EXTENSION})(?: \(\d.*\))?$",
        shortcut=_plain_pass,
    )
    def start_of_file(self, verdict: str, path: str) -> None:
        self.open()
        self.failing_file = path if verdict == "FAIL" else ""
        self._record_retries(path)
        if self.next_text().startswith(" " * _INDENT):
            self._read_tree(path)
        if self.failing_file:
            self._read_unmarked_failures()
        else:
            self.take_run(_PASSED_FILES)  # they name no test

    @on(r"Errors thrown in ", r"(?:##\[group\]|::group::)Errors thrown in (\S+)")
    def start_of_file_on_github(self, path: str) -> None:
        self.open()
        self.failing_file = path

    @on(r"  ● ", r"  ● (\S.*)")
    def failure(self, title: str) -> None:
        if self.failing_file and not _NOTICE.search(title):
            self._fail(title, list(until(_END_OF_FAILURE, self.following())))

    @on(r"LOGGING RETRY ERRORS", r" ?LOGGING RETRY ERRORS +(.+)")
    def retries(self, title: str) -> None:
        printed = list(until(_END_OF_RETRIES, self.following()))
        starts = [index for index, line in enumerate(printed) if _RETRY.search(line.text)]
        if starts:
            self.retried.append(Retried(title, len(starts), printed[starts[-1] + 1 :]))

    @on(r"Tests: +\d", r"Tests: +((?:\d+ [a-z]+, )*\d+ total)$")
    def summary(self, verdicts: str) -> None:
        self.open().stopped_early = " of " in self.previous_text()  # --bail: `1 failed, 1 of 9 total`
        counts = counts_in(verdicts)
        self.totals = {
            "passed": counts.get("passed", 0),
            "failed": counts.get("failed", 0),
            "error": self.count_named(Outcome.ERROR),
            "skipped": counts.get("skipped", 0) + counts.get("todo", 0),
        }
        self.finish()

    def _fail(self, title: str, printed: list[Line]) -> None:
        if title == _LOAD_FAILURE:
            test = self.record(self.failing_file, Outcome.ERROR)
        else:
            test = self.record(javascript_id(self.failing_file, title), Outcome.FAILED)

        if test.id not in self.explained:
            self.explained.add(test.id)
            self.explain(test, javascript_message(printed), printed)

    def _record_retries(self, path: str) -> None:
        """Each has passed, unless a failure follows."""
        for retried in self.retried:
            test = self.record(javascript_id(path, retried.title), Outcome.PASSED)
            test.retries = retried.retries
            self.explain(test, javascript_message(retried.printed), retried.printed)
        self.retried = []

    def _read_tree(self, path: str) -> None:
        groups: list[str] = []
        for line in takewhile(_is_in_tree, self.following(_TREE_LINES)):
            del groups[line.indent // _INDENT - 1 :]
            leaf = _LEAF.search(line.text)
            if not leaf:
                groups.append(line.text.strip())
                continue

            sign, title, milliseconds = leaf.groups()
            test_id = javascript_id(path, _SEPARATOR.join([*groups, title]))
            seconds = int(milliseconds) / 1000 if milliseconds else None
            if not self.has_failed(test_id):  # two tests may share a title
                self.record(test_id, _OUTCOMES.get(sign, Outcome.SKIPPED), seconds)

    def _read_unmarked_failures(self) -> None:
        """jest-light-runner prints a bare title, and the error indented under it."""
        title = ""
        printed: list[Line] = []
        for line in self.following():
            if line.text and not line.indent:
                if title and not self._fail_if_thrown(title, printed):
                    return
                title = line.text
                printed = []
            elif title:
                printed.append(line)
            else:
                return
        self._fail_if_thrown(title, printed)

    def _fail_if_thrown(self, title: str, printed: list[Line]) -> bool:
        if not printed or not _THROWN.search(printed[0].text):
            return False
        self._fail(title, printed)
        return True


def _is_in_tree(line: Line) -> bool:
    return line.indent >= _INDENT and not line.text.lstrip().startswith("●")
