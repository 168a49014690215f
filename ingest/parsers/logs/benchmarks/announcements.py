"""What a serving or offline benchmark says of its settings before it runs. Its result repeats few of them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from ingest.parsers.logs.benchmarks.arguments import printed_arguments, settings_of
from ingest.parsers.logs.benchmarks.commands import PROGRAM, Tool, call_in
from ingest.parsers.logs.benchmarks.place import Place, process_of
from ingest.parsers.logs.benchmarks.results import MAX_RESULTS, Figure, Result, Results
from ingest.parsers.logs.benchmarks.scripted import Plan
from ingest.parsers.logs.benchmarks.shell import Script
from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.patterns import Pattern

MAX_ARGUMENTS = 50_000  # bytes; vLLM's line is longer than what readers are given of one
MAX_WAITING = 256

_ARGUMENTS = Pattern(r"(?:Namespace|TrafficArgs)\(")
_LOAD = Pattern(r"(Traffic request rate|Maximum request concurrency): (\S+)$")  # a block's own rows are padded
_LOAD_SETTINGS = {"Traffic request rate": "request_rate", "Maximum request concurrency": "max_concurrency"}


@dataclass(slots=True)
class _Announcement:
    settings: dict[str, str]
    line: int
    step: LoggedStep
    has_begun: bool  # the tool itself has spoken, so this is more than its command
    is_provisional: bool = False  # SGLang prints its arguments again once it has filled in the model


@dataclass(slots=True)
class Run:
    """One call of a tool. Its step's script may yet add to its results' settings."""

    tool: Tool
    step: LoggedStep
    settings: dict[str, str]
    stated: Mapping[str, str]
    is_announced: bool
    results: list[Result] = field(default_factory=list)

    def result(self, line: int, figures: list[Figure]) -> Result:
        self.results.append(Result(self.tool, dict(self.settings), line, figures))
        return self.results[-1]

    def fits(self, settings: Mapping[str, str]) -> bool:
        """Whether they can be its own, by its load."""
        known = [name for name in _LOAD_SETTINGS.values() if name in self.settings or name in self.stated]
        return all(settings[name] == self.settings.get(name) for name in known if name in settings)


class Announcements:
    def __init__(self, place: Place, results: Results) -> None:
        self.place = place
        self.log = place.log
        self.results = results
        self._waiting: dict[tuple[Tool, str], _Announcement] = {}  # by the process too
        self._runs: list[Run] = []

    @property
    def triggers(self) -> list[Trigger]:
        return [
            (r"(Namespace|TrafficArgs)\(", self._arguments),
            (PROGRAM, self._command),
            (r"(Traffic request rate|Maximum request concurrency): [^ ]", self._load),
        ]

    def is_awaited(self, tool: Tool, process: str) -> bool:
        return self._key_of(tool, process) is not None

    def take(self, tool: Tool, process: str, stated: Mapping[str, str]) -> Run:
        """The run whose result is being printed. `stated` are the arguments that the result gives itself."""
        key = self._key_of(tool, process)
        announced = self._waiting.pop(key).settings if key else {}
        run = Run(tool, self.place.step, settings_of(stated), stated, is_announced=False)
        if run.fits(announced):
            run.is_announced = not announced.keys() <= {"test", *_LOAD_SETTINGS.values()}
            run.settings = announced | run.settings

        run.settings |= self.place.test_setting()
        if len(self._runs) < MAX_RESULTS:
            self._runs.append(run)
        return run

    def finish(self) -> None:
        """Only now is it known how many results each step printed, and so which command gave each."""
        by_step: dict[tuple[int, Tool], list[Run]] = defaultdict(list)
        seen = set()
        for run in self._runs:
            figures = tuple(figure for result in run.results for figure in result.figures)
            key = (run.step.first, run.tool)
            if not figures or (key, figures) not in seen:  # or else it was printed again
                by_step[key].append(run)
            seen.add((key, figures))

        for runs in by_step.values():
            if not all(run.is_announced for run in runs):
                self._add_scripted(runs)

    def _add_scripted(self, runs: list[Run]) -> None:
        step = runs[0].step
        plan = Plan(Script(step), runs[0].tool, self.place.has_failed(step))
        for run, verdict in zip(runs, plan.verdicts([run.fits for run in runs]), strict=True):
            for result in [] if run.is_announced else run.results:
                result.settings = verdict.settings | result.settings
                if verdict.doubt:
                    result.is_disowned = True
                    self.results.not_measured("benchmark", result.line, verdict.doubt)

    def _key_of(self, tool: Tool, process: str) -> tuple[Tool, str] | None:
        for key in ((tool, process), (tool, "")):
            if key in self._waiting and self._waiting[key].step is self.place.step:
                return key
        return None

    def _announce(self, tool: Tool, text: str, settings: dict[str, str], has_begun: bool) -> None:
        key = (tool, process_of(text))
        earlier = self._waiting.pop(key, None)
        is_provisional = "benchmark_args=" in text
        is_the_same_run = earlier and earlier.is_provisional and has_begun and not is_provisional
        if earlier and earlier.has_begun and not is_the_same_run:
            self.results.add(Result(tool, earlier.settings, earlier.line))  # it ended without a result

        if len(self._waiting) < MAX_WAITING:
            settings = settings | self.place.test_setting()
            self._waiting[key] = _Announcement(settings, self.log.number, self.place.step, has_begun, is_provisional)

    def _arguments(self, text: str) -> None:
        whole = self.log.passage(self.log.number, self.log.number).data[:MAX_ARGUMENTS].decode(errors="replace")
        is_a_benchmarks = "num_prompts=" in whole or "num_iters=" in whole
        opening = _ARGUMENTS.search(whole) if is_a_benchmarks and not self.results.is_full else None
        if not opening:
            return

        arguments = printed_arguments(whole[opening.end() :])
        if tool := _tool_with(arguments):
            self._announce(tool, text, settings_of(arguments), has_begun=True)

    def _command(self, text: str) -> None:
        """As `set -x` or a test prints it."""
        if not self.results.is_full and (call := call_in(text)):
            self._announce(call.tool, text, call.settings, has_begun=False)

    def _load(self, text: str) -> None:
        match = _LOAD.search(text)
        if not match:
            return

        name = _LOAD_SETTINGS[match[1]]
        load = settings_of({name: match[2]})
        if key := self._key_of(Tool.VLLM_SERVING, process_of(text)):
            self._waiting[key].settings.pop(name, None)
            self._waiting[key].settings |= load
        else:
            self._announce(Tool.VLLM_SERVING, text, load, has_begun=False)


def _tool_with(arguments: Mapping[str, str]) -> Tool | None:
    if "request_rate" in arguments:
        return Tool.SGLANG_SERVING if "disable_ignore_eos" in arguments else Tool.VLLM_SERVING
    if "num_prompts" in arguments:
        return Tool.VLLM_THROUGHPUT
    return Tool.VLLM_LATENCY if "batch_size" in arguments else None
