"""The records that the roll-ups pack. Days are joined end to end, and they are stored, so no layout may change."""

from collections.abc import Iterable, Sequence
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]

PARTIAL = 0  # the shape of a re-run that repeated only some of the jobs

# A green run, or a job's pass.
TIMING = np.dtype([("seconds", "<u4"), ("shape", "<u4")])
# One job's part of a green run's critical path.
STRETCH = np.dtype(
    [("run", "<i8"), ("shape", "<u4"), ("job", "<i8"), ("held", "<u4"), ("waited", "<u4"), ("ran", "<u4")]
)
# The same, added up over a day. `job` is the summary name, and `name` the one that it had in these runs.
PATH_TOTAL = np.dtype(
    [("shape", "<u4"), ("job", "<i8"), ("name", "<i8"), ("held", "<u4"), ("waited", "<u4"), ("ran", "<u4")]
)
# The runs that one of GitHub's events began on a day.
TRIGGER = np.dtype([("event", "S32"), ("passed", "<u4"), ("failed", "<u4")])
# Where and on what a job passed. Texts are kept as their `mark`.
PASS = np.dtype(
    [
        ("run", "<i8"),
        ("at", "<i8"),  # the run's creation, in seconds since the epoch
        ("on_default", "?"),
        ("branch", "<u4"),
        ("pool", "<u4"),
        ("machine", "<u4"),
        ("steps", "<u4"),  # changes when their durations do
    ]
)
WAIT = np.dtype("<u4")


def pack(records: Sequence[object], layout: np.dtype[Any]) -> bytes:
    return np.array(records, layout).tobytes()


def unpack(packed: bytes | memoryview, layout: np.dtype[Any]) -> Records:
    return np.frombuffer(packed, layout)


def unpack_all(packed: Iterable[bytes | memoryview], layout: np.dtype[Any]) -> Records:
    return unpack(b"".join(packed), layout)


def mark(*parts: object) -> int:
    """Four bytes that tell things apart within one workflow. It is never PARTIAL."""
    return crc32(repr(parts).encode(errors="replace")) or 1
