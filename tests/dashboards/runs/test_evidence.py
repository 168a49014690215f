from io import BytesIO

import pytest

from ciwatch.demo.answers import refusal
from ciwatch.demo.world import Step
from dashboards.runs import excerpt
from ingest.errors import UserError
from ingest.models import Job
from ingest.parsers.logs.novelty import Baseline
from ingest.results import reading
from ingest.work import outcomes
from tests.support.building import ago, command, suite
from tests.support.jobs import CHATTER, NEW, failing, passing


def job_of(run):
    return run.attempts[-1][0].id


def words_of(reply):
    return " ".join(reply.text.split())


@pytest.mark.parametrize("page", ["", "/log"])
def test_the_evidence_is_marked_and_the_switch_leaves_only_what_is_new(project, client, page):
    passed = job_of(project.push(ago(2), passing()))
    failed = job_of(project.push(ago(1), failing()))
    project.sync()

    whole = client.get(f"/jobs/{failed}{page}").text
    assert CHATTER[0] in whole
    assert whole.count('evidence" id=') == 1

    new = client.get(f"/jobs/{failed}{page}?new=1").text
    assert (NEW in new, CHATTER[0] in new) == (True, False)
    assert f'href="/jobs/{passed}"' in new.partition("numbers aside")[2].partition("</p>")[0]
    assert "2 lines left out" in new


def test_the_job_page_leaves_out_the_echoed_script_and_names_the_last_pass_of_its_branch(project, client):
    on_default = project.push(ago(3), passing())
    project.pull(ago(2), passing())
    failed = project.push(ago(1), failing())
    project.sync()
    text = client.get(f"/jobs/{job_of(failed)}").text
    assert "shell: " not in text
    assert f"/compare?before={on_default.id}&amp;after={failed.id}" in text


@pytest.mark.parametrize(
    ("has_passed", "mode", "log", "said"),
    [
        (False, "all", None, "no earlier pass of this job is known"),
        (True, "failed", None, "passing logs are not pulled"),
        (True, "all", 410, "last passes is stored"),
    ],
)
def test_the_switch_says_when_there_is_nothing_to_compare_with(project, client, has_passed, mode, log, said):
    if has_passed:
        project.push(ago(2), passing(), log=log)
    failed = job_of(project.push(ago(1), failing()))
    project.sync("--logs", mode)
    for page in ("", "/log"):
        text = words_of(client.get(f"/jobs/{failed}{page}?new=1"))
        assert said in text
        assert CHATTER[0] in text


def test_paging_through_the_new_lines_of_a_long_log_misses_none():
    new = {*range(5, 900), 25_000, 59_990}
    log = b"".join(b"surprise\n" if number in new else b"usual\n" for number in range(1, 60_001))
    baseline = Baseline.of(BytesIO(b"usual\n"))
    for line, direction in ((1, "later"), (60_000, "earlier")):
        seen = set()
        while line:
            window = excerpt.new_window(BytesIO(log), excerpt.Focus(line), baseline)
            seen.update(shown.number for group in window.groups for shown in group.lines)
            line = getattr(window, direction)
        assert seen == new


def test_when_nothing_stands_out_the_pages_say_so_and_show_the_last_lines(project, client):
    failed = job_of(project.push(ago(1), Step("Export", 9, CHATTER, "failure")))
    project.sync()
    for page in ("", "/log"):
        text = client.get(f"/jobs/{failed}{page}").text
        assert "cannot tell why" in text
        assert text.count('evidence" id=') == len(CHATTER)
    assert client.get(f"/api/v1/jobs/{failed}").json()["cause"]["certain"] is False


def test_the_api_gives_the_evidence_and_what_is_left_of_it_after_pruning(project, client, configure):
    passed = job_of(project.push(ago(9), passing()))
    failed = job_of(project.push(ago(8), failing()))
    project.sync()
    cause = client.get(f"/api/v1/jobs/{failed}").json()["cause"]
    assert cause["evidence"] == [{"line": cause["line"], "text": NEW}]
    assert cause["compared_with"] == [passed]
    assert client.get(f"/api/v1/jobs/{passed}").json()["cause"] is None
    assert [client.get(f"/api/v1/jobs/{job_id}").status_code for job_id in (1, 10**30)] == [404, 404]

    configure("[retention]\nlogs = 5")
    command("prune")
    assert client.get(f"/api/v1/jobs/{failed}").json()["cause"]["evidence"] == [{"line": cause["line"], "text": None}]
    assert NEW in client.get(f"/jobs/{failed}?new=1").text


def test_a_test_that_was_running_at_a_cancellation_is_interrupted(project, client):
    lines = [*suite().lines[:5], "tests/test_x.py::test_slow "]
    job_id = job_of(project.push(ago(1), Step("Test", 60, lines, "cancelled")))
    project.sync()
    text = words_of(client.get(f"/jobs/{job_id}")).partition("<main")[2]
    assert "1 interrupted" in text
    assert "failed" not in text


def test_a_log_whose_fetch_was_set_aside_is_not_said_to_be_on_its_way(project, github, client, monkeypatch):
    monkeypatch.setattr(outcomes, "OUTAGE_TRIES", 2)
    job_id = job_of(project.push(ago(1), failing()))
    github.meddle = lambda request, _: refusal(502, "Server Error") if request.path.endswith("/logs") else None
    with pytest.raises(UserError, match="Still owed"):
        project.sync()
    for page in ("", "/log"):
        text = client.get(f"/jobs/{job_id}{page}").text
        assert "could not be fetched" in text
        assert "not arrived yet" not in text


def test_a_log_whose_reading_was_set_aside_can_still_be_read_by_people(project, client, monkeypatch):
    monkeypatch.setattr(outcomes, "FAULT_TRIES", 1)
    monkeypatch.setattr(reading, "read_job_log", lambda *_: 1 / 0)
    project.push(ago(1), failing())
    with pytest.raises(UserError, match="Still owed"):
        project.sync()

    job_id = Job.objects.get().pk
    assert "about to be read" not in client.get(f"/jobs/{job_id}").text
    assert "could not be read" in client.get(f"/jobs/{job_id}").text
    assert NEW in client.get(f"/jobs/{job_id}/log").text
