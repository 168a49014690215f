"""CTest."""

from ingest.parsers.logs.runners.lines import Line, Stream, on
from ingest.parsers.logs.runners.wrapper import Mark, Output, WrapperReader
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category, Outcome

_SKIPPED = ("Skipped", "Not Run (Disabled)")
_CRASH = Pattern(r"Exception|aborted|killed")
# The lines with which CTest and GoogleTest open a program's output say nothing of how it ended.
_PREAMBLE = Pattern(r"^\[ RUN +\]|^Test timeout computed")


class CTestReader(WrapperReader):
    """--verbose prints a program's output before its result, behind its number. --output-on-failure prints it after."""

    framework = "ctest"

    def reset(self) -> None:
        self.started: dict[str, Mark] = {}
        self.statuses: dict[str, str] = {}
        self.failed_outputs: dict[str, Output] = {}
        self.just_failed: Mark | None = None
        self.verbose = False

    @on(r" Start +\d+: ", r" +Start +\d+: (.+)")
    def start_of_program(self, name: str) -> None:
        self._read_output_on_failure()
        self.open()
        self.started[name] = self.mark(name)

    @on(r" Test +#\d", r" *(?:\d+/\d+)? Test +#(\d+): (.+?) \.* *(?:\*\*\*)?([A-Z].*?) +(\d+\.\d+) sec")
    def result(self, number: str, name: str, status: str, seconds: str) -> None:
        self._read_output_on_failure()
        retried = self.has_failed(name)  # --repeat until-pass
        test = self.record(name, _outcome(status), float(seconds))
        if retried:
            test.retries += 1

        start = self.started.pop(name, None) or self.mark(name)
        stream = Stream(self.stream.docker_step, f"{self.stream.label}{number}: ")
        if test.outcome == Outcome.FAILED:
            self.statuses[name] = status
            self._read_verbose_output(start, stream)
            return

        self.output_since(start, stream, None)
        if name in self.failed_outputs:
            self.heal(self.failed_outputs.pop(name))

    @on(r"% tests passed", r"\d+% tests passed")
    def summary(self) -> None:
        self._read_output_on_failure()
        self.finish()

    def _read_verbose_output(self, start: Mark, stream: Stream) -> None:
        last_line = self.last_line_since(start, stream)
        self._explain(start.name, self.output_since(start, stream, _unless_preamble(last_line)))
        self.verbose = last_line is not None
        self.just_failed = self.mark(start.name)

    def _read_output_on_failure(self) -> None:
        mark = self.just_failed
        self.just_failed = None
        if mark is None:
            return

        last_line = self.last_line_since(mark, self.stream)
        output = self.output_since(mark, self.stream, _unless_preamble(last_line))
        if self.verbose:  # with both options, the output is printed twice
            self.drop_sessions(mark, output.sessions)
        elif last_line:
            self._explain(mark.name, output)

    def _explain(self, name: str, output: Output) -> None:
        self.failed_outputs[name] = output
        if test := self.tests.get(name):
            status = self.statuses[name]
            if "SegFault" in status:  # unlike an abort, it comes without last words
                output.last_line = None
            words = " ".join(status.replace("***Exception:", "").split())
            self.explain_program(test, output, words, _category(status))

    def end_of_step(self, interrupted: bool) -> None:
        for name in self.started:
            self.record(name, Outcome.FAILED).interrupted = interrupted
        super().end_of_step(interrupted)


def _unless_preamble(line: Line | None) -> Line | None:
    return None if line and _PREAMBLE.search(line.text) else line


def _outcome(status: str) -> Outcome:
    if status == "Passed":
        return Outcome.PASSED
    return Outcome.SKIPPED if status in _SKIPPED else Outcome.FAILED


def _category(status: str) -> Category:
    if status.startswith("Timeout"):
        return Category.TIMEOUT
    return Category.CRASH if _CRASH.search(status) else Category.TEST
