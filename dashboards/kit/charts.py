"""Plotly figures as plain data. The page's script draws them, and swaps each `@name` for the theme's colour."""

from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from typing import Any

from dashboards.config import zone

PALETTE = ("@accent", "@orange", "@teal", "@purple", "@pink", "@muted")


def label(text: str, length: int = 70) -> str:
    """Plotly renders a few HTML tags, and links, in any text."""
    return escape(text if len(text) <= length else "…" + text[1 - length :], quote=False).replace("%{", "%\u200b{")


def local(time: datetime | float) -> str:
    """Plotly knows no time zones."""
    moment = time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)
    return f"{moment.astimezone(zone()):%Y-%m-%d %H:%M:%S}"


def time_scale(longest_s: float) -> tuple[int, str]:
    return (3600, "hours") if longest_s >= 3 * 3600 else (60, "minutes") if longest_s >= 180 else (1, "seconds")


@dataclass
class Chart:
    """A trace's `customdata`, where present, holds the address to which each point leads."""

    description: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    height: int = 280

    @property
    def figure(self) -> dict[str, Any]:
        return {"data": self.traces, "layout": {"height": self.height} | self.layout}

    def __bool__(self) -> bool:
        return any(trace.get("x") for trace in self.traces)


def axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": label(title)}} | options
