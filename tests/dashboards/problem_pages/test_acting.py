"""What editors and tokens do with a problem."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client

from ciwatch.models import ApiToken
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Problem
from dashboards.problem_pages.acts import end_of
from ingest.errors import UserError
from tests.support.building import NOW, report, suite


def confirmation(page):
    return re.search(r'(?s)<div class="notice confirmation.*?</div>', page.text)[0]


def press_undo(client, page):
    form = confirmation(page)
    fields = dict(re.findall(r'name="(\w+)" value="([^"]*)"', form))
    return client.post(re.search(r'action="([^"]+)"', form)[1], fields, follow=True)


def standing(client, problem):
    answer = client.get(f"/api/v1/problems/{problem.pk}").json()
    return answer["state"], answer["silence"], answer["silent_until"]


def test_a_date_is_covered_to_its_end_in_the_teams_time_zone(configure, clock):
    configure("time_zone = 'Pacific/Kiritimati'")  # where it is the 18th already
    assert end_of("2026-06-18") == datetime(2026, 6, 18, 9, 59, 59, tzinfo=UTC)
    assert end_of(" ") is None
    complaints = {"2026-06-17": "is past", "soon": "is no date", "2026-02-30": "is no date", "9999-12-31": "years away"}
    for text, complaint in complaints.items():
        with pytest.raises(UserError, match=complaint):
            end_of(text)


def test_every_kind_open_or_closed_is_silenced_with_a_confirmation_that_undoes_it(stored, client):
    for number, kind in enumerate(FindingKind):
        is_open = number % 2 == 0
        problem = stored(f"A {kind}", kind=kind, is_open=is_open)
        before = standing(client, problem)

        muted = client.post(problem.path, {"action": "mute", "until": "2026-06-20"}, follow=True)
        assert f"Muted until 20 Jun: A {kind}" in confirmation(muted)
        while_muted = ("muted" if is_open else "resolved", "muted", "2026-06-20T23:59:59Z")
        assert standing(client, problem) == while_muted
        press_undo(client, muted)
        assert standing(client, problem) == before

    # Undo goes back to what was there, and to the page that it was pressed on.
    client.post(problem.path, {"action": "mute", "until": "2026-06-20"}, follow=True)
    today = client.post(problem.path, {"action": "acknowledge", "next": "/?all=1"}, follow=True)
    assert standing(client, problem)[1:] == ("acknowledged", None)
    assert press_undo(client, today).redirect_chain == [("/?all=1", 302)]
    assert standing(client, problem) == while_muted
    assert "notice confirmation" not in client.get("/").text
    assert client.post(problem.path, {"action": "undo", "next": "//elsewhere.example"}).url == problem.path


def test_a_bad_form_changes_nothing_and_says_why(stored, client):
    problem = stored("Red")
    joined = stored("Also red", is_open=False, ending="joined", joined=problem)
    forms = {
        "2026-06-16 is past": {"action": "mute", "until": "2026-06-16", "note": "Kept for me"},
        "The action must be": {"action": "delete"},
        "The note is empty": {"action": "note", "note": " "},
        "2,000 at most": {"action": "note", "note": "x" * 2001},
        "no web address": {"action": "issue", "link": "javascript:alert(1)"},
        "has one assignee": {"action": "assign", "assignee": "@ann @bob"},
        "Name an assignee": {"action": "assign"},
    }
    for complaint, form in forms.items():
        page = client.post(problem.path, form)
        assert (page.status_code, complaint in confirmation(page)) == (400, True)
        assert form.get("note", "") in page.text

    assert f"goes on as problem {problem.pk}" in client.post(joined.path, {"action": "mute"}).text
    assert f'goes on as <a href="{problem.path}">Red</a>' in client.get(joined.path).text
    assert (problem.history.count(), Problem.objects.silenced().count()) == (0, 0)


def test_a_mute_of_a_nightly_keeps_its_undo_after_recovery(project, client):
    project.night(2, suite())
    project.night(1, suite({"test_a": "KeyError: 'rope'"}))
    project.night(0, suite({"test_a": "KeyError: 'rope'"}))
    project.sync()
    found = report("findings")["findings"][0]
    assert found["path"].startswith(f"/nightly/{project.nightly.id}")
    answer = client.get(f"/api/v1{found['problem_path']}").json()
    assert any("KeyError: 'rope'" in line["text"] for line in answer["evidence"])
    assert 'class="line evidence' in client.get(found["problem_path"]).text

    client.post("/mute", {"key": f"nightly:{project.nightly.id}", "action": "mute", "note": "Known"})
    assert found["id"] not in [row["id"] for row in report("findings")["findings"]]
    project.night(-1, suite())
    project.sync(at=NOW + timedelta(days=1))

    muted = report("problems", "--state", "muted")["problems"]
    assert (found["id"], "resolved") in [(row["id"], row["state"]) for row in muted]
    undo = f'<form method="post" action="{found["problem_path"]}">'
    assert undo in client.get(found["path"]).text
    client.post(found["problem_path"], {"action": "undo"})
    assert undo not in client.get(found["path"], headers={"HX-Request": "true"}).text


def test_viewers_and_the_public_only_read_and_the_public_sees_no_notes(stored, settings):
    problem = stored("Red")
    settings.LOGIN_REQUIRED = settings.PUBLIC_READING = True
    editor, viewer, public = Client(), Client(), Client()
    editor.force_login(User.objects.create(username="edith", is_staff=True))
    viewer.force_login(User.objects.create(username="victor"))
    editor.post(problem.path, {"action": "acknowledge", "note": "A private word"})
    editor.post(problem.path, {"action": "issue", "link": "https://tracker.example/private/1"})

    assert [client.post(problem.path, {"action": "undo"}).status_code for client in (viewer, public)] == [403, 302]
    for path in (
        problem.path,
        f"/api/v1{problem.path}",
        "/problems?state=acknowledged",
        "/problems?state=all&csv=rows",
    ):
        assert 'name="action"' not in viewer.get(path).text
        assert "Red" in public.get(path).text
        assert not re.search('name="action"|private|edith', public.get(path).text)
    assert re.search("(?s)edith.*A private word", viewer.get(problem.path).text)

    strict = Client(enforce_csrf_checks=True)
    strict.force_login(User.objects.get(username="edith"))
    assert strict.post(problem.path, {"action": "undo"}).status_code == 403
    assert strict.post(f"/api/v1{problem.path}", {"action": "undo"}, "application/json").status_code == 401


def test_only_an_act_token_acts_and_it_signs_with_its_name(stored, client, settings):
    problem = stored("Red", owners=["@acme/ml"])
    settings.LOGIN_REQUIRED = True
    address = f"/api/v1/problems/{problem.pk}"
    headers = {scope: {"Authorization": f"Bearer {ApiToken.issue(f'{scope}-bot', scope)}"} for scope in ApiToken.Scope}

    def post(scope="act", **body):
        return client.post(address, body, "application/json", headers=headers[scope])

    assert [post(scope, action="mute").status_code for scope in ("read", "upload")] == [403, 403]
    assert client.post("/api/v1/results?repo=acme/trainer", headers=headers["act"]).status_code == 403
    assert [client.get(address, headers=each).status_code for each in headers.values()] == [200, 403, 200]
    assert [post(action="mute", untill="2026-07-01").status_code, post(action="mute", until="x").status_code] == [
        400,
        400,
    ]

    assert post(action="mute", until="2026-07-01").json()["state"] == "muted"
    assert post(action="undo").json()["state"] == "open"
    assert post(action="assign", assignee="@ada").json()["owners"] == ["@ada"]
    assert post(action="assign", assignee="").json()["owners"] == ["@acme/ml"]
    history = post(action="note", note="Seen\0").json()["history"]
    assert [entry["what"] for entry in history] == ["noted", "assigned", "assigned", "undone", "muted"]
    assert {entry["author"] for entry in history} == {"act-bot"}
