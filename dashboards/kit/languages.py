"""Sentences that reach a channel are written in each of its languages at once, so that none can be left out.

Names and error text are the same in both. dashboards/kit/words.py has the English for figures; the Chinese is here.
"""

from collections.abc import Iterable
from datetime import date, datetime

from django.utils import timezone
from msgspec import Struct

from dashboards.config import zone
from dashboards.kit import words

_CHINESE_UNITS = {"s": "秒", "min": "分钟", "h": "小时", "days": "天"}


class Text(Struct, frozen=True):
    en: str
    zh: str

    def __str__(self) -> str:
        """Pages are in English."""
        return self.en

    def __bool__(self) -> bool:
        return bool(self.en)

    def in_language(self, language: str) -> str:
        return self.zh if language == "zh" else self.en


NOTHING = Text("", "")


def verbatim(text: str) -> Text:
    """A name, a figure or an error, which no language changes."""
    return Text(text, text)


def zh_figure(english: str) -> str:
    """A figure that may have units of time."""
    return " ".join(_CHINESE_UNITS.get(part, part) for part in english.split())


def zh_duration(seconds: float | None) -> str:
    return zh_figure(words.duration(seconds))


def zh_hours(seconds: float | None) -> str:
    return words.hours(seconds).replace("h", _CHINESE_UNITS["h"])


def zh_listing(items: Iterable[str], most: int = 3) -> str:
    items = list(items)
    named = "、".join(items[:most])
    if len(items) > most:
        return f"{named} 等 {len(items):,} 个"
    return named


def zh_day(time: date | None) -> str:
    if time is None:
        return words.UNKNOWN

    local = time.astimezone(zone()) if isinstance(time, datetime) else time
    if local.year == timezone.now().year:
        return f"{local.month}月{local.day}日"
    return f"{local.year}年{local.month}月{local.day}日"


def zh_moment(time: datetime | None) -> str:
    if time is None:
        return words.UNKNOWN
    return f"{zh_day(time)} {time.astimezone(zone()):%H:%M}"
