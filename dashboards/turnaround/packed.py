"""A day's pushes as arrays, so that a page reads a row a day and still has exact percentiles."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dashboards.turnaround.models import TimedPush
from dashboards.turnaround.terms import Split, State
from ingest.models.base import content_id

Array = NDArray[Any]
Bytes = bytes | memoryview

CODES = {state: place for place, state in enumerate(State)}

# These are stored, so they may not change. A time that is not known is NaN.
PUSH = np.dtype([("state", "u1"), ("has_skipped", "?"), ("work_s", "<u4"), ("green_s", "<f4"), ("failure_s", "<f4")])
FIRST_FAILURE = np.dtype([("push_id", "<i8"), ("workflow_id", "<i8"), ("job_key", "<i8"), ("waiting_s", "<f4")])
GREEN = np.dtype([("workflow_id", "<i8"), ("split", "<f4", len(Split._fields))])
TOTAL = np.dtype([("split", "<f8", len(Split._fields))])


def pack_pushes(pushes: Sequence[TimedPush]) -> bytes:
    records = [
        (CODES[State(push.state)], push.has_skipped, push.work_s, _or_nan(push.green_s), _or_nan(push.failure_s))
        for push in pushes
    ]
    return np.array(records, PUSH).tobytes()


def _or_nan(seconds: float | None) -> float:
    return np.nan if seconds is None else seconds


def pack_greens(pushes: Sequence[TimedPush]) -> bytes:
    """One record for each that passed, in the same order."""
    records = [(push.decided_by_id, push.green_split) for push in pushes if push.state == State.PASSED]
    return np.array(records, GREEN).tobytes()


def pack_failures(pushes: Sequence[TimedPush]) -> bytes:
    """The sum of their splits."""
    total = Split()
    for push in pushes:
        if push.failure_split:
            total = total.plus(Split(*push.failure_split))
    return np.array([(total,)], TOTAL).tobytes()


def pack_first_failures(pushes: Sequence[TimedPush]) -> bytes:
    """One record for each whose first failure is timed, in the same order."""
    records = []
    for push in pushes:
        if push.failure_split:
            job_key = content_id(push.failed_workflow_id, push.failed_job)
            records.append((push.pk, push.failed_workflow_id, job_key, Split(*push.failure_split).waiting))
    return np.array(records, FIRST_FAILURE).tobytes()


def unpack(days: Iterable[Bytes], record: np.dtype[Any]) -> Array:
    return np.frombuffer(b"".join(days), record)


def percentile(values: Array, percent: int) -> float | None:
    if not len(values):
        return None
    ordered = np.sort(values)
    below, share = divmod((len(ordered) - 1) * percent / 100, 1)  # numpy's own takes ten times as long for a few
    lower = float(ordered[int(below)])
    upper = float(ordered[min(int(below) + 1, len(ordered) - 1)])
    return round(lower + share * (upper - lower), 1)
