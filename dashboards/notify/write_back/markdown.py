"""Strangers' text in the Markdown that ciwatch posts."""

from collections.abc import Mapping

from django.template.loader import render_to_string

from dashboards.notify.message import tidy

MAX_BODY = 60_000  # characters, within GitHub's 65,536
MAX_QUOTED = 300  # so that a full table stays well within that


def body_from(template: str, context: Mapping[str, object]) -> str:
    return render_to_string(template, context)[:MAX_BODY]


def quoted(text: str) -> str:
    """Inside a code span GitHub sees no mention, link or markup."""
    inner = tidy(text, MAX_QUOTED)
    inner = inner.replace("`", "ˋ")  # it would end the span
    inner = inner.replace("|", "¦")  # it would end a table's cell
    inner = inner.replace("<!--", "<\u200b!--")  # it could pass for a marker
    inner = inner.strip()
    return f"`{inner}`" if inner else ""
