import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from dashboards.notify.models import Digest
from tests.support.building import NOW, Project, command, suite


@pytest.fixture
def team(project, smtp, monkeypatch):
    monkeypatch.setenv("CIWATCH_DIGEST_TO", "team@example.com")
    for day in range(14, -15, -1):
        project.night(day, suite({"test_a": "ValueError: <b>wrong</b>"} if day < 2 else None))
    project.sync()
    return project


def test_it_goes_once_at_the_teams_hour_and_late_rather_than_never(team, smtp, configure):
    configure("time_zone = 'Asia/Shanghai'\n[digest]\nday = 'Thursday'\nhour = 9")  # 13 hours from now
    counts = []
    for hours in (12.5, 13.5, 14, 24 * 10, 24 * 11):
        team.sync(at=NOW + timedelta(hours=hours))
        counts.append(len(smtp.letters))
    assert counts == [0, 1, 1, 2, 2]


def test_what_it_holds(team, smtp, client):
    smtp.refusals = 1
    printed = command("digest", "--dry-run")
    assert (smtp.letters, Digest.objects.count()) == ([], 0)
    command("digest")
    text, html = (smtp.letters[0].get_body([kind]).get_content() for kind in ("plain", "html"))
    assert text.replace("\r\n", "\n").startswith(printed.strip())
    assert "71% passed (last week 100%); red 2 in a row" in text
    assert "&lt;b&gt;wrong" in html
    assert not re.search("<script|<img|<style", html)
    assert "Most worth fixing" in client.get(f"/digests/{Digest.objects.get().pk}").text


def test_readers_get_their_own_repositories_and_can_leave(team, smtp, github, clock, configure, client, slack):
    configure(
        "[[digest.recipients]]\nto = 'other@example.com'\nrepositories = 'acme/other'\n"
        "[[channels]]\ntype = 'slack'\ndigest = true"
    )
    Project(github, clock, "acme/other").sync()
    command("digest")
    letter = next(letter for letter in smtp.letters if letter["To"] == "other@example.com")
    assert "acme/trainer" not in letter.get_body(["plain"]).get_content()
    assert "Weekly CI digest" in slack.texts[-1]
    path = urlsplit(letter["List-Unsubscribe"].strip(" <>")).path
    assert "gets the digest each week" in client.get(path).text
    assert "no longer" in client.post(path).text
    command("digest")
    assert [letter["To"] for letter in smtp.letters[2:]] == ["team@example.com"]
