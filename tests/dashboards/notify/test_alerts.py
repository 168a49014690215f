from datetime import timedelta

from ciwatch.demo.world import Step
from dashboards.notify.models import Alert
from ingest.work.worker import Worker
from tests.support.building import NOW, report, suite

# A string of these marks is a series of nights.
ERRORS = {
    ".": None,
    "A": {"test_a": "ValueError: first way"},
    "B": {"test_b": "KeyError: 'second way'"},
    "C": {"test_a": "KeyError: 'second way'"},
}


def play(project, nights):
    """Syncs now, and then after each of the coming nights."""
    project.night(0, suite())
    project.sync()
    play_on(project, nights, first_day=1)


def play_on(project, nights, first_day):
    for day, mark in enumerate(nights, first_day):
        project.night(-day, suite(ERRORS[mark]))
        project.sync(at=NOW + timedelta(days=day))


def occasions(channel="slack"):
    alerts = Alert.objects.filter(channel=channel).exclude(event="summary")
    return [alert.event for alert in alerts.order_by("id")]


def test_a_break_opens_once_says_when_it_changes_and_resolves_once(project, slack, lark):
    play(project, "AAACC..")

    assert occasions("slack") == ["opened", "changed", "resolved"]
    assert occasions("lark") == ["opened", "changed", "resolved"]
    for service in (slack, lark):
        _summary, opened, changed, resolved = service.texts
        assert "test_a: ValueError: first way" in opened
        assert "same commit" in opened
        assert "second way" in changed
        assert "Nightly has recovered" in resolved


def test_a_long_streak_gets_a_rare_reminder(project, slack):
    play(project, "A" * 20)

    assert occasions() == ["opened", "reminder"]


def test_flapping_is_damped(project, slack, configure):
    configure("[[channels]]\ntype = 'slack'\nkinds = 'nightly'")
    play(project, "A.A.A.A.A.A.....")

    assert occasions() == ["opened", "resolved"] * 2


def test_a_first_sync_sends_one_summary_with_diagnoses_and_no_history(project, slack):
    for days_ago, mark in enumerate("AA..BB..."):
        project.night(days_ago, suite(ERRORS[mark]))
    project.sync("--since", "3d")
    project.sync("--since", "30d")

    (summary,) = slack.texts
    assert "Open now" in summary
    assert "first way" in summary
    assert "second way" not in summary


def test_a_muted_problem_is_quiet_until_its_end(project, slack, client):
    play(project, "A")
    finding = report("findings")["findings"][0]
    client.post("/mute", {"key": finding["key"], "action": "mute"})

    play_on(project, "A" * 14 + ".", first_day=2)  # long enough for a reminder

    assert occasions() == ["opened", "resolved"]
    assert len(slack.messages) == 3


def test_routes_and_quiet_hours(project, slack, lark, configure):
    configure("""
        time_zone = 'Asia/Shanghai'

        [[channels]]
        type = 'slack'
        workflows = 'Other*'

        [[channels]]
        type = 'lark'
        language = 'zh'
        quiet_hours = '19:00-08:00'
    """)
    play(project, "")

    project.night(-1, suite(ERRORS["A"]))
    project.sync(at=NOW + timedelta(hours=13))  # 09:00 there
    assert len(slack.messages) == 1
    assert len(lark.messages) == 2
    assert "定时任务失败" in lark.texts[1]

    project.night(-2, suite())
    project.sync(at=NOW + timedelta(days=2))  # 20:00
    assert len(lark.messages) == 2


def test_a_broken_script_is_named_in_either_language(project, slack, lark, configure):
    configure("[[channels]]\ntype = 'lark'\nlanguage = 'zh'")
    error = "./train.sh: line 3: torchrun: command not found"
    project.night(0, Step("Train", 9, [error], "failure", exit_code=127))
    project.sync()

    assert error in slack.texts[0]
    assert error in lark.texts[0]
    assert "定时任务失败" in lark.texts[0]


def test_failures_are_retried_and_a_dead_channel_blocks_no_other(project, slack, lark, client, capsys):
    slack.script = [(500, "", {}), (429, "", {"Retry-After": "1"})]
    lark.secret = "another"
    play(project, "A")
    assert len(slack.messages) == 2
    assert lark.messages == []

    shown = client.get("/status").text + client.get("/alerts").text + capsys.readouterr().err
    assert "The signature was refused" in shown
    assert "s3cr3t" not in shown

    lark.secret = "lark-key"
    project.sync()
    assert "first way" in lark.texts[0]
    assert not Alert.objects.filter(sent_at=None).exists()


def test_it_says_when_it_cannot_sync_itself(project, slack, clock):
    project.sync()
    for token in ("revoked", "revoked", None):
        project.github.token = token
        clock.shift(timedelta(minutes=61))
        for _ in range(2):
            Worker().drain(periodic=True)

    assert "cannot sync" in slack.texts[1]
    assert "syncing again" in slack.texts[2]
