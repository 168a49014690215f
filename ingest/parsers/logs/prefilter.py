"""Hyperscan, which finds the lines that may match any of hundreds of patterns in one native pass."""

import threading
from functools import lru_cache
from typing import NamedTuple

import hyperscan
import numpy as np

from ingest.parsers.logs.escapes import Indexes
from ingest.parsers.patterns import Pattern

_IGNORE_CASE = "(?i)"
_START_ANCHOR = Pattern(r"(^|\(\?:|(?:^|[^\\])[|(]+)\^")
_END_ANCHOR = Pattern(r"(^|[^\\])\$($|[|)])")
_RAW_LINE_START = r"(?:^|\dZ |\r|\xbf)"  # after a timestamp, a progress bar or a byte order mark
_RAW_LINE_END = r"[ \t\r]*$"


class Hits(NamedTuple):
    """Where patterns matched. A line may be there more than once."""

    lines: Indexes  # counted from 0
    patterns: Indexes


def _for_raw_lines(pattern: str) -> bytes:
    """The pattern as it must look on raw lines, which still hold a timestamp and carriage returns."""
    flags = _IGNORE_CASE if pattern.startswith(_IGNORE_CASE) else ""
    body = pattern.removeprefix(flags)
    body = _START_ANCHOR.sub(lambda anchor: anchor[1] + _RAW_LINE_START, body)
    body = _END_ANCHOR.sub(lambda anchor: anchor[1] + _RAW_LINE_END + anchor[2], body)
    return (flags + body).encode()


class Prefilter:
    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._count = len(patterns)
        self._lock = threading.Lock()  # a database has one scratch space
        self._database = hyperscan.Database()
        self._database.compile(
            expressions=[_for_raw_lines(pattern) for pattern in patterns],
            ids=list(range(len(patterns))),
            flags=hyperscan.HS_FLAG_MULTILINE | hyperscan.HS_FLAG_PREFILTER,
        )

    def scan(self, data: bytes, line_ends: Indexes) -> Hits:
        count = self._count
        packed: list[int] = []  # one number a hit, since the callback is the costly part
        add = packed.append
        with self._lock:
            self._database.scan(data, lambda index, _start, end, _flags, _context: add(end * count + index))

        match_ends, patterns = np.divmod(np.array(packed, np.int64), count)
        return Hits(line_ends.searchsorted(match_ends - 1), patterns)


@lru_cache(maxsize=32)
def compile_patterns(patterns: tuple[str, ...]) -> Prefilter:
    return Prefilter(patterns)
