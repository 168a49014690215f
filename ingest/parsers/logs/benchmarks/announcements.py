"""What a serving or offline benchmark says of its settings before it runs. Its result repeats few of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from ingest.parsers.logs.benchmarks.arguments import command_arguments, printed_arguments, settings_of
from ingest.parsers.logs.benchmarks.place import Place, process_of
from ingest.parsers.logs.benchmarks.results import Result, Results
from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.patterns import Pattern

MAX_ARGUMENTS = 50_000  # bytes; vLLM's line is longer than what readers are given of one
MAX_WAITING = 256


class Tool(StrEnum):
    VLLM_SERVING = "vllm serving"
    VLLM_THROUGHPUT = "vllm throughput"
    VLLM_LATENCY = "vllm latency"
    SGLANG_SERVING = "sglang serving"
    SGLANG_THROUGHPUT = "sglang throughput"
    SGLANG_ONE_BATCH = "sglang one batch"


_PROGRAMS = {
    "vllm bench serve": Tool.VLLM_SERVING,
    "benchmark_serving.py": Tool.VLLM_SERVING,
    "vllm bench throughput": Tool.VLLM_THROUGHPUT,
    "benchmark_throughput.py": Tool.VLLM_THROUGHPUT,
    "vllm bench latency": Tool.VLLM_LATENCY,
    "benchmark_latency.py": Tool.VLLM_LATENCY,
    "sglang.bench_serving": Tool.SGLANG_SERVING,
    "sglang.bench_offline_throughput": Tool.SGLANG_THROUGHPUT,
    "sglang.bench_one_batch": Tool.SGLANG_ONE_BATCH,
    "sglang.bench_latency": Tool.SGLANG_ONE_BATCH,
}
_PROGRAM = "(" + "|".join(_PROGRAMS).replace(".", r"\.") + ") +-"
_COMMAND = Pattern(_PROGRAM)
_ARGUMENTS = Pattern(r"(?:Namespace|TrafficArgs)\(")
_LOAD = Pattern(r"(Traffic request rate|Maximum request concurrency): (\S+)$")  # a block's own rows are padded
_LOAD_SETTINGS = {"Traffic request rate": "request_rate", "Maximum request concurrency": "max_concurrency"}
_LOOP = Pattern(r"(?m)^\s*(?:for|while) ")


@dataclass(slots=True)
class _Announcement:
    settings: dict[str, str]
    line: int
    step: LoggedStep
    has_begun: bool  # the tool itself has spoken, so this is more than its command
    is_provisional: bool = False  # SGLang prints its arguments again once it has filled in the model


class Announcements:
    def __init__(self, place: Place, results: Results) -> None:
        self.place = place
        self.log = place.log
        self.results = results
        self._waiting: dict[tuple[Tool, str], _Announcement] = {}  # by the process too
        self._scripted: dict[Tool, list[dict[str, str]]] = {}
        self._scripted_step: LoggedStep | None = None

    @property
    def triggers(self) -> list[Trigger]:
        return [
            (r"(Namespace|TrafficArgs)\(", self._arguments),
            (_PROGRAM, self._command),
            (r"(Traffic request rate|Maximum request concurrency): [^ ]", self._load),
        ]

    def is_awaited(self, tool: Tool, process: str) -> bool:
        return self._key_of(tool, process) is not None

    def take(self, tool: Tool, process: str, stated: Mapping[str, str]) -> dict[str, str]:
        """The settings of the result that is being printed. `stated` are the arguments that it gives itself."""
        key = self._key_of(tool, process)
        announced = self._waiting.pop(key).settings if key else {}
        if not _agree(announced, stated):
            announced = {}

        scripted = self._next_scripted(tool, stated)
        if announced.keys() <= {"test", *_LOAD_SETTINGS.values()}:
            announced = scripted | announced
        return announced | settings_of(stated) | self.place.test_setting()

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
        if not self.results.is_full and (command := _read_command(text)):
            tool, settings = command
            self._announce(tool, text, settings, has_begun=False)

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

    def _next_scripted(self, tool: Tool, stated: Mapping[str, str]) -> dict[str, str]:
        """The step's only such command stands for all its results. Several are taken in their order."""
        if self._scripted_step is not self.place.step:
            self._scripted_step = self.place.step
            self._scripted = _commands_in(self.place.step.script)

        commands = self._scripted.get(tool, [])
        for index, settings in enumerate(commands):
            if _agree(settings, stated):
                if len(commands) > 1:
                    self._scripted[tool] = [*commands[index + 1 :], {}]
                return settings
        return {}


def _tool_with(arguments: Mapping[str, str]) -> Tool | None:
    if "request_rate" in arguments:
        return Tool.SGLANG_SERVING if "disable_ignore_eos" in arguments else Tool.VLLM_SERVING
    if "num_prompts" in arguments:
        return Tool.VLLM_THROUGHPUT
    return Tool.VLLM_LATENCY if "batch_size" in arguments else None


def _read_command(text: str) -> tuple[Tool, dict[str, str]] | None:
    match = _COMMAND.search(text)
    if not match:
        return None
    return _PROGRAMS[match[1]], settings_of(command_arguments(text[match.end(1) :]))


def _commands_in(script: str) -> dict[Tool, list[dict[str, str]]]:
    echo = script.partition("\n")[2]  # the first line is there twice
    commands: dict[Tool, list[dict[str, str]]] = {}
    for line in echo.replace("\\\n", " ").splitlines():
        if not line.lstrip().startswith(("#", "echo ")) and (command := _read_command(line)):
            commands.setdefault(command[0], []).append(command[1])

    if _LOOP.search(echo):  # their order then says nothing
        return {tool: own for tool, own in commands.items() if len(own) == 1}
    return commands


def _agree(settings: Mapping[str, str], stated: Mapping[str, str]) -> bool:
    """Whether they can be of one run, by its load."""
    own = settings_of(stated)
    return all(
        settings[name] == own.get(name) for name in _LOAD_SETTINGS.values() if name in settings and name in stated
    )
