"""Numbers, their units, and which way is better."""

import math
from functools import lru_cache
from string import ascii_lowercase, digits
from typing import NamedTuple

from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Better, Metric

CACHED_NAMES = 8192  # a file's thousands of results share a few names and units

_SECONDS = {
    "ps": 1e-12,
    "ns": 1e-9,
    "nanoseconds": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,  # the micro sign
    "μs": 1e-6,  # the Greek letter
    "microseconds": 1e-6,
    "ms": 1e-3,
    "milliseconds": 1e-3,
    "s": 1.0,
    "sec": 1.0,
    "secs": 1.0,
    "seconds": 1.0,
    "min": 60.0,
    "h": 3600.0,
}
_BYTES = {
    "b": 1.0,
    "byte": 1.0,
    "bytes": 1.0,
    "kb": 1e3,
    "mb": 1e6,
    "gb": 1e9,
    "tb": 1e12,
    "kib": 2.0**10,
    "mib": 2.0**20,
    "gib": 2.0**30,
    "tib": 2.0**40,
}
_TIME_UNITS = {*_SECONDS, "second", "minute", "hour", "hr"}
_REPETITIONS = ("iter", "op", "it")  # `ns/op` is a time

_NAMED_RATE = Pattern(r"[kmgtp]?flops|ops|fps|qps|rps")
_HIGHER = Pattern(
    r"per.sec|throughput|goodput|bandwidth|speedup|accuracy|reward|coverage"
    r"|\b(?:ips|[fqrt]ps|ops|mfu|[tg]flops|acc|f1|bleu|rouge\w*|auc|precision|recall|score)\b"
)
_LOWER = Pattern(
    r"latency|duration|runtime|elapsed|memory|perplexity|instruction|alloc"
    r"|\b(?:time|loss|mem|wer|cer|ppl|ttft|tpot|itl|error|size|cycles|bytes)\b"
)
_ONLY_WORDS = bytes(code if chr(code) in ascii_lowercase + digits else ord(" ") for code in range(256))
_UNIT_IN_NAME = Pattern(r"(?i)(?:[_ ]| ?[(\[])(ns|us|µs|ms|s|sec|seconds|[kmg]i?b|bytes|%|[\pL\pN_]+/s)[)\]]?$")


class Conversion(NamedTuple):
    unit: str
    factor: float = 1.0


def number(value: object) -> float | None:
    """A number, or text that is one. NaN and infinity count: a loss that turns NaN is news."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return float(value)
    except ValueError:
        return None
    except OverflowError:
        return math.inf


@lru_cache(maxsize=CACHED_NAMES)
def direction(name: str, unit: str) -> Better | None:
    if _is_rate(unit.lower()):
        return Better.HIGHER
    if unit in ("s", "B"):
        return Better.LOWER

    words = " ".join(name.lower().encode(errors="replace").translate(_ONLY_WORDS).decode().split())
    higher = _HIGHER.search(words)
    lower = _LOWER.search(words)

    if higher and lower:  # the last word is the quantity: `reward_loss`, `time_speedup`
        return Better.HIGHER if higher.start() > lower.start() else Better.LOWER
    if higher:
        return Better.HIGHER
    if lower:
        return Better.LOWER
    return None


def _is_rate(unit: str) -> bool:
    _amount, slash, period = unit.rpartition("/")
    if slash:
        return period in _TIME_UNITS
    return bool(_NAMED_RATE.fullmatch(unit))


@lru_cache(maxsize=CACHED_NAMES)
def conversion(name: str, unit: str) -> Conversion:
    """To the standard unit. With no unit given, the metric's name may end in one."""
    unit = unit.strip() or _unit_in_name(name)

    key = unit.lower()
    amount, slash, per = key.rpartition("/")
    if slash and per in _REPETITIONS:
        key = amount

    if key in _SECONDS:
        return Conversion("s", _SECONDS[key])
    if key in _BYTES:
        return Conversion("B", _BYTES[key])
    if key.removesuffix("/s") in _BYTES:
        return Conversion("B/s", _BYTES[key.removesuffix("/s")])
    if key in ("percent", "pct"):
        return Conversion("%")
    return Conversion(unit)


def _unit_in_name(name: str) -> str:
    if "per_s" in name:  # `tokens_per_s` is not in seconds
        return ""
    match = _UNIT_IN_NAME.search(name)
    return match[1] if match else ""


def normalise(metric: Metric) -> None:
    """Times in seconds and sizes in bytes, so that a tool's change of scale is no change of level."""
    unit, factor = conversion(metric.metric, metric.unit)

    better = metric.better or direction(metric.metric, unit)
    if not better and metric.metric == "value":
        better = direction(metric.benchmark, "")

    metric.value *= factor
    if metric.baseline is not None:
        metric.baseline *= factor
    metric.unit = unit
    metric.better = better
