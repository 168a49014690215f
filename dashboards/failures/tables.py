"""The columns of the failures' tables."""

from typing import Any

from django.utils.html import format_html

from dashboards.kit import marks, words
from dashboards.kit.reports import Column
from dashboards.kit.scope import link


def _signature(row: Any) -> str:
    text = format_html('<a href="{}">{}</a>', link("failure", row.id), marks.code(words.shortened(row.signature, 170)))
    return format_html("{} {}", marks.badge("new"), text) if getattr(row, "new", False) else text


COLUMNS = (
    Column("signature", "Signature", html=_signature, note=lambda row: words.listing(row.workflows), term="signature"),
    Column("category", "Cause", term="cause"),
    Column("jobs", "Jobs", numeric=True),
    Column("on_default", "On default branch", numeric=True),
    Column("lost_s", "Hours lost", words.hours, numeric=True),
    Column("first_seen", "First seen", numeric=True, sortable=False),
    Column("last_seen", "Last seen", numeric=True),
)


FLAKY_JOB_COLUMNS = (
    Column("job", "Job", note=lambda row: f"{row.repository} · {row.workflow}", term="flaky-job"),
    Column("signature", "Signature", html=_signature),
    Column("category", "Cause", term="cause"),
    Column("reruns", "Passed on re-run", numeric=True),
    Column("lost_s", "Hours lost", words.hours, numeric=True),
    Column("last_seen", "Last seen", numeric=True),
)
