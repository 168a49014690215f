"""A serving or offline benchmark's settings, from the arguments that it printed or from its command.

Only those that are listed here count. So no port, seed or output file does, nor an option that a later release adds.
"""

import shlex
from collections.abc import Mapping

from ingest.parsers.logs.benchmarks.stable_names import stable_name, stable_text
from ingest.parsers.patterns import Pattern
from ingest.parsers.units import number

MAX_COMMAND = 8000

# Each argument's name as a setting, and the values that are as good as none.
_COMMON = {
    "backend": ("vllm", "openai", "engine"),
    "batch_size": (),
    "burstiness": ("1",),
    "dtype": ("auto",),
    "enforce_eager": (),
    "goodput": (),
    "input_len": (),
    "kv_cache_dtype": ("auto",),
    "label": (),
    "max_concurrency": ("not set",),
    "num_prompts": (),
    "output_len": (),
    "pipeline_parallel_size": ("1",),
    "data_parallel_size": ("1",),
    "prefix_len": ("0",),
    "quantization": (),
    "ramp_up_strategy": (),
    "range_ratio": ("0",),
    "request_rate": ("inf",),
    "resolution": (),
    "task": (),
    "tensor_parallel_size": ("1",),
    "ignore_eos": (),
    "disable_stream": (),
}
_PATHS = ("model", "dataset", "dataset_path")
# Other releases' names, and the abbreviations that the tools' own scripts use.
_ALIASES = {
    "model_path": "model",
    "dataset_name": "dataset",
    "tp": "tensor_parallel_size",
    "tp_size": "tensor_parallel_size",
    "pp": "pipeline_parallel_size",
    "pp_size": "pipeline_parallel_size",
    "dp": "data_parallel_size",
    "dp_size": "data_parallel_size",
    "batch": "batch_size",
    "input": "input_len",
    "output": "output_len",
    "num_prompt": "num_prompts",
}
# Every data set's options are printed, whichever is in use. These are the prefixes that are not its own name.
_OPTIONS_OF = {"random-ids": "random", "random-mm": "random", "image": "random", "generated-shared-prefix": "gsp"}
_DATASET_OPTIONS = {
    *("input_len", "output_len", "prefix_len", "suffix_len", "range_ratio", "subset", "split"),
    *("num_groups", "prompts_per_group", "system_prompt_len", "question_len"),
}
_UNSET = ("", "None", "False")

_ARGUMENT = Pattern(r"""(\w+)=('[^']*'|"[^"]*"|\[[^\]]*\]|\{[^}]*\}|\w*\([^()]*\)|[^,()]*)""")
_END_OF_COMMAND = Pattern(r" (?:\d?>|&|\||#)|;")
_PUNCTUATION = Pattern(r"""[\[\]'",]""")


def printed_arguments(text: str) -> dict[str, str]:
    """From what stands between the brackets of `Namespace(…)`."""
    return {match[1]: _PUNCTUATION.sub("", match[2]) for match in _ARGUMENT.finditer(text)}


def command_arguments(text: str) -> dict[str, str]:
    """From what follows a program's name. A value that the shell has yet to fill in is unknown."""
    try:
        words = shlex.split(_END_OF_COMMAND.split(text[:MAX_COMMAND], 1)[0])
    except ValueError:
        return {}

    values: dict[str, list[str]] = {}
    current: list[str] = []
    for word in words:
        if word.startswith("-") and word.lstrip("-")[:1].isalpha():
            flag, _, value = word.lstrip("-").partition("=")
            current = values[flag.replace("-", "_")] = [value] if value else []
        else:
            current.append(word)

    joined = {name: " ".join(parts) or "True" for name, parts in values.items()}
    return {name: value for name, value in joined.items() if "$" not in value and "`" not in value}


def settings_of(arguments: Mapping[str, str]) -> dict[str, str]:
    named = {_ALIASES.get(name, name): value for name, value in arguments.items() if value not in _UNSET}
    dataset = arguments.get("dataset_name") or ""
    if dataset not in _UNSET:
        named["dataset"] = dataset
    if dataset.startswith("random"):
        named.pop("dataset_path", None)  # only a source of tokens

    settings = _dataset_settings(named, dataset)
    for name, value in named.items():
        if name in _PATHS:
            settings[name] = stable_name(value)
        elif name in _COMMON:
            settings[name] = _plain(value)
    return {name: value for name, value in settings.items() if value and value not in _COMMON.get(name, ())}


def _dataset_settings(arguments: Mapping[str, str], dataset: str) -> dict[str, str]:
    own = _OPTIONS_OF.get(dataset, dataset or "random") + "_"
    settings = {}
    for name, value in arguments.items():
        option = name.removeprefix(own)
        option = _ALIASES.get(option, option)
        if name.startswith(own) and option in _DATASET_OPTIONS:
            settings[option] = _plain(value)
    return settings


def _plain(text: str) -> str:
    """`8`, `8.0` and `8.00` are one setting. Blocks print a rate to two places."""
    value = number(text)
    return stable_text(text) if value is None else f"{round(value, 2) or value:.12g}"
