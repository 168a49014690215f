"""Node's own runner, which writes TAP or, since version 23, its `spec` form."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.javascript import javascript_message
from ingest.parsers.logs.runners.lines import Line, on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

_TOTAL = Pattern(r"^[#ℹ] (\w+) (\d{1,9})$")
_TOTAL_LINES = 6
_END_OF_FIELDS = Pattern(r"^ *(?:\.\.\.$|stack: |(?:not )?ok \d)")
_FIELD_AFTER_ERROR = Pattern(r"^ *code: ")
_FAILED_TITLE = Pattern(r"^✖ (.*?)(?: \([\d.]+ms\))?$")
_AT_MARGIN = Pattern(r"^\S")
_BY_ITS_SUBTESTS = "'subtestsFailed'"


class NodeReader(LineReader):
    framework = "node"

    @on(r"not ok \d+ - ", r" *not ok \d+ - (.*)")
    def failure_in_tap(self, title: str) -> None:
        """Many programs write TAP. Only Node's has a `failureType`."""
        if " # TODO" in title or self.next_text().strip() != "---":
            return

        fields = list(until(_END_OF_FIELDS, self.following()))
        kind = next((line.text for line in fields if "failureType: " in line.text), "")
        if kind and not kind.endswith(_BY_ITS_SUBTESTS):
            self.explain(self.record(title, Outcome.FAILED), _error_field(fields), fields)

    @on(r"(#|ℹ) tests \d", r"[#ℹ] tests \d+$")
    def summary(self) -> None:
        totals = [_TOTAL.search(line.text) for line in self.following(_TOTAL_LINES)]
        stated = {total[1]: int(total[2]) for total in totals if total}
        if "cancelled" not in stated:
            return

        if self.totals is not None:
            self.finish()
        self.open()
        self.totals = {
            "passed": stated.get("pass", 0),
            "failed": stated.get("fail", 0) + stated["cancelled"],
            "skipped": stated.get("skipped", 0) + stated.get("todo", 0),
        }
        if self.tests or not self.totals["failed"]:  # otherwise the failures are still to come
            self.finish()

    @on(r"test at \S+:\d+:\d", r"test at \S+:\d+:\d+$")
    def failure_in_spec(self) -> None:
        title = _FAILED_TITLE.search(self.next_text())
        if title:
            _title, *below = self.following()
            printed = list(until(_AT_MARGIN, below))
            self.explain(self.record(title[1], Outcome.FAILED), javascript_message(printed), printed)


def _error_field(fields: list[Line]) -> list[Line]:
    """YAML holds it in quotes on the field's line, or as a block under it."""
    for index, line in enumerate(fields):
        name, _, value = line.text.strip().partition(": ")
        if name == "error" and value.startswith("|"):
            return list(until(_FIELD_AFTER_ERROR, fields[index + 1 :]))
        if name == "error":
            return [line._replace(text=value[1:-1])]
    return []
