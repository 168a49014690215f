"""Figures as people read them. Unknown is a dash, never a zero."""

from collections.abc import Iterable
from datetime import date, datetime

from django.utils import timezone

from dashboards.config import CURRENCY, zone

UNKNOWN = "–"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if 0 < seconds < 9.95:
        return f"{seconds:.2g} s"
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{seconds / 86400:.1f} days"
    return f"{minutes} min" if not hours else f"{hours} h {minutes} min" if minutes else f"{hours} h"


def hours(seconds: float | None) -> str:
    return UNKNOWN if seconds is None else f"{seconds / 3600:,.{0 if seconds >= 36000 or not seconds else 1}f} h"


def percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{100 * share:.{1 if 0 < share < 0.1 or 0.99 < share < 1 else 0}f}%"


def signed(percent_: float | None) -> str:
    return UNKNOWN if percent_ is None else f"{percent_:+,.1f}%".replace("-", "−")


def money(amount: float | None) -> str:
    return UNKNOWN if amount is None else f"{CURRENCY.get()}{amount:,.0f}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 3) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def day(time: date | None) -> str:
    if time is None:
        return UNKNOWN
    local = time.astimezone(zone()) if isinstance(time, datetime) else time
    return f"{local.day} {local:%b}" + ("" if local.year == timezone.now().year else f" {local.year}")


def moment(time: datetime | None) -> str:
    return UNKNOWN if time is None else f"{day(time)}, {time.astimezone(zone()):%H:%M}"


def ago(time: datetime | None) -> str:
    if time is None:
        return UNKNOWN
    seconds = (timezone.now() - time).total_seconds()
    for unit, size, least in (("day", 86400, 2), ("hour", 3600, 1), ("minute", 60, 1)):
        if seconds >= size * least:
            return f"{count(int(seconds // size), unit)} ago"
    return "just now"


def quantity(value: float | None, unit: str = "") -> str:
    if value is None:
        return UNKNOWN
    scale, name = scale_for(value, unit)
    number = f"{value / scale:,.0f}" if 1000 <= abs(value / scale) < 1e12 else f"{value / scale:.4g}"
    return f"{number}{name if name == '%' else ' ' + name}".strip()


def scale_for(value: float, unit: str) -> tuple[float, str]:
    if unit == "s":
        steps = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
    elif unit in ("B", "B/s"):
        steps = [(1e9, f"G{unit}"), (1e6, f"M{unit}"), (1e3, f"k{unit}")]
    else:
        steps = []
    return next((step for step in steps if abs(value) >= step[0]), (1.0, unit))


def plain(value: object) -> str:
    if value is None or value == "":
        return UNKNOWN
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return moment(value)
    if isinstance(value, date):
        return day(value)
    return (
        f"{value:,}" if isinstance(value, int) else listing(map(str, value)) if isinstance(value, list) else str(value)
    )
