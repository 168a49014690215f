"""What the readers of line-oriented runners share."""

import re
from functools import partial

from ingest.parsers.logs.sessions import RunnerReader, Sessions


class LineReader(RunnerReader):
    """`lines` maps a method's name to a quick trigger and the exact pattern whose groups the method takes."""

    lines: dict[str, tuple[str, str]] = {}

    def __init__(self, sessions: Sessions) -> None:
        super().__init__(sessions)
        self.triggers = [
            (trigger, partial(self._read, re.compile(pattern), method))
            for method, (trigger, pattern) in self.lines.items()
        ]

    def _read(self, pattern: re.Pattern[str], method: str, text: str) -> None:
        if not self.sessions.quoting and (match := pattern.search(text)):
            getattr(self, method)(*match.groups())

    def first_line_after(self, pattern: str, limit: int = 30) -> str:
        return next((line.strip() for line in self.log.after(limit) if re.search(pattern, line)), "")
