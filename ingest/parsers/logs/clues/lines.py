"""A passage's lines, each split from its prefix when it is first asked for."""

from bisect import bisect_left

from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.prefixes import Line, split_line


class Lines:
    def __init__(self, passage: Passage) -> None:
        self.passage = passage
        self.frames: list[int] = []  # the lines that are stack frames, in order
        self._split: dict[int, Line] = {}

    def __getitem__(self, number: int) -> Line:
        """Blank outside the passage."""
        if number not in self._split:
            self._split[number] = split_line(self.passage.text(number))
        return self._split[number]

    def after(self, number: int, limit: int) -> range:
        return range(number + 1, min(number + limit, self.passage.last) + 1)

    def before(self, number: int, limit: int) -> range:
        """Nearest first."""
        return range(number - 1, max(number - limit, self.passage.first) - 1, -1)

    def is_frame(self, number: int) -> bool:
        index = bisect_left(self.frames, number)
        return index < len(self.frames) and self.frames[index] == number

    def position(self, number: int) -> int:
        """Like the line's number, but stack frames are not counted."""
        return number - bisect_left(self.frames, number)
