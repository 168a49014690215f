"""Every path begins with the gate's SETTINGS_PATH, which is what keeps it to administrators."""

from django.urls import path
from django.views.generic import RedirectView

from ciwatch.administration.pages import changes, channels, entries, people, pools, repositories, series, start, topics

urlpatterns = [
    path("settings", start.first_page, name="settings"),
    path("settings/", RedirectView.as_view(pattern_name="settings", query_string=True)),
    path("settings/start", start.start, name="settings-start"),
    path("settings/credentials/<slug>", start.credential, name="settings-credential"),
    path("settings/repositories", repositories.list_or_add),
    path("settings/repositories/act", repositories.act, name="settings-repository"),
    path("settings/people", people.list_or_invite),
    path("settings/people/act", people.act_on_person, name="settings-person"),
    path("settings/people/link", people.new_link, name="settings-link"),
    path("settings/tokens", people.new_token, name="settings-token"),
    path("settings/tokens/revoke", people.revoke_token, name="settings-revoke"),
    path("settings/channels", channels.listed),
    path("settings/channels/test", channels.test, name="settings-test"),
    path("settings/channels/new/<type_name>", channels.new, name="settings-new-channel"),
    path("settings/channels/<entry_id>", channels.edit, name="settings-channel"),
    path("settings/digest", topics.digest),
    path("settings/policies", topics.policies),
    path("settings/pools", pools.listed),
    path("settings/pool", pools.edit, name="settings-pool"),
    path("settings/series/<int:series_id>", series.thresholds, name="settings-series"),
    path("settings/changes", changes.listed),
    path("settings/lists/<slug>", entries.entry, name="settings-new"),
    path("settings/lists/<slug>/<entry_id>", entries.entry, name="settings-entry"),
    path("settings/lists/<slug>/<entry_id>/act", entries.act_on_entry, name="settings-act"),
    path("settings/tables/<slug>", entries.table, name="settings-table"),
    path("settings/<topic>", topics.plain, name="settings-topic"),
]
