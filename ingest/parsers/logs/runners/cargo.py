"""`cargo test`. Each test program is a session."""

from itertools import takewhile

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.lines import Groups, Line, on, until
from ingest.parsers.logs.runners.rust import rust_message
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

_OUTCOMES = {"ok": Outcome.PASSED, "FAILED": Outcome.FAILED, "ignored": Outcome.SKIPPED}
_END_OF_OUTPUT = Pattern(r"^---- .* ----$|^(?:failures|successes):$")
_PANIC_LINES = 20


def _plain_pass(text: str) -> Groups | None:
    words = text.split(" ")
    if words[0] == "test" and words[2:] == ["...", "ok"] and words[1]:
        return words[1], "ok"
    return None


class CargoReader(LineReader):
    framework = "cargo"

    def reset(self) -> None:
        self.panics: dict[str, list[Line]] = {}  # by thread, which is named after its test

    @on(r"running \d+ tests?$", r"running \d+ tests?$")
    def start_of_program(self) -> None:
        self.begin()

    @on(
        r"\.\.\. (ok|FAILED|ignored)",
        r"test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (ok|FAILED|ignored)",
        shortcut=_plain_pass,
    )
    def result(self, name: str, word: str) -> None:
        if not self._inside_nextest():
            self.record(name, _OUTCOMES[word])

    @on(r"panicked at ", r"(thread '(.+?)'.* panicked at .*)")
    def panic(self, text: str, thread: str) -> None:
        """Under --nocapture this comes before the result, and the test may yet pass."""
        if thread not in self.panics and not self._inside_nextest():
            self.panics[thread] = [Line(self.log.number, text), *self.following(_PANIC_LINES)]

    @on(r" stdout ----$", r"---- (.+) stdout ----$")
    def captured_output(self, name: str) -> None:
        printed = list(until(_END_OF_OUTPUT, self.following()))
        if self.has_failed(name):
            self.explain(self.tests[name], rust_message(printed), printed)
        elif name not in self.tests:  # --quiet has named no test yet
            self.panics[name] = printed

    @on(r"test result: ", r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored")
    def summary(self, passed: str, failed: str, ignored: str) -> None:
        if self._inside_nextest():
            return

        self.open()
        for name in self._listed_failures(int(failed)):
            self.record(name, Outcome.FAILED)
        self.totals = {"passed": int(passed), "failed": int(failed), "skipped": int(ignored)}
        self.finish()

    def _listed_failures(self, count: int) -> list[str]:
        """The list that stands above the summary, after a blank line."""
        above = list(self.preceding(count + 2))
        if not count or not above or above[-1].text != "failures:":
            return []
        listed = takewhile(lambda line: line.indent > 0, above[1:])
        return sorted(line.text.strip() for line in listed)

    def _inside_nextest(self) -> bool:
        """nextest runs each test in a program of its own, and shows what that printed."""
        nextest = self.streams[self.stream].get("nextest")
        return bool(nextest and nextest.session)

    def close(self, complete: bool = False, counts: dict[str, int] | None = None) -> None:
        for name, printed in self.panics.items():
            if self.has_failed(name) and not self.tests[name].error:
                self.explain(self.tests[name], rust_message(printed), printed)
        super().close(complete, counts)
