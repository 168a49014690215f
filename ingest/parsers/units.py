"""Numbers, their units, and which way is better."""

import math
import re
from dataclasses import replace

from ingest.parsers.types import Better, Metric

_SECONDS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0, "secs": 1.0}
_SECONDS |= {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3, "seconds": 1.0, "min": 60.0, "h": 3600.0}
_BYTES = {"b": 1.0, "byte": 1.0, "bytes": 1.0}
_BYTES |= {f"{letter}b": 1000.0**power for power, letter in enumerate("kmgt", 1)}
_BYTES |= {f"{letter}ib": 1024.0**power for power, letter in enumerate("kmgt", 1)}
_RATE = re.compile(r"/(s|sec|second)$|^[kmgtp]?flops$|^(ops|fps|qps|rps)$")
_HIGHER = re.compile(
    r"per.sec|throughput|goodput|bandwidth|speedup|accuracy|reward|coverage"
    r"|\b(ips|[fqrt]ps|ops|mfu|[tg]flops|acc|f1|bleu|rouge\w*|auc|precision|recall|score)\b"
)
_LOWER = re.compile(
    r"latency|duration|runtime|elapsed|memory|perplexity|instruction|alloc"
    r"|\b(time|loss|mem|wer|cer|ppl|ttft|tpot|itl|error|size|cycles|bytes)\b"
)
_UNIT_IN_NAME = re.compile(r"(?:[_ ]| ?[(\[])(ns|us|µs|ms|s|sec|seconds|[kmg]i?b|bytes|%|\w+/s)[)\]]?$", re.IGNORECASE)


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


def direction(name: str, unit: str) -> Better | None:
    words = re.sub(r"[^a-z0-9]+", " ", name.lower())
    if _RATE.search(unit.lower()):
        return Better.HIGHER
    if unit in ("s", "B"):
        return Better.LOWER
    higher, lower = _HIGHER.search(words), _LOWER.search(words)
    if higher and lower:  # the last word is the quantity: `reward_loss`, `time_speedup`
        return Better.HIGHER if higher.start() > lower.start() else Better.LOWER
    return Better.HIGHER if higher else Better.LOWER if lower else None


def normalised(metric: Metric) -> Metric:
    """Times in seconds and sizes in bytes, so that a tool's change of scale is no change of level."""
    unit = metric.unit.strip()
    if not unit and "per_s" not in metric.metric and (named := _UNIT_IN_NAME.search(metric.metric)):
        unit = named[1]
    key, scale = re.sub(r"/(iter|op|it)$", "", unit.lower()), 1.0
    if key in _SECONDS:
        unit, scale = "s", _SECONDS[key]
    elif key in _BYTES:
        unit, scale = "B", _BYTES[key]
    elif key.endswith("/s") and key[:-2] in _BYTES:
        unit, scale = "B/s", _BYTES[key[:-2]]
    elif key in ("percent", "pct"):
        unit = "%"
    return replace(
        metric,
        value=metric.value * scale,
        baseline=None if metric.baseline is None else metric.baseline * scale,
        unit=unit,
        better=metric.better or direction(metric.metric, unit) or direction(metric.benchmark, "")
        if metric.metric == "value"
        else metric.better or direction(metric.metric, unit),
    )
