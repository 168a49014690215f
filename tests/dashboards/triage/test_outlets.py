"""The one answer, on the pages, in the API, in a terminal and in search."""

import pytest

from ciwatch.demo.world import Job, Step
from ingest import models
from ingest.errors import UserError
from tests.support.building import NAME, command, report
from tests.support.changes import step, suite

BREAK = {"b": "KeyError: '<b>chunk</b>' is missing"}


def page_of(client, run):
    return client.get(f"/repos/{NAME}/pull/{run.pull.number}")


def test_every_outlet_gives_one_report_and_the_page_shows_an_error_once(story, client, capsys):
    story.main(20, suite(name="test (cuda)"), suite(BREAK, "test (rocm)"))
    run = story.pull(2, suite(BREAK, "test (cuda)"), suite(BREAK, "test (rocm)"))
    triage = story.triage(run)
    page = page_of(client, run)

    assert triage["answer"] == "1 error looks new here. A re-run alone is unlikely to turn it green."
    assert client.get("/api/v1/triage", {"repo": NAME, "pr": run.pull.number}).json() == triage
    assert client.get("/api/v1/triage", {"repo": NAME, "commit": run.sha[:8]}).json() == triage
    assert client.get(f"/repos/{NAME}/commit/{run.sha[:8]}").context["report"] == page.context["report"]
    assert report("pulls")["pulls"][0]["answer"] == triage["answer"]
    assert triage["answer"] in client.get("/pulls").text

    card = page.text.partition("Is this failure mine?")[2].partition("</section>")[0]
    assert card.count("&lt;b&gt;chunk") == 1
    assert [text for text in (triage["answer"], "test (cuda)", "test (rocm)") if text not in card] == []

    assert "test (rocm)" in command("report", "triage", "--pr", run.pull.number)
    assert triage["answer"] in capsys.readouterr().err


@pytest.mark.parametrize(
    ("job", "verdict", "words"),
    [
        (suite(), "passed", "It passed: 1 job and 4 tests."),
        (step(conclusion="cancelled"), "cancelled", "it has not passed"),
        (step(seconds=90_000), "running", "Nothing has failed so far"),
        (lambda at: Job("test", at, []), "untested", "No job has run"),
    ],
)
def test_without_failures_only_a_green_one_has_passed(story, client, job, verdict, words):
    run = story.pull(2, job, of=story.pull(5, suite(BREAK)))
    triage = story.triage(run)

    assert (triage["failures"], triage["rerun_helps"], triage["verdict"]) == ([], None, verdict)
    assert words in page_of(client, run).text


def test_a_later_skip_or_cancellation_does_not_undo_a_failure_and_a_pass_does(story, client):
    red = story.again(story.pull(5, suite(BREAK)), step(name="test", conclusion="cancelled"))
    assert story.labels(red) == ["new?"]

    def start_again(hours, job):
        run = story.pull(hours, step(name="changes"), job, of=red)
        run.sha = run.pull.head = red.sha

    start_again(3, lambda at: Job("test", at, []))
    assert story.labels(red) == ["new?"]
    assert f"/runs/{red.id}" in page_of(client, red).text

    start_again(0.5, suite())
    assert story.triage(red)["verdict"] == "passed"


def test_green_is_not_passed_where_the_red_workflow_did_not_run_again_or_only_a_bot_ran(story):
    run = story.pull(2, step(name="lint"), of=story.pull(5, suite(BREAK)))
    run.workflow = story.remote.workflow("Lint")
    only_bot = story.pull(1, step(name="label", seconds=4))

    assert "“CI” failed before" in story.triage(run)["answer"]
    assert story.triage(only_bot)["verdict"] == "untested"


def test_a_pass_mentions_a_test_that_failed_without_failing_its_job(story):
    run = story.pull(2, suite(BREAK))
    run.attempts[0][0].steps[-1].conclusion = "success"

    assert "1 test failed without failing a job" in story.triage(run)["answer"]


def test_a_failed_job_whose_log_is_not_there_is_not_left_out(story):
    run = story.pull(2, suite(BREAK))
    story.project.sync("--logs", "none")
    triage = report("triage", "--pr", run.pull.number)

    assert (triage["verdict"], triage["rerun_helps"]) == ("unclear", None)
    assert "--logs" in triage["failures"][0]["reason"]


def test_a_workflow_that_cannot_start_is_a_failure(story):
    run = story.pull(2, suite())
    story.project.sync()
    models.Job.objects.all().delete()
    models.Run.objects.update(conclusion="startup_failure")

    assert [(each["job"], each["label"]) for each in report("triage", "--pr", run.pull.number)["failures"]] == [
        ("CI", "new")
    ]


def test_a_mass_failure_is_counted_and_hides_no_other_error(story):
    tests = [f"tests/test_x.py::test_{number}_b" for number in range(30)]
    story.main(20, suite(BREAK, tests=[*tests, "tests/test_x.py::test_z"]))
    run = story.pull(2, suite(BREAK | {"z": "TypeError: bad"}, tests=[*tests, "tests/test_x.py::test_z"]))
    failures = story.triage(run)["failures"]

    assert [each["label"] for each in failures] == ["new", *["default"] * 20]
    assert sum(each["more_tests"] for each in failures) == 10


def test_a_job_that_was_cancelled_for_a_siblings_failure_is_only_mentioned(story):
    triage = story.triage(story.pull(2, suite(BREAK), lambda at: Job("slow", at, [Step("Work", 30, [], "cancelled")])))

    assert [each["job"] for each in triage["failures"]] == ["test"]
    assert "1 job was cancelled" in triage["answer"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "either a pull request"),
        (("--pr", "1", "--commit", "abcdef1"), "either a pull request"),
        (("--pr", "seven"), "whole number"),
        (("--pr", "9" * 17), "No run is known"),
        (("--commit", "abc"), "seven digits"),
    ],
)
def test_a_bad_question_is_explained(story, options, words):
    story.project.sync()
    with pytest.raises(UserError, match=words):
        report("triage", *options)


def test_the_list_is_newest_first_and_can_be_searched(story):
    old = story.pull(9, suite(), author="simulated-one")
    new = story.pull(5, suite(BREAK))
    story.project.sync()

    assert [(each["number"], each["verdict"]) for each in report("pulls")["pulls"]] == [
        (new.pull.number, "new"),
        (old.pull.number, "passed"),
    ]
    for words in ("simulated-one", f"#{old.pull.number}", "9 hours"):
        assert [each["number"] for each in report("pulls", "-q", words)["pulls"]] == [old.pull.number]


def test_search_finds_a_pull_request_as_people_write_it_and_a_pasted_address(story, client):
    run = story.pull(2, suite())
    story.project.sync()
    number, job = run.pull.number, run.attempts[0][0]
    on_github = f"https://github.com/{NAME}"

    def found(text):
        sections = client.get("/search", {"q": text}).context["results"]
        return [result.url for results in sections.values() for result in results]

    for text in (
        f"PR {number}",
        f"pr#{number}",
        f"{NAME}#{number}",
        f"trainer#{number}",
        f"{on_github}/pull/{number}/files?w=1#diff-1",
    ):
        assert found(text) == [f"/repos/{NAME}/pull/{number}"], text
    assert found(f"{on_github}/actions/runs/{run.id}/job/{job.id}?pr={number}#step:4:1") == [f"/jobs/{job.id}"]
    assert found(f"github.com/{NAME.upper()}/actions/runs/{run.id}/attempts/1") == [f"/runs/{run.id}"]
    assert found(f"{on_github}/pull/{number}/commits/{run.sha}") == [f"/repos/{NAME}/commit/{run.sha}"]
    assert found(f"https://github.com/acme/other/pull/{number}") == found(f"acme/other#{number}") == []
