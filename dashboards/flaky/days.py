"""A test's totals for each UTC day, packed into bytes so that thousands of tests are summed at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

Packed = bytes | memoryview

# The stored form of TestState.days. `day` counts from the epoch.
DAY = np.dtype([("day", "<i4"), ("executions", "<i4"), ("failures", "<i4"), ("reruns", "<i4"), ("seconds", "<i4")])
EPOCH = date(1970, 1, 1)
TREND_POINTS = 15  # as many as a sparkline has room for


@dataclass(slots=True)
class Totals:
    executions: int = 0
    failures: int = 0
    reruns: int = 0  # that its failures caused
    seconds: int = 0  # of runner time that they spoiled


def pack(by_day: Mapping[int, Totals]) -> bytes:
    rows = []
    for day, totals in sorted(by_day.items()):
        rows.append((day, totals.executions, totals.failures, totals.reruns, totals.seconds))
    return np.array(rows, DAY).tobytes()


def of_passes(day_numbers: NDArray[np.float64], counts: NDArray[np.int64]) -> bytes:
    days = np.zeros(len(counts), DAY)
    days["day"] = day_numbers
    days["executions"] = counts
    return days[counts > 0].tobytes()


def added(parts: Iterable[Packed]) -> bytes:
    """With one entry for each day."""
    days = np.frombuffer(b"".join(parts), DAY)
    numbers, places = np.unique(days["day"], return_inverse=True)

    sums = np.zeros(len(numbers), DAY)
    sums["day"] = numbers
    for column in ("executions", "failures", "reruns", "seconds"):
        sums[column] = np.bincount(places, weights=days[column])
    return sums.tobytes()


def all_time(packed: Packed) -> Totals:
    days = np.frombuffer(packed, DAY)
    return Totals(
        executions=int(days["executions"].sum()),
        failures=int(days["failures"].sum()),
        reruns=int(days["reruns"].sum()),
        seconds=int(days["seconds"].sum()),
    )


def since(packed: Packed, first: date) -> Totals:
    [totals] = within([packed], first, date.max)
    return totals


def within(tests: Sequence[Packed], since: date, until: date) -> list[Totals]:
    """Each test's totals, from `since` to the day before `until`."""
    days = np.frombuffer(b"".join(tests), DAY)
    days_a_test = np.array([len(packed) // DAY.itemsize for packed in tests], int)
    owners = np.repeat(np.arange(len(tests)), days_a_test)
    in_window = (days["day"] >= _number(since)) & (days["day"] < _number(until))

    def sums(column: str) -> list[int]:
        counted = np.where(in_window, days[column], 0)
        return np.bincount(owners, weights=counted, minlength=len(tests)).astype(np.int64).tolist()

    return list(map(Totals, sums("executions"), sums("failures"), sums("reruns"), sums("seconds")))


def trend(packed: Packed, since: date, until: date) -> list[int]:
    """The failures in each of some equal parts of the window."""
    days = np.frombuffer(packed, DAY)
    first = _number(since)
    end = max(_number(until), first + 1)
    parts = min(TREND_POINTS, end - first)

    failures, _edges = np.histogram(days["day"], bins=parts, range=(first, end), weights=days["failures"])
    return failures.tolist()


def _number(day: date) -> int:
    return (day - EPOCH).days
