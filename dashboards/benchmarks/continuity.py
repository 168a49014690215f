"""Which finding each change belongs to.

Changes are found anew with every point, and may move, split or join. One that was known keeps its finding, so that it
does not alert twice. A further step has its own, so that nothing said of the first can hide it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.benchmarks.detection import Shift
from dashboards.benchmarks.finding_keys import change_key
from dashboards.benchmarks.models import ChangeKind, LevelChange
from dashboards.benchmarks.series import Point, change_kind, latest_level, nearest_point, settings_of
from ingest.models import Series

SAME_CHANGE_WITHIN = 4  # points; later ones can move a change this far
SAME_CHANGE_SHARE = 1 / 2  # of the smaller of two; a step that only follows on from another shares less with it
UNDONE_SHARE = 0.25  # a change is over once no more than this much of it is left
OVERLOOKED_FOR = 30  # points; with this many after a change, the detector knows best


class _Match(NamedTuple):
    """The likeliest sorts first."""

    is_other_move: bool
    is_other_commit: bool
    seconds_apart: float
    shift_number: int
    stored_number: int


def finding_keys(
    repository_id: int, points: Sequence[Point], shifts: Sequence[Shift], stored_changes: Sequence[LevelChange]
) -> list[str]:
    """One for each shift."""
    stored_changes = sorted(stored_changes, key=lambda stored: stored.at)
    known = _keys_of_moved(points, shifts, stored_changes)
    unclaimed = [stored for stored in stored_changes if stored.finding_key not in known.values()]

    keys: list[str] = []
    for number, shift in enumerate(shifts):
        # A drift can be read as several steps, and they as it.
        drifting = [stored for stored in stored_changes if stored.drift or shift.drift]
        key = known.get(number) or _key_of_same_move(points, shift, shifts, [*unclaimed, *drifting])
        if not key and shift.continues_slope:
            key = keys[-1]
        keys.append(key or change_key(repository_id, points[shift.index]))
    return keys


def _keys_of_moved(
    points: Sequence[Point], shifts: Sequence[Shift], stored_changes: Sequence[LevelChange]
) -> dict[int, str]:
    """By the shift's number. Each stored change goes on as one shift at most."""
    matches = []
    for shift_number, shift in enumerate(shifts):
        first = points[shift.index]
        earliest = nearest_point(points, shift.index - SAME_CHANGE_WITHIN).at
        latest = nearest_point(points, shift.index + SAME_CHANGE_WITHIN).at
        for stored_number, stored in enumerate(stored_changes):
            if earliest <= stored.at <= latest and _rises(stored) == _rises(shift):
                match = _Match(
                    is_other_move=not _is_same_move(shift, stored),
                    is_other_commit=stored.finding_key != change_key(stored.repository_id, first),
                    seconds_apart=abs(stored.at - first.at).total_seconds(),
                    shift_number=shift_number,
                    stored_number=stored_number,
                )
                matches.append(match)

    keys = {}
    taken = set()
    for match in sorted(matches):
        if match.shift_number not in keys and match.stored_number not in taken:
            keys[match.shift_number] = stored_changes[match.stored_number].finding_key
            taken.add(match.stored_number)
    return keys


def _key_of_same_move(
    points: Sequence[Point], shift: Shift, shifts: Sequence[Shift], stored_changes: Sequence[LevelChange]
) -> str | None:
    """At any distance, since the start of a drift or of a faint change is hard to place."""
    turns = [points[other.index].at for other in shifts if _rises(other) != _rises(shift)]
    for stored in stored_changes:
        if stored.is_open and _is_same_move(shift, stored):
            start, end = sorted((stored.at, points[shift.index].at))
            if not any(start < turn < end for turn in turns):
                return stored.finding_key
    return None


def overlooked(
    series: Series, points: Sequence[Point], found: Sequence[LevelChange], stored_changes: Sequence[LevelChange]
) -> list[LevelChange]:
    """Known regressions that the detector has lost, though the values have not come back.

    In a short series, the first points of a further step pass for noise, and hide the step before for a night or two.
    """
    found_keys = {change.finding_key for change in found}
    drifts = [change for change in found if change.drift and change.is_open]
    return [
        stored
        for stored in stored_changes
        if stored.is_open_regression
        and stored.finding_key not in found_keys
        and not any(_is_same_move(drift, stored) for drift in drifts)
        and counts_as_regression(series, stored)
        and _still_shows(points, stored)
    ]


def goes_on_in(points: Sequence[Point], stored: LevelChange, found: Sequence[LevelChange]) -> bool:
    """Whether it has become a part of another change."""
    place = [point.at for point in points].index(stored.at)
    earliest = nearest_point(points, place - SAME_CHANGE_WITHIN).at
    latest = nearest_point(points, place + SAME_CHANGE_WITHIN).at
    for change in found:
        is_near = earliest <= change.at <= latest or (change.is_open and stored.is_open and change.at <= latest)
        if is_near and _is_same_move(change, stored):
            return True
    return False


def percent_left(change: LevelChange, changes: Sequence[LevelChange]) -> float | None:
    """Of one that later changes took back in part. None if they did not. `changes` are those of its series."""
    if not change.percent:
        return None
    later_levels = [later.after for later in changes if later.at > change.at]
    share = min(((level - change.before) / (change.after - change.before) for level in later_levels), default=1)
    return share * change.percent if 0 < share < 1 else None


def counts_as_regression(series: Series, stored: LevelChange) -> bool:
    """The settings may have been edited since."""
    is_large = stored.percent is None or abs(stored.percent) >= settings_of(series).min_change_percent
    return is_large and change_kind(series, stored.before, stored.after) == ChangeKind.REGRESSION


def _still_shows(points: Sequence[Point], stored: LevelChange) -> bool:
    if stored.at not in [point.at for point in points[-OVERLOOKED_FOR:]]:
        return False

    before = latest_level([point for point in points if point.at < stored.at])
    now = latest_level(points)
    if before is None or now is None:
        return False
    return (now - before) / (stored.after - stored.before) > UNDONE_SHARE


def _rises(change: Shift | LevelChange) -> bool:
    return change.after > change.before


def _is_same_move(shift: Shift | LevelChange, stored: LevelChange) -> bool:
    if _rises(shift) != _rises(stored):
        return False

    low, high = sorted((shift.before, shift.after))
    stored_low, stored_high = sorted((stored.before, stored.after))
    shared = min(high, stored_high) - max(low, stored_low)
    return shared >= SAME_CHANGE_SHARE * min(high - low, stored_high - stored_low)
