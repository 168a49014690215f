"""Whether a job's unrelated timings made a move together, and what that says of it.

Moving together is no excuse by itself, since shared code or a new library does that too. What a machine does and code
does not is to come back of itself, and to do so again and again.
"""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import groupby, takewhile
from statistics import median
from typing import NamedTuple

import numpy as np

from dashboards.benchmarks.detection import Shift
from dashboards.benchmarks.machines.terms import Excuse
from dashboards.benchmarks.series import Point

LEAST_WITNESSES = 3
DISSENT = 1 / 4  # of the witnesses, that may have stood still
ALIKE = 0.6  # of a series' move, that the others must have made
FELT = 1 / 4  # of a series' move; a smaller one of the others' cannot misplace its start
LEVEL_RUNS = 20  # before a move, that give the level from which it is measured
MEMORY = 60  # runs before a move, in which a habit is looked for
LONGEST_SPELL = 10  # runs; whatever has lasted longer is reported
HABIT = 2  # earlier spells
PATIENCE = 4  # runs by which a spell may outlast the longest of those
CONFIRMING = 3  # runs
RETURN_RUNS = 3
MOVABLE_BY = 3  # points


class Witness(NamedTuple):
    """Both by when each run measured it."""

    paces: Mapping[datetime, float]  # as on one machine
    factors: Mapping[datetime, float]  # of its machines


class Peers(NamedTuple):
    """A timing's witnesses, which are asked for only if it has moved, or its machines have changed."""

    witnesses: Callable[[], Sequence[Witness]] = list
    sign: int = 1  # -1 for a rate


def paces_of(points: Sequence[Point], sign: int) -> dict[datetime, float]:
    """The logarithm of a timing, or of a rate turned over. So more is always slower."""
    return {point.at: sign * math.log(point.value) for point in points if point.value and point.value > 0}


class Company(NamedTuple):
    """What the job's other timings did at one series' shift."""

    is_together: bool = False
    excuse: Excuse | None = None
    explained: Sequence[int] = ()  # the points that they account for
    start: int = 0  # where they began to move
    passing: float = 0  # the share of its move that they made too, and gave back as its short stretch ended


def company_of(
    points: Sequence[Point], shift: Shift, previous: int, end: int, sign: int, witnesses: Sequence[Witness]
) -> Company:
    """The shift's stretch runs until `end`, and the one before it from `previous`. `sign` is -1 for a rate."""
    if len(witnesses) < LEAST_WITNESSES or shift.drift or min(shift.before, shift.after) <= 0:
        return Company()

    move = math.log(shift.after / shift.before)
    level_runs = range(max(previous, shift.index - LEVEL_RUNS), shift.index)
    runs = range(max(0, shift.index - MEMORY), min(len(points), shift.index + LEVEL_RUNS + RETURN_RUNS))
    # Both as shares of the move.
    theirs = {run: pace / (sign * move) for run, pace in _pace(points, runs, level_runs, witnesses).items()}
    stretch = [run for run in range(shift.index, min(end, runs.stop)) if (points[run].value or 0) > 0]
    own = {run: math.log((points[run].value or 1) / shift.before) / move for run in stretch}

    explained = [run for run in stretch if run in theirs and theirs[run] >= ALIKE * max(own[run], ALIKE)]
    shown_alone = [run for run in stretch if run not in explained and own[run] >= 1 / 2]
    is_short = end - shift.index <= LONGEST_SPELL
    during = median(theirs.get(run, 0) for run in stretch) if stretch else 0
    later = [theirs[run] for run in range(end, end + RETURN_RUNS) if run in theirs]
    passing = during if is_short and later and median(later) < (1 - ALIKE) * during else 0
    if during < ALIKE:
        # Runs in which everything was slow cannot make up the number that confirms a change.
        if is_short and explained and len(shown_alone) < CONFIRMING:
            return Company(excuse=Excuse.PROPPED_UP, explained=explained)
        # Nor can they say where it began.
        if first_ones := _in_spell_at_start(points, shift, previous, stretch, theirs):
            return Company(excuse=Excuse.AT_START, explained=first_ones)
        return Company(passing=passing)

    start = _start(theirs, shift.index)
    spells = _spell_lengths([theirs[run] for run in runs if run < start and run in theirs])
    has_habit = len(spells) >= HABIT
    may_come_back = end == len(points) and end - shift.index <= max(spells, default=0) + PATIENCE
    came_back = bool(later) and median(later) < 1 - ALIKE
    excuse = None
    if is_short and has_habit and (came_back or may_come_back):
        excuse = Excuse.HABIT
    elif is_short and came_back:
        excuse = Excuse.CAME_BACK
    return Company(is_together=True, excuse=excuse, explained=explained, start=start, passing=passing)


def _in_spell_at_start(
    points: Sequence[Point], shift: Shift, previous: int, stretch: Sequence[int], theirs: Mapping[int, float]
) -> list[int]:
    """Its first points, if they show only what the others do; and any before them that may have had it already."""

    def own(run: int) -> float:
        return ((points[run].value or shift.before) - shift.before) / (shift.after - shift.before)

    def is_in_spell(run: int) -> bool:
        return theirs.get(run, 0) >= FELT

    earlier = [run for run in range(max(previous, shift.index - MOVABLE_BY), shift.index) if points[run].value]
    before = takewhile(lambda run: is_in_spell(run) and own(run) >= 1 / 2, reversed(earlier))
    after = takewhile(lambda run: is_in_spell(run) and theirs[run] >= ALIKE * own(run), stretch)
    return sorted([*before, *after])


def _pace(points: Sequence[Point], runs: range, level_runs: range, witnesses: Sequence[Witness]) -> dict[int, float]:
    """By run, how much slower than in `level_runs` nearly all the witnesses were."""
    table = np.array([[witness.paces.get(points[run].at, math.nan) for run in runs] for witness in witnesses])
    with warnings.catch_warnings(action="ignore"):  # of one that was not measured in those runs
        levels = np.nanmedian(table[:, level_runs.start - runs.start : level_runs.stop - runs.start], axis=1)

    pace = {}
    for run, column in zip(runs, (table - levels[:, None]).T.tolist(), strict=True):
        moves = sorted(move for move in column if not math.isnan(move))
        if len(moves) >= LEAST_WITNESSES:
            pace[run] = _shared(moves)
    return pace


def _shared(ordered: Sequence[float]) -> float:
    """Their median, unless too many moved far less, or the other way."""
    dissenters = int(DISSENT * len(ordered))
    low = ordered[dissenters]
    high = ordered[-1 - dissenters]
    if low > 0:
        return min(median(ordered), low / ALIKE)
    return max(median(ordered), high / ALIKE) if high < 0 else 0.0


def _start(theirs: Mapping[int, float], index: int) -> int:
    """Each series may place a faint move a little differently, but it is one event."""
    near = [run for run in range(index - MOVABLE_BY, index + MOVABLE_BY + 1) if run in theirs]

    def misfit(start: int) -> tuple[float, int]:
        return sum(abs(min(max(theirs[run], 0), 1) - (run >= start)) for run in near), abs(start - index)

    return min(near, key=misfit, default=index)


def _spell_lengths(earlier: Sequence[float]) -> list[int]:
    """Of the times that they went about as far, and came back."""
    stays = [(is_out, len(list(runs))) for is_out, runs in groupby(share >= ALIKE for share in earlier)]
    return [length for is_out, length in stays[:-1] if is_out]
