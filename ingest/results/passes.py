"""Passes are the volume, so a session keeps them as one compressed set and a byte of duration for each."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from ingest.models import TestSet
from ingest.models.base import batches, content_id

# Byte 0 is unknown. The others run from a millisecond to 8 hours, 7% apart.
_STEP = 1.07
SECONDS = np.array([math.nan, *(0.001 * _STEP**n for n in range(255))])


def pack(seconds_by_test: Mapping[int, float | None]) -> tuple[TestSet, bytes]:
    tests = BitMap(seconds_by_test)
    tests.run_optimize()
    bitmap, durations = tests.serialize(), bytes(_byte(seconds_by_test[test]) for test in tests)
    return TestSet(id=content_id(bitmap), bitmap=bitmap), durations if any(durations) else b""


def _byte(seconds: float | None) -> int:
    if seconds is None or not math.isfinite(seconds):
        return 0
    return min(255, 1 + round(math.log(max(seconds, 0.001) / 0.001, _STEP)))


def load_sets(ids: Iterable[int]) -> dict[int, BitMap]:
    return {
        id_: BitMap.deserialize(bytes(bitmap))
        for batch in batches(list(set(ids)))
        for id_, bitmap in TestSet.objects.filter(pk__in=batch).values_list("id", "bitmap")
    }


def seconds_of(test: int, tests: BitMap, durations: bytes | memoryview) -> float | None:
    known = durations and test in tests and durations[tests.rank(test) - 1]
    return float(SECONDS[known]) if known else None


def all_seconds(durations: bytes) -> NDArray[np.float64]:
    return SECONDS[np.frombuffer(durations, np.uint8)]
