"""A re-run at a person's word: by the button, the API and the command."""

import pytest
from django.contrib.auth.models import User

from ciwatch.demo.answers import refusal
from dashboards.reruns import refusals
from dashboards.reruns.models import Rerun
from ingest.errors import UserError
from ingest.models import Run
from tests.support.building import NAME, command
from tests.support.changes import suite
from tests.support.reruns import FLAKE

BUTTON = ">Re-run failed jobs</button>"
LINK = "Re-run it on GitHub"


@pytest.fixture
def run(story):
    run = story.pull(3, suite(FLAKE))
    story.project.sync()
    return run


def press(client, run):
    return client.post(f"/runs/{run.id}/rerun", {"attempt": 1}, follow=True).text


def test_the_button_has_its_advice_and_a_double_click_gives_one_rerun(story, run, client):
    for path in (f"/runs/{run.id}", f"/repos/{NAME}/pull/{run.pull.number}", f"/repos/{NAME}/commit/{run.sha}"):
        page = client.get(path).text
        assert all(text in page for text in (BUTTON, "A re-run is likely to help.", "at random", "GPU-hours")), path

    page = press(client, run)
    assert all(text in page for text in ("running the failed jobs again", "Someone, with the button", "?attempt=2"))
    assert "already been asked for" in press(client, run)
    story.wait()
    assert BUTTON not in press(client, run)
    assert story.posts() == 1
    # Nothing says how many GPUs its runner has.
    assert list(Rerun.objects.order_by("id").values_list("state", "gpu_s")) == [
        ("started", 8 * 120),
        ("duplicate", None),
    ]


def test_each_refusal_has_its_sentence_and_only_one_takes_the_button_away(story, run, client, github):
    sentences = {
        "This workflow is already running": refusals.RUNNING,
        "Unable to retry this workflow run because it was created over a month ago": refusals.TOO_OLD,
        "This workflow run cannot be retried": refusals.NOT_RETRIED,
        "Something <new>": "GitHub refused with 403: “Something &lt;new&gt;”",
        "Resource not accessible by personal access token": "give it Actions write",
    }
    for said, sentence in sentences.items():

        def refuse(request, _answer, said=said):
            del run.attempts[1:]
            return refusal(403, said) if request.method == "POST" else None

        github.meddle = refuse
        page = press(client, run)
        assert sentence in page
        assert (BUTTON in page, LINK in page) == (("accessible" not in said), ("accessible" in said))

    stored = Run.objects.get(pk=run.id)
    stored.attempt = 51
    assert refusals.foreseen(stored, 51) == refusals.TOO_OFTEN
    story.project.clock.shift(refusals.RERUN_WITHIN)
    assert refusals.TOO_OLD in client.get(f"/runs/{run.id}").text


def test_viewers_and_tokens_that_only_read_get_the_advice_and_a_link(story, run, client, settings):
    settings.LOGIN_REQUIRED = True
    path = f"/api/v1/runs/{run.id}/rerun"
    tokens = {
        scope: command("token", "create", f"{scope}-bot", "--scope", scope) for scope in ("read", "upload", "act")
    }
    headers = {scope: {"Authorization": f"Bearer {token.strip()}"} for scope, token in tokens.items()}
    advice = client.get(path, headers=headers["read"]).json()["advice"]
    assert (advice["helps"], advice["jobs"], advice["github_url"].endswith(str(run.id))) == (True, 1, True)
    assert [client.post(path, headers=headers[scope]).status_code for scope in ("read", "upload")] == [403, 403]

    client.force_login(User.objects.create(username="reader"))
    page = client.get(f"/runs/{run.id}").text
    assert (LINK in page, "likely to help" in page, BUTTON in page) == (True, True, False)
    assert client.post(f"/runs/{run.id}/rerun", {"attempt": 1}).status_code == 403
    assert story.posts() == 0

    asked = [f"{path}?attempt={attempt}" for attempt in (0, 2, 1, 1)]
    assert [client.post(each, headers=headers["act"]).status_code for each in asked] == [400, 409, 201, 200]
    assert "The API token act-bot" in client.get(f"/runs/{run.id}").text


def test_the_command_advises_and_asks(story, run, capsys):
    command("rerun", f"https://github.com/{NAME}/actions/runs/{run.id}/job/1", "--dry-run")
    assert (story.posts(), "likely to help" in capsys.readouterr().err) == (0, True)
    command("rerun", run.id)
    with pytest.raises(UserError, match="already running"):
        command("rerun", run.id)
    with pytest.raises(UserError, match="not known here"):
        command("rerun", 7)
    assert (story.posts(), Rerun.objects.earliest("id").asker) == (1, "command")
