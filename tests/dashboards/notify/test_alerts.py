import hmac
import json
from datetime import timedelta

import pytest

from dashboards.notify.channels import SENDERS
from dashboards.notify.channels.lark import signature
from dashboards.notify.config import Channel
from dashboards.notify.message import Item, Message
from dashboards.notify.models import Alert
from dashboards.notify.wording import Occasion
from tests.support import stand_ins
from tests.support.building import NOW, command, report, suite

ERRORS = {".": None, "A": {"test_a": "ValueError: first way"}, "B": {"test_b": "KeyError: 'second way'"}}


def play(project, nights):
    """Syncs now, and then after each of the coming nights."""
    project.night(0, suite())
    project.sync()
    for day, mark in enumerate(nights, 1):
        project.night(-day, suite(ERRORS[mark]))
        project.sync(at=NOW + timedelta(days=day))
    return list(Alert.objects.exclude(event="summary").order_by("id").values_list("event", flat=True))


def test_a_break_opens_once_says_when_it_changes_and_resolves_once(project, slack, lark):
    assert play(project, "AAABB..")[::2] == ["opened", "changed", "resolved"]
    for service in (slack, lark):
        _, opened, changed, resolved = service.texts
        assert "test_a: ValueError: first way" in opened
        assert "same commit" in opened
        assert "second way" in changed
        assert "Nightly has recovered" in resolved


def test_a_long_streak_gets_a_rare_reminder(project, slack):
    assert play(project, "A" * 20) == ["opened", "reminder"]


def test_flapping_is_damped(project, slack, configure):
    configure("[[channels]]\ntype = 'slack'\nkinds = 'nightly'")
    assert play(project, "A.A.A.A.A.A.....") == ["opened", "resolved"] * 3


def test_a_first_sync_sends_one_summary_with_diagnoses_and_no_history(project, slack):
    for day, mark in enumerate("AA..BB..."):
        project.night(day, suite(ERRORS[mark]))
    project.sync("--since", "3d")
    project.sync("--since", "30d")
    (summary,) = slack.texts
    assert ["Open now" in summary, "first way" in summary, "second way" in summary] == [True, True, False]


def test_a_muted_finding_stays_quiet(project, slack, client):
    play(project, "A")
    client.post("/mute", {"key": report("findings")["findings"][0]["key"], "action": "mute"})
    for day, mark in ((2, "B"), (3, ".")):
        project.night(-day, suite(ERRORS[mark]))
        project.sync(at=NOW + timedelta(days=day))
    assert len(slack.messages) == 2


def test_routes_and_quiet_hours(project, slack, lark, configure):
    configure(
        "time_zone = 'Asia/Shanghai'\n[[channels]]\ntype = 'slack'\nworkflows = 'Other*'\n"
        "[[channels]]\ntype = 'lark'\nlanguage = 'zh'\nquiet_hours = '19:00-08:00'"
    )
    play(project, "")
    project.night(-1, suite(ERRORS["A"]))
    project.sync(at=NOW + timedelta(hours=13))  # 09:00 there
    assert (len(slack.messages), len(lark.messages)) == (1, 2)
    assert "定时任务失败" in lark.texts[1]
    project.night(-2, suite())
    project.sync(at=NOW + timedelta(days=2))  # 20:00
    assert len(lark.messages) == 2


def test_failures_are_retried_and_a_dead_channel_blocks_no_other(project, slack, lark, client, capsys):
    slack.script = [(500, "", {}), (429, "", {"Retry-After": "1"})]
    lark.secret = "another"
    play(project, "A")
    assert (len(slack.messages), lark.messages) == (2, [])
    shown = client.get("/status").text + client.get("/alerts").text + capsys.readouterr().err
    assert "The signature was refused" in shown
    assert "s3cr3t" not in shown
    lark.secret = "lark-key"
    project.sync()
    assert "first way" in lark.texts[0]
    assert not Alert.objects.filter(sent_at=None).exists()


def test_it_says_when_it_cannot_sync_itself(project, slack, clock):
    from ingest.work.worker import Worker

    project.sync()
    for token in ("revoked", "revoked", None):
        project.github.token = token
        clock.shift(timedelta(minutes=61))
        for _ in range(2):
            Worker().drain(periodic=True)
    assert ["cannot sync" in slack.texts[1], "syncing again" in slack.texts[2]] == [True, True]


@pytest.mark.parametrize("items", [1, 300])
def test_hostile_and_huge_text_fits_and_mentions_nobody(home, slack, lark, items):
    text = '<!channel> @here <at id=all></at> <at user_id="all">&' * 8 + "错" * 100
    message = Message([Item(Occasion.OPENED, text[:250], "a/b", "nightly", text[:200], [text[-400:]] * 6)] * items)
    for name, service in (("slack", slack), ("lark", lark)):
        SENDERS[name](Channel(type=name), message)
        assert (len(service.messages), service.pings) == (1, [])


def test_larks_signature_vector():
    assert signature("1700000000", "ciwatch-secret") == "caPrdn+iuR0HDLbcrS2gMiSqqjwc6gyfKskt9IIPanA="


def test_doctor_tries_each_channel_and_names_the_cure(project, lark, smtp, configure, monkeypatch):
    lark.keyword = "[CI]"
    channels = "[[channels]]\ntype = 'email'\nto = 'team@example.com'\n"
    channels += "[[channels]]\ntype = 'webhook'\nurl_env = 'HOOK'\nsecret_env = 'KEY'\n"
    with stand_ins.Http() as hook:
        monkeypatch.setenv("HOOK", hook.url)
        monkeypatch.setenv("KEY", "key")
        configure(channels)
        with pytest.raises(SystemExit):
            command("doctor", "--send-test")
        configure(f"{channels}[[channels]]\ntype = 'lark'\nkeyword = '[CI]'")
        assert command("doctor", "--send-test").count("it took a test message") == 3
    sent = hook.received[0]
    assert sent.headers["X-Ciwatch-Signature-256"] == "sha256=" + hmac.new(b"key", sent.body, "sha256").hexdigest()
    assert json.loads(sent.body)["alerts"][0]["event"] == "test"
    assert (len(lark.messages), smtp.letters[0]["To"]) == (1, "team@example.com")
