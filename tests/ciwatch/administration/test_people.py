"""Who may open Settings, and what administrators do to accounts and tokens."""

import re
from importlib import import_module
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client

from ciwatch.access.accounts import role_of
from ciwatch.access.views import first_administrator
from ciwatch.administration.catalogue import EDITORS, TOPICS
from ciwatch.administration.credentials import CREDENTIALS
from ciwatch.administration.editors import id_of
from ciwatch.administration.urls import urlpatterns
from ciwatch.models import ApiToken, SettingChange
from ingest.models import Repository, StoredSettings
from tests.ciwatch.test_access import PASSWORD, routes
from tests.support import stand_ins
from tests.support.administering import Browser
from tests.support.building import ago, command


def signed_in(name, role):
    command("user", "add", name, "--role", role)
    client = Client()
    client.force_login(User.objects.get(username=name))
    return client


def everything_that_settings_holds():
    models = (StoredSettings, SettingChange, ApiToken, Repository)
    rows = [list(model.objects.order_by("pk").values()) for model in models]
    return rows, list(User.objects.order_by("pk").values_list("username", "is_active", "is_staff", "is_superuser"))


def test_only_an_administrator_reaches_settings_and_nobody_a_secret(project, browser, settings, monkeypatch):
    project.push(ago(1))
    project.sync()
    monkeypatch.delenv("GITHUB_TOKEN")
    with stand_ins.Http() as hook:
        browser.open("/settings/repositories")
        browser.press("Check and save", value="the-stored-token")
        browser.open("/settings/channels/new/webhook")
        browser.press("Send a test and save", address=hook.url, secret="the-signing-secret")
    browser.add("pools", match="a")
    sections = StoredSettings.objects.get().sections
    secrets = ["the-stored-token", "the-signing-secret", hook.path, *StoredSettings.objects.get().secrets.values()]

    choices = {
        "slug": [*EDITORS, *CREDENTIALS, "channels"],
        "entry_id": [id_of(sections["pools"][0]), id_of(sections["channels"][0])],
        "topic": TOPICS,
        "type_name": ["slack"],
    }

    def addresses(route):
        part = re.search(r"<(?:\w+:)?(\w+)>", route)
        if not part:
            return [route]
        values = choices.get(part[1], ["1"])
        return [path for value in values for path in addresses(route.replace(part[0], value, 1))]

    own = [path for pattern in urlpatterns for path in addresses(f"/{pattern.pattern}")]
    others = [path for route in routes() if not route.startswith("/settings") for path in addresses(route)]
    outsiders = [Client(), signed_in("reader", "viewer"), signed_in("writer", "editor")]
    for scope in ApiToken.Scope.values:
        outsiders.append(Client(headers={"Authorization": f"Bearer {ApiToken.issue(scope, scope)}"}))
    administrator = signed_in("boss", "administrator")
    settings.LOGIN_REQUIRED = settings.PUBLIC_READING = True

    before = everything_that_settings_holds()
    fields = {"action": "remove", "remove": "", "id": project.remote.id, "name": "new", "role": "editor", "match": "b"}
    for client in outsiders:
        for path in own:
            for reply in (client.get(path), client.post(path, fields)):
                assert reply.status_code == 403 or reply.get("Location", "").startswith("/accounts/login/"), path
    assert everything_that_settings_holds() == before

    for path in (*own, *others):
        reply = administrator.get(path)
        assert reply.status_code < 500, path
        assert not any(secret.encode() in reply.content for secret in secrets), path
    assert everything_that_settings_holds() == before

    assert ['href="/settings"' in client.get("/").text for client in outsiders] == [False] * len(outsiders)
    administrator.post(f"/settings/lists/pools/{choices['entry_id'][0]}/act", fields)
    assert SettingChange.objects.latest("id").author == "boss"


def test_another_site_cannot_post_to_settings_where_there_is_no_login(db, home):
    reply = Client(enforce_csrf_checks=True).post("/settings/people", {"name": "intruder", "role": "administrator"})
    assert (reply.status_code, User.objects.exists()) == (403, False)


@pytest.fixture
def boss(db, home, settings):
    settings.LOGIN_REQUIRED = True
    client = Client()
    client.force_login(first_administrator())
    browser = Browser(client)
    browser.open("/settings/people")
    return browser


def test_a_colleague_is_invited_promoted_and_removed(boss):
    boss.press("Invite", name="Ann", role="viewer")
    first_link = boss.page.get_element_by_id("shown-once").text
    boss.press("New link")
    assert "has been used" in Browser(Client()).open(urlsplit(first_link).path)
    assert "no-store" in boss.reply["Cache-Control"]
    link = boss.page.get_element_by_id("shown-once").text
    assert link not in boss.open("/settings/people") + boss.open("/settings/changes")

    ann = Browser(Client())
    ann.open(urlsplit(link).path)
    ann.press("Save and sign in", new_password1=PASSWORD, new_password2=PASSWORD)
    assert "You are no administrator" in ann.open("/settings")

    boss.open("/settings/people")
    assert "has an account" in boss.press("Invite", name="ANN", role="administrator")
    boss.press("Set role", role="administrator")
    assert "viewer → administrator" in ann.open("/settings/changes")
    boss.press("Remove")
    assert ann.client.get("/").status_code == 302


def test_the_last_administrator_cannot_step_down(boss):
    own = User.objects.get().pk
    for fields in ({"role": "viewer"}, {"remove": ""}):
        assert "your own account" in boss.client.post("/settings/people/act", {"id": own, **fields}, follow=True).text
    assert User.objects.filter(is_active=True, is_superuser=True).exists()


def test_a_token_is_shown_once_and_works_until_it_is_revoked(boss):
    boss.press("Create a token", name="grafana", scope="read")
    program = Client(headers={"Authorization": f"Bearer {boss.page.get_element_by_id('shown-once').text}"})
    assert program.get("/api/v1/summary").status_code == 200
    assert "ciw_" not in boss.press("Create a token", name="grafana")
    boss.press("Revoke")
    assert program.get("/api/v1/summary").status_code == 401


@pytest.mark.parametrize(
    ("first", "role"),
    [({"is_staff": True}, "administrator"), ({}, "viewer"), ({"is_staff": True, "is_active": False}, "editor")],
)
def test_the_upgrade_makes_only_the_first_account_an_administrator(db, first, role):
    User.objects.create(username="zoe", **first)
    User.objects.create(username="admin", is_staff=True)
    User.objects.create(username="made-by-django", is_staff=True, is_superuser=True)
    import_module("ciwatch.migrations.0003_setting_changes").make_first_account_administrator(apps, None)
    assert [role_of(user) for user in User.objects.order_by("pk")] == [role, "editor", "editor"]
