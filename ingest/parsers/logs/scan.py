"""Find the few interesting lines of a log natively, so that Python runs on those alone."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import IO

import hyperscan

from ingest.parsers.text import blocks

MAX_LOG_BYTES = 2 * 2**30
NEIGHBOURHOOD = 64 * 2**10  # how far a reader can look before and after its line
LINE_HEAD, LINE_TAIL = 4000, 1000  # what readers see of a longer line

# Real escapes, and the spellings that shell scripts and `gh run view --log` leave behind.
_ESCAPES = [
    (b"\x1b", re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z])?")),
    (b"^[[", re.compile(rb"\^\[\[[0-9;]*m")),
    (b"\\033[", re.compile(rb"\\033\[[0-9;]*m")),
]
_STAMP = re.compile(r"\ufeff?(?:\d{4}-\d\d-\d\dT[\d:.]+Z ?)?")

Handler = Callable[[str], None]
Trigger = tuple[str, Handler]


def without_escapes(data: bytes) -> bytes:
    for start, pattern in _ESCAPES:
        if start[:1] in data:
            data = pattern.sub(b"", data)
    return data


def clean(raw: bytes) -> str:
    """A line as a terminal would leave it, without its timestamp."""
    if len(raw) > LINE_HEAD + LINE_TAIL:
        raw = raw[:LINE_HEAD] + raw[-LINE_TAIL:]
    if raw[27:29] == b"Z " and raw[10:11] == b"T":
        text = raw[29:].decode(errors="replace").rstrip()
    else:
        text = _STAMP.sub("", raw.decode(errors="replace"), 1).rstrip()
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
        every = [*always, *triggers]
        database, lock = compile_patterns(tuple(pattern for pattern, _ in every))
        handlers = [handler for _, handler in every]
        handlers_by_match: dict[int, list[tuple[Handler, bool]]] = {}

        def handlers_of(matched: int) -> list[tuple[Handler, bool]]:
            chosen = {handler: index < len(always) for index, handler in enumerate(handlers) if matched >> index & 1}
            return handlers_by_match.setdefault(matched, list(chosen.items()))

        hits: list[tuple[int, int]] = []
        add, lines_before, previous = hits.append, 0, b""
        source = (without_escapes(block) for block in blocks(stream, MAX_LOG_BYTES, self.problems))
        block = next(source, None)
        while block is not None:
            following = next(source, None)
            hits.clear()
            with lock:
                database.scan(block, lambda index, _start, end, _flags, _context: add((end, index)))
            self._buffer = previous + block + (following or b"")[:NEIGHBOURHOOD]
            self.number = lines_before + 1
            counted = self._dispatch(hits, len(previous), lambda m: handlers_by_match.get(m) or handlers_of(m))
            lines_before = self.number - 1 + block.count(b"\n", counted)
            previous, block = block[-NEIGHBOURHOOD:], following
        self.number = lines_before

    def _dispatch(
        self, hits: list[tuple[int, int]], offset: int, handlers_of: Callable[[int], list[tuple[Handler, bool]]]
    ) -> int:
        """Run the handlers line by line, and return how far into the block lines have been counted."""
        buffer, counted, matched, start, end = self._buffer, offset, 0, offset, -1
        hits.sort()
        hits.append((len(buffer) + 1, -1))
        for position, index in hits:
            position += offset - 1
            if position > end:
                if matched:
                    self.number += buffer.count(b"\n", counted, start)
                    self._start, self._end, counted = start, end, start
                    text = clean(buffer[start:end])
                    for handler, sees_echo in handlers_of(matched):
                        if sees_echo or not self.echoing:
                            handler(text)
                if index < 0:
                    break
                start, end, matched = buffer.rfind(b"\n", 0, position) + 1, buffer.find(b"\n", position), 0
            matched |= 1 << index
        return counted - offset
