"""Small pieces of markup. A state is always a symbol or a word as well as a colour."""

from collections.abc import Iterable, Sequence

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

_LOOKS = {
    "good": ("✓", "passed success recovered fixed improvement sent healthy online"),
    "bad": ("✕", "failed failure error broken regression new suspect stalled offline startup_failure nan limit"),
    "hung": ("◷", "hung timed_out"),
    "starved": ("∅", "starved"),
    "warn": ("!", "untested flaky retried unconfirmed change waiting"),
    "missed": ("?", "missed"),
    "busy": ("…", "running in_progress queued pending busy"),
}
LOOKS = {state: (look, symbol) for look, (symbol, states) in _LOOKS.items() for state in states.split()}
BLANK = SafeString('<span class="cell blank"></span>')


def look(state: str) -> tuple[str, str]:
    return LOOKS.get(state, ("quiet", "–"))


def badge(state: str, text: str = "") -> str:
    style, symbol = look(state)
    label = text or state.replace("_", " ")
    return (
        format_html('<span class="badge {}"><i aria-hidden="true">{}</i>{}</span>', style, symbol, label)
        if label
        else ""
    )


def cell(state: str, title: str, url: str = "") -> str:
    style, symbol = look(state)
    if url:
        return format_html(
            '<a class="cell {}" href="{}" title="{}" aria-label="{}">{}</a>', style, url, title, title, symbol
        )
    return format_html(
        '<span class="cell {}" role="img" title="{}" aria-label="{}">{}</span>', style, title, title, symbol
    )


def strip(cells: Iterable[str]) -> str:
    return format_html('<span class="strip">{}</span>', format_html_join("", "{}", zip(cells)))


def code(text: str) -> str:
    return format_html("<code>{}</code>", text)


def sparkline(values: Sequence[float | None], label: str, from_zero: bool = False) -> str:
    known = [(index, value) for index, value in enumerate(values) if value is not None]
    if len(known) < 2:
        return ""
    low, high = min(value for _, value in known), max(value for _, value in known)
    # Noise of a fraction of a percent should look flat.
    reach = max(high - low, 0.08 * abs(high)) or 1
    low, reach = (0, high or 1) if from_zero else ((low + high - reach) / 2, reach)
    points = " ".join(f"{100 * n / (len(values) - 1):.0f},{22 - 20 * (value - low) / reach:.0f}" for n, value in known)
    return format_html(
        '<svg class="spark" viewBox="0 0 100 24" role="img" aria-label="{}"><polyline points="{}"/></svg>',
        label,
        points,
    )
