"""A terminal's colours as HTML. Six colours and bold are kept; every other escape is dropped."""

from dataclasses import dataclass

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from ingest.parsers.patterns import Pattern

_ESCAPE = "\x1b"
_CONTROL_SEQUENCE = Pattern(r"\[(?P<codes>[0-9;?]*)(?P<command>[A-Za-z])")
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
        classes = f"{self.colour} bold".strip() if self.bold else self.colour
        if text and classes:
            return format_html('<span class="{}">{}</span>', classes, text)
        return escape(text)


def coloured(line: str) -> str:
    unstyled, *escaped = line.split(_ESCAPE)
    parts: list[str] = [escape(unstyled)]
    style = _Style()

    for text in escaped:
        if sequence := _CONTROL_SEQUENCE.match(text):
            codes, command = sequence.groups()
            if command == _SET_STYLE:
                style.apply(codes)
            text = text[sequence.end() :]
        parts.append(style.html(text))

    return SafeString("".join(parts))
