"""When a schedule was due, and which run answered each time."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from dashboards.verdicts.workflow_file import Cron

GRACE = timedelta(hours=6)  # GitHub starts schedules late, sometimes by hours
LONGEST_DELAY = timedelta(hours=24)  # a run that starts later than this answers no due time
EARLY = timedelta(minutes=2)  # a run may be stamped a little before its due time
MAX_FIRINGS = 3000  # for one cron between two runs, so that one that fires every minute stays cheap


@dataclass(frozen=True)
class Firing:
    due: datetime
    run_index: int | None = None  # None if it was missed


def due_times(crons: Sequence[Cron], after: datetime, until: datetime, most: int = MAX_FIRINGS) -> list[datetime]:
    """At most `most` for each cron, and none for one that makes no sense."""
    times = set()
    for cron in crons:
        try:
            upcoming = CronSim(cron.expression, after.astimezone(ZoneInfo(cron.zone)))
        except (CronSimError, ZoneInfoNotFoundError, ValueError, OSError):
            continue

        for time in islice(upcoming, most):
            if time > until:
                break
            times.add(time.astimezone(UTC))
    return sorted(times)


def firings(
    starts: Sequence[datetime],
    crons_at_runs: Sequence[Sequence[Cron]],
    crons_now: Sequence[Cron],
    known_until: datetime,
) -> list[Firing]:
    """`crons_at_runs[i]` were in force when run `i` started. Every run created up to `known_until` is among them."""
    found: list[Firing] = []
    for index, start in enumerate(starts):
        crons = crons_at_runs[index]
        after = found[-1].due if found else start - LONGEST_DELAY
        dues = due_times(crons, after, start + EARLY)

        # The run answers the last of these times, so the others were missed.
        if index > 0:
            missed = dues[:-1]
            previous_crons = crons_at_runs[index - 1]
            if previous_crons != crons:
                missed = _also_due_by(previous_crons, missed, after, start)
            found.extend(map(Firing, missed))

        if dues and start - dues[-1] <= LONGEST_DELAY:
            found.append(Firing(dues[-1], index))
        else:
            _add_late(found, start, index)

    if found:
        after = found[-1].due
        until = known_until - GRACE
        overdue = due_times(crons_now, after, until)
        missed = _also_due_by(crons_at_runs[-1], overdue, after, until)
        found.extend(map(Firing, missed))
    return found


def _also_due_by(old_crons: Sequence[Cron], dues: list[datetime], after: datetime, until: datetime) -> list[datetime]:
    """A cron changes at some unknown moment between two runs, so only what both versions ask for was surely due."""
    old_dues = set(due_times(old_crons, after, until))
    return [due for due in dues if due in old_dues]


def _add_late(found: list[Firing], start: datetime, run_index: int) -> None:
    """Two runs after one due time: the first was so late that it was taken for the next, if one went unanswered."""
    unanswered = _last_unanswered(found, after=start - GRACE)
    if unanswered is None:
        due = max(start, found[-1].due) if found else start
        found.append(Firing(due, run_index))
        return

    # Each run since then moves back by one due time, which frees the last for this run.
    for position in range(unanswered, len(found) - 1):
        found[position] = Firing(found[position].due, found[position + 1].run_index)
    found[-1] = Firing(found[-1].due, run_index)


def _last_unanswered(found: Sequence[Firing], after: datetime) -> int | None:
    first_position = bisect_right(found, after, key=lambda firing: firing.due)
    for position in reversed(range(first_position, len(found))):
        if found[position].run_index is None:
            return position
    return None
