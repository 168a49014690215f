import random
from datetime import timedelta
from types import SimpleNamespace

import pytest

from ciwatch.demo.world import Step
from dashboards.findings.models import Problem
from dashboards.notify.models import Alert
from dashboards.roles.rules import UNTOLD
from dashboards.triage.all_red import worst_stretch
from dashboards.triage.pushes import PullRequestRun
from tests.support.building import NOW, ago, suite

ROLES = SimpleNamespace(may_test=lambda _workflow_id: True, of=lambda _workflow_id: UNTOLD)
CONCLUSIONS = {"R": "failure", ".": "success", "c": "cancelled", "?": ""}
HOUR = timedelta(hours=1)


def stretch(*workflows, author=str, branch=str):
    """Each workflow is a string with a mark for each pull request, or a space where it did not run."""
    runs = []
    for number, marks in enumerate(zip(*workflows, strict=True)):
        at = NOW + number * HOUR
        for workflow_id, mark in enumerate(marks):
            if mark != " ":
                run = PullRequestRun(
                    id=len(runs),
                    workflow_id=workflow_id,
                    head_repository_id=1,
                    branch=branch(number),
                    sha=str(number),
                    pull_request=number,
                    actor=author(number),
                    attempt=1,
                    status="in_progress" if mark == "?" else "completed",
                    conclusion=CONCLUSIONS[mark],
                    created_at=at,
                    updated_at=at,
                )
                runs.append(run)
    found = worst_stretch(runs, ROLES)
    return found and (len(found.red), found.passed)


@pytest.mark.parametrize(
    ("workflows", "expected"),
    [
        (["RRR"], (3, 0)),
        (["......RR"], None),
        (["......RRcRcR"], (4, 0)),
        (["......RRRRR.RRR"], (8, 1)),
        (["......RRRRR."], (5, 1)),
        (["......RRRRR.."], None),
        (["......RRRRR.R."], None),
        (["......RRRRR????"], (5, 0)),
        (["......R?R?R?R?R"], None),  # the passes are still to come
        (["RR..R.R." * 10 + "." + "R" * 6], None),
        (["RR..R.R." * 10 + "." + "R" * 16], (16, 0)),
        (["......R.R.R.", ".......R.R.R"], (6, 0)),  # each fails somewhere else
        (["..........RRR RR ", "................."], (5, 0)),  # a change to documents passes
        (["          R R R R", "................."], None),  # few run the workflow that fails
        (["RR.RRR.." * 9 + "RRRRR", "." * 72 + "RRRRR"], (5, 0)),  # the steady workflow shows it
    ],
)
def test_a_stretch_must_be_too_red_for_chance_and_lasts_until_they_pass(workflows, expected):
    assert stretch(*workflows) == expected


def test_one_author_or_one_pull_request_is_not_everybody():
    assert not stretch("......RRRRRRRR", author=lambda number: f"author {min(number, 6)}")
    assert not stretch("......RRRRRRRR", branch=lambda number: f"branch {min(number, 6)}")


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.6])
def test_a_busy_repository_is_seldom_all_red_by_chance(rate):
    dice = random.Random(1)
    marks = "".join("R" if dice.random() < rate else "." for _ in range(700))
    firing = [end for end in range(200, len(marks)) if marks[end - 1] == "R" and stretch(marks[end - 200 : end])]

    assert firing == []


def usual_week(project):
    for days_ago in range(6, 0, -1):
        project.push(ago(days_ago), suite())
        project.pull(ago(days_ago, hours=-1), suite())
    project.sync()


def told():
    return list(Alert.objects.exclude(event="summary").order_by("id").values_list("event", flat=True))


def test_unread_failures_open_one_problem_that_closes_when_they_pass(project, slack, client):
    usual_week(project)
    for hour in range(1, 7):
        project.pull(NOW + hour * HOUR, Step("Work", 60, conclusion="failure"), name=f"job {hour % 2}", log=410)
        project.sync(at=NOW + (hour + 0.5) * HOUR)

    problem = Problem.objects.get(is_open=True)
    assert (problem.title, problem.diagnosis.title.zh) == (
        "The last 6 pull requests are all red",
        "最近 6 个 PR 全部失败",
    )
    assert problem.diagnosis.reason.en == "They fail most often in CI / job 0. Their errors are not known."
    assert "Nothing needs you" not in client.get("/").text
    assert told() == ["opened"]

    client.post(problem.path, {"action": "mute"})
    assert "Nothing new, but not all is well." in client.get("/").text

    for hour in (7, 8):
        project.pull(NOW + hour * HOUR, suite())
    project.sync(at=NOW + 9 * HOUR)
    assert told() == ["opened", "resolved"]
    assert "Pull requests are passing again" in slack.texts[-1]


@pytest.mark.parametrize("kind", ["widespread", "broken"])
def test_a_cause_that_has_its_own_problem_gets_no_second(project, slack, kind):
    usual_week(project)
    failing = {"test_a": "ImportError: cannot import name 'Mesh' from 'sharding'"}
    for hour in range(1, 7):
        if kind == "broken":
            project.push(NOW + (hour - 0.5) * HOUR, suite(failing))
        project.pull(NOW + hour * HOUR, suite(failing))
    project.sync(at=NOW + 7 * HOUR)
    assert [problem.kind for problem in Problem.objects.filter(is_open=True)] == [kind]

    project.push(NOW + 8 * HOUR, suite())
    project.pull(NOW + 9 * HOUR, suite())
    project.sync(at=NOW + 10 * HOUR)
    assert not Problem.objects.filter(is_open=True, kind="all_red").exists()
    assert told().count("opened") == 1
