"""How often each test passed on each day of a chapter. Tests with the same counts, as most have, share a row."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray
from pyroaring import BitMap

from dashboards.flaky.rules.terms import DAY_S, Execution

COUNT = np.dtype("<u4")


class Outcomes(NamedTuple):
    """The tests that one session names."""

    execution: Execution
    passed: BitMap
    failed: BitMap  # or passed only on a retry


class Passes(NamedTuple):
    """Of one test. Each count is of passes from that time on, within one day."""

    since: NDArray[np.float64]
    counts: NDArray[np.int64]


class _Column(Struct, array_like=True):
    """The attempts of one day whose output was quiet in the same places."""

    since: float
    quiet_places: list[str]
    attempts: int


class _Row(Struct, array_like=True):
    tests: bytes  # a bitmap
    counts: bytes  # for each column, the passes by name and the attempts that named the test at all


class _Table(Struct, array_like=True):
    columns: list[_Column]
    rows: list[_Row]


_Attempt = list[Outcomes]


def pack(sessions: Iterable[Outcomes], chapter_start: float) -> bytes:
    by_column = _attempts_by_column(sessions)
    named = [outcomes.passed | outcomes.failed for attempts in by_column.values() for outcomes in _flat(attempts)]
    test_ids = _as_array(BitMap.union(BitMap(), *named))

    columns = []
    counts = np.zeros((len(test_ids), len(by_column), 2), COUNT)
    for number, ((day, places), attempts) in enumerate(sorted(by_column.items())):
        columns.append(_Column(max(chapter_start, day * DAY_S), list(places), len(attempts)))
        counts[:, number, 0] = _times_in((each.passed - each.failed for each in _flat(attempts)), test_ids)
        if places:
            counts[:, number, 1] = _times_in(map(_named_in, attempts), test_ids)

    alike: dict[bytes, BitMap] = defaultdict(BitMap)
    for test_id, own_counts in zip(test_ids.tolist(), counts, strict=True):
        alike[own_counts.tobytes()].add(test_id)
    rows = [_Row(tests.serialize(), own_counts) for own_counts, tests in alike.items()]
    return msgpack.encode(_Table(columns, rows))


def _attempts_by_column(sessions: Iterable[Outcomes]) -> dict[tuple[int, tuple[str, ...]], list[_Attempt]]:
    attempts: dict[tuple[int, int, int], _Attempt] = defaultdict(list)
    for outcomes in sessions:
        execution = outcomes.execution
        attempts[int(execution.at // DAY_S), execution.run, execution.attempt].append(outcomes)

    by_column = defaultdict(list)
    for (day, _run, _attempt), attempt in attempts.items():
        executions = [outcomes.execution for outcomes in attempt]
        places = {execution.place for execution in executions if execution.quiet and not execution.lacks_a_shard}
        by_column[day, tuple(sorted(places))].append(attempt)
    return by_column


def _flat(attempts: Iterable[_Attempt]) -> list[Outcomes]:
    return [outcomes for attempt in attempts for outcomes in attempt]


def _named_in(attempt: _Attempt) -> BitMap:
    return BitMap.union(*(outcomes.passed | outcomes.failed for outcomes in attempt))


def _as_array(tests: BitMap) -> NDArray[np.uint32]:
    return np.array(tests.to_array(), np.uint32)


def _times_in(sets: Iterable[BitMap], test_ids: NDArray[np.uint32]) -> NDArray[np.uint32]:
    repeats: dict[bytes, int] = defaultdict(int)  # most of the sets are the same
    for tests in sets:
        repeats[tests.serialize()] += 1

    times = np.zeros(len(test_ids), np.uint32)
    for serialized, count in repeats.items():
        times[test_ids.searchsorted(_as_array(BitMap.deserialize(serialized)))] += count
    return times


class SettledPasses:
    """Of all the chapters of one variant."""

    def __init__(self, packed: Iterable[bytes | memoryview]) -> None:
        self._chapters: list[tuple[list[tuple[BitMap, bytes]], bytes]] = []  # the rows, and a row of zeros
        columns: list[_Column] = []
        for table in (msgpack.decode(each, type=_Table) for each in packed):
            rows = [(BitMap.deserialize(row.tests), row.counts) for row in table.rows]
            self._chapters.append((rows, bytes(2 * COUNT.itemsize * len(table.columns))))
            columns += table.columns

        self._since = np.array([column.since for column in columns], np.float64)
        self._attempts = np.array([column.attempts for column in columns], np.int64)
        self._quiet_columns = _by_quiet_place(columns)

    def of(self, test_id: int, places: Collection[str]) -> Passes:
        """With those that are inferred in the places where the test is known to run."""
        rows = [next((row for tests, row in rows if test_id in tests), zeros) for rows, zeros in self._chapters]
        counts, attempts_naming_it = np.frombuffer(b"".join(rows), COUNT).reshape(-1, 2).T.astype(np.int64)

        inferred = list({number for place in places for number in self._quiet_columns.get(place, ())})
        counts[inferred] += self._attempts[inferred] - attempts_naming_it[inferred]
        return Passes(self._since, counts)


def _by_quiet_place(columns: Sequence[_Column]) -> Mapping[str, list[int]]:
    numbers = defaultdict(list)
    for number, column in enumerate(columns):
        for place in column.quiet_places:
            numbers[place].append(number)
    return numbers
