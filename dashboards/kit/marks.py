"""Small pieces of markup. A state is always a symbol or a word as well as a colour."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString


class Look(NamedTuple):
    style: str  # its class in the style sheet
    symbol: str


_QUIET = Look("quiet", "–")
_STATES = {
    Look("good", "✓"): "passed success recovered fixed improvement sent healthy online",
    Look("bad", "✕"): "failed failure error broken regression new suspect stalled offline startup_failure nan limit",
    Look("hung", "◷"): "hung timed_out",
    Look("starved", "∅"): "starved",
    Look("warn", "!"): "untested flaky retried quarantined unconfirmed change waiting stopped",
    Look("missed", "?"): "missed",
    Look("busy", "…"): "running in_progress queued pending busy",
}

BLANK = SafeString('<span class="cell blank"></span>')

# A sparkline's box is 100 by 24, and its line keeps clear of the top and the bottom.
_SPARK_WIDTH = 100
_SPARK_BASELINE = 22
_SPARK_HEIGHT = 20
_SPARK_LEAST_SPAN = 0.08  # of the highest value, so that noise of a fraction of a percent looks flat


def _looks_by_state() -> dict[str, Look]:
    looks: dict[str, Look] = {}
    for shared_look, states in _STATES.items():
        looks.update(dict.fromkeys(states.split(), shared_look))
    return looks


LOOKS = _looks_by_state()


def look(state: str) -> Look:
    return LOOKS.get(state, _QUIET)


def badge(state: str, text: str = "") -> str:
    label = text or state.replace("_", " ")
    if not label:
        return ""

    style, symbol = look(state)
    return format_html('<span class="badge {}"><i aria-hidden="true">{}</i>{}</span>', style, symbol, label)


def cell(state: str, title: str, url: str = "") -> str:
    if url:
        html = '<a class="cell {style}" href="{url}" title="{title}" aria-label="{title}">{symbol}</a>'
    else:
        html = '<span class="cell {style}" role="img" title="{title}" aria-label="{title}">{symbol}</span>'

    style, symbol = look(state)
    return format_html(html, style=style, url=url, title=title, symbol=symbol)


def strip(cells: Iterable[str]) -> str:
    joined = format_html_join("", "{}", zip(cells))
    return format_html('<span class="strip">{}</span>', joined)


def code(text: str) -> str:
    return format_html("<code>{}</code>", text)


def code_spans(text: str) -> str:
    """A sentence for terminals too, in which backticks mark code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return text
    return format_html_join("", "{}", ((code(part) if place % 2 else part,) for place, part in enumerate(parts)))


class _Range(NamedTuple):
    bottom: float
    span: float


def _vertical_range(values: Sequence[float], from_zero: bool) -> _Range:
    low = min(values)
    high = max(values)
    if from_zero:
        return _Range(bottom=0, span=high or 1)

    span = max(high - low, _SPARK_LEAST_SPAN * abs(high)) or 1
    return _Range(bottom=(low + high - span) / 2, span=span)


def sparkline(values: Sequence[float | None], label: str, from_zero: bool = False) -> str:
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return ""

    bottom, span = _vertical_range(known, from_zero)
    points = []
    for index, value in enumerate(values):
        if value is not None:
            x = _SPARK_WIDTH * index / (len(values) - 1)
            y = _SPARK_BASELINE - _SPARK_HEIGHT * (value - bottom) / span
            points.append(f"{x:.0f},{y:.0f}")

    return format_html(
        '<svg class="spark" viewBox="0 0 100 24" role="img" aria-label="{}"><polyline points="{}"/></svg>',
        label,
        " ".join(points),
    )
