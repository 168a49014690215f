"""Find the few interesting lines of a log natively, so that Python runs on those alone."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import IO

import hyperscan
import numpy as np
from numpy.typing import NDArray

from ingest.parsers.text import blocks

MAX_LOG_BYTES = 2 * 2**30
NEIGHBOURHOOD = 64 * 2**10  # how far a reader can look before and after its line
LINE_HEAD, LINE_TAIL = 4000, 1000  # what readers see of a longer line

# Real escapes, and the spellings that shell scripts and `gh run view --log` leave behind.
_ESCAPE = re.compile(rb"\x1b(?:\[[0-9;?]*+[A-Za-z])?")
_SPELLED_ESCAPES = (r"\^\[\[[0-9;]*m", r"\\033\[[0-9;]*m")
_STAMP = re.compile(r"\ufeff?(?:\d{4}-\d\d-\d\dT[\d:.]+Z ?)?")

Indexes = NDArray[np.int64]
Handler = Callable[[str], None]
Trigger = tuple[str, Handler]


def without_escapes(data: bytes) -> bytes:
    if (first := data.find(b"\x1b")) >= 0:
        last = data.find(b"\n", data.rfind(b"\x1b")) + 1 or len(data)
        data = b"".join((data[:first], _ESCAPE.sub(b"", data[first:last]), data[last:]))
    (database, lock), spelled = compile_patterns(_SPELLED_ESCAPES), set[int]()
    with lock:
        database.scan(data, lambda index, *_: spelled.add(index))
    for index in spelled:
        data = re.sub(_SPELLED_ESCAPES[index].encode(), b"", data)
    return data


def clean(raw: bytes) -> str:
    """A line as a terminal would leave it, without its timestamp."""
    if len(raw) > LINE_HEAD + LINE_TAIL:
        raw = raw[:LINE_HEAD] + raw[-LINE_TAIL:]
    text = raw.decode("utf-8", "replace")
    text = (text[29:] if text[27:29] == "Z " and text[10] == "T" else _STAMP.sub("", text, 1)).rstrip()
    return text.rpartition("\r")[2] if "\r" in text else text


def _prefilter(pattern: str) -> bytes:
    """The pattern as it must look on raw lines, which still hold a timestamp and carriage returns."""
    flags, body = ("(?i)", pattern[4:]) if pattern.startswith("(?i)") else ("", pattern)
    body = re.sub(r"(^|(?<!\\)[|(]|\(\?:)\^", lambda start: start[1] + r"(?:^|\dZ |\r|\xbf)", body)
    body = re.sub(r"(?<!\\)\$(?=$|[|)])", lambda _: r"[ \t\r]*$", body)
    return (flags + body).encode()


@lru_cache(maxsize=16)
def compile_patterns(patterns: tuple[str, ...]) -> tuple[hyperscan.Database, threading.Lock]:
    database = hyperscan.Database()
    database.compile(
        expressions=[_prefilter(pattern) for pattern in patterns],
        ids=list(range(len(patterns))),
        flags=hyperscan.HS_FLAG_MULTILINE | hyperscan.HS_FLAG_PREFILTER,
    )
    return database, threading.Lock()  # a database has one scratch space


class Log:
    """A log being scanned. Handlers read the current line's number, time and neighbours from it."""

    def __init__(self) -> None:
        self.number = 0
        self.problems: list[str] = []
        self.echoing = False  # inside the runner's echo of a script, where nothing has happened yet
        self._buffer = b""
        self._start = self._end = 0

    def time(self) -> datetime | None:
        head = self._buffer[self._start : self._start + 32].decode(errors="replace").lstrip("\ufeff")
        try:
            return datetime.fromisoformat(head[:19] + "Z")
        except ValueError:
            return None

    def after(self, limit: int) -> Iterator[str]:
        position = self._end + 1
        for _ in range(limit):
            end = self._buffer.find(b"\n", position)
            if end < 0:
                return
            yield clean(self._buffer[position:end])
            position = end + 1

    def before(self, limit: int) -> Iterator[str]:
        """Earlier lines, nearest first."""
        end = self._start - 1
        for _ in range(limit):
            if end < 0:
                return
            start = self._buffer.rfind(b"\n", 0, end) + 1
            yield clean(self._buffer[start:end])
            end = start - 1

    def surroundings(self, before: int, after: int) -> bytes:
        """The raw bytes around this line. Cheap enough to keep for every line that may prove to be the cause."""
        return self._buffer[max(0, self._start - before) : min(self._end, self._start + LINE_HEAD) + after]

    def scan(self, stream: IO[bytes], triggers: Sequence[Trigger], always: Sequence[Trigger] = ()) -> None:
        """Call each handler once for each line that its pattern finds. Only `always` see an echoed script."""
        patterns, handlers = zip(*always, *triggers, strict=True)
        first_use: dict[Handler, int] = {}
        handler_of = np.array([first_use.setdefault(handler, index) for index, handler in enumerate(handlers)])
        lines_before, previous, seeing_echo = 0, b"", len(always)
        source = (without_escapes(block) for block in blocks(stream, MAX_LOG_BYTES, self.problems))
        block = next(source, None)
        while block is not None:
            following = next(source, None)
            buffer = self._buffer = b"".join((previous, block, (following or b"")[:NEIGHBOURHOOD]))
            ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            lines, chosen = _calls(block, ends, patterns, handler_of)
            starts = np.append(0, ends + 1)[lines]
            columns = (lines + lines_before + 1, starts + len(previous), ends[lines] + len(previous), chosen)
            text = ""
            for number, start, end, index in zip(*(column.tolist() for column in columns), strict=True):
                if number != self.number:
                    self.number, self._start, self._end, text = number, start, end, clean(buffer[start:end])
                if index < seeing_echo or not self.echoing:
                    handlers[index](text)
            lines_before, previous, block = lines_before + len(ends), block[-NEIGHBOURHOOD:], following
        self.number = lines_before


def _calls(block: bytes, ends: Indexes, patterns: tuple[str, ...], handler_of: Indexes) -> tuple[Indexes, Indexes]:
    """Which line and which handler, in order, and each pair once."""
    (database, lock), count, hits = compile_patterns(patterns), len(patterns), list[int]()
    add = hits.append
    with lock:
        database.scan(block, lambda index, _start, end, _flags, _context: add(end * count + index))
    positions, indexes = np.divmod(np.array(hits, np.int64), count)
    calls = np.sort(ends.searchsorted(positions - 1) * count + handler_of[indexes])
    return np.divmod(calls[np.diff(calls, prepend=-1) > 0], count)
