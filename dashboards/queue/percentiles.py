"""Waits as histograms whose buckets are 2% wide: they add up across days, and give percentiles to within 1%."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Histogram = NDArray[np.float64]

_EXACT = 100  # seconds; shorter waits have a bucket each
_GROWTH = 1.02  # from one wider bucket to the next
_WIDER_BUCKETS = 560  # which reach 74 days

# Buckets are stored by their number, so none of this may change.
_EDGES = np.concatenate([np.arange(_EXACT), _EXACT * _GROWTH ** np.arange(_WIDER_BUCKETS)])
_CENTRES = np.where(_EDGES < _EXACT, _EDGES, _EDGES * _GROWTH**0.5)
_PAIR = np.dtype([("bucket", "<u2"), ("count", "<u4")])


def pack(waits: Sequence[float]) -> bytes:
    bucket_of_each = np.searchsorted(_EDGES, waits, side="right") - 1
    buckets, counts = np.unique(bucket_of_each, return_counts=True)
    return np.array(list(zip(buckets, counts, strict=True)), _PAIR).tobytes()


def combine(packed: Iterable[bytes | memoryview]) -> Histogram:
    pairs = np.frombuffer(b"".join(packed), _PAIR)
    return np.bincount(pairs["bucket"], pairs["count"], len(_EDGES))  # type: ignore[return-value]


def count(packed: Iterable[bytes | memoryview]) -> int:
    return int(np.frombuffer(b"".join(packed), _PAIR)["count"].sum())


def percentiles(histogram: Histogram, *percents: float, worst: float = np.inf) -> list[float | None]:
    """Each lies between the two waits around its rank, as those of durations do.

    A bucket's centre can lie beyond the longest wait in it, so no wait counts as more than `worst`.
    """
    running = histogram.cumsum()
    total = running[-1]
    if not total:
        return [None] * len(percents)

    def wait_at(rank: float) -> float:
        return min(float(_CENTRES[running.searchsorted(rank, side="right")]), worst)

    found: list[float | None] = []
    for percent in percents:
        rank, share = divmod(float(total - 1) * percent / 100, 1)
        lower = wait_at(rank)
        upper = wait_at(rank + 1) if share else lower
        found.append(round(lower + share * (upper - lower), 1))
    return found


def percentile(packed: Iterable[bytes | memoryview], percent: float) -> float | None:
    return percentiles(combine(packed), percent)[0]
