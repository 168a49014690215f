"""A page of Settings that lists its editors, and the record of changes."""

from typing import Any, NamedTuple

from django.http import Http404, HttpRequest
from django.views.decorators.http import require_safe

from ciwatch.administration import wording
from ciwatch.administration.catalogue import TOPICS
from ciwatch.administration.editors import EntryList, Table, Values, id_of
from ciwatch.administration.forms import SettingsForm
from ciwatch.administration.pages.frame import settings_page, shown
from dashboards.kit.pages import Page
from dashboards.kit.scope import Scope
from dashboards.notify.config import recipients_in_environment
from dashboards.notify.models import Unsubscribed
from dashboards.reruns import policy


class ShownEntry(NamedTuple):
    title: str
    facts: list[wording.Fact]
    id: str | None = None  # None if it is in ciwatch.toml
    can_move_up: bool = False
    warning: str = ""


class ShownList(NamedTuple):
    editor: EntryList
    entries: list[ShownEntry]


class ShownTable(NamedTuple):
    editor: Table
    form: SettingsForm
    was: str


def _shown_entry(editor: EntryList, values: Values) -> ShownEntry:
    return ShownEntry(wording.title_of(editor, values), wording.facts_of(editor, values)[1:])


def _card(editor: EntryList | Table) -> ShownList | ShownTable:
    if isinstance(editor, Table):
        values = editor.in_browser()
        return ShownTable(editor, SettingsForm(editor, initial=values, in_file=editor.in_file()), id_of(values))

    entries = [_shown_entry(editor, values) for values in editor.in_file()]
    stored = editor.in_browser()
    for values, warning in zip(stored, editor.warnings(stored), strict=True):
        can_move_up = editor.is_ordered and values != stored[0]
        entries.append(
            _shown_entry(editor, values)._replace(id=id_of(values), can_move_up=can_move_up, warning=warning)
        )
    return ShownList(editor, entries)


def topic_page(scope: Scope, topic: str, template: str = "topic", **more: Any) -> Page:
    context = {"cards": list(map(_card, TOPICS[topic].editors)), "credentials": TOPICS[topic].credentials}
    return shown(scope, topic, template, context | more)


@require_safe
@settings_page
def plain(_request: HttpRequest, scope: Scope, topic: str) -> Page:
    if topic not in TOPICS:
        raise Http404
    return topic_page(scope, topic)


@require_safe
@settings_page
def digest(_request: HttpRequest, scope: Scope) -> Page:
    unsubscribed = Unsubscribed.objects.order_by("address").values_list("address", flat=True)
    return topic_page(scope, "digest", "digest", in_environment=recipients_in_environment(), unsubscribed=unsubscribed)


@require_safe
@settings_page
def policies(_request: HttpRequest, scope: Scope) -> Page:
    hindrances = [*policy.hindrances(Scope.of({})), *policy.unmatched_entries()]
    return topic_page(scope, "policies", "policies", hindrances=hindrances)
