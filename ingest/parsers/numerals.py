"""Numbers as people write them: with a decimal point or comma, and with any mark between thousands."""

from collections.abc import Iterable
from typing import NamedTuple

from ingest.parsers.patterns import Pattern
from ingest.parsers.units import number

POINT = "."
COMMA = ","

_SPACES_AND_APOSTROPHES = " \u00a0\u202f\u2009'’"
_TIDIED = str.maketrans("−" + _SPACES_AND_APOSTROPHES, "-" + "'" * len(_SPACES_AND_APOSTROPHES))
# India groups in twos above the thousands.
_WITH_POINT = Pattern(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:(?:[,']\d\d)*|(?:[,']\d{3})*)[,']\d{3})(?:\.\d*)?(?:[eE][-+]?\d+)?")
_SWAPPED = str.maketrans(".,", ",.")
_UNGROUPED = str.maketrans("", "", ",'")


class Numeral(NamedTuple):
    """What it is worth with each decimal mark. Only one such as `1.234` or `1,234` has two values."""

    with_point: float | None
    with_comma: float | None

    @property
    def is_ambiguous(self) -> bool:
        if self.with_point is None or self.with_comma is None:
            return False
        return abs(self.with_point - self.with_comma) > 0  # not so NaN

    def value(self, mark: str = POINT) -> float | None:
        """The mark decides only where the numeral itself does not."""
        first, second = self if mark == POINT else self[::-1]
        return second if first is None else first


def numeral(text: str) -> Numeral:
    whole, point, fraction = text.partition(".")
    if whole.isdecimal() and (not point or (fraction.isdecimal() and len(fraction) != len("000"))):  # nearly all
        return Numeral(float(text), None if point else float(text))

    text = text.removesuffix("%").strip().translate(_TIDIED)
    if POINT not in text and COMMA not in text and (plain := number(text)) is not None:
        return Numeral(plain, plain)
    return Numeral(_with_point(text), _with_point(text.translate(_SWAPPED)))


def _with_point(text: str) -> float | None:
    if COMMA in text and "'" in text:  # thousands have one mark, so the comma of `1 234,567` is decimal
        return None
    return number(text.translate(_UNGROUPED)) if _WITH_POINT.fullmatch(text) else None


def marks_shown(numerals: Iterable[Numeral]) -> set[str]:
    """The decimal marks of those that can be read in one way only."""
    marks = set()
    for each in numerals:
        if (each.with_point is None) != (each.with_comma is None):
            marks.add(COMMA if each.with_point is None else POINT)
    return marks
