"""A day's pushes as one array, so that a page reads a row a day and still has exact percentiles."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dashboards.turnaround.models import TimedPush
from dashboards.turnaround.terms import Split, State

Pushes = NDArray[Any]

CODES = {state: place for place, state in enumerate(State)}

# This is stored, so it may not change. A time that is not known is NaN.
_PUSH = np.dtype(
    [
        ("state", "u1"),
        ("is_later", "?"),
        ("work_s", "<u4"),
        ("workflow_id", "<i8"),
        ("green_s", "<f4"),
        ("failure_s", "<f4"),
        ("green_split", "<f4", len(Split._fields)),
        ("failure_split", "<f4", len(Split._fields)),
    ]
)


def pack(pushes: Iterable[TimedPush]) -> bytes:
    return np.array([_record(push) for push in pushes], _PUSH).tobytes()


def _record(push: TimedPush) -> tuple[object, ...]:
    return (
        CODES[State(push.state)],
        push.is_later,
        push.work_s,
        push.decided_by_id or 0,
        np.nan if push.green_s is None else push.green_s,
        np.nan if push.failure_s is None else push.failure_s,
        push.green_split or Split(),
        push.failure_split or Split(),
    )


def unpack(days: Iterable[bytes | memoryview]) -> Pushes:
    return np.frombuffer(b"".join(days), _PUSH)


def count_in(day: bytes | memoryview) -> int:
    return len(day) // _PUSH.itemsize
