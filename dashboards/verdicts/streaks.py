"""A streak is the red verdicts between two passes. Other verdicts neither add to it nor end it."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.verdicts.types import RED, Verdict


class PastStreak(NamedTuple):
    first_red: int  # an index among the verdicts
    ending_pass: int  # likewise
    length: int


def current_streak(verdicts: Sequence[Verdict]) -> list[int]:
    """The indexes of the red verdicts since the last pass."""
    red: list[int] = []
    for index, verdict in enumerate(verdicts):
        if verdict in RED:
            red.append(index)
        elif verdict == Verdict.PASSED:
            red.clear()
    return red


def past_streaks(verdicts: Sequence[Verdict]) -> list[PastStreak]:
    streaks = []
    red: list[int] = []
    for index, verdict in enumerate(verdicts):
        if verdict in RED:
            red.append(index)
        elif verdict == Verdict.PASSED and red:
            streaks.append(PastStreak(first_red=red[0], ending_pass=index, length=len(red)))
            red.clear()
    return streaks
