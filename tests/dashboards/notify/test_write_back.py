import json
from datetime import timedelta

from ciwatch.demo.routes import Answer
from tests.support.building import NOW, ago, suite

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
    assert "New here" in comment["body"]
    assert "| regression |" in comment["body"]
    assert project.remote.statuses[-1]["state"] == "failure"
    assert project.remote.statuses[-1]["sha"] == run.sha

    project.rerun(run, suite(), files=results(10))
    project.sync(at=NOW + timedelta(hours=1))
    assert project.remote.comments == [comment]
    assert "Nothing fails" in comment["body"]
    assert project.remote.statuses[-1]["state"] == "success"
