"""Where in a log a result stands: in which step and test, from which process, and behind what prefix."""

from collections.abc import Sequence
from functools import lru_cache

from ingest.parsers.logs.benchmarks.results import Results
from ingest.parsers.logs.benchmarks.stable_names import stable_text
from ingest.parsers.logs.causes.steps import LoggedStep, StepReader
from ingest.parsers.logs.causes.stops import RED
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.logs.sessions import RunnerReader
from ingest.parsers.patterns import Pattern, escape

MAX_PREFIX = 300
MAX_SOURCE_LINES = 200  # of a function in a traceback
INDENT = "    "

_PROCESS = Pattern(r"\bpid=\d+|\[(?:rank|default)\d+\]|\[[\d,]+\]<std|^ *\d+: |^#\d+ |^[A-Za-z][\w.-]* +\| ")
# As `set -x`, a diff, pytest's explanation, a comment or source code has it.
_QUOTING = Pattern(r"""^ *(?:[-+>"'`]|E |# )|(?:^| )\++ |["'`] *$|\b(?:echo|printf|grep) |\bprint\(""")
# As grep names the document or the program that a line is from. A logger leaves a space.
_FOUND_IN_FILE = Pattern(r"^[\w./-]+\.(?:(?:mdx?|rst|html|ipynb)[:-]|(?:py|sh|ya?ml|cc|cpp)[:-](?:\d+[:-])?(?:$| {4}))")
_DEFINITION = Pattern(r" +(?:async )?def \w+\(")
_VARYING = Pattern(r"[\d ]*\d|\D")
_TEST_METHOD = Pattern(r"Test Method\] ([\w.]+)$")


class Place:
    def __init__(self, steps: StepReader, runners: Sequence[RunnerReader]) -> None:
        self.log = steps.log
        self._steps = steps
        self._runners = runners
        self._test_method = ""
        self._test_method_step: LoggedStep | None = None
        self._last_indented = 0  # the line that was last asked about
        self._was_source = False

    @property
    def triggers(self) -> list[Trigger]:
        return [(r"\[(CI )?Test Method\] ", self._note_test_method)]

    @property
    def step(self) -> LoggedStep:
        return self._steps.current

    def has_failed(self, step: LoggedStep) -> bool:
        """Known once the log is read. One that marks no steps has only its job's conclusion."""
        return bool(step.ending) or (not step.command and self._steps.context.conclusion in RED)

    def is_quoted(self, prefix: str) -> bool:
        """Whether what follows it on the current line is only being shown, and was not printed by the tool."""
        if prefix.startswith(INDENT) and self._is_in_source():
            return True
        return bool(prefix and (_QUOTING.search(prefix) or _FOUND_IN_FILE.search(prefix)))

    def _is_in_source(self) -> bool:
        """pytest shows a failed test's whole function, indented, with any sample of output that it holds."""
        distance = self.log.number - self._last_indented
        self._last_indented = self.log.number
        for line in self.log.before(min(distance, MAX_SOURCE_LINES)):
            is_definition = bool(_DEFINITION.match(line))
            if is_definition or (line and not line.startswith((INDENT, "> "))):
                self._was_source = is_definition
                break
        return self._was_source

    def test_setting(self) -> dict[str, str]:
        """The test that is printing, without its file, which pytest leaves out above captured output."""
        names = [runner.printing_test for runner in self._runners]
        if self._test_method_step is self.step:
            names.insert(0, self._test_method)

        name, bracket, parameters = next(filter(None, names), "").partition("[")
        if not name:
            return {}
        short_name = name.rpartition(".py::")[2].replace("::", ".")
        return {"test": stable_text(short_name + bracket + parameters)}

    def _note_test_method(self, text: str) -> None:
        """SGLang's tests name themselves so."""
        if match := _TEST_METHOD.search(text):
            self._test_method = match[1]
            self._test_method_step = self.step


class Reader:
    """Reads one kind of tool's output."""

    def __init__(self, place: Place, results: Results) -> None:
        self.place = place
        self.log = place.log
        self.results = results

    @property
    def triggers(self) -> list[Trigger]:
        raise NotImplementedError

    def finish(self) -> None:
        """The log has ended."""


def process_of(text: str) -> str:
    """What a launcher put before the line to say whose it is, if anything."""
    match = _PROCESS.search(text[:MAX_PREFIX])
    return match[0].strip() if match else ""


def is_of_another(text: str, process: str) -> bool:
    """A line that names no process may be anyone's, as when a logger marks only a message's first line."""
    return process_of(text) not in ("", process)


def behind(prefix: str, text: str) -> str | None:
    """The line without a prefix like this one, in which only numbers may differ. None if it has none."""
    if text.startswith(prefix):
        return text[len(prefix) :]
    if len(prefix) > MAX_PREFIX or process_of(text) != process_of(prefix):
        return None

    match = _shape_of(prefix).match(text)
    return text[match.end() :] if match else None


@lru_cache(maxsize=64)
def _shape_of(prefix: str) -> Pattern[str]:
    return Pattern(_VARYING.sub(lambda part: r"[\d ]*\d" if part[0][-1].isdigit() else escape(part[0]), prefix))
