"""Which series can witness what a machine did to another: timings, of benchmarks that are not related."""

from collections import defaultdict
from collections.abc import Iterable

from ingest.models import Series
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Better
from ingest.parsers.units import direction

MAX_WITNESSES = 12
MAX_OF_A_FAMILY = 2

# Cases in brackets, sizes such as `/1024`, and Google Benchmark's aggregates.
_VARIATION = Pattern(r"[\[(<].*[\])>]|/(?:\w+:)?\d+|[_ ](?:mean|median|min|max|stddev|cv)$")
_RATE_IN_NAME = Pattern(r"(?i)per.sec|throughput|(?:^|[_ ])[ifqrt]ps$")
_TIME_IN_NAME = Pattern(r"(?i)latency|duration|runtime|elapsed|(?:^|[_ ])time$")


def sign_of(series: Series) -> int:
    """1 for a time, -1 for a rate, and 0 for what a machine's speed does not move, such as memory or a loss."""
    if series.unit:
        is_rate = direction("", series.unit) == Better.HIGHER
        return -1 if is_rate else int(series.unit == "s")

    name = series.benchmark if series.metric == "value" else series.metric
    return -1 if _RATE_IN_NAME.search(name) else int(bool(_TIME_IN_NAME.search(name)))


def family_of(series: Series) -> str:
    """One benchmark's metrics, cases and sizes run the same code, so it is no surprise if they move together."""
    return _VARIATION.sub("", series.benchmark)


def witnesses_among(measured: Iterable[Series]) -> list[Series]:
    """Of as many families as there are. Ids are hashes, so the lowest are a fair sample, and stay the same."""
    by_family = defaultdict(list)
    for series in sorted(measured, key=lambda series: series.pk):
        if sign_of(series):
            by_family[family_of(series)].append(series)

    in_turns = [family[turn] for turn in range(MAX_OF_A_FAMILY) for family in by_family.values() if turn < len(family)]
    return in_turns[:MAX_WITNESSES]
