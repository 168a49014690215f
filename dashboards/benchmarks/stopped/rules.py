"""When a series counts as having stopped, and which other may have taken its place. All of it is pure."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from dashboards.benchmarks.machines.kinship import family_of
from ingest.models import Series
from ingest.parsers.quantities import word_set, words_of

LEAST_REPORTS = 5
LEAST_SHARE = 2 / 3  # of its job's runs, since it began
LEAST_MISSES = 3
ALIKE_WORDS = 1 / 2  # of the longer name's, which is enough only beside a like value
ALIKE_VALUES = 0.1  # of the last
MAX_CANDIDATES = 200

_OF_ANY_NAME = word_set("test tests bench benchmark benchmarks bm perf py")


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
        is_near = value is not None and bool(last_value) and abs(value / (last_value or 1) - 1) <= ALIKE_VALUES
        if _has_like_name(series, other, is_near):
            likeness[other] = (SequenceMatcher(None, str(series), str(other)).ratio(), other.pk)
    return max(likeness, key=lambda other: likeness[other], default=None)


def _has_like_name(series: Series, other: Series, has_like_value: bool) -> bool:
    """By whole words, since unrelated benchmarks share many letters, and often their file."""
    old = family_of(series)
    new = family_of(other)
    if old.rpartition("::")[2] == new.rpartition("::")[2]:
        return True

    fewer, more = sorted((_own_words(old, beside=new), _own_words(new, beside=old)), key=len)
    if set(fewer) <= set(more) or "".join(fewer) == "".join(more):
        return bool(fewer) or _parts(old) <= _parts(new) or _parts(new) <= _parts(old)
    return has_like_value and len(set(fewer) & set(more)) >= ALIKE_WORDS * len(more)


def _parts(name: str) -> set[str]:
    """Its folders, file, class and function."""
    return set(name.replace("::", "/").split("/"))


def _own_words(name: str, beside: str) -> list[str]:
    shared = _parts(beside)
    parts = [part for part in name.replace("::", "/").split("/") if part not in shared]
    return [word for part in parts for word in words_of(part) if word not in _OF_ANY_NAME]


def _measures_the_same(series: Series, other: Series) -> bool:
    """Its benchmark, its metric or its unit may have been renamed, but only one of them."""
    same = (series.benchmark == other.benchmark, series.metric == other.metric, series.unit == other.unit)
    return sum(same) >= len(same) - 1
