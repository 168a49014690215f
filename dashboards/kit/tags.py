"""Template tags and filters, available in every template."""

import json

from django import template
from django.utils.html import format_html

from dashboards.kit import marks, words
from dashboards.kit.charts import Chart
from dashboards.kit.scope import Scope, link, log_link, period
from ingest.models import Repository
from ingest.names import readable

register = template.Library()

register.filter(words.ago)
register.filter(words.count)
register.filter(words.day)
register.filter(words.duration)
register.filter(words.hours)
register.filter(words.moment)
register.filter(words.money)
register.filter(words.percent)
register.filter(words.plain)
register.filter(words.quantity)
register.filter(words.runner_time)
register.filter(words.signed)
register.filter(marks.code_spans)
register.filter("job_name", readable)
register.filter(period)
register.filter("parameter", Scope.get)

register.simple_tag(marks.badge)
register.simple_tag(log_link)


@register.simple_tag(takes_context=True)
def scoped(context: template.Context, name: str, /, *args: object, **query: object) -> str:
    """A link that keeps the repository and the window, on a page that has them."""
    if "scope" in context:
        return context["scope"].link(name, *args, **query)
    return link(name, *args, **query)


@register.simple_tag(takes_context=True)
def tab(context: template.Context, name: str, text: str, *below: str) -> str:
    """It is marked as current on its own page, and on those named in `below`."""
    url = scoped(context, name)
    if context["request"].resolver_match.url_name in (name, *below):
        return format_html('<a href="{}" aria-current="page">{}</a>', url, text)
    return format_html('<a href="{}">{}</a>', url, text)


@register.simple_tag
def change_link(repository: Repository, change: int | str) -> str:
    """To a pull request by its number, or to a commit."""
    route = "pull" if isinstance(change, int) else "commit"
    return link(route, *repository.full_name.split("/"), change or "unknown")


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
    """A question mark that leads to a heading of docs/figures.md."""
    return format_html(
        '<a class="define" href="{url}#{term}" aria-label="{label}" title="{label}">?</a>',
        url=link("definitions"),
        term=term,
        label=f"How {term.replace('-', ' ')} is defined",
    )
