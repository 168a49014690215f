"""Following a Python traceback to its exception, behind any prefix and while other processes talk."""

from typing import NamedTuple

from ingest.parsers.logs.clues.lines import Lines
from ingest.parsers.logs.prefixes import Line, Mark
from ingest.parsers.patterns import Pattern

MAX_TRACEBACK_LINES = 600
LINES_TO_FIRST_FRAME = 8  # other processes may print in between

_HEADER = "Traceback (most recent call last)"
_GROUP_HEADER = "+ Exception Group "
_CHAIN_SENTENCES = ("During handling of the above", "The above exception was")
_SOURCE_INDENT = b"    "
_BOX_SIDE = "│"  # Rich draws a box around the frames
_EXCEPTION = Pattern(r"^[A-Za-z_][\w.<>]*(?::|$|\()|^Error in \w+: ")  # the second is Bazel's Starlark
_LOGGED = ("DEBUG:", "INFO:", "WARNING:", "ERROR:")  # by another thread
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)


class Raised(NamedTuple):
    number: int
    line: Line
    chained: bool  # while an earlier exception was being handled, or with it as its cause
    ignored: bool  # Python went on, as it does after a destructor fails


class Tracebacks:
    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        self._followed_to: dict[str, int] = {}  # for each process, the end of its last traceback
        self._lines_left = 2 * len(lines.passage.line_ends) + MAX_TRACEBACK_LINES  # keeps hostile logs linear

    def exception_of(self, header_number: int) -> Raised | None:
        """Whatever ends a traceback is an exception, whatever its name."""
        header = self.lines[header_number]
        unlisted_prefix = self._unlisted_prefix(header_number)
        process = header.process + unlisted_prefix
        if header_number <= self._followed_to.get(process, 0):
            return None

        is_indented = _SOURCE_INDENT in self.lines.passage.raw(header_number)
        for number in self.lines.after(header_number, min(MAX_TRACEBACK_LINES, self._lines_left)):
            self._followed_to[process] = number
            if self.lines.is_frame(number) or (not is_indented and self._is_source(number)):
                continue

            self._lines_left -= 1
            line = _without_prefix(self.lines[number], unlisted_prefix)
            if line and _ends_traceback(line, header):
                return Raised(
                    number,
                    line,
                    chained=self._text_above(header_number, 2, unlisted_prefix).startswith(_CHAIN_SENTENCES),
                    ignored=self._text_above(header_number, 1, unlisted_prefix).startswith("Exception ignored"),
                )
        return None

    def _unlisted_prefix(self, header_number: int) -> str:
        """What stands before the header is a prefix, whatever its shape, if it stands before a frame too."""
        prefix = self.lines[header_number].body.partition(_HEADER)[0].removesuffix(_GROUP_HEADER)
        if not prefix:
            return ""

        for number in self.lines.after(header_number, LINES_TO_FIRST_FRAME):
            if self.lines.is_frame(number) and _without_prefix(self.lines[number], prefix):
                return prefix
        return ""

    def _is_source(self, number: int) -> bool:
        """Told without cleaning the line, since most of a traceback is frames and their source."""
        return self.lines.is_frame(number - 1) and _SOURCE_INDENT in self.lines.passage.raw(number)

    def _text_above(self, number: int, distance: int, unlisted_prefix: str) -> str:
        line = _without_prefix(self.lines[number - distance], unlisted_prefix)
        return line.body if line else ""


def _without_prefix(line: Line, prefix: str) -> Line | None:
    """None if the line lacks it. Its digits may differ, as a clock's do."""
    if not prefix:
        return line

    start = line.body[: len(prefix)]
    if start.translate(_DIGITS_TO_ZERO) != prefix.translate(_DIGITS_TO_ZERO):
        return None

    rest = line.body[len(prefix) :]
    body = rest.lstrip()
    return Line(line.prefix + start, line.indent + len(rest) - len(body), body, (*line.marks, Mark.PROCESS))


def _ends_traceback(line: Line, header: Line) -> bool:
    if line.indent > header.indent or line.process != header.process:
        return False
    if _BOX_SIDE in line.prefix and _BOX_SIDE not in header.prefix:
        return False
    return bool(_EXCEPTION.match(line.body)) and not line.body.startswith(_LOGGED)
