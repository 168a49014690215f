"""Passes are the volume, so a session keeps them as one compressed set and a byte of duration for each."""

import math
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from ingest.models import TestSet
from ingest.models.base import batches, content_id

# Byte 0 is unknown. The others run from a millisecond to 8 hours, 7% apart.
_UNKNOWN = 0
_LAST_BYTE = 255
_SHORTEST_S = 0.001
_STEP = 1.07
SECONDS = np.array([math.nan, *(_SHORTEST_S * _STEP**steps for steps in range(_LAST_BYTE))])


class Packed(NamedTuple):
    tests: TestSet
    durations: bytes  # in the set's order; empty if none is known


def pack(seconds_by_test: Mapping[int, float | None]) -> Packed:
    tests = BitMap(seconds_by_test)
    tests.run_optimize()
    bitmap = tests.serialize()
    durations = bytes(_byte(seconds_by_test[test]) for test in tests)
    return Packed(TestSet(id=content_id(bitmap), bitmap=bitmap), durations if any(durations) else b"")


def file_key(path_or_test_id: str) -> int:
    """Stands for a file in a set. A test's id gives that of its file."""
    path = path_or_test_id.partition("::")[0]
    return zlib.crc32(path.encode(errors="replace"))


def _byte(seconds: float | None) -> int:
    if seconds is None or not math.isfinite(seconds):
        return _UNKNOWN
    steps = math.log(max(seconds, _SHORTEST_S) / _SHORTEST_S, _STEP)
    return min(_LAST_BYTE, 1 + round(steps))


def load_sets(ids: Iterable[int]) -> dict[int, BitMap]:
    sets = {}
    for batch in batches(list(set(ids))):
        for set_id, bitmap in TestSet.objects.filter(pk__in=batch).values_list("id", "bitmap"):
            sets[set_id] = BitMap.deserialize(bytes(bitmap))
    return sets


def seconds_of(test: int, tests: BitMap, durations: bytes | memoryview) -> float | None:
    if not durations or test not in tests:
        return None
    byte = durations[tests.rank(test) - 1]
    return None if byte == _UNKNOWN else float(SECONDS[byte])


def all_seconds(durations: bytes) -> NDArray[np.float64]:
    return SECONDS[np.frombuffer(durations, np.uint8)]
