"""Find the few interesting lines of a log natively, so that Python runs on those alone."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import IO

import numpy as np

from ingest.parsers.logs.columns import without_columns
from ingest.parsers.logs.escapes import without_escapes
from ingest.parsers.logs.passages import LINE_HEAD, Passage, clean
from ingest.parsers.logs.prefilter import Hits, compile_patterns
from ingest.parsers.patterns import Pattern
from ingest.parsers.text import blocks

__all__ = ["LINE_HEAD", "MAX_LOG_BYTES", "Handler", "LineRun", "Log", "Trigger", "clean", "without_escapes"]

MAX_LOG_BYTES = 2 * 2**30
NEIGHBOURHOOD = 64 * 2**10  # how far `before` and `after` are sure to reach
REMEMBERED_BYTES = 8 * 2**20  # how far back a passage can begin; few steps print more
MAX_REMEMBERED_LINES = 10**6  # each costs eight bytes, however short it is

RUN_BYTES = 64 * 2**10  # taken in one go
STAMP_LENGTH = 29  # of GitHub's timestamp, with its space

Handler = Callable[[str], None]
Trigger = tuple[str, Handler]


class LineRun:
    """A kind of line that comes by the thousand. RE2 checks a whole run of them in one call."""

    def __init__(self, lines: str, leaves_last: bool = False) -> None:
        """`lines` matches one or more lines, with `{start}` before each and `{end}` after it.

        `leaves_last` leaves a run's last line to the handler, for when what follows that line matters.
        """
        self.leaves_last = leaves_last
        repeated = "(?:" + lines.replace("{end}", r"[ \r]*\n") + ")+"
        self.bare = Pattern(repeated.replace("{start}", "").encode())
        self.stamped = Pattern(repeated.replace("{start}", r"\d{4}-\d\d-\d\dT[\d:.]{16}Z ").encode())


class _Dispatch:
    """Which handler each line needs. Each group of triggers is compiled, and cached, apart from the others."""

    def __init__(self, *groups: Sequence[Trigger]) -> None:
        self.handlers = [handler for group in groups for _pattern, handler in group]
        self._groups = [tuple(pattern for pattern, _handler in group) for group in groups if group]

        first_use: dict[Handler, int] = {}
        self._handler_of = np.array([first_use.setdefault(handler, n) for n, handler in enumerate(self.handlers)])

    def calls(self, block: Passage) -> Hits:
        """Lines with their handlers, in order, and each pair once."""
        count = len(self.handlers)
        packed = []
        offset = 0
        for patterns in self._groups:
            hits = compile_patterns(patterns).scan(block.data, block.line_ends)
            packed.append(hits.lines * count + self._handler_of[hits.patterns + offset])
            offset += len(patterns)

        calls = np.sort(np.concatenate(packed))
        is_first = np.ones(len(calls), np.bool_)
        is_first[1:] = calls[1:] != calls[:-1]
        return Hits(*np.divmod(calls[is_first], count))


class Log:
    """A log being scanned. Handlers read the current line's number, time and neighbours from it."""

    def __init__(self) -> None:
        self.number = 0
        self.problems: list[str] = []
        self.echoing = False  # inside the runner's echo of a script, where nothing has happened yet
        self._recent: deque[Passage] = deque()
        self._buffer = b""  # the current block, with a neighbourhood on either side
        self._start = 0
        self._end = 0
        self._block_end = 0
        self._handler = 0  # the one being called
        self._taken_by = 0  # the handler that has taken a run of lines, and the run's last line
        self._taken_until = 0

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

    def raw_after(self, until: bytes, limit: int) -> bytes:
        """What follows this line, up to the end of the first line that holds `until`. Empty if that is too far."""
        found = self._buffer.find(until, self._end, self._end + limit)
        if found < 0:
            return b""
        return self._buffer[self._end + 1 : self._buffer.find(b"\n", found) + 1]

    def take_run(self, run: LineRun) -> list[str]:
        """The lines of that kind that follow this one, cleaned. The current handler is not called for them."""
        start = self._end + 1
        is_stamped = self._buffer.startswith(b"Z ", start + STAMP_LENGTH - 2)
        pattern = run.stamped if is_stamped else run.bare
        end = pattern.end_of_match(self._buffer, start, min(start + RUN_BYTES, self._block_end))
        if end is None:
            return []

        lines = self._buffer[start : end - 1].decode(errors="replace").split("\n")
        if run.leaves_last:
            lines.pop()
        self._taken_by = self._handler
        self._taken_until = self.number + len(lines)
        stamp_length = STAMP_LENGTH if is_stamped else 0
        return [line[stamp_length:].rstrip() for line in lines]

    def passage(self, first: int, last: int) -> Passage:
        """Those lines, or as many of the last of them as are still remembered."""
        return Passage.across(self._recent, first, last)

    def scan(
        self,
        stream: IO[bytes],
        triggers: Sequence[Trigger],
        always: Sequence[Trigger] = (),
        changing: Sequence[Trigger] = (),
    ) -> None:
        """Call each handler once for each line that its pattern finds.

        Only `always` see an echoed script. `changing` differ from log to log, and so are compiled on their own.
        """
        dispatch = _Dispatch([*always, *triggers], changing)
        source = map(without_escapes, without_columns(blocks(stream, MAX_LOG_BYTES, self.problems)))
        lines_read = 0
        previous = b""

        data = next(source, None)
        while data is not None:
            following = next(source, None)
            block = Passage.of(data, lines_read + 1)
            self._remember(block)
            self._buffer = (
                b"".join((previous, data, (following or b"")[:NEIGHBOURHOOD])) if previous or following else data
            )
            self._handle(block, len(previous), dispatch, len(always))

            lines_read = block.last
            previous = data[-NEIGHBOURHOOD:]
            data = following

        self.number = lines_read

    def _remember(self, block: Passage) -> None:
        while self._recent and self._remembers_too_much():
            self._recent.popleft()
        self._recent.append(block)

    def _remembers_too_much(self) -> bool:
        size = sum(len(block.data) for block in self._recent)
        lines = self._recent[-1].last - self._recent[0].first
        return size > REMEMBERED_BYTES or lines > MAX_REMEMBERED_LINES

    def _handle(self, block: Passage, offset: int, dispatch: _Dispatch, seeing_echo: int) -> None:
        calls = dispatch.calls(block)
        line_ends = block.line_ends.data  # which gives Python's own integers, and sooner than an array does
        buffer = self._buffer
        handlers = dispatch.handlers
        self._block_end = offset + len(block.data)
        text = ""
        for number, handler in zip((calls.lines + block.first).tolist(), calls.patterns.tolist(), strict=True):
            if number <= self._taken_until and handler == self._taken_by:
                continue
            if number != self.number:
                index = number - block.first
                self.number = number
                self._start = offset + line_ends[index - 1] + 1 if index else offset
                self._end = offset + line_ends[index]
                text = clean(buffer[self._start : self._end])
            if not self.echoing or handler < seeing_echo:
                self._handler = handler
                handlers[handler](text)
