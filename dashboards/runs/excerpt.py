"""A window on a log of any size, with its colours and groups."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import numpy as np
from django.utils.html import escape, format_html_join
from django.utils.safestring import SafeString

from ingest.parsers.logs.scan import MAX_LOG_BYTES, clean, without_escapes
from ingest.parsers.text import blocks

WINDOW, BEFORE = 600, 200  # lines shown, and how many of them come before the one asked for
MAX_MATCHES = 200
_ESCAPE = re.compile(r"\x1b(?:\[([0-9;?]*)([A-Za-z]))?")


@dataclass
class Line:
    number: int
    html: str
    kind: str = ""  # chosen, error or warning


@dataclass
class Group:
    title: Line | None  # None for lines outside any group
    lines: list[Line] = field(default_factory=list)
    open: bool = False

    @property
    def html(self) -> str:
        """In Python, since a template takes several times as long for each line."""
        row = '<div class="line {1}" id="L{0}"><a href="?line={0}#L{0}" tabindex="-1">{0}</a><span>{2}</span></div>'
        return format_html_join("", row, ((line.number, line.kind, line.html) for line in self.lines))


def coloured(text: str) -> str:
    parts, colour, bold = [], "", False
    pieces = _ESCAPE.split(text)
    for index in range(0, len(pieces), 3):
        if piece := pieces[index]:
            classes = f"{colour} {'bold' * bold}".strip()
            parts.append(f'<span class="{classes}">{escape(piece)}</span>' if classes else escape(piece))
        if index + 2 < len(pieces) and pieces[index + 2] == "m":
            for code in re.sub(r"\b[34]8;(?:5;\d+|2;\d+;\d+;\d+)", "39", pieces[index + 1]).split(";"):
                code = code.lstrip("0")
                bold = code == "1" or (bold and code not in ("", "22"))
                colour = f"c{code[1]}" if re.fullmatch(r"[39][1-6]", code) else "" if code in ("", "39") else colour
    return SafeString("".join(parts))


def _numbered(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each block, with the number of its first line."""
    first = 1
    for block in blocks(stream, MAX_LOG_BYTES, []):
        yield first, block
        first += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))  # far quicker than bytes.count


def window(stream: IO[bytes], line: int, marked: bool = True) -> tuple[list[Group], int, int, bool]:
    """The lines around one, the first and last of their numbers, and whether more follow."""
    start, raw = max(1, line - BEFORE), list[tuple[int, bytes]]()
    held: deque[tuple[int, bytes]] = deque(maxlen=1)
    for first, block in _numbered(stream):
        if first > start and held:  # the window begins in the block before this one
            raw += _lines_from(*held.pop(), start)
        if first >= start:
            raw += _lines_from(first, block, start)
        else:
            held.append((first, block))
        if len(raw) > WINDOW:
            break
    raw = raw or (_lines_from(*held.pop(), start) if held else [])
    shown = raw[:WINDOW]
    return _grouped(shown, line if marked else 0), start, shown[-1][0] if shown else start - 1, len(raw) > WINDOW


def _lines_from(first: int, block: bytes, start: int) -> list[tuple[int, bytes]]:
    skipped = max(0, start - first)
    return list(enumerate(block.split(b"\n")[:-1][skipped : skipped + WINDOW + 1], first + skipped))


def _grouped(raw: list[tuple[int, bytes]], target: int) -> list[Group]:
    groups = [Group(None)]
    for number, data in raw:
        command = re.match(r"(?:##\[(\w+)\])?(.*)", clean(data), re.DOTALL)
        kind, text = command.groups("") if command else ("", "")
        line = Line(
            number, coloured(text), "chosen" if number == target else kind if kind in ("error", "warning") else ""
        )
        if kind in ("group", "endgroup"):
            groups.append(Group(line if kind == "group" else None))
        else:
            groups[-1].lines.append(line)
        groups[-1].open |= number == target or kind == "error"
    return [group for group in groups if group.title or group.lines]


def search(stream: IO[bytes], text: str) -> list[Line]:
    """Plain text, in any letter case."""
    needle, found = text.encode().lower(), list[Line]()
    for number, block in _numbered(stream):
        plain = without_escapes(block)
        lowered, counted, at = plain.lower(), 0, 0
        while (at := lowered.find(needle, at)) >= 0:
            start, at = plain.rfind(b"\n", 0, at) + 1, plain.find(b"\n", at) + 1
            number, counted = number + plain.count(b"\n", counted, start), start
            found.append(Line(number, escape(clean(plain[start:at])[:400])))
            if len(found) == MAX_MATCHES:
                return found
    return found
