"""Template tags and filters, available in every template."""

import json
from typing import Any

from django import template
from django.forms.utils import flatatt
from django.utils.html import format_html

from dashboards.kit import marks, words
from dashboards.kit.charts import Chart
from dashboards.kit.scope import Scope, link, log_link
from ingest.models import Repository

register = template.Library()
for name in ("duration", "hours", "percent", "signed", "money", "count", "day", "moment", "ago", "plain", "quantity"):
    register.filter(name, getattr(words, name))
register.filter("parameter", Scope.get)
register.simple_tag(marks.badge)
register.simple_tag(log_link)


@register.simple_tag(takes_context=True)
def scoped(context: Any, name: str, /, *args: object, **query: object) -> str:
    return context["scope"].link(name, *args, **query) if "scope" in context else link(name, *args, **query)


@register.simple_tag(takes_context=True)
def tab(context: Any, name: str, text: str, *below: str) -> str:
    current = "page" if context["request"].resolver_match.url_name in (name, *below) else ""
    return format_html('<a href="{}"{}>{}</a>', scoped(context, name), flatatt({"aria-current": current or None}), text)


@register.simple_tag
def change_link(repository: Repository, change: int | str) -> str:
    """To a pull request by its number, or to a commit."""
    return link("pull" if isinstance(change, int) else "commit", *repository.full_name.split("/"), change or "unknown")


@register.simple_tag
def chart(figure: Chart | None) -> str:
    if not figure:
        return ""
    return format_html(
        '<div class="chart" role="group" aria-label="{}" style="height:{}px" data-figure="{}"></div>',
        figure.description,
        figure.height,
        json.dumps(figure.figure, default=str, separators=(",", ":")),
    )


@register.simple_tag
def define(term: str) -> str:
    label = f"How {term.replace('-', ' ')} is defined"
    return format_html(
        '<a class="define" href="{}#{}" aria-label="{}" title="{}">?</a>', link("definitions"), term, label, label
    )
