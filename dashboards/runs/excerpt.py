"""What a page shows of a log: a window with its groups, only its new lines, or the lines that a search finds."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import IO, NamedTuple

from django.utils.html import escape, format_html, format_html_join

from dashboards.kit import words
from dashboards.kit.log_lines import LogLine, lines_between, lines_with
from dashboards.runs.ansi import coloured
from ingest.parsers.logs.novelty import Baseline
from ingest.parsers.patterns import Pattern

MAX_MATCHES = 200
MATCH_LENGTH = 400  # characters shown of a matching line
NEW_LINES_REACH = 10_000  # lines that are compared on either side of the place; they take a tenth of a second

_COMMAND = Pattern(r"##\[(\w+)\]")
_LINE_HTML = '<div class="line {1}" id="L{0}"><a href="{3}line={0}#L{0}" tabindex="-1">{0}</a><span>{2}</span></div>'


class Reach(NamedTuple):
    """How many lines are shown on either side of a place."""

    before: int
    after: int


PAGE = Reach(before=200, after=399)  # enough for a long traceback, and quick to render


class Look(StrEnum):
    """A line's class in the style sheet."""

    CHOSEN = "chosen"
    EVIDENCE = "evidence"
    ERROR = "error"
    WARNING = "warning"


_LOOK_OF_COMMAND = {"error": Look.ERROR, "warning": Look.WARNING}
_WORTH_OPENING = frozenset({Look.CHOSEN, Look.EVIDENCE, Look.ERROR})


@dataclass(frozen=True)
class Focus:
    """The place to show, the lines to mark, and where a line's number leads."""

    line: int
    chosen: int | None = None
    evidence: Collection[int] = ()
    link: str = "?"  # an address that lacks only its last parameter

    def marks(self, number: int) -> bool:
        return number == self.chosen or number in self.evidence


@dataclass
class Line:
    number: int
    html: str
    looks: Sequence[Look] = ()


@dataclass
class Group:
    link: str
    title: Line | None = None  # None for lines outside any group
    lines: list[Line] = field(default_factory=list)
    open: bool = False
    left_out: int = 0  # lines between the last group and this one

    @property
    def html(self) -> str:
        """In Python, since a template takes several times as long for each line."""
        rows = ((line.number, " ".join(line.looks), line.html, self.link) for line in self.lines)
        lines = format_html_join("", _LINE_HTML, rows)
        if not self.left_out:
            return lines
        return format_html('<div class="gap">{}</div>{}', words.count(self.left_out, "line") + " left out", lines)


@dataclass
class Window:
    groups: list[Group]
    first: int
    last: int
    earlier: int | None  # the line to ask for, to see the window before this one
    later: int | None


@dataclass
class Matches:
    lines: list[Line]

    @property
    def cut_short(self) -> bool:
        return len(self.lines) == MAX_MATCHES


class _Command(NamedTuple):
    name: str  # empty for an ordinary line
    text: str


def window(stream: IO[bytes], focus: Focus) -> Window:
    """The lines around a place."""
    first = max(1, focus.line - PAGE.before)
    last = first + PAGE.before + PAGE.after
    lines = lines_between(stream, first, last + 1)
    shown = [line for line in lines if line.number <= last]
    return Window(
        groups=_grouped(shown, focus),
        first=first,
        last=first + len(shown) - 1,
        earlier=max(1, first - PAGE.after - 1) if first > 1 else None,
        later=last + 1 + PAGE.before if len(lines) > len(shown) else None,
    )


def new_window(stream: IO[bytes], focus: Focus, baseline: Baseline, reach: Reach = PAGE) -> Window:
    """The lines around a place that the passing logs lack. Marked lines stay, whether they are new or not."""
    first = max(1, focus.line - NEW_LINES_REACH)
    last = focus.line + NEW_LINES_REACH
    lines = lines_between(stream, first, last)
    kept = [line for line in lines if focus.marks(line.number) or _is_new(line, baseline)]
    before = [line for line in kept if line.number < focus.line]
    after = [line for line in kept if line.number >= focus.line]

    if len(before) > reach.before:
        first = before[-reach.before].number
    if len(after) > reach.after + 1:
        last = after[reach.after].number
    end_of_log = lines[-1].number if lines else 0

    return Window(
        groups=_in_runs([line for line in kept if first <= line.number <= last], focus),
        first=first,
        last=min(last, end_of_log),
        earlier=first - 1 if first > 1 else None,
        later=last + 1 if last <= end_of_log else None,
    )


def in_context(stream: IO[bytes], focus: Focus, reach: Reach) -> list[Group]:
    """The marked lines and those around the place."""
    marked = [number for number in focus.evidence if abs(number - focus.line) <= PAGE.before]
    first = max(1, focus.line - reach.before)
    last = focus.line + reach.after
    lines = lines_between(stream, min([first, *marked]), max([last, *marked]))

    # What lies beyond the edge of a group is the echoed script, or another step.
    for line in lines:
        command = _command_of(line.text).name
        if command == "endgroup" and line.number < focus.line:
            first = max(first, line.number + 1)
        elif command == "group" and line.number > focus.line:
            last = min(last, line.number - 1)

    return _in_runs([line for line in lines if first <= line.number <= last or line.number in marked], focus)


def search(stream: IO[bytes], text: str) -> Matches:
    matching = islice(lines_with(stream, text), MAX_MATCHES)
    return Matches([Line(line.number, escape(line.text[:MATCH_LENGTH])) for line in matching])


def _is_new(line: LogLine, baseline: Baseline) -> bool:
    """A line of which the baseline cannot tell is shown."""
    return not baseline.knows(line.text)


def _command_of(text: str) -> _Command:
    """GitHub's runner writes lines such as `##[group]Run tests`."""
    match = _COMMAND.match(text) if text.startswith("##[") else None
    if not match:
        return _Command("", text)
    return _Command(match[1], text[match.end() :])


def _drawn(number: int, command: _Command, focus: Focus) -> Line:
    looks = []
    if number == focus.chosen:
        looks.append(Look.CHOSEN)
    if number in focus.evidence:
        looks.append(Look.EVIDENCE)
    if command.name in _LOOK_OF_COMMAND:
        looks.append(_LOOK_OF_COMMAND[command.name])
    return Line(number, coloured(command.text), looks)


def _grouped(lines: Iterable[LogLine], focus: Focus) -> list[Group]:
    """A group is open if it holds the place, a marked line or an error. Its end is drawn only if asked for."""
    groups = [Group(focus.link)]
    for log_line in lines:
        command = _command_of(log_line.styled)
        line = _drawn(log_line.number, command, focus)
        if command.name == "group":
            groups.append(Group(focus.link, title=line))
        elif command.name == "endgroup":
            groups.append(Group(focus.link, lines=[line] if line.number == focus.line else []))
        else:
            groups[-1].lines.append(line)
            groups[-1].open |= line.number == focus.line

        if _WORTH_OPENING.intersection(line.looks):
            groups[-1].open = True

    return [group for group in groups if group.title or group.lines]


def _in_runs(lines: Iterable[LogLine], focus: Focus) -> list[Group]:
    """A group for each run of neighbouring lines."""
    groups: list[Group] = []
    previous = 0
    for line in lines:
        left_out = line.number - previous - 1 if groups else 0
        if left_out or not groups:
            groups.append(Group(focus.link, left_out=left_out))
        groups[-1].lines.append(_drawn(line.number, _command_of(line.styled), focus))
        previous = line.number
    return groups
