"""A window on a log of any size, with its groups, and a search through it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
from django.utils.html import escape, format_html_join

from dashboards.runs.ansi import coloured
from ingest.parsers.logs.scan import MAX_LOG_BYTES, clean, without_escapes
from ingest.parsers.patterns import Pattern
from ingest.parsers.text import blocks

WINDOW_LINES = 600  # enough for a long traceback, and quick to render
LINES_BEFORE = 200  # of those, how many come before the line that was asked for
MAX_MATCHES = 200
MATCH_LENGTH = 400  # characters shown of a matching line

_COMMAND = Pattern(r"##\[(\w+)\]")
_LINE_HTML = '<div class="line {1}" id="L{0}"><a href="?line={0}#L{0}" tabindex="-1">{0}</a><span>{2}</span></div>'


class Look(StrEnum):
    """A line's class in the style sheet."""

    PLAIN = ""
    CHOSEN = "chosen"
    ERROR = "error"
    WARNING = "warning"


_LOOK_OF_COMMAND = {"error": Look.ERROR, "warning": Look.WARNING}


@dataclass
class Line:
    number: int
    html: str
    look: Look = Look.PLAIN


@dataclass
class Group:
    title: Line | None  # None for lines outside any group
    lines: list[Line] = field(default_factory=list)
    open: bool = False

    @property
    def html(self) -> str:
        """In Python, since a template takes several times as long for each line."""
        return format_html_join("", _LINE_HTML, ((line.number, line.look, line.html) for line in self.lines))


@dataclass
class Window:
    groups: list[Group]
    first: int
    last: int
    more_follow: bool

    @property
    def earlier(self) -> int | None:
        """The line to ask for, to see the window before this one."""
        if self.first == 1:
            return None
        return max(1, self.first - WINDOW_LINES + LINES_BEFORE)

    @property
    def later(self) -> int | None:
        """The line to ask for, to see the window after this one."""
        if not self.more_follow:
            return None
        return self.last + 1 + LINES_BEFORE


@dataclass
class Matches:
    lines: list[Line]

    @property
    def cut_short(self) -> bool:
        return len(self.lines) == MAX_MATCHES


class _Block(NamedTuple):
    first_line: int
    line_count: int
    data: bytes


class _RawLine(NamedTuple):
    number: int
    data: bytes


class _Command(NamedTuple):
    name: str  # empty for an ordinary line
    text: str


def window(stream: IO[bytes], line: int, marked: bool = True) -> Window:
    """The lines around one."""
    first = max(1, line - LINES_BEFORE)
    lines = list(islice(_lines_from(stream, first), WINDOW_LINES + 1))
    shown = lines[:WINDOW_LINES]
    return Window(
        groups=_grouped(shown, chosen=line if marked else None),
        first=first,
        last=first + len(shown) - 1,
        more_follow=len(lines) > len(shown),
    )


def search(stream: IO[bytes], text: str) -> Matches:
    """For plain text, in any letter case."""
    matching = islice(_lines_with(stream, text.encode().lower()), MAX_MATCHES)
    return Matches([Line(line.number, escape(clean(line.data)[:MATCH_LENGTH])) for line in matching])


def _numbered_blocks(stream: IO[bytes]) -> Iterator[_Block]:
    first_line = 1
    for data in blocks(stream, MAX_LOG_BYTES, []):
        # This is far quicker than bytes.count.
        line_count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield _Block(first_line, line_count, data)
        first_line += line_count


def _lines_from(stream: IO[bytes], first: int) -> Iterator[_RawLine]:
    """Blocks that end before `first` are only counted, never split."""
    for block in _numbered_blocks(stream):
        skipped = max(0, first - block.first_line)
        if skipped >= block.line_count:
            continue

        lines = block.data.split(b"\n")[skipped:-1]
        for number, data in enumerate(lines, block.first_line + skipped):
            yield _RawLine(number, data)


def _lines_with(stream: IO[bytes], needle: bytes) -> Iterator[_RawLine]:
    for block in _numbered_blocks(stream):
        plain = without_escapes(block.data)
        lowered = plain.lower()
        number = block.first_line
        counted_to = 0

        found = lowered.find(needle)
        while found >= 0:
            start = plain.rfind(b"\n", 0, found) + 1
            end = plain.find(b"\n", found) + 1
            number += plain.count(b"\n", counted_to, start)
            counted_to = start
            yield _RawLine(number, plain[start:end])
            found = lowered.find(needle, end)


def _command_of(text: str) -> _Command:
    """GitHub's runner writes lines such as `##[group]Run tests`."""
    match = _COMMAND.match(text) if text.startswith("##[") else None
    if not match:
        return _Command("", text)
    return _Command(match[1], text[match.end() :])


def _grouped(raw_lines: list[_RawLine], chosen: int | None) -> list[Group]:
    """A group is open if it holds the chosen line or an error."""
    groups = [Group(title=None)]
    for number, data in raw_lines:
        command = _command_of(clean(data))
        look = Look.CHOSEN if number == chosen else _LOOK_OF_COMMAND.get(command.name, Look.PLAIN)
        line = Line(number, coloured(command.text), look)

        if command.name == "group":
            groups.append(Group(title=line))
        elif command.name == "endgroup":
            groups.append(Group(title=None))
        else:
            groups[-1].lines.append(line)

        if look in (Look.CHOSEN, Look.ERROR):
            groups[-1].open = True

    return [group for group in groups if group.title or group.lines]
