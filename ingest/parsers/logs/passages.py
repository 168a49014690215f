"""A run of a log's lines, held as raw bytes. Only the lines that someone asks for become text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ingest.parsers.logs.escapes import Indexes
from ingest.parsers.patterns import Pattern

LINE_HEAD = 4000  # with LINE_TAIL, what readers see of a longer line
LINE_TAIL = 1000

_STAMP = Pattern(r"\x{FEFF}?(?:\d{4}-\d\d-\d\dT[\d:.]+Z ?)?")


def clean(raw: bytes) -> str:
    """A line as a terminal would leave it, without its timestamp."""
    if len(raw) > LINE_HEAD + LINE_TAIL:
        raw = raw[:LINE_HEAD] + raw[-LINE_TAIL:]

    text = raw.decode("utf-8", "replace")
    if text[27:29] == "Z " and text[10] == "T":  # GitHub's own stamp, which nearly every line has
        text = text[29:]
    elif text[28:30] == "Z " and text[0] == "\ufeff":  # it begins each part of a log with a byte order mark
        text = text[30:]
    elif text[10:11] == "T" or text[:1] == "\ufeff":
        text = _STAMP.sub("", text, 1)

    text = text.rstrip()
    return text.rpartition("\r")[2] if "\r" in text else text


@dataclass(slots=True)
class Passage:
    first: int  # the number of its first line
    data: bytes
    line_ends: Indexes
    last: int = field(init=False)

    def __post_init__(self) -> None:
        self.last = self.first + len(self.line_ends) - 1

    @classmethod
    def of(cls, data: bytes, first: int = 1) -> Self:
        return cls(first, data, (np.frombuffer(data, np.uint8) == ord("\n")).nonzero()[0])

    @staticmethod
    def across(blocks: Iterable["Passage"], first: int, last: int) -> "Passage":
        """As much of those lines as the blocks, which follow each other, hold."""
        holding = [block for block in blocks if block.first <= last and block.last >= first]
        if not holding:
            return Passage.of(b"")
        if len(holding) == 1:
            return holding[0].between(first, last)

        views = []  # so that megabytes are copied only once
        line_ends = []
        size = 0
        for block in holding:
            start, end = block._bytes_of(first, last)
            views.append(memoryview(block.data)[start:end])
            line_ends.append(block._line_ends_of(first, last) + (size - start))
            size += end - start
        return Passage(max(first, holding[0].first), b"".join(views), np.concatenate(line_ends))

    def raw(self, number: int) -> bytes:
        """Empty for a line outside the passage."""
        if not self.first <= number <= self.last:
            return b""
        index = number - self.first
        return self.data[self._start_of(index) : self.line_ends.item(index)]

    def text(self, number: int) -> str:
        return clean(self.raw(number))

    def texts(self, first: int, last: int) -> list[str]:
        """Those of the lines that it holds."""
        start, end = self._bytes_of(first, last)
        return [clean(raw) for raw in self.data[start:end].split(b"\n")[:-1]]

    def number_at(self, offset: int) -> int:
        """Of the line that holds that byte."""
        return self.first + int(self.line_ends.searchsorted(offset))

    def is_stamped(self, number: int) -> bool:
        return self.raw(number)[10:11] == b"T"

    def between(self, first: int, last: int) -> "Passage":
        """As much of those lines as it holds."""
        start, end = self._bytes_of(first, last)
        return Passage(max(first, self.first), self.data[start:end], self._line_ends_of(first, last) - start)

    def tail(self, size: int) -> "Passage":
        """About so many of its last bytes, in whole lines."""
        return self.between(self.number_at(len(self.data) - size), self.last)

    def _line_ends_of(self, first: int, last: int) -> Indexes:
        return self.line_ends[max(first - self.first, 0) : max(last - self.first + 1, 0)]

    def _bytes_of(self, first: int, last: int) -> tuple[int, int]:
        """Where those of the lines that it holds start and end."""
        first = max(first, self.first)
        last = min(last, self.last)
        if first > last:
            return 0, 0
        return self._start_of(first - self.first), self.line_ends.item(last - self.first) + 1

    def _start_of(self, index: int) -> int:
        return self.line_ends.item(index - 1) + 1 if index else 0
