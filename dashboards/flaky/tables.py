"""The columns of the flaky and slow tests' tables."""

from typing import Any

from django.utils.html import format_html, format_html_join

from dashboards.kit import marks, words
from dashboards.kit.reports import Column
from dashboards.kit.scope import link
from ingest.parsers.identity import base_name


def _name(row: Any) -> str:
    name = format_html('<a href="{}">{}</a>', link("test", row.test_id), marks.code(row.id))
    if not getattr(row, "others", None):
        return name
    items = (
        (link("test", each.test_id), each.id[len(base_name(each.id)) :], each.failures, each.state)
        for each in row.others
    )
    others = format_html_join("", '<li><a href="{}"><code>{}</code></a> failed {}× ({})</li>', items)
    summary = words.count(len(row.others), "more parameter set")
    return format_html("{}<details><summary>{}</summary><ul>{}</ul></details>", name, summary, others)


COLUMNS = (
    Column("id", "Test", html=_name, note=lambda row: f"{row.repository} · {words.shortened(row.error, 110)}"),
    Column(
        "state",
        "State",
        html=lambda row: marks.badge(row.state),
        note=lambda row: "muted" if row.muted else "new this week" if row.new else "",
        term="flaky",
    ),
    Column("cause", "Cause"),
    Column("failures", "Failures", numeric=True, note=lambda row: f"of {row.executions:,}"),
    Column(
        "rate", "Rate", words.percent, True, note=lambda r: f"{words.percent(r.rate_low)}–{words.percent(r.rate_high)}"
    ),
    Column(
        "trend", "Trend", html=lambda row: marks.sparkline(row.trend, "Failures over the window", True), sortable=False
    ),
    Column("reruns", "Re-runs", numeric=True, term="harm"),
    Column(
        "gpu_lost_s", "GPU-hours lost", words.hours, numeric=True, note=lambda row: f"{words.hours(row.lost_s)} runner"
    ),
    Column("last_seen", "Last seen", words.day, numeric=True, note=lambda row: f"first {words.day(row.first_seen)}"),
)


SLOW_COLUMNS = (
    Column("id", "Test", html=_name, note=lambda row: row.variant, term="slow-tests"),
    Column("seconds", "Takes", words.duration, numeric=True),
    Column("earlier_s", "Took", words.duration, numeric=True),
    Column("added_s", "Slower by", lambda seconds: words.duration(seconds or None), numeric=True),
)
