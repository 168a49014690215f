"""A terminal's colours as HTML. Six colours and bold are kept; every other escape is dropped."""

from dataclasses import dataclass
from typing import NamedTuple

from django.utils.html import escape
from django.utils.safestring import SafeString

from ingest.parsers.patterns import Pattern

_ESCAPE = "\x1b"
_CODE_CHARACTERS = "0123456789;?"
_SET_STYLE = "m"

# Its own numbers would otherwise be read as further codes.
_EXTENDED_COLOUR = Pattern(r"\b[34]8;(?:5;\d+|2;\d+;\d+;\d+)")

# Codes, without their leading zeros.
_RESET = ""
_BOLD = "1"
_NOT_BOLD = "22"
_DEFAULT_COLOUR = "39"
_PLAIN_COLOURS = {f"3{number}": f"c{number}" for number in range(1, 7)}
_BRIGHT_COLOURS = {f"9{number}": f"c{number}" for number in range(1, 7)}
_COLOUR_CLASSES = _PLAIN_COLOURS | _BRIGHT_COLOURS


class _Sequence(NamedTuple):
    codes: str
    command: str
    text: str  # up to the next escape


@dataclass
class _Style:
    colour: str = ""
    bold: bool = False

    def apply(self, codes: str) -> None:
        if "8;" in codes:
            codes = _EXTENDED_COLOUR.sub(_DEFAULT_COLOUR, codes)

        for padded in codes.split(";"):
            code = padded.lstrip("0")
            if code == _BOLD:
                self.bold = True
            elif code in (_RESET, _NOT_BOLD):
                self.bold = False

            if code in _COLOUR_CLASSES:
                self.colour = _COLOUR_CLASSES[code]
            elif code in (_RESET, _DEFAULT_COLOUR):
                self.colour = ""

    def html(self, text: str) -> str:
        if not text:
            return ""

        classes = f"{self.colour} bold".strip() if self.bold else self.colour
        if classes:
            return f'<span class="{classes}">{escape(text)}</span>'
        return escape(text)


def _control_sequence(text: str) -> _Sequence:
    """What follows an escape, as in `[1;31mFAILED`. A page has thousands, which a pattern would make slow."""
    rest = text[1:].lstrip(_CODE_CHARACTERS)
    command = rest[:1]
    if text.startswith("[") and command.isascii() and command.isalpha():
        return _Sequence(codes=text[1 : -len(rest)], command=command, text=rest[1:])
    return _Sequence(codes="", command="", text=text)


def coloured(line: str) -> str:
    unstyled, *escaped = line.split(_ESCAPE)
    parts: list[str] = [escape(unstyled)]
    style = _Style()

    for text in escaped:
        sequence = _control_sequence(text)
        if sequence.command == _SET_STYLE:
            style.apply(sequence.codes)
        parts.append(style.html(sequence.text))

    return SafeString("".join(parts))
