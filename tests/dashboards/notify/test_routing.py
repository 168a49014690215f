"""Which channel hears of whose problem, and whom it mentions."""

from datetime import timedelta

import msgspec
import pytest

from ciwatch.demo.answers import refusal
from dashboards.findings.diagnosis import Breakage, Diagnosis
from dashboards.findings.models import Problem
from dashboards.kit.languages import Text
from dashboards.notify import tables
from dashboards.notify.channels import SENDERS, webhook
from dashboards.notify.channels.lark import payload as lark_payload
from dashboards.notify.channels.slack import payload as slack_payload
from dashboards.notify.config import Channel
from dashboards.notify.message import Item, Message
from dashboards.notify.models import Alert
from dashboards.notify.wording import OCCASIONS, Occasion
from ingest import settings_file
from ingest.errors import UserError
from ingest.models import Repository
from tests.support.building import NOW, suite
from tests.support.chinese import english_in, shown_lines

MENTIONS = """
    [[mentions]]
    owner = "@Acme/Mesh"
    slack = "SAZ94GDB8"
    lark = ["ou_1a", "ou_2b"]

    [[mentions]]
    owner = ["@ann", "ann@example.com"]
    slack = "U012AB3CD"
"""
CHANNELS = """
    [[channels]]
    type = "slack"

    [[channels]]
    type = "lark"
    name = "mesh"
    owners = "@acme/mesh"

    [[channels]]
    type = "lark"
    name = "wire"
    owners = "@acme/wire"

    [[channels]]
    type = "lark"
    name = "rest"
    unowned = true
"""
BROKEN = {"test_a": "KeyError: 'chunk'"}


def problem(**fields):
    diagnosis = Diagnosis(
        title=Text("Nightly failed", "Nightly 失败"),
        error="KeyError: <chunk>",
        reason=Text("torch went up.", "torch 已升级。"),
        next_step=Text("Pin it.", "固定其版本。"),
        breaks=[Breakage(workflow="Nightly", job=job, state=Text("2 nights", "2 晚")) for job in "abcde"],
    )
    return Problem(pk=7, kind="nightly", diagnosis=diagnosis, repository=Repository(full_name="a/b"), **fields)


@pytest.mark.parametrize(
    ("settings", "fields", "is_wanted"),
    [
        ({}, {}, True),
        ({"owners": "acme/*"}, {"owners": ["@bo", "@Acme/mesh"]}, True),
        ({"owners": "@acme/mesh"}, {}, False),
        ({"owners": "@acme/mesh", "unowned": True}, {}, True),
        ({"unowned": True}, {"owners": ["@bo"]}, False),
        ({"owners": "@ann"}, {"owners": ["@bo"], "assignee": "ann"}, True),
        ({"owners": "@bo"}, {"owners": ["@bo"], "assignee": "ann"}, False),
        ({"owners": "@bo"}, {"owners": ["@bo"], "assignee": "ann", "heard_by": ["slack"]}, True),
    ],
)
def test_a_channel_takes_its_owners_problems(settings, fields, is_wanted):
    assert Channel(type="slack", **settings).wants(problem(**fields), ["nightly"]) is is_wanted


@pytest.mark.parametrize(
    "line",
    ["slack = '@ann'", "slack = 'here'", "slack = 'U012AB3CD><!here'", "lark = 'ALL'", "lark = 'a@b.c'", "lark = []"],
)
def test_only_an_id_can_be_mentioned(line):
    with pytest.raises(UserError, match=r"mentions\[1\]"):
        settings_file.parse(f"[[mentions]]\nowner = '@ann'\n{line}".encode())


@pytest.mark.parametrize(
    ("language", "lines"),
    [
        (
            "en",
            "torch went up.\n"
            "Breaks: Nightly / a (2 nights), Nightly / b (2 nights), Nightly / c (2 nights), and 2 more\n"
            "Owner: @ann\nNext: Pin it.",
        ),
        (
            "zh",
            "torch 已升级。\n"
            "影响范围：Nightly / a（2 晚）、Nightly / b（2 晚）、Nightly / c（2 晚）、另有 2 处\n"
            "负责人：@ann\n下一步：固定其版本。",
        ),
    ],
)
def test_the_layout(configure, language, lines):
    configure(MENTIONS)
    item = Item.of(problem(owners=["@ann"]), Occasion.OPENED, language)

    _header, *sections, link = slack_payload(Message([item], language), Channel(type="slack"))["blocks"]

    assert [each["text"]["text"] for each in sections] == ["```\nKeyError: &lt;chunk&gt;\n```", lines, "<@U012AB3CD>"]
    assert problem().path in link["elements"][0]["text"]


def test_an_owner_whose_problem_does_not_fit_is_still_mentioned(configure, slack, lark):
    configure(MENTIONS)
    items = [Item.of(problem(owners=[owner]), Occasion.OPENED) for owner in ["@ann"] * 30 + ["@acme/mesh"]]

    for name in ("slack", "lark"):
        SENDERS[name](Channel(type=name), Message(items))

    assert slack.messages[0]["blocks"][-1]["text"]["text"] == "<!subteam^SAZ94GDB8> <@U012AB3CD>"
    assert lark.pings == ["<at id=ou_1a>", "<at id=ou_2b>"]


def test_a_card_that_lark_refuses_goes_without_its_mentions(configure, lark):
    configure(MENTIONS)
    lark.strangers = ["ou_2b"]

    SENDERS["lark"](Channel(type="lark"), Message([Item.of(problem(owners=["@acme/mesh"]), Occasion.OPENED)]))

    assert len(lark.received) == 2
    assert lark.pings == []
    assert "Owner: @acme/mesh" in lark.texts[0]


def test_an_item_that_an_earlier_release_stored_is_sent_whole(home, slack, lark):
    stored = {
        "event": "opened",
        "title": "Nightly failed",
        "repository": "a/b",
        "kind": "nightly",
        "subject": "Nightly",
    }
    stored |= {"details": ["Cause: KeyError", "Same commit."], "next_step": "Look.", "path": "/nightly/1", "id": 0}
    message = Message([msgspec.convert(stored, Item)])

    for name, service in (("slack", slack), ("lark", lark)):
        SENDERS[name](Channel(type=name), message)
        assert "Cause: KeyError\\nSame commit.\\nNext: Look." in service.texts[0]
    assert stored.items() <= webhook.payload(message)["alerts"][0].items()


def test_every_occasion_has_its_words():
    assert set(OCCASIONS) == set(Occasion)
    assert set(tables._WHY) == set(Occasion) - {Occasion.TEST}  # which is never stored


@pytest.mark.parametrize("occasion", Occasion)
def test_a_message_has_english_only_in_english(home, occasion):
    def english(language):
        items = [Item.of(problem(assignee="ann"), occasion, language), Item.all_clear(["a/b"] * 5, language)]
        messages = [Message([item], language) for item in items] + [Message(items * 20, language)]
        cards = [lark_payload(message, Channel(type="lark")) for message in messages]
        blocks = [slack_payload(message, Channel(type="slack")) for message in messages]
        return english_in(shown_lines([cards, blocks]), names=[])

    assert english("en")
    assert english("zh") == []


def heard():
    alerts = Alert.objects.exclude(event="summary").order_by("id")
    return [f"{alert.channel} {alert.event}" for alert in alerts]


def test_a_problem_goes_to_its_owners_follows_them_and_closes_for_all_who_heard(project, slack, lark, configure):
    configure(CHANNELS + MENTIONS)
    project.remote.set_codeowners("* @acme/mesh")
    project.night(0, suite())
    project.sync()

    project.night(-1, suite(BROKEN))
    project.sync(at=NOW + timedelta(hours=13))
    assert heard() == ["slack opened", "mesh opened"]
    assert set(slack.pings) == {"<!subteam^SAZ94GDB8>"}
    assert lark.pings == ["<at id=ou_1a>", "<at id=ou_2b>"]

    configure(CHANNELS + MENTIONS + "[[owners]]\nowners = '@acme/wire'")
    project.sync(at=NOW + timedelta(hours=14))
    assert heard()[2:] == ["wire assigned"]

    Problem.objects.update(assignee="Ann")
    for hours in (15, 16):
        project.sync(at=NOW + timedelta(hours=hours))
    assert heard()[3:] == ["slack assigned"]
    assert slack.pings[-1] == "<@U012AB3CD>"

    slack.pings.clear()
    project.night(-2, suite())
    project.sync(at=NOW + timedelta(days=2))
    assert heard()[4:] == ["slack resolved", "mesh resolved", "wire resolved"]
    assert slack.pings == []


def test_an_alert_does_not_wait_for_codeowners_that_github_cannot_give(project, slack, lark, configure):
    configure(CHANNELS)
    project.remote.set_codeowners("* @acme/mesh")
    project.night(0, suite())
    project.sync()

    project.github.meddle = lambda request, _answer: refusal(502) if "CODEOWNERS" in request.path else None
    project.night(-1, suite(BROKEN))
    project.sync(at=NOW + timedelta(hours=13))
    assert heard() == ["slack opened", "rest opened"]

    project.github.meddle = lambda _request, _answer: None
    project.sync(at=NOW + timedelta(hours=14))
    assert heard()[2:] == ["mesh assigned"]
