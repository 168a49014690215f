"""Not measured is not zero. Every reader's metrics pass through here, and so do the values that are stored."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from ingest.parsers.conversions import BYTES, CACHED_NAMES
from ingest.parsers.quantities import SPREADS, Kind, kind_of, word_set, words_of
from ingest.parsers.types import Better, Metric, Reading
from ingest.parsers.units import telling_name

MAX_NOTICES = 10
MAX_NAMED = 3  # in one notice
MAX_QUOTED_CHARACTERS = 80

MARKERS = (-1, -999, -9999)  # what scripts write for "no result"
UNSET_MINIMUM = 1e200  # the largest float, in whatever unit, with which a search for the least began
_BYTE_MARKERS = frozenset(marker * size for marker in MARKERS for size in BYTES.values())

# A comparison, or a quantity that has a sign of its own.
_SIGNED = word_set(
    """diff difference delta change gain growth overhead improvement reduction saving savings saved drop offset
    skew drift slack margin margins reward rewards score scores correlation pearson spearman spearmanr mcc net"""
)
# A healthy run may spend no time on these, and have no request meet its targets.
_MAY_BE_NONE = SPREADS | word_set(
    """wait waiting waited queue queued queueing queuing stall stalls stalled idle pause pauses gc blocked blocking
    downtime delay lag jitter steal throttled sys system retry backoff recompile recompilation goodput
    handshaking connecting exposed unoverlapped bubble preempted"""
)
_OF_MEMORY = word_set("memory mem heap")
_WHOLE_PROCESS = word_set("peak max gpu resident")
_NEVER_NONE = word_set("rss vram perplexity ppl")


class _Range(NamedTuple):
    """What a quantity cannot be."""

    positive: str = ""  # what it is called, if it is always above zero
    markers: frozenset[float] = frozenset()


def why_unmeasured(benchmark: str, metric: str, unit: str, better: str | None, value: float) -> str:
    """Empty for a real measurement. The value is in that unit."""
    if UNSET_MINIMUM < value < float("inf"):
        return "the value is a placeholder"
    if not value <= 0:  # NaN is news
        return ""

    allowed = _range_of(telling_name(benchmark, metric), unit, better or "")
    if allowed.positive:
        return f"{allowed.positive} {'below' if value else 'of'} zero is no measurement"
    return "a value such as -1 stands for no result" if value in allowed.markers else ""


@lru_cache(maxsize=CACHED_NAMES)
def _range_of(name: str, unit: str, better: str) -> _Range:
    kind = kind_of(name, unit)
    words = set(words_of(name))
    is_signed = bool(words & _SIGNED)
    # A benchmark called `queue_push` takes time all the same.
    if kind in (Kind.DURATION, Kind.SPEED) and not _is_said_of(name, _SIGNED | _MAY_BE_NONE, kind):
        if kind == Kind.DURATION:
            return _Range("a time")
        if better != Better.LOWER:  # or it is a rate of something unwanted
            return _Range("a speed")

    if is_signed:
        return _Range()
    is_footprint = words & _OF_MEMORY and (words & _WHOLE_PROCESS or words == {"mem"})
    if kind == Kind.COST and (is_footprint or words & _NEVER_NONE) and not words & {"leak", "leaked", "swap"}:
        return _Range("a perplexity" if words & {"perplexity", "ppl"} else "a process's memory")
    if unit == "B":
        return _Range(markers=_BYTE_MARKERS)
    if unit == "s":
        return _Range(markers=frozenset(marker * size for marker in MARKERS for size in (1, 1e-3, 1e-6, 1e-9)))
    return _Range(markers=frozenset(MARKERS)) if kind != Kind.UNKNOWN or unit == "count" else _Range()


def _is_said_of(name: str, qualifiers: frozenset[str], kind: Kind) -> bool:
    """Whether one of these ends the name, as in `gc_pause_ms`, or qualifies its quantity, as in `queue_time`."""
    words = [word for word in words_of(name) if word not in ("s", "ms", "us", "ns", "sec", "seconds", "total")]
    if kind == Kind.SPEED:  # `queue_throughput` is a speed like any other
        qualifiers &= SPREADS | {"goodput", "diff", "delta", "change"}
    if words and words[-1] in qualifiers:
        return True
    return bool(qualifiers.intersection(words)) and kind_of(" ".join(words), "") == kind


def is_measured(metric: Metric, value: float) -> bool:
    return not why_unmeasured(metric.benchmark, metric.metric, metric.unit, metric.better, value)


def leave_out_unmeasured(reading: Reading) -> Reading:
    """Once its metrics are in their standard units. A reader that knows of a skip or a failure has said why."""
    names_by_reason: dict[str, dict[str, None]] = defaultdict(dict)
    for metric in reading.metrics:
        if not metric.unmeasured:
            metric.unmeasured = why_unmeasured(
                metric.benchmark, metric.metric, metric.unit, metric.better, metric.value
            )
        if metric.unmeasured:
            names_by_reason[metric.unmeasured][_title(metric)] = None
        elif metric.baseline is not None and not is_measured(metric, metric.baseline):
            metric.baseline = None

    reading.as_written = reading.metrics
    reading.metrics = [metric for metric in reading.metrics if not metric.unmeasured]
    for reason, names in list(names_by_reason.items())[:MAX_NOTICES]:
        reading.notices.append(notice(list(names), reason))
    if len(names_by_reason) > MAX_NOTICES:
        reading.notices.append(f"More results were left out, for {len(names_by_reason) - MAX_NOTICES:,} other reasons.")
    return reading


def notice(names: list[str], reason: str) -> str:
    listed = ", ".join(names[:MAX_NAMED])
    if len(names) > MAX_NAMED:
        listed += f" and {len(names) - MAX_NAMED:,} more"
    return f"Left out as not measured, since {reason}: {listed}."


def with_message(reason: str, message: object) -> str:
    """A reader's reason, with the tool's own words."""
    return f"{reason} (“{shortened(str(message))}”)" if message else reason


def _title(metric: Metric) -> str:
    return shortened(metric.benchmark if metric.metric == "value" else f"{metric.benchmark} {metric.metric}")


def shortened(text: str) -> str:
    """Between words, since half of a secret would no longer be recognised and masked."""
    if len(text) <= MAX_QUOTED_CHARACTERS:
        return text
    whole_words = text[:MAX_QUOTED_CHARACTERS].rpartition(" ")[0]
    return f"{whole_words}…" if whole_words else text[: 5 * MAX_QUOTED_CHARACTERS]
