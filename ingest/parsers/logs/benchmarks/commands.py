"""The commands that start a serving or offline benchmark."""

from enum import StrEnum
from typing import NamedTuple

from ingest.parsers.logs.benchmarks.arguments import command_arguments, settings_of
from ingest.parsers.patterns import Pattern

# Kept among a serving run's settings until it is judged. It names no series.
REQUESTS_SENT = "requests sent"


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
    "sglang.benchmark.serving": Tool.SGLANG_SERVING,
    "sglang.bench_offline_throughput": Tool.SGLANG_THROUGHPUT,
    "sglang.benchmark.offline_throughput": Tool.SGLANG_THROUGHPUT,
    "sglang.bench_one_batch": Tool.SGLANG_ONE_BATCH,
    "sglang.benchmark.one_batch": Tool.SGLANG_ONE_BATCH,
    "sglang.bench_latency": Tool.SGLANG_ONE_BATCH,
}
PROGRAM = "(" + "|".join(_PROGRAMS).replace(".", r"\.") + r') +(?:-|"?\$)'
_COMMAND = Pattern(PROGRAM)
_HELP = Pattern(r" (?:--help|-h)\b")
_FLAG_WITH_VALUE = Pattern(r"--[\w-]+[ =]+[^-\s]\S*")


class Call(NamedTuple):
    tool: Tool
    settings: dict[str, str]


def call_in(text: str) -> Call | None:
    match = _COMMAND.search(text)
    if not match or _HELP.search(text[match.end(1) :]):
        return None

    tool = _PROGRAMS[match[1]]
    arguments = text[match.end(1) :]
    settings = settings_of(command_arguments(arguments))

    # Each tool's default data set sends as many requests as are asked for.
    may_name_data = "--dataset" in arguments or "$" in _FLAG_WITH_VALUE.sub("", arguments.partition("|")[0])
    if tool in (Tool.VLLM_SERVING, Tool.SGLANG_SERVING) and "num_prompts" in settings and not may_name_data:
        settings[REQUESTS_SENT] = settings["num_prompts"]
    return Call(tool, settings)
