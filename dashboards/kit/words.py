"""Figures as people read them. Unknown is a dash, never a zero."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import NamedTuple

from django.utils import timezone

from dashboards.config import CURRENCY, zone

UNKNOWN = "–"

MINUTE_S = 60
HOUR_S = 3600
DAY_S = 86400
DAYS_FROM_HOURS = 48  # below two days, hours say more

# Each is where a figure would round up to the next form: 10 s, and a minute.
_DECIMALS_BELOW_S = 9.95
_SECONDS_BELOW_S = 59.5

_CENTS_BELOW = 10  # so that a small sum does not read as nothing

# Between these a quantity is written out, with commas; outside them it has four significant digits.
_WRITTEN_OUT_FROM = 1000
_WRITTEN_OUT_BELOW = 1e12


class Scale(NamedTuple):
    size: float
    unit: str


# For each unit, largest first.
_SCALES = {
    "s": (Scale(1.0, "s"), Scale(1e-3, "ms"), Scale(1e-6, "µs"), Scale(1e-9, "ns")),
    "B": (Scale(1e9, "GB"), Scale(1e6, "MB"), Scale(1e3, "kB")),
}


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if 0 < seconds < _DECIMALS_BELOW_S:
        return f"{seconds:.2g} s"
    if seconds < _SECONDS_BELOW_S:
        return f"{seconds:.0f} s"

    whole_hours, minutes = divmod(round(seconds / MINUTE_S), 60)
    if whole_hours >= DAYS_FROM_HOURS:
        return f"{seconds / DAY_S:.1f} days"
    if not whole_hours:
        return f"{minutes} min"
    if not minutes:
        return f"{whole_hours} h"
    return f"{whole_hours} h {minutes} min"


def hours(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN

    number = seconds / HOUR_S
    if number >= 10 or number == 0:
        return f"{number:,.0f} h"
    return f"{number:,.1f} h"


def runner_time(seconds: float | None) -> str:
    """In hours, which add up and are paid for, unless it is less than one."""
    return duration(seconds) if seconds is not None and seconds < HOUR_S else hours(seconds)


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN

    # Near either end, a whole number would read as never or always.
    if 0 < share < 0.1 or 0.99 < share < 1:
        return f"{100 * share:.1f}%"
    return f"{100 * share:.0f}%"


def signed(percentage: float | None) -> str:
    if percentage is None:
        return UNKNOWN
    return f"{percentage:+,.1f}%".replace("-", "−")


def money(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN

    decimals = 2 if 0 < amount < _CENTS_BELOW else 0
    return f"{CURRENCY.get()}{amount:,.{decimals}f}"


def at_least(figure: str, is_partial: bool = True) -> str:
    """For a sum that may lack a part. If it lacks all, a word says so, since a dash could be taken for nothing."""
    if figure == UNKNOWN:
        return "unknown"
    return f"at least {figure}" if is_partial else figure


def count(number: int, noun: str, plural: str = "") -> str:
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def listing(items: Iterable[str], most: int = 3) -> str:
    items = list(items)
    named = ", ".join(items[:most])
    if len(items) > most:
        return f"{named} and {len(items) - most:,} more"
    return named


def shortened(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return text[: length - 1] + "…"


def day(time: date | None) -> str:
    if time is None:
        return UNKNOWN

    local = time.astimezone(zone()) if isinstance(time, datetime) else time
    if local.year == timezone.now().year:
        return f"{local.day} {local:%b}"
    return f"{local.day} {local:%b} {local.year}"


def moment(time: datetime | None) -> str:
    if time is None:
        return UNKNOWN
    return f"{day(time)}, {time.astimezone(zone()):%H:%M}"


def ago(time: datetime | None) -> str:
    if time is None:
        return UNKNOWN

    seconds = int((timezone.now() - time).total_seconds())
    if seconds >= DAYS_FROM_HOURS * HOUR_S:
        return f"{count(seconds // DAY_S, 'day')} ago"
    if seconds >= HOUR_S:
        return f"{count(seconds // HOUR_S, 'hour')} ago"
    if seconds >= MINUTE_S:
        return f"{count(seconds // MINUTE_S, 'minute')} ago"
    return "just now"


def quantity(value: float | None, unit: str = "") -> str:
    if value is None:
        return UNKNOWN

    scale = scale_for(value, unit)
    scaled = value / scale.size
    written_out = _WRITTEN_OUT_FROM <= abs(scaled) < _WRITTEN_OUT_BELOW
    number = f"{scaled:,.0f}" if written_out else f"{scaled:.4g}"

    if scale.unit == "%":
        return f"{number}%"
    return number if scale.unit in ("", "count") else f"{number} {scale.unit}".strip()


def scale_for(value: float, unit: str) -> Scale:
    """The largest multiple of the unit of which the value is at least one."""
    amount, slash, per = unit.partition("/")  # as in `s/token`
    for scale in _SCALES.get(amount, ()):
        if abs(value) >= scale.size:
            return Scale(scale.size, scale.unit + slash + per)
    return Scale(1.0, unit)


def plain(value: object) -> str:
    if value is None or value == "":
        return UNKNOWN
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return moment(value)
    if isinstance(value, date):
        return day(value)
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, list):
        return listing(map(str, value))
    return str(value)
