"""A run of a log's lines, held as raw bytes. Only the lines that someone asks for become text."""

from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True, slots=True)
class Passage:
    first: int  # the number of its first line
    data: bytes
    line_ends: Indexes

    @classmethod
    def of(cls, data: bytes, first: int = 1) -> Self:
        return cls(first, data, (np.frombuffer(data, np.uint8) == ord("\n")).nonzero()[0])

    @classmethod
    def joining(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return cls.of(b"")

        line_ends = []
        offset = 0
        for part in parts:
            line_ends.append(part.line_ends + offset)
            offset += len(part.data)
        return cls(parts[0].first, b"".join(part.data for part in parts), np.concatenate(line_ends))

    @property
    def last(self) -> int:
        return self.first + len(self.line_ends) - 1

    def raw(self, number: int) -> bytes:
        """Empty for a line outside the passage."""
        index = number - self.first
        if not 0 <= index < len(self.line_ends):
            return b""
        return self.data[self._start_of(index) : self.line_ends.item(index)]

    def text(self, number: int) -> str:
        return clean(self.raw(number))

    def texts(self, first: int, last: int) -> list[str]:
        """Those of the lines that it holds."""
        return [clean(raw) for raw in self.between(first, last).data.split(b"\n")[:-1]]

    def number_at(self, offset: int) -> int:
        """Of the line that holds that byte."""
        return self.first + int(self.line_ends.searchsorted(offset))

    def is_stamped(self, number: int) -> bool:
        return self.raw(number)[10:11] == b"T"

    def between(self, first: int, last: int) -> "Passage":
        """As much of those lines as it holds."""
        first = max(first, self.first)
        last = min(last, self.last)
        if first > last:
            return Passage.of(b"", first)

        line_ends = self.line_ends[first - self.first : last - self.first + 1]
        start = self._start_of(first - self.first)
        return Passage(first, self.data[start : line_ends.item(-1) + 1], line_ends - start)

    def tail(self, size: int) -> "Passage":
        """About so many of its last bytes, in whole lines."""
        return self.between(self.number_at(len(self.data) - size), self.last)

    def _start_of(self, index: int) -> int:
        return self.line_ends.item(index - 1) + 1 if index else 0
