"""Status says what is wrong and when it is tried next, and clears as soon as the cause is mended."""

import re
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from ciwatch.demo.answers import refusal
from ciwatch.demo.world import Step
from dashboards.kit import words
from dashboards.notify.models import Alert, Letter
from ingest import mending
from ingest.errors import UserError
from ingest.models import Job, Quota, Repository, Work
from ingest.work.worker import Worker
from tests.support.building import ago, command, suite
from tests.support.training import wandb  # noqa: F401

MARK = "something is wrong"
REVOKED = (404, "no_service", {})


def work():
    Worker(rests=False).drain(periodic=True)


def restart():
    mending.notice_start()
    work()


def navigation(client, path="/queue"):
    return re.search(r'<nav aria-label="Main">.*?</nav>', client.get(path).text, re.DOTALL)[0]


def is_marked(client):
    return MARK in navigation(client)


@pytest.fixture
def doctor(capsys):
    def examine(*options):
        capsys.readouterr()
        try:
            call_command("doctor", *options)
        except SystemExit:
            return 1, capsys.readouterr().out
        return 0, capsys.readouterr().out

    return examine


@pytest.fixture
def refused_alert(project, slack, client):
    slack.script = [REVOKED]
    project.night(0, suite({"test_a": "KeyError"}))
    project.sync()
    assert is_marked(client)


def test_a_mended_channel_is_tried_at_the_restart(refused_alert, slack, client):
    next_try = f"next try by {words.moment(Work.objects.get(kind='deliver').due_at)}"
    assert next_try in client.get("/status").text
    work()
    assert slack.messages == []

    restart()
    assert len(slack.messages) == 1
    assert not is_marked(client)


def test_doctor_fails_with_the_channel_until_a_test_message_passes(refused_alert, slack, client, clock, doctor):
    code, printed = doctor()
    assert code == 1
    assert "FAIL  channel slack: Its last delivery failed (1 waiting, next try by" in printed
    assert "It answered 404 no_service" in printed

    assert doctor("--send-test")[0] == 0
    assert not is_marked(client)
    clock.shift(timedelta(seconds=1))
    work()
    assert not Alert.objects.filter(sent_at=None).exists()


@pytest.mark.parametrize("by_sync", [False, True])
def test_a_removed_channels_errors_go(refused_alert, project, slack, client, monkeypatch, by_sync):
    monkeypatch.delenv("SLACK_WEBHOOK_URL")
    project.sync() if by_sync else restart()

    assert not Work.objects.filter(kind="deliver").exists()
    assert not is_marked(client)
    alerts = client.get("/alerts").text
    assert "not sent" in alerts
    assert "no_service" not in alerts

    monkeypatch.setenv("SLACK_WEBHOOK_URL", slack.url)
    restart()
    assert len(slack.messages) == 1


def test_mail_goes_once_it_is_mended_but_not_to_a_removed_reader(project, smtp, client, configure, monkeypatch):
    configure("[[digest.recipients]]\nto = ['a@example.com', 'typo@example.com']")
    monkeypatch.delenv("EMAIL_URL")
    with pytest.raises(UserError, match="EMAIL_URL"):
        project.sync()
        command("digest")
    configure("[[digest.recipients]]\nto = 'a@example.com'")
    work()
    assert Work.objects.filter(kind="letter").count() == Letter.objects.filter(address="a@example.com").count()
    assert is_marked(client)

    monkeypatch.setenv("EMAIL_URL", smtp.url)
    restart()
    assert {letter["To"] for letter in smtp.letters} == {"a@example.com"}
    assert not is_marked(client)


def test_a_new_token_retries_what_was_refused_and_a_bare_restart_hides_nothing(project, client, monkeypatch, doctor):
    def only_the_new_token(request, _answer):
        is_withheld = request.path.endswith(("/logs", "/pulls")) and request.token != "new"
        return refusal(403) if is_withheld else None

    project.github.meddle = only_the_new_token
    project.push(ago(1), suite({"test_a": "KeyError"}))
    with pytest.raises(UserError):
        project.sync()
    assert "pulls" in Repository.objects.get().missing_permissions

    mending.notice_start()
    assert is_marked(client)
    work()
    assert is_marked(client)
    assert "note  work: Fetch a log" in doctor()[1]

    monkeypatch.setenv("GITHUB_TOKEN", "new")
    restart()
    assert Job.objects.get().log_state == "read"
    assert "pulls" not in Repository.objects.get().missing_permissions
    assert not is_marked(client)
    assert "work:" not in doctor()[1]


def test_a_new_token_does_not_wait_for_the_quota_of_the_old(project, monkeypatch):
    project.sync()
    Quota.objects.update(blocked_until=timezone.now() + timedelta(minutes=50))
    mending.notice_start()
    assert Quota.current().blocked_until

    monkeypatch.setenv("GITHUB_TOKEN", "new")
    mending.notice_start()
    assert project.poll()


def test_a_new_key_for_wandb_is_tried_at_the_restart(project, wandb, client, configure, monkeypatch):  # noqa: F811
    configure("[[wandb]]\nproject = 'acme/trainer'")
    monkeypatch.delenv("WANDB_API_KEY")
    with pytest.raises(UserError, match="WANDB_API_KEY"):
        project.sync()
    assert is_marked(client)

    monkeypatch.setenv("WANDB_API_KEY", wandb.key)
    restart()
    assert "WANDB_API_KEY is not set" not in client.get("/status").text


def test_an_edit_of_the_settings_retries_at_once(project, client, configure, closed_url):
    bucket = f"[[buckets]]\nbucket = 'b'\nendpoint = '{closed_url}'\nkeys = '{{run_id}}/'\naccess_key_env = 'UNSET_KEY'"
    configure(bucket)
    project.push(ago(9))
    with pytest.raises(UserError, match="UNSET_KEY"):
        project.sync()
    assert is_marked(client)

    configure("")
    work()
    assert not is_marked(client)


def test_doctor_keeps_the_word_github(project, doctor):
    project.github.token = "another"
    printed = doctor()[1]
    assert "FAIL  GitHub token: GitHub rejected the token" in printed
    assert "***" not in printed


def test_the_navigation_leads_to_alerts_and_status_but_not_for_the_public(project, client, configure, settings):
    project.sync()
    assert not is_marked(client)
    for path in ("/alerts", "/status"):
        assert re.findall(r'href="([^"]*)" aria-current', navigation(client, path)) == [path]
    assert "aria-current" not in navigation(client, "/definitions")
    assert 'href="/status?since=7d"' in navigation(client, "/queue?since=7d")

    configure("nonsense")
    assert is_marked(client)
    settings.LOGIN_REQUIRED = settings.PUBLIC_READING = True
    assert not re.search(f"/status|/alerts|{MARK}", navigation(client))


def test_a_benchmark_that_was_not_measured_is_no_fault_of_ciwatchs(project, client):
    table = [
        "-" * 60,
        "Benchmark                  Time             CPU   Iterations",
        "-" * 60,
        "BM_Gpu/8    ERROR OCCURRED: 'no GPU'",
    ]
    project.push(ago(1), Step("Bench", 9, table))
    project.sync()

    assert "was not measured" in client.get(f"/jobs/{Job.objects.get().pk}").text
    assert "could not be read whole" not in client.get("/status").text
    assert not is_marked(client)
