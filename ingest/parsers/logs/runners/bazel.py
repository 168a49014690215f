"""`bazel test`, whose tests are targets."""

from ingest.parsers.logs.runners.lines import on
from ingest.parsers.logs.runners.wrapper import Mark, Output, WrapperReader
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category, Outcome

_TARGET = r"((?:@[\w@.~+-]*)?//\S*:[^\s:]+)"
_PASSING = Pattern(r"(\d{1,9}) tests? pass")
_FAILING = Pattern(r"(\d{1,9}) fails? (?:locally|remotely)")
_SKIPPED = Pattern(r"(\d{1,9}) (?:was|were) skipped")
_OUTCOMES = {
    "PASSED": Outcome.PASSED,
    "FLAKY": Outcome.PASSED,
    "FAILED": Outcome.FAILED,
    "TIMEOUT": Outcome.FAILED,
    "SKIPPED": Outcome.SKIPPED,
}


class BazelReader(WrapperReader):
    framework = "bazel"

    def reset(self) -> None:
        self.printing: Mark | None = None
        self.outputs: dict[str, list[Output]] = {}  # one for each shard and try

    @on(r"FAIL: @*[\w.~+-]*//", rf"FAIL: {_TARGET} .*\(see ")
    def failed_try(self, target: str) -> None:
        """The summary has the last word, but a cancelled run prints none."""
        self.record(target, Outcome.FAILED)

    @on(r"= Test output for ", rf"=+ Test output for {_TARGET}(?: \(.*\))?:$")
    def start_of_output(self, target: str) -> None:
        self.open()
        self.printing = self.mark(target)

    @on(r"={80}$", r"={80}$")
    def end_of_output(self) -> None:
        mark = self.printing
        self.printing = None
        if mark is None:
            return

        last_line = self.last_line_since(mark, self.stream)
        self.outputs.setdefault(mark.name, []).append(self.output_since(mark, self.stream, last_line))
        if self.has_failed(mark.name):
            self._explain(mark.name, "FAILED")

    @on(
        r" (PASSED|FAILED|TIMEOUT|FLAKY, failed) in \d|//[^ \n]+  +SKIPPED",
        rf"{_TARGET} +(?:\(.*cached\) )?(PASSED|FAILED|TIMEOUT|FLAKY|SKIPPED)"
        r"(?:(?:, failed)? in (\d{1,9}) out of \d+)?(?: in (\d+\.\d+)s)?$",
    )
    def result(self, target: str, status: str, failed_tries: str, seconds: str) -> None:
        test = self.record(target, _OUTCOMES[status], float(seconds) if seconds else None)
        if status in ("FAILED", "TIMEOUT", "FLAKY"):
            self._explain(target, status)

        if status == "FLAKY":
            test.retries = int(failed_tries or 1)
            for output in self.outputs.pop(target, []):
                self.heal(output)

    @on(r"Executed \d+ out of \d+ test", r"Executed \d+ out of (\d{1,9}) tests?: (.*)")
    def summary(self, total: str, verdicts: str) -> None:
        """A target that did not build is no failed test: the compiler's error is the cause."""
        passed = _sum(_PASSING, verdicts)
        failed = _sum(_FAILING, verdicts)
        self.open().stopped_early = passed + failed < int(total)
        self.totals = {"passed": passed, "failed": failed, "skipped": _sum(_SKIPPED, verdicts)}
        self.finish()

    def _explain(self, target: str, status: str) -> None:
        test = self.tests.get(target)
        if test is None:
            return

        outputs = self.outputs.get(target, [Output()])
        output = next((output for output in outputs if output.error), outputs[-1])
        if status == "TIMEOUT":
            self.explain_program(test, output, "Timeout", Category.TIMEOUT)
        else:
            self.explain_program(test, output, "Failed", Category.TEST)

        if test.error and target not in self.outputs:
            test.error.detail = "Bazel prints a failed test's output only with --test_output=errors."


def _sum(pattern: Pattern[str], text: str) -> int:
    return sum(int(match[1]) for match in pattern.finditer(text))
