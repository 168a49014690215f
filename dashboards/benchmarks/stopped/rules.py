"""When a series counts as having stopped, and which other may have taken its place. All of it is pure."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from ingest.models import Series

LEAST_REPORTS = 5
LEAST_SHARE = 2 / 3  # of its job's runs, since it began
LEAST_MISSES = 3
ALIKE_NAMES = 0.6
ALIKE_VALUES = 0.1  # of the last, for a series under quite another name
MAX_CANDIDATES = 200


def misses_needed(reported: Sequence[bool]) -> int | None:
    """From whether each run of its job had it, oldest first. None if it never reported regularly."""
    if sum(reported) < LEAST_REPORTS:
        return None
    since_first = reported[reported.index(True) :]
    if sum(since_first) < LEAST_SHARE * len(since_first):
        return None

    gaps = [len(list(runs)) for has_it, runs in groupby(since_first) if not has_it]
    return max(LEAST_MISSES, 2 * max(gaps, default=0) + 1)


def successor_of(
    series: Series, last_value: float | None, newcomers: Iterable[tuple[Series, float | None]]
) -> Series | None:
    """Among those that its job has measured since, and did not measure beside it. Each comes with a value."""
    comparable = [(other, value) for other, value in newcomers if _measures_the_same(series, other)]
    namesakes = [(other, value) for other, value in comparable if other.benchmark == series.benchmark]

    likeness = {}
    for other, value in (namesakes or comparable)[:MAX_CANDIDATES]:
        by_name = SequenceMatcher(None, series.benchmark, other.benchmark).ratio()
        is_near = value is not None and bool(last_value) and abs(value / (last_value or 1) - 1) <= ALIKE_VALUES
        if by_name >= ALIKE_NAMES or is_near:
            likeness[other] = (SequenceMatcher(None, str(series), str(other)).ratio(), other.pk)
    return max(likeness, key=lambda other: likeness[other], default=None)


def _measures_the_same(series: Series, other: Series) -> bool:
    """Its benchmark, its metric or its unit may have been renamed, but only one of them."""
    same = (series.benchmark == other.benchmark, series.metric == other.metric, series.unit == other.unit)
    return sum(same) >= len(same) - 1
