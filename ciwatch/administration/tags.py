"""The parts of Settings that other pages show to administrators."""

from collections.abc import Sequence
from typing import Any

from django import template
from django.template.loader import render_to_string
from django.utils.html import format_html

from ciwatch.administration.channel_form import TYPES, ChannelForm
from ciwatch.administration.credentials import GITHUB_TOKEN, MAIL_SERVER
from ciwatch.administration.first_steps import RepositoryForm, Step, next_step
from ciwatch.administration.pool_form import entries_of
from dashboards.kit.tags import scoped

MAX_POOL_FORMS = 6

register = template.Library()


@register.simple_tag(takes_context=True)
def settings_link(context: template.Context, topic: str) -> str:
    """The word Settings, which leads to a page of it for those who may open that."""
    if not context.get("may_administer"):
        return "Settings"
    return format_html('<a href="{}">Settings</a>', scoped(context, "settings-topic", topic))


@register.simple_block_tag(takes_context=True)
def removal(
    context: template.Context, content: str, verb: str, key: int | str, subject: str, action: str, button: str = ""
) -> str:
    """A dialog that asks first. It is opened by a button whose `popovertarget` is VERB-KEY."""
    dialog = {
        "id": f"{verb}-{key}",
        "title": f"{verb.capitalize()} {subject}",
        "action": action,
        "content": content,
        "button": button or verb.capitalize(),
        "csrf_token": context["csrf_token"],
    }
    return render_to_string("settings/removal.html", dialog)


@register.inclusion_tag("settings/steps.html", takes_context=True)
def first_steps(context: template.Context) -> dict[Any, Any]:
    """A form that was refused comes in the page's context, with its errors."""
    step = next_step()
    own = {
        "step": step,
        "token": GITHUB_TOKEN,
        "mail_server": MAIL_SERVER,
        "types": TYPES,
        "repository_form": context.get("repository_form") or RepositoryForm(),
    }
    if step == Step.CHANNEL:
        asked = context["scope"].get("type")
        own["channel_form"] = context.get("channel_form") or ChannelForm(asked if asked in TYPES else "slack")
    return context.flatten() | own


@register.inclusion_tag("settings/pool_dialogs.html", takes_context=True)
def pool_dialogs(context: template.Context, raw_names: Sequence[str]) -> dict[Any, Any]:
    entries = entries_of(raw_names)[:MAX_POOL_FORMS]
    forms = [entry.form(auto_id=f"pool-{number}-%s") for number, entry in enumerate(entries)]
    return context.flatten() | {"entries": list(zip(entries, forms, strict=True))}
