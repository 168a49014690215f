"""From nothing to a first alert, and what becomes of repositories, channels and their secrets afterwards."""

import re
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.utils.timezone import now

from ciwatch.models import SettingChange
from dashboards.notify.config import channels
from dashboards.notify.message import Item
from dashboards.notify.models import Alert
from dashboards.notify.wording import Occasion
from ingest import stored_settings
from ingest.models import FollowedName, Repository, Run, StoredSettings
from ingest.stored_settings import Snapshot
from ingest.variables import variable
from ingest.work.worker import Worker
from tests.support import stand_ins
from tests.support.building import NAME, Project, ago, command, suite

TOKEN = "a-token-of-no-known-shape"


@pytest.fixture
def no_token(github, monkeypatch):
    github.token = TOKEN
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setattr("ingest.github.credentials._token_of_gh", lambda _host: "")
    monkeypatch.setattr("ingest.github.following.RETRY_PAUSE_S", 0)


@pytest.fixture
def hook():
    with stand_ins.Http() as server:
        yield server


def add_channel(browser, type_name, button="Send a test and save", **typed):
    browser.open(f"/settings/channels/new/{type_name}")
    return browser.press(button, **typed)


def test_a_first_start_leads_through_token_repository_and_channel(project, no_token, browser, hook):
    project.remote.refused.add("/pulls")
    project.night(3, suite())
    for day in (2, 1, 0):
        project.night(day, suite({"test_a": "KeyError: 'x'"}))

    browser.open("/")
    assert "Nothing was saved. GitHub rejected this token" in browser.press("Check and save", value="mistyped")
    assert "GitHub accepts it" in browser.press("Check and save", value=f" {TOKEN}\n")

    assert "GitHub shows this token no acme/typo" in browser.press("Check and add", name="acme/typo")
    shown = browser.press("Check and add", name=f"https://github.com/{NAME}.git")
    assert f"Added {NAME}" in shown
    assert "Without Pull requests read" in shown
    assert "Without Contents read" not in shown

    hook.script.append((404, "no_service", {}))
    assert "nothing was saved. It answered 404 no_service" in browser.press("Send a test", address=hook.url)
    assert not channels()
    assert "Open the dashboards" in browser.press("Send a test", address=hook.url)

    assert "pulling" in browser.open("/settings")
    command("sync")
    assert "Nightly" in hook.texts[-1]
    assert "up to date" in browser.open("/settings")

    stored = str([list(model._base_manager.values()) for model in apps.get_models()])
    for path in ("/settings/channels", "/settings/changes", "/status", "/alerts"):
        browser.open(path)
    for secret in (TOKEN, "mistyped", hook.path):
        assert not any(secret in text for text in (stored, *browser.seen))


def test_a_token_that_cannot_read_actions_adds_nothing(project, browser):
    project.remote.refused.add("/actions/runs")
    browser.open("/settings/repositories")
    assert "give it the Actions read permission" in browser.press("Check and add", name=NAME)
    assert not (Repository.objects.exists() or SettingChange.objects.exists())


def test_the_environment_wins_over_the_browser(project, browser, slack, hook, monkeypatch):
    assert "GITHUB_TOKEN is set where ciwatch runs" in browser.open("/settings/repositories")
    browser.client.post("/settings/credentials/github", {"value": "another"})
    assert not StoredSettings.objects.exists()

    assert "Another channel has this name" in add_channel(browser, "slack", name="slack", address=hook.url)
    add_channel(browser, "lark", "Save without", address=hook.url)
    monkeypatch.setenv("LARK_WEBHOOK_URL", slack.url)
    assert variable(channels()["lark"].url_variable) == slack.url
    assert "has its name, and wins" in browser.open("/settings/channels")


def test_a_new_token_ends_a_rejection_at_once(project, no_token, github, browser):
    project.push(ago(1))
    browser.open("/settings")
    browser.press("Check and save", value=TOKEN)
    project.sync()
    github.token = "its-successor"
    for _ in range(3):
        project.poll()
    assert "make a new one and enter it in Settings" in browser.open("/settings")

    assert f"can read Actions in {NAME}" in browser.press("Check and save", value="its-successor")
    Worker().drain()
    assert Repository.objects.get().error == ""


def test_under_another_secret_key_each_secret_is_asked_for_again(
    project, no_token, browser, hook, settings, monkeypatch
):
    browser.open("/settings")
    browser.press("Check and save", value=TOKEN)
    add_channel(browser, "slack", address=hook.url)

    settings.SECRET_KEY = "another"
    monkeypatch.setattr(stored_settings, "_current", Snapshot())
    assert "cannot be decrypted" in browser.open("/settings/repositories")
    assert "failing slack" in browser.open("/status")
    assert browser.page.xpath("//*[@id='status-mark']/b")
    browser.open("/settings/channels")
    assert "cannot be decrypted" in browser.press("Send a test").partition("Channels Add")[0]
    browser.follow("Edit")
    assert "This field is required" in browser.press("Send a test and save")
    assert "took a test message" in browser.press("Send a test and save", address=hook.url)


def test_a_channel_keeps_its_secrets_until_they_are_replaced_or_it_goes(browser, clock, monkeypatch):
    monkeypatch.setenv("LARK_SECRET", "of-another-bot")
    with stand_ins.Lark(secret="bot-key") as lark:
        assert "signature was refused" in add_channel(browser, "lark", address=lark.url)
        browser.press("Send a test and save", address=lark.url, secret="bot-key")
        browser.follow("Edit")
        browser.press("Send a test and save", name="renamed", language="zh")
    assert (list(channels()), len(lark.messages)) == (["lark"], 2)
    assert not any(secret in page for page in browser.seen for secret in ("bot-key", lark.path))

    browser.press("Remove")
    assert (channels(), StoredSettings.objects.get().secrets) == ({}, {})


def test_a_form_cannot_name_a_variable_of_the_server(browser, hook, monkeypatch):
    monkeypatch.setenv("OF_THE_SERVER", hook.url)
    fields = {"name": "x", "address": hook.url, "kinds": "nightly", "url_env": "OF_THE_SERVER", "secret_env": "PATH"}
    browser.client.post("/settings/channels/new/lark", fields)
    assert (channels()["x"].is_from_browser, channels()["x"].secret_env) == (True, None)
    assert browser.client.post("/settings/lists/channels", fields).status_code == 404


def test_routing_and_a_mended_address_take_effect(project, browser, hook):
    with stand_ins.Http() as other:
        add_channel(browser, "slack", "Save without", name="nightlies", address=other.url, kinds=["nightly"])
        add_channel(browser, "slack", "Save without", name="elsewhere", address=hook.url, repositories="other/*")
        project.night(3, suite())
        for day in (2, 1, 0):
            project.night(day, suite({"test_a": "KeyError: 'x'"}))
        other.script += [(410, "channel_is_archived", {})] * 9
        browser.open("/settings/repositories")
        browser.press("Check and add", name=NAME)
        for _ in range(3):
            project.poll()
    assert "channel_is_archived; check its address in Settings" in browser.open("/settings/channels")
    assert not hook.messages

    browser.follow("Edit", within="nightlies")
    browser.press("Save without", address=hook.url)
    Worker().drain()
    assert "Nightly" in hook.texts[0]
    assert not Alert.objects.filter(sent_at=None).exists()


def test_the_demo_sends_nothing_beyond_this_machine(browser, settings):
    settings.CIWATCH_DEMO = True
    assert "sends nothing beyond" in add_channel(browser, "slack", "Save without", address="https://hooks.invalid/x")


def test_mail_is_tried_at_once_and_carries_an_invitation(browser, closed_url):
    browser.open("/settings/digest")
    assert "Nothing was saved" in browser.press("Check and save", value=closed_url.replace("http", "smtp"))
    with stand_ins.Mail() as mail:
        assert "The mail server answers" in browser.press("Check and save", value=mail.url)
        browser.press("Save: sender", value="ci@example.com")
        browser.open("/settings/people")
        browser.press("Invite", name="Ann", address="ann@example.com")
    (letter,) = mail.letters
    assert letter["From"] == "ci@example.com"
    assert "Save and sign in" in browser.open(urlsplit(letter.get_content().split()[-1]).path)


def test_repositories_are_paused_resumed_and_removed(project, github, clock, browser, configure):
    other = Project(github, clock, "acme/other")
    for each in (project, other):
        each.push(ago(1))
    browser.open("/settings/repositories")
    browser.press("Check and add", name="acme/*")
    command("sync")
    browser.open(f"/settings/repositories?repo={NAME}")

    browser.press("Pause", NAME)
    assert not [request for request in project.poll() if str(project.remote.id) in request.path or NAME in request.path]
    browser.press("Resume", NAME)
    assert "would come back with acme/*" in browser.press("Remove and delete", NAME)
    browser.press("Stop adding")
    assert not FollowedName.objects.exists()

    browser.open(f"/settings/repositories?repo={NAME}")
    browser.press("Remove and delete", NAME)
    assert "is being removed; add it again" in browser.press("Check and add", name=NAME)
    Worker().drain()
    assert NAME not in browser.open(browser.path)
    assert (browser.reply.status_code, Run.objects.count()) == (200, 1)

    configure("repositories = 'acme/other'")
    assert "set in ciwatch.toml" in browser.open("/settings/repositories")
    assert "ciwatch.toml first" in browser.press("Remove and delete")


def test_a_channel_is_called_healthy_only_on_evidence_of_its_present_address(browser, hook):
    def state():
        badge = re.search(r"(healthy|failing|untried|no alert on record) slack", browser.open("/status"))[1]
        is_marked = bool(browser.page.xpath("//*[@id='status-mark']/b"))
        assert badge in browser.open("/settings/channels")
        return badge, is_marked

    add_channel(browser, "slack", address=hook.url)
    assert state() == ("healthy", False)
    Alert.objects.create(channel="slack", item=Item(Occasion.TEST, "x"), created_at=now(), sent_at=now())

    browser.follow("Edit")
    browser.press("Save without", address=f"{hook.url}-new")
    assert state() == ("untried", False)
    hook.script.append((404, "no_service", {}))
    browser.press("Send a test")
    assert state() == ("failing", True)
    browser.press("Send a test")
    assert state() == ("healthy", False)


@pytest.mark.parametrize("answer", ["<!doctype html><h1>Sign in</h1>", {"code": 19002}, {"ok": False}])
def test_a_200_from_something_else_than_slack_is_no_pass(browser, hook, answer):
    hook.script += [(200, answer, {}), (200, {"success": True}, {})]
    assert "Its answer is not Slack's" in add_channel(browser, "slack", address=hook.url)
    assert "took a test message" in browser.press("Send a test and save", address=hook.url)


def test_a_test_letter_names_the_address_that_was_refused(browser, smtp):
    smtp.unknown["nobody@example.com"] = "550 No such user"
    assert "refused nobody@example.com" in add_channel(browser, "email", to="a@example.com。nobody@example.com")


@pytest.mark.parametrize("name", ["https://hooks.example.com/services/T0/B0/x", "ghp_" + "a1B2" * 9])
def test_a_secret_in_the_field_for_the_name_is_refused(browser, hook, name):
    assert "others would see" in add_channel(browser, "slack", name=name, address=hook.url)
    assert not SettingChange.objects.exists()


def test_a_pause_does_not_hide_that_the_history_is_unfinished(project, browser):
    project.push(ago(1))
    browser.open("/settings/repositories")
    browser.press("Check and add", name=f"https://github.com/{NAME}/actions?query=x#top")
    assert "paused before its history" in browser.press("Pause")
    assert "Paused before all its history" in browser.open("/")

    browser.open("/settings/repositories")
    shown = browser.press("Check and add", name=NAME, history="7d")
    assert "Nothing changes, since a history is never shortened here. It is paused" in shown
    assert SettingChange.objects.count() == 2

    browser.press("Resume")
    command("sync")
    browser.press("Pause")
    assert "before all its history" not in browser.open("/")
