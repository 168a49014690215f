import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from dashboards.notify.models import Digest
from tests.support.building import NOW, Project, command, suite
from tests.support.chinese import english_in, shown_lines


@pytest.fixture
def team(project, smtp, monkeypatch):
    monkeypatch.setenv("CIWATCH_DIGEST_TO", "team@example.com")
    for days_ago in range(14, 1, -1):
        project.night(days_ago, suite())
    for days_ago in range(1, -15, -1):
        project.night(days_ago, suite({"test_a": "ValueError: <b>wrong</b>"}))
    project.sync()
    return project


def body(letter, kind):
    return letter.get_body([kind]).get_content().replace("\r\n", "\n")


def test_it_goes_once_at_the_teams_hour_and_late_rather_than_never(team, smtp, configure):
    configure("time_zone = 'Asia/Shanghai'\n[digest]\nday = 'Thursday'\nhour = 9")  # 13 hours from now

    for hours, letters_so_far in [(12.5, 0), (13.5, 1), (14, 1), (24 * 10, 2), (24 * 11, 2)]:
        team.sync(at=NOW + timedelta(hours=hours))
        assert len(smtp.letters) == letters_so_far


def test_what_it_holds(team, smtp, client):
    smtp.refusals = 1
    printed = command("digest", "--dry-run")
    assert smtp.letters == []
    assert not Digest.objects.exists()

    command("digest")
    text = body(smtp.letters[0], "plain")
    assert text.startswith(printed.strip())
    assert "86% passed (last week 100%); red 2 in a row" in text

    html = body(smtp.letters[0], "html")
    assert "&lt;b&gt;wrong" in html
    for tag in ("<script", "<img", "<style"):
        assert tag not in html

    stored = Digest.objects.get()
    assert "Most worth fixing" in client.get(f"/digests/{stored.pk}").text


def test_readers_get_their_own_repositories_and_can_leave(team, smtp, github, clock, configure, client, slack):
    configure("""
        [[digest.recipients]]
        to = 'other@example.com'
        repositories = 'acme/other'

        [[channels]]
        type = 'slack'
        digest = true
    """)
    Project(github, clock, "acme/other").sync()

    command("digest")
    letter = next(letter for letter in smtp.letters if letter["To"] == "other@example.com")
    assert "acme/trainer" not in body(letter, "plain")
    assert "Weekly CI digest" in slack.texts[-1]
    of_that_week = client.get(re.search(r"/digests/\d+", slack.texts[-1])[0])
    assert "acme/other, acme/trainer" in of_that_week.text

    unsubscribe_url = letter["List-Unsubscribe"].strip(" <>")
    path = urlsplit(unsubscribe_url).path
    assert "gets the digest each week" in client.get(path).text
    assert "no longer" in client.post(path).text

    smtp.letters.clear()
    command("digest")
    assert [letter["To"] for letter in smtp.letters] == ["team@example.com"]


def test_an_owners_digest_has_their_problems_and_nobody_elses_figures(team, smtp, slack, configure):
    configure("""
        [[owners]]
        workflows = 'Nightly'
        owners = '@acme/mesh'

        [[digest.recipients]]
        to = 'mesh@example.com'
        owners = '@acme/mesh'

        [[digest.recipients]]
        to = 'wire@example.com'
        owners = '@acme/wire'

        [[channels]]
        type = 'slack'
        owners = '@acme/mesh'
        digest = true
    """)
    team.sync()

    command("digest", "--owner", "acme/mesh")
    (letter,) = smtp.letters
    assert letter["To"] == "mesh@example.com"
    assert "ValueError: <b>wrong</b>" in body(letter, "plain")
    assert "Owner: @acme/mesh" in body(letter, "plain")
    assert "For @acme/mesh: 1 open" in slack.texts[-1]
    assert "%" not in body(letter, "plain") + slack.texts[-1]

    printed = command("digest", "--owner", "@acme/wire", "--dry-run")
    assert "ValueError" not in printed
    assert "check how the name is spelt" in printed


def test_an_owner_hears_of_a_recovery_that_came_just_after_the_last_digest(project, configure):
    configure("[[owners]]\nworkflows = 'Nightly'\nowners = '@acme/mesh'")
    for days_ago in (3, 2, 1):
        project.night(days_ago, suite({"test_a": "ValueError: wrong"}))
    project.sync()
    project.night(-1, suite())
    project.sync(at=NOW + timedelta(days=1))

    project.sync(at=NOW + timedelta(days=8))
    assert "1 resolved" in command("digest", "--owner", "@acme/mesh", "--dry-run")
    project.sync(at=NOW + timedelta(days=9))
    assert "0 resolved" in command("digest", "--owner", "@acme/mesh", "--dry-run")


def test_a_chinese_channel_of_any_type_gets_no_english(project, smtp, slack, lark, configure):
    project.night(1, suite({"test_a": "ValueError: the rank is wrong"}))
    project.sync()
    chinese = "[[channels]]\nlanguage = 'zh'\ndigest = true\n"
    types = ("type = 'slack'\n", "type = 'lark'\nunowned = true\n", "type = 'email'\nto = 'zh@example.com'\n")
    configure("".join(chinese + each for each in types))

    command("digest")
    letter = smtp.letters[-1]
    lines = [*shown_lines([slack.messages[-1], lark.messages[-1]]), *body(letter, "plain").splitlines()]
    assert all("CI 周报" in str(sent) for sent in (slack.messages[-1], lark.messages[-1], letter["Subject"]))
    assert english_in(lines, names=["test_a: ValueError: the rank is wrong"]) == []
