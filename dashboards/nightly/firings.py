"""When a schedule was due, and which run answered each time."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile
from statistics import median
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from dashboards.verdicts.workflow_file import Cron

GRACE = timedelta(hours=6)  # GitHub starts schedules late, sometimes by hours
LONGEST_DELAY = timedelta(hours=24)
EARLY = timedelta(minutes=2)
MAX_FIRINGS = 3000


@dataclass(frozen=True)
class Firing:
    due: datetime
    run: int | None  # its index among the runs; None if it was missed


def due_times(crons: Sequence[Cron], after: datetime, until: datetime, most: int = MAX_FIRINGS) -> list[datetime]:
    times = set()
    for expression, zone in crons:
        try:
            upcoming = CronSim(expression, after.astimezone(ZoneInfo(zone)))
        except (CronSimError, ZoneInfoNotFoundError, ValueError, OSError):
            continue
        times |= {time.astimezone(UTC) for time in islice(takewhile(lambda time: time <= until, upcoming), most)}
    return sorted(times)


def inferred(starts: Sequence[datetime]) -> tuple[Cron, ...]:
    """The rhythm that runs show when the file cannot be read. Empty unless it is plain."""
    if len(starts) < 5:
        return ()
    starts = [start.astimezone(UTC) for start in starts[-60:]]
    gap_h = median((later - earlier).total_seconds() for earlier, later in pairwise(starts)) / 3600
    period = next(
        (hours for hours in (1, 2, 3, 4, 6, 8, 12) if abs(gap_h - hours) < 0.15 * hours), 24 if gap_h > 20 else 0
    )
    if not period:
        return ()
    # Delays only add, so the due time is where the cluster of start times begins.
    offsets = sorted((start.hour * 60 + start.minute) % (period * 60) for start in starts)
    gap, due = max(((later - earlier) % (period * 60), later) for earlier, later in pairwise([offsets[-1], *offsets]))
    if gap and period * 60 - gap > min(period * 30, 300):
        return ()
    days = {(start - timedelta(minutes=due)).date() for start in starts}
    span = [min(days) + timedelta(days=n) for n in range((max(days) - min(days)).days + 1)]
    seen, possible = Counter(day.isoweekday() % 7 for day in days), Counter(day.isoweekday() % 7 for day in span)
    weekdays = ",".join(str(weekday) for weekday in sorted(seen) if seen[weekday] >= possible[weekday] / 2) or "*"
    hours = ",".join(str(hour) for hour in range(due // 60, 24, period))
    return ((f"{due % 60} {hours} * * {'*' if weekdays.count(',') == 6 else weekdays}", "UTC"),)


def firings(
    starts: Sequence[datetime], crons: Sequence[Sequence[Cron]], cron_now: Sequence[Cron], known_until: datetime
) -> list[Firing]:
    """`crons[i]` was in force when run `i` started. Every run created up to `known_until` is among them."""
    found: list[Firing] = []
    for index, start in enumerate(starts):
        after = found[-1].due if found else start - LONGEST_DELAY
        dues = due_times(crons[index], after, start + EARLY)
        if index:
            # The cron changed at some moment between two runs, so only what both versions ask for was surely due.
            sure = dues if crons[index - 1] == crons[index] else due_times(crons[index - 1], after, start)
            found += [Firing(due, None) for due in dues[:-1] if due in sure]
        if dues and start - dues[-1] <= LONGEST_DELAY:
            found.append(Firing(dues[-1], index))
        else:
            _add_late(found, start, index)
    if found:
        after, until = found[-1].due, known_until - GRACE
        sure = due_times(crons[-1], after, until)
        found += [Firing(due, None) for due in due_times(cron_now, after, until) if due in sure]
    return found


def _add_late(found: list[Firing], start: datetime, index: int) -> None:
    """Two runs after one due time: the first was so late that it was taken for the next, if one went unanswered."""
    window = bisect_right([firing.due for firing in found], start - GRACE)
    gap = next((at for at in range(len(found) - 1, window - 1, -1) if found[at].run is None), None)
    if gap is None:
        found.append(Firing(max(start, found[-1].due) if found else start, index))
        return
    runs = [*(firing.run for firing in found[gap + 1 :]), index]
    found[gap:] = [Firing(firing.due, run) for firing, run in zip(found[gap:], runs, strict=True)]
