"""A GitHub issue from a problem, against the simulated GitHub."""

import html
import re
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from ciwatch.demo.answers import Answer
from ciwatch.models import ApiToken
from dashboards.findings.diagnosis import Breakage, Diagnosis, FailingTest
from dashboards.findings.models import Problem
from dashboards.kit.languages import verbatim
from dashboards.problem_pages import issue
from ingest.models import Repository
from tests.support.building import NOW, suite

ASK = {"action": "issue"}
RED = {"test_a": "KeyError: 'rope'"}
WRITE_BACK = "[[write_back]]\nrepositories = 'acme/*'\nnightly_issues = true"


def test_one_issue_despite_a_lost_answer_and_repeated_clicks_and_it_mentions_nobody(stored, project, client, clock):
    changes = {"before_run_id": None, "after_run_id": None, "before_sha": "a1", "after_sha": "b2"}
    problem = stored("@ada broke it", diagnosis={"error": "ValueError: ask @everyone `now` #1", "changes": changes})
    client.get(problem.path)
    assert project.remote.issues == []

    project.github.meddle = lambda request, _answer: Answer(502) if request.method == "POST" else None
    assert client.post(problem.path, ASK).status_code == 503
    assert "asked for a moment ago" in client.post(problem.path, ASK).text
    clock.shift(issue.TURN * 2)
    assert [client.post(problem.path, ASK).status_code for _click in range(2)] == [302, 302]

    [opened] = project.remote.issues
    assert "`ValueError: ask @everyone ˋnowˋ #1`" in opened["body"]
    assert f"({problem.repository.html_url}/compare/a1...b2)" in opened["body"]
    assert not re.search(r"@\w", opened["title"] + re.sub("`[^`]*`", "", opened["body"]))
    problem.refresh_from_db()
    assert problem.issue_url == f"{problem.repository.html_url}/issues/1"
    assert problem.history.count() == 1


def test_a_request_that_read_the_problem_before_another_opened_its_issue_opens_none(stored, project):
    first = stored("Red")
    second = Problem.objects.get()
    issue.open_once(first, "ada")
    issue.open_once(second, "bob")
    assert (len(project.remote.issues), second.issue_url) == (1, first.issue_url)


def test_a_token_that_cannot_write_gives_a_filled_in_link_that_fits(stored, project, client):
    long = "错" * 400
    parts = {
        "error": f"KeyError: {long}",
        "reason": verbatim(long),
        "next_step": verbatim(long),
        "breaks": [Breakage(workflow=long)] * 30,
        "tests": [FailingTest(1, long)] * 20,
    }
    wordy, plain = stored(long, diagnosis=parts), stored("Red", diagnosis={"error": "KeyError: 'rope'"})
    title = "Failing nightly: Red (KeyError: 'rope')"
    project.remote.refused.add("/issues")

    page = client.post(plain.path, ASK).text
    link = html.unescape(re.search(r'href="([^"]+)"[^>]*>Open the filled-in issue', page)[1])
    query = parse_qs(urlsplit(link).query)
    assert (query["title"], "`KeyError: 'rope'`" in query["body"][0]) == ([title], True)

    headers = {"Authorization": f"Bearer {ApiToken.issue('bot', 'act')}"}
    answer = client.post(f"/api/v1{wordy.path}", ASK, "application/json", headers=headers)
    assert answer.status_code == 409
    assert len(answer.json()["new_issue_url"]) <= issue.MAX_URL

    project.remote.refused.clear()  # a refusal wrote nothing, so there is no need to wait
    client.post(plain.path, ASK)
    assert [each["title"] for each in project.remote.issues] == [title]


def test_write_backs_issue_is_the_problems_and_so_is_the_next_streaks(project, client, configure):
    configure(WRITE_BACK)
    for day, failing in enumerate((RED, None, RED)):
        project.night(-day, suite(failing))
        project.sync(at=NOW + timedelta(days=day))
        if not failing:
            continue

        problem = Problem.objects.get(is_open=True, kind="nightly")
        count = len(project.remote.issues)
        url = f"{problem.repository.html_url}/issues/{count}"
        page = client.get(problem.path).text
        assert (f'href="{url}"' in page, "Open an issue" in page) == (True, False)
        assert f"Its issue is {url}" in client.post(problem.path, ASK, follow=True).text
        answer = client.get(f"/api/v1{problem.path}").json()
        assert (answer["issue_url"], answer["new_issue_url"]) == (url, None)
    assert [each["state"] for each in project.remote.issues] == ["closed", "open"]


def test_write_back_adds_no_issue_to_a_persons_until_the_problem_returns(project, client, configure):
    project.night(0, suite(RED))
    project.sync()
    client.post(Problem.objects.get().path, ASK)

    configure(WRITE_BACK)
    for day, (failing, issues) in enumerate([(RED, 1), (None, 1), (RED, 2)], start=1):
        project.night(-day, suite(failing))
        project.sync(at=NOW + timedelta(days=day))
        assert len(project.remote.issues) == issues


@pytest.mark.parametrize(
    ("kind", "subject", "title"),
    [
        ("nightly", "3 jobs of Nightly", "Failing nightly: Nightly (KeyError)"),
        ("untested", "Nightly", "Untested nightly: Nightly"),
        ("widespread", "KeyError", "Failing pull requests: KeyError"),
        ("all_red", "a/b", "Pull requests are all red: a/b"),
    ],
)
def test_the_title_counts_nothing(db, kind, subject, title):
    problem = Problem(
        pk=1,
        repository=Repository(full_name="a/b"),
        kind=kind,
        subject=subject,
        title="It failed, 7 times in a row",
        workflows=["Nightly"],
        diagnosis=Diagnosis(error="KeyError"),
        began_at=NOW,
    )
    assert parse_qs(urlsplit(issue.filled_in_link(problem)).query)["title"] == [title]
