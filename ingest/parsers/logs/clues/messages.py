"""An error's whole message, which may run over several lines."""

from typing import NamedTuple

from ingest.parsers.logs.clues.forms import Kind, form_of
from ingest.parsers.logs.clues.wrappers import is_wrapper
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.prefixes import Line, Mark, split_line
from ingest.parsers.patterns import Pattern

MAX_MESSAGE_LINES = 8
MAX_LOOK_AHEAD = 12  # lines, blank ones too
MAX_FILE_HEADING_DISTANCE = 60  # lines between a file's name and one of the findings listed under it
SYMBOL_DISTANCE = 3  # lines
DETAIL_LINES = 30
DETAIL_WIDTH = 300
DETAIL_SIZE = 3000

_BRANCHES = ("├", "╰", "│", "> ", "Caused by:")
_FRAME_OR_SOURCE = Pattern(
    r"^(?:at \S|File \x22|from \S+:\d|❯ |>? ?\d* *[|│]|[\^~]|Traceback |\d+: +0x|#\d+ |##\[|\* Try)"
)
_NEEDS_MORE = Pattern(r":$|^[\w.]+(?:Error|Exception)$|: Failure$|^Traceback ")
_PLACE_BELOW = Pattern(r"^(?:-->|┌─|╭─\[?|,-\[) ?([^\s\]]+)")
_PLACE_WITHOUT_FILE = Pattern(r"^(?:Line )?\d+:\d+:? ")
_FILE_HEADING = Pattern(r"^(?:##\[group\])?(\S+\.\w+)$")
_SHELLCHECK_HEADING = Pattern(r"^In (\S+) line (\d+):$")
_FATAL_PYTHON_ERROR = "Fatal Python error"


class Message(NamedTuple):
    text: str
    essence: str  # what identifies the fault: the first line, unless that only leads up to the next
    own_text: str  # without the lines that may be something else's output
    lines: list[int]


def message_at(passage: Passage, number: int, head: Line, kind: Kind, ends_traceback: bool) -> Message:
    if kind in (Kind.DIAGNOSTIC, Kind.FATAL_WARNING) and (located := _with_place(passage, number, head.body)):
        return located

    if head.body.endswith("cannot find symbol") and (named := _with_symbol(passage, number, head.body)):
        return named

    following = _continuation(passage, number, head)
    own_text = "\n".join([_headline(head.body), *following.values()])
    if ends_traceback and not following:
        following = _rest_of_paragraph(passage, number, head)

    texts = [_headline(head.body), *following.values()]
    essence = texts[0]
    for text in texts[1:3]:
        if _NEEDS_MORE.search(essence):
            essence = f"{essence} {text}"

    return Message("\n".join(texts), essence, own_text, [number, *following])


def _headline(body: str) -> str:
    """Python's last words land in the middle of whatever line was being printed."""
    if _FATAL_PYTHON_ERROR in body:
        return body[body.index(_FATAL_PYTHON_ERROR) :]
    if "+ Timeout +" in body:
        return "Timeout"
    return body.removeprefix("> ")


def _with_place(passage: Passage, number: int, body: str) -> Message | None:
    """Some tools name the file on the next line, and some once above all its findings."""
    if place := _PLACE_BELOW.match(split_line(passage.text(number + 1)).body):
        text = f"{place[1]}: {body}"
        return Message(text, text, text, [number, number + 1])

    if body.startswith("^"):
        return _with_shellcheck_place(passage, number, body)
    if not _PLACE_WITHOUT_FILE.match(body):
        return None

    for above in range(number - 1, number - MAX_FILE_HEADING_DISTANCE, -1):
        if heading := _FILE_HEADING.match(split_line(passage.text(above)).body):
            text = f"{heading[1]}:{' '.join(body.removeprefix('Line ').split())}"
            return Message(text, text, text, [above, number])
    return None


def _with_symbol(passage: Passage, number: int, body: str) -> Message | None:
    """javac names the symbol below the source line that it quotes."""
    for below in range(number + 1, number + SYMBOL_DISTANCE + 1):
        label, _, symbol = split_line(passage.text(below)).body.partition(":")
        if label == "symbol":
            text = f"{body}: {symbol.strip()}"
            return Message(text, text, text, [number, below])
    return None


def _with_shellcheck_place(passage: Passage, number: int, body: str) -> Message | None:
    for above in range(number - 1, number - MAX_LOOK_AHEAD, -1):
        if heading := _SHELLCHECK_HEADING.match(passage.text(above)):
            text = f"{heading[1]}:{heading[2]}: {body.lstrip('^- ')}"
            return Message(text, text, text, [above, number])
    return None


def _continuation(passage: Passage, number: int, head: Line) -> dict[int, str]:
    """The further lines of a message, by number."""
    found: dict[int, str] = {}
    previous = head.body
    is_annotation = Mark.ANNOTATION in head.marks and passage.is_stamped(number)

    for following in range(number + 1, min(number + MAX_LOOK_AHEAD, passage.last) + 1):
        line = split_line(passage.text(following))
        is_announced = bool(_NEEDS_MORE.search(previous))
        is_same_record = _is_same_record(head, line) or (is_annotation and not passage.is_stamped(following))
        if not line.body:
            if is_announced or is_same_record:
                continue
            break

        if Mark.PYTEST in head.marks:
            belongs = is_same_record
        elif _FRAME_OR_SOURCE.match(line.body) or line.process != head.process or Mark.ANNOTATION in line.marks:
            belongs = False
        elif previous.endswith(":") or line.body.startswith(_BRANCHES):
            belongs = True
        else:
            is_indented = line.indent > head.indent and line.marks == head.marks
            belongs = (is_indented or is_same_record) and not _is_another_error(line)

        if not belongs or len(found) + 1 == MAX_MESSAGE_LINES:
            break
        found[following] = previous = line.body

    return found


def _is_same_record(head: Line, line: Line) -> bool:
    """pytest, npm and some loggers repeat their prefix on each line of one message."""
    if Mark.PYTEST in head.marks:
        return Mark.PYTEST in line.marks
    if head.prefix.startswith("│"):  # Terraform's box
        return line.prefix.startswith("│")
    is_repeating = Mark.TIMED in head.marks or head.prefix.startswith("npm")
    return is_repeating and Mark.ERROR in head.marks and line.prefix.rstrip() == head.prefix.rstrip()


def _is_another_error(line: Line) -> bool:
    return form_of(line.body).kind in (Kind.DIAGNOSTIC, Kind.NOISE, Kind.FAILED_TEST)


def _rest_of_paragraph(passage: Passage, number: int, head: Line) -> dict[int, str]:
    """Python does not mark where an exception's text ends, so take only a short run of lines that stands apart."""
    found: dict[int, str] = {}
    for following in range(number + 1, number + MAX_MESSAGE_LINES):
        line = split_line(passage.text(following))
        if line.prefix != head.prefix or is_wrapper(line.body):  # so is a blank line, or a rule of dashes
            return found
        if form_of(line.body).kind not in (Kind.PLAIN, Kind.WORDED):
            return found
        found[following] = line.body
    return {}


def detail_around(passage: Passage, last: int) -> str:
    """The lines that lead up to an error, such as the end of its traceback."""
    detail = "\n".join([text[:DETAIL_WIDTH] for text in passage.texts(last - DETAIL_LINES + 1, last)])
    if len(detail) > DETAIL_SIZE:
        return detail[-DETAIL_SIZE:].partition("\n")[2]
    return detail
