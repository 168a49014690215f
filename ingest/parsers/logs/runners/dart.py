"""`dart test` and `flutter test`, which on GitHub put what each test prints in a group of its own."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.lines import Line, counts_in, on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

_END_OF_GROUP = Pattern(r"^##\[(?:end)?group\]")
_FRAME = Pattern(r"^(?:package:|dart:)\S+  |^\S+\.dart \d+:\d+ |^#\d+  |^When the exception was thrown")
_WIDGET_FAILURE = Pattern(r"^The following .* thrown ")
_FILE = Pattern(r"^\S*?((?:integration_)?test/\S+\.dart): ")


class DartReader(LineReader):
    framework = "dart"

    @on(r"group\]❌ ", r"##\[group\]❌ (.+) \(failed(?: after test completion)?\)$")
    def failure(self, name: str) -> None:
        file = _FILE.search(name)
        test_id = f"{file[1]}::{name[file.end() :]}" if file else name
        printed = list(until(_END_OF_GROUP, self.following()))
        self.explain(self.record(test_id, Outcome.FAILED), _message(printed), printed)

    @on(r"(error\]|🎉 )\d+ tests? passed", r"(?:##\[error\]|🎉 )(\d{1,9}) tests? passed((?:, \d+ \w+)*)\.$")
    def summary(self, passed: str, rest: str) -> None:
        stated = counts_in(rest)
        self.open()
        self.totals = {"passed": int(passed), "failed": stated.get("failed", 0), "skipped": stated.get("skipped", 0)}
        self.finish()


def _message(printed: list[Line]) -> list[Line]:
    """The test's own output comes first, and the error just above the stack."""
    above_stack = list(until(_FRAME, printed))
    for index, line in enumerate(above_stack):
        if line.text.startswith("Expected: "):
            return above_stack[index:]
        if _WIDGET_FAILURE.search(line.text):
            return above_stack[index + 1 :]
    return [line for line in above_stack if line.text][-1:]
