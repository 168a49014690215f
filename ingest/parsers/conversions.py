"""One unit for each quantity, so that a tool's change of scale is no change of level."""

from functools import lru_cache
from typing import NamedTuple

from ingest.parsers.patterns import Pattern

CACHED_NAMES = 8192  # a file's thousands of results share a few names and units

_SPELLINGS_OF_TIME = {
    1e-12: "ps",
    1e-9: "ns nsec nanos nanosecond nanoseconds",
    1e-6: "us µs μs usec micros microsecond microseconds",  # the micro sign, and the Greek letter
    1e-3: "ms msec millis millisecond milliseconds",
    1.0: "s sec secs second seconds 秒",
    60.0: "min mins minute minutes",
    3600.0: "h hr hrs hour hours",
    86400.0: "day days",
}
SECONDS = {spelling: size for size, spellings in _SPELLINGS_OF_TIME.items() for spelling in spellings.split()}
BYTES = {
    "b": 1.0,
    "byte": 1.0,
    "bytes": 1.0,
    "kb": 1e3,
    "mb": 1e6,
    "gb": 1e9,
    "tb": 1e12,
    "kilobytes": 1e3,
    "megabytes": 1e6,
    "gigabytes": 1e9,
    "kib": 2.0**10,
    "mib": 2.0**20,
    "gib": 2.0**30,
    "tib": 2.0**40,
}
FLOPS = "TFLOPS"  # the scale in which people state limits
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}  # nobody counts in thousandths
_REPETITIONS = ("iter", "op", "it")  # `ns/op` is a time

# Only before these is a letter known to be a prefix: `tokens` and `msgs` have none.
_COUNTED = (
    r"ops?|flops?|elems?|elements|items|tok|toks|tokens|req|reqs|requests|msgs?|rows|samples|px|pixels"
    r"|it|iters?|bits?|keys|lines|events|nodes|img|images|frames|steps"
)
_PREFIXED = Pattern(rf"(?i:([kmgtp]) ?({_COUNTED}))|([kKMG])(?: (.+))?")
_NAMED_RATE = Pattern(r"(?i)([kmgtp]?) ?(flops|i?ops|hz|[bfiqrstw]ps|pps|eps|[qrt]pm)")
_PER = Pattern(r"(?i)(?:^|[\s_-])per[\s_-]|\s*/\s*")

_UNIT_IN_BRACKETS = Pattern(r"[(\[]([^()\[\]]+)[)\]]$")
_UNIT_AT_END = Pattern(r"(?i)(?:[_ ]| ?[(\[])(ns|us|µs|ms|s|sec|seconds|[kmg]i?b|bytes|%|[\pL\pN_]+/s)[)\]]?$")
_AFTER_PER = Pattern(r"(?i)(?:^|[_ /-])per[_ ][^_ ]+$")
_RATE_WITHOUT_PER = Pattern(rf"(?i)(?:^|[_ /-])(?:{_COUNTED}|[kmg]i?b)[_ ](?:s|sec)$")  # `output_tok_s`
_NAMES_A_TIME = Pattern(r"(?i)time|latency|duration|elapsed|(?:^|[_ ])per[_ ]")


class Conversion(NamedTuple):
    unit: str
    factor: float = 1.0


@lru_cache(maxsize=CACHED_NAMES)
def conversion(name: str, unit: str) -> Conversion:
    """To the standard unit. With no unit given, the metric's name may end in one."""
    # Go prints several figures on a line, and github-action-benchmark takes all but the first for its unit.
    unit = unit.strip().partition("\t")[0].strip() or _unit_in_name(name)
    return _known(unit) or Conversion(unit)


def is_rate(standard_unit: str) -> bool:
    amount, *divisors = standard_unit.split("/")
    return "s" in divisors or bool(_NAMED_RATE.fullmatch(amount))


def _known(unit: str) -> Conversion | None:
    if unit.lower() in ("%", "percent", "pct"):
        return Conversion("%")

    amount, *divisors = _PER.split(unit)
    periods = [divisor for divisor in divisors if divisor.lower() in SECONDS]
    if periods:
        return _rate(amount, divisors, periods[0])

    scaled = _time_or_size(amount)
    if scaled:
        divisors = [divisor for divisor in divisors if divisor.lower() not in _REPETITIONS]
    else:
        scaled = _named_rate(amount)
    return scaled and Conversion("/".join([scaled.unit, *divisors]), scaled.factor)


def _time_or_size(amount: str) -> Conversion | None:
    key = amount.lower()
    if key in SECONDS:
        return Conversion("s", SECONDS[key])
    if key in BYTES:
        return Conversion("B", BYTES[key])
    return None


def _named_rate(amount: str) -> Conversion | None:
    match = _NAMED_RATE.fullmatch(amount)
    if not match:
        return None

    prefix, name = match.groups()
    factor = _PREFIXES[prefix.lower()]
    if name.lower() == "flops":
        return Conversion(FLOPS, factor / _PREFIXES["t"])
    return Conversion(name, factor)


def _rate(amount: str, divisors: list[str], period: str) -> Conversion:
    counted = _time_or_size(amount) or _without_prefix(amount)
    factor = counted.factor / SECONDS[period.lower()]

    if counted.unit.lower() in ("flop", "flops"):
        others = [divisor for divisor in divisors if divisor != period]
        return Conversion("/".join([FLOPS, *others]), factor / _PREFIXES["t"])
    each = ["s" if divisor == period else divisor for divisor in divisors]
    return Conversion("/".join([counted.unit or "1", *each]), factor)


def _without_prefix(amount: str) -> Conversion:
    match = _PREFIXED.fullmatch(amount)
    if not match:
        return Conversion(amount)
    prefix = match[1] or match[3]
    return Conversion(match[2] or match[4] or "", _PREFIXES[prefix.lower()])


def _unit_in_name(name: str) -> str:
    if ends_in_divisor(name):
        return ""

    bracketed = _UNIT_IN_BRACKETS.search(name)
    if bracketed and bracketed[1].lower() != "min" and _known(bracketed[1]):  # that is the least, as a rule
        return bracketed[1]
    return unit_at_end(name)


def unit_at_end(name: str) -> str:
    match = _UNIT_AT_END.search(name)
    return match[1] if match else ""


def ends_in_divisor(name: str) -> bool:
    """`ops_per_ms` is not in milliseconds, nor `output_tok_s` in seconds."""
    if name.endswith((")", "]")):
        return False
    return bool(_AFTER_PER.search(name)) or is_rate_without_per(name)


def is_rate_without_per(name: str) -> bool:
    return bool(_RATE_WITHOUT_PER.search(name)) and not _NAMES_A_TIME.search(name)
