"""The cron that a schedule's runs show, for when its file cannot be read."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from statistics import median

from dashboards.verdicts.workflow_file import Cron

MIN_RUNS = 5  # fewer can look regular by chance
LATEST_RUNS = 60  # older ones may have followed another cron
PERIODS_H = (1, 2, 3, 4, 6, 8, 12)  # those that divide a day
PERIOD_TOLERANCE = 0.15  # small enough to keep neighbouring periods nearly apart
DAILY_ABOVE_H = 20  # longer gaps are a daily cron too, on some days of the week
MAX_SPREAD_MINUTES = 300  # starts that scatter more than this are not GitHub's delays
DAYS_A_WEEK = 7


def inferred_crons(starts: Sequence[datetime]) -> tuple[Cron, ...]:
    """Empty unless the rhythm is plain."""
    if len(starts) < MIN_RUNS:
        return ()
    starts = [start.astimezone(UTC) for start in starts[-LATEST_RUNS:]]

    period_h = _period_h(starts)
    if period_h is None:
        return ()

    due_minute = _first_due_minute(starts, period_minutes=period_h * 60)
    if due_minute is None:
        return ()

    first_hour, minute = divmod(due_minute, 60)
    hours = _cron_list(range(first_hour, 24, period_h))
    # A run that is delayed past midnight belongs to the day on which it was due.
    days = {(start - timedelta(minutes=due_minute)).date() for start in starts}
    return (Cron(f"{minute} {hours} * * {_weekdays(days)}"),)


def _period_h(starts: Sequence[datetime]) -> int | None:
    gaps_s = [(later - earlier).total_seconds() for earlier, later in pairwise(starts)]
    gap_h = median(gaps_s) / 3600

    for period_h in PERIODS_H:
        if abs(gap_h - period_h) < PERIOD_TOLERANCE * period_h:
            return period_h
    return 24 if gap_h > DAILY_ABOVE_H else None


def _first_due_minute(starts: Sequence[datetime], period_minutes: int) -> int | None:
    """Delays only add, so the due time is where the cluster of start times begins: after the widest gap."""
    offsets = sorted(_minute_of_day(start) % period_minutes for start in starts)

    widest_gap = 0
    due_minute = offsets[0]
    for earlier, later in pairwise([offsets[-1], *offsets]):
        gap = (later - earlier) % period_minutes
        if gap >= widest_gap:
            widest_gap = gap
            due_minute = later

    spread = period_minutes - widest_gap if widest_gap else 0
    if spread > min(period_minutes / 2, MAX_SPREAD_MINUTES):
        return None
    return due_minute


def _minute_of_day(time: datetime) -> int:
    return time.hour * 60 + time.minute


def _weekdays(days: set[date]) -> str:
    """The cron field for the days of the week that had a run at least half of the time."""
    with_run: Counter[int] = Counter()
    possible: Counter[int] = Counter()
    day = min(days)
    last_day = max(days)
    while day <= last_day:
        weekday = day.isoweekday() % DAYS_A_WEEK  # in a cron, Sunday is 0
        possible[weekday] += 1
        if day in days:
            with_run[weekday] += 1
        day += timedelta(days=1)

    usual = [weekday for weekday in sorted(with_run) if with_run[weekday] >= possible[weekday] / 2]
    if len(usual) in (0, DAYS_A_WEEK):
        return "*"
    return _cron_list(usual)


def _cron_list(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))
