import hmac
import json

import pytest

from dashboards.findings.models import Problem
from dashboards.notify.channels import SENDERS
from dashboards.notify.channels.lark import signature
from dashboards.notify.config import Channel
from dashboards.notify.message import Item, Message
from dashboards.notify.wording import Occasion
from ingest.models import Repository
from tests.support import stand_ins
from tests.support.building import command

EMAIL_AND_WEBHOOK = """
    [[channels]]
    type = 'email'
    to = 'team@example.com'
    language = 'zh'

    [[channels]]
    type = 'webhook'
    url_env = 'HOOK'
    secret_env = 'KEY'
"""


@pytest.mark.parametrize(
    ("pattern", "workflow", "is_wanted"),
    [
        ("nightly*", "Nightly / CUDA", True),
        ("Nightly", "Nightly tests", False),
        ("py3.?", "py3.9", True),
        ("py3.?", "py3.11", False),
        ("py3.?", "py309", False),
        ("[GPU] *", "[GPU] tests", True),
        ("[GPU] *", "G tests", False),
    ],
)
def test_only_a_star_and_a_question_mark_are_wildcards(pattern, workflow, is_wanted):
    problem = Problem(kind="nightly", workflows=[workflow], repository=Repository(full_name="acme/trainer"))

    assert Channel(type="slack", workflows=pattern).wants(problem, ["nightly"]) is is_wanted


@pytest.mark.parametrize("item_count", [1, 300])
def test_hostile_and_huge_text_fits_and_mentions_nobody(home, slack, lark, item_count):
    text = '<!channel> @here <at id=all></at> <at user_id="all">&' * 8 + "错" * 100
    item = Item(
        Occasion.OPENED,
        title=text[:250],
        repository="a/b",
        kind="nightly",
        subject=text[:200],
        details=[text[-400:]] * 6,
        error=f"``` {text[:300]} ````",
        breaks=[text[:120]] * 3,
        owners=["<!channel>", "@here", "@all", "<at id=all></at>", "U012AB3CD"],
    )

    for name, service in (("slack", slack), ("lark", lark)):
        SENDERS[name](Channel(type=name), Message([item] * item_count))
        assert len(service.messages) == 1
        assert service.pings == []
        assert service.texts[0].count("```") == 2 * service.texts[0].count('"```')


def test_larks_signature_vector():
    assert signature("1700000000", "ciwatch-secret") == "caPrdn+iuR0HDLbcrS2gMiSqqjwc6gyfKskt9IIPanA="


def test_doctor_tries_each_channel_and_names_the_cure(project, lark, smtp, configure, monkeypatch):
    lark.keyword = "[CI]"
    with stand_ins.Http() as hook:
        monkeypatch.setenv("HOOK", hook.url)
        monkeypatch.setenv("KEY", "key")

        configure(EMAIL_AND_WEBHOOK)
        with pytest.raises(SystemExit):
            command("doctor", "--send-test")

        configure(EMAIL_AND_WEBHOOK + "[[channels]]\ntype = 'lark'\nkeyword = '[CI]'")
        printed = command("doctor", "--send-test")

    assert printed.count("it took a test message") == 3
    assert len(lark.messages) == 1
    assert smtp.letters[0]["To"] == "team@example.com"
    assert smtp.letters[0]["Subject"].strip() == "[ciwatch] 测试消息：ciwatch 可以向此渠道发送消息"

    sent = hook.received[0]
    expected_signature = hmac.new(b"key", sent.body, "sha256").hexdigest()
    assert sent.headers["X-Ciwatch-Signature-256"] == f"sha256={expected_signature}"
    assert json.loads(sent.body)["alerts"][0]["event"] == "test"
