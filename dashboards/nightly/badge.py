"""The badge for a README: a schedule's name on the left, and how it stands on the right."""

from dataclasses import dataclass

from dashboards.kit import words
from dashboards.verdicts.types import RED, Verdict
from ingest.parsers.text import printable

MAX_NAME = 40  # characters, so that a badge fits in a row of others
# The reader's browser picks the font, so widths are estimates, in pixels.
PADDING = 12
NARROW_LETTER = 7
WIDE_LETTER = 12  # as in Chinese

_GREEN = "#1a7f37"
_AMBER = "#9a6700"
_RED = "#cf222e"
_GREY = "#59636e"


@dataclass(frozen=True)
class Half:
    text: str
    start: int

    @property
    def width(self) -> int:
        letters = [NARROW_LETTER if letter.isascii() else WIDE_LETTER for letter in self.text]
        return PADDING + sum(letters)

    @property
    def middle(self) -> int:
        return self.start + self.width // 2

    @property
    def end(self) -> int:
        return self.start + self.width


@dataclass(frozen=True)
class Badge:
    name: Half
    state: Half
    colour: str


def badge_of(workflow_name: str, verdict: Verdict, streak: int) -> Badge:
    name = Half(words.shortened(printable(workflow_name), MAX_NAME), start=0)
    state = Half(_state(verdict, streak), start=name.end)
    return Badge(name, state, _colour(verdict))


def _state(verdict: Verdict, streak: int) -> str:
    if verdict in RED and streak > 1:
        return f"{verdict} ×{streak}"
    if verdict not in RED and streak:
        return f"{verdict}, after {streak} red"
    return verdict.value


def _colour(verdict: Verdict) -> str:
    if verdict in RED:
        return _RED
    if verdict == Verdict.PASSED:
        return _GREEN
    if verdict == Verdict.UNTESTED:
        return _AMBER
    return _GREY
