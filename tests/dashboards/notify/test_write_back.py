import json
from contextlib import suppress
from datetime import timedelta

import pytest

from ciwatch.demo.answers import Answer, refusal
from ingest.errors import UserError
from ingest.models import Work
from tests.support.building import NOW, ago, report, suite

RED = {"test_a": "ValueError: ask @everyone `now`"}
SETTINGS = "[[write_back]]\nrepositories = 'acme/*'\n"


def lose_the_first_answers(github):
    """The write happens, and its answer is a 502."""
    seen = set()

    def meddle(request, _answer):
        if request.method == "POST" and request.path not in seen:
            seen.add(request.path)
            return Answer(502)
        return None

    github.meddle = meddle


def test_nothing_is_written_unless_configured(project):
    project.night(0, suite(RED))
    project.pull(NOW + timedelta(minutes=1), suite(RED))
    project.sync()
    project.sync(at=NOW + timedelta(hours=1))
    assert {request.method for request in project.asked()} == {"GET"}


def test_one_issue_for_a_streak_despite_a_lost_answer_and_a_rename(project, configure):
    configure(SETTINGS + "nightly_issues = true")
    lose_the_first_answers(project.github)
    nights_and_issues = [(None, []), (RED, ["open"]), (RED, ["open"]), (None, ["closed"])]

    for day, (failing, issue_states) in enumerate(nights_and_issues):
        project.night(-day, suite(failing))
        project.sync(at=NOW + timedelta(days=day))
        assert [issue["state"] for issue in project.remote.issues] == issue_states

        project.remote.former_names = [project.remote.full_name]
        project.remote.full_name = f"acme/name-{day}"

    body = project.remote.issues[0]["body"]
    assert body.count("| failed | `test_a: ValueError: ask @everyone ˋnowˋ` |") == 2


def test_a_teams_own_issue_is_adopted(project, configure):
    configure(SETTINGS + "nightly_issues = true\nissue_title = '{workflow} CI test failure'")
    issue = {
        "number": 1,
        "state": "open",
        "title": "Nightly CI test failure",
        "labels": [{"name": "ci-failure"}],
        "body": "",
    }
    project.remote.issues.append(issue)
    project.night(0, suite(RED))
    project.sync()

    assert project.remote.issues == [issue]
    assert "has been red since" in issue["body"]


def test_one_comment_edited_in_place_and_a_benchmark_status(project, configure):
    configure(SETTINGS + "pull_request_comments = true\nbenchmark_status = true")

    def results(ms):
        return {"r": json.dumps([{"name": "prefill", "unit": "ms", "value": ms}]).encode()}

    for day in range(1, 9):
        project.push(ago(day), files=results(10 + day % 2 / 100))
    project.pull(ago(1), suite(RED))  # history, which gets no comment
    project.sync()

    lose_the_first_answers(project.github)
    run = project.pull(NOW + timedelta(minutes=1), suite(RED), files=results(12))
    project.sync(at=NOW + timedelta(minutes=5))
    (comment,) = project.remote.comments
    assert report("triage", "--pr", run.pull.number)["answer"] in comment["body"]
    assert "[Can't tell]" in comment["body"]
    assert "| regression |" in comment["body"]
    assert project.remote.statuses[-1]["state"] == "failure"
    assert project.remote.statuses[-1]["sha"] == run.sha

    project.rerun(run, suite(), files=results(10))
    project.sync(at=NOW + timedelta(hours=1))
    assert project.remote.comments == [comment]
    assert "It passed" in comment["body"]
    assert project.remote.statuses[-1]["state"] == "success"


def test_a_comment_follows_the_default_branch(project, configure):
    configure(SETTINGS + "pull_request_comments = true")
    project.push(ago(1), suite(RED))
    project.sync()
    project.pull(NOW + timedelta(minutes=1), suite(RED))
    project.sync(at=NOW + timedelta(minutes=5))
    (comment,) = project.remote.comments
    assert "until the default branch is mended" in comment["body"]

    project.push(NOW + timedelta(minutes=6), suite())
    project.sync(at=NOW + timedelta(minutes=10))
    assert "Update the branch" in comment["body"]


def nights(project, days, failing=RED):
    for day in days:
        project.night(-day, suite(failing))
        project.sync(at=NOW + timedelta(days=day))


def writes_owed():
    return list(Work.objects.filter(kind__in=["issue", "comment"], done=False).values_list("error", flat=True))


def test_a_deleted_issue_gets_one_successor_despite_a_lost_answer(project, configure):
    configure(SETTINGS + "nightly_issues = true")
    nights(project, [0])
    project.remote.issues[0]["state"] = "deleted"
    lose_the_first_answers(project.github)
    lose = project.github.meddle
    project.github.meddle = lambda request, answer: (
        refusal(410, "This issue was deleted") if request.path.endswith("/issues/1") else lose(request, answer)
    )
    nights(project, [1, 2])
    assert ([issue["state"] for issue in project.remote.issues], writes_owed()) == (["deleted", "open"], [])


def test_a_deleted_issue_needs_no_closing(project, configure):
    configure(SETTINGS + "nightly_issues = true")
    nights(project, [0])
    project.remote.issues.clear()
    project.github.meddle = lambda request, _answer: refusal(410) if request.method == "PATCH" else None
    nights(project, [1, 2], failing=None)
    assert (project.remote.issues, len(project.asked("/issues/1")), writes_owed()) == ([], 1, [])


@pytest.mark.parametrize("redirect", [301, 307])
@pytest.mark.parametrize(("may_write", "issues_here"), [(True, 1), (False, 2)])
def test_a_transferred_issue_is_followed_if_it_can_be(project, configure, redirect, may_write, issues_here):
    configure(SETTINGS + "nightly_issues = true")
    nights(project, [0])
    project.remote.issues[0]["state"] = "moved"
    moved_to = "/repositories/7/issues/55"

    def meddle(request, _answer):
        if request.path.endswith("/issues/1"):
            return Answer(redirect, {"message": "Moved"}, {"Location": project.github.url + moved_to})
        if request.path != moved_to:
            return None
        if request.method == "GET" or may_write:
            return Answer(200, {"number": 55, "repository_url": f"{project.github.url}/repos/acme/other"})
        return refusal(403, "Resource not accessible by integration")

    project.github.meddle = meddle
    nights(project, [1])
    assert "has been red since" in project.asked(moved_to)[0].body["body"]
    assert (len(project.remote.issues), writes_owed()) == (issues_here, [])


def test_with_issues_turned_off_there_is_one_try_a_night(project, configure, caplog):
    configure(SETTINGS + "nightly_issues = true")
    project.github.meddle = lambda request, _answer: refusal(410) if request.path.endswith("/issues") else None
    nights(project, [0])
    project.sync(at=NOW + timedelta(hours=3))
    assert (len(project.asked("/issues")), writes_owed()) == (1, [])
    assert "The issue for Nightly in acme/trainer was not written" in caplog.text

    project.github.meddle = lambda _request, _answer: None
    nights(project, [1])
    assert len(project.remote.issues) == 1


def test_a_deleted_comment_gets_one_successor_despite_a_lost_answer(project, configure):
    configure(SETTINGS + "pull_request_comments = true")
    project.sync()
    run = project.pull(NOW + timedelta(minutes=1), suite(RED))
    project.sync(at=NOW + timedelta(minutes=5))
    project.remote.comments.clear()

    lose_the_first_answers(project.github)
    project.rerun(run, suite())
    project.sync(at=NOW + timedelta(hours=1))
    assert (len(project.remote.comments), writes_owed()) == (1, [])


@pytest.mark.parametrize(
    ("message", "stays_owed"),
    [("Unable to create comment because issue is locked.", False), ("Resource not accessible by integration", True)],
)
def test_a_locked_pull_request_is_let_go_but_a_missing_permission_is_shown(project, configure, message, stays_owed):
    configure(SETTINGS + "pull_request_comments = true")
    project.sync()
    project.github.meddle = lambda request, _answer: refusal(403, message) if request.method == "POST" else None
    project.pull(NOW + timedelta(minutes=1), suite(RED))
    with suppress(UserError):  # `sync` reports what was set aside
        project.sync(at=NOW + timedelta(minutes=5))
    assert [message in error for error in writes_owed()] == [True] * stays_owed


@pytest.mark.parametrize(("status", "pieces_owed"), [(422, 0), (403, 1)])
def test_a_refused_status_does_not_hold_up_the_comment(project, configure, status, pieces_owed):
    configure(SETTINGS + "pull_request_comments = true\nbenchmark_status = true")
    results = {"r": json.dumps([{"name": "prefill", "unit": "ms", "value": 10}]).encode()}
    for day in range(1, 9):
        project.push(ago(day), files=results)
    project.sync()

    project.github.meddle = lambda request, _answer: refusal(status) if "/statuses/" in request.path else None
    project.pull(NOW + timedelta(minutes=1), files=results)
    with suppress(UserError):
        project.sync(at=NOW + timedelta(minutes=5))
    assert "prefill" in project.remote.comments[0]["body"]
    assert len(writes_owed()) == pieces_owed
