"""Waits as histograms whose buckets are 2% wide: they add up across days, and give percentiles to within 1%."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Histogram = NDArray[np.float64]

_EXACT = 100  # seconds; shorter waits have a bucket each
_EDGES = np.concatenate([np.arange(_EXACT), _EXACT * 1.02 ** np.arange(560)])  # up to 74 days
_CENTRES = np.where(_EDGES < _EXACT, _EDGES, _EDGES * 1.02**0.5)
_PAIR = np.dtype([("bucket", "<u2"), ("count", "<u4")])


def pack(waits: Sequence[float]) -> bytes:
    buckets, counts = np.unique(np.searchsorted(_EDGES, waits, side="right") - 1, return_counts=True)
    return np.array(list(zip(buckets, counts, strict=True)), _PAIR).tobytes()


def combine(packed: Iterable[bytes | memoryview]) -> Histogram:
    pairs = np.frombuffer(b"".join(packed), _PAIR)
    return np.bincount(pairs["bucket"], pairs["count"], len(_EDGES))  # type: ignore[return-value]


def percentiles(histogram: Histogram, *percents: float, worst: float = np.inf) -> list[float | None]:
    running = histogram.cumsum()
    if not running[-1]:
        return [None] * len(percents)
    ranks = [int((running[-1] - 1) * percent / 100) for percent in percents]
    return [min(round(float(centre), 1), worst) for centre in _CENTRES[running.searchsorted(ranks, side="right")]]
