"""Trouble in one piece of the real pipeline: the rest goes on, and people are told."""

from datetime import timedelta

import pytest

from ciwatch.demo.answers import Answer
from ciwatch.demo.world import Step
from ingest.errors import UserError
from ingest.github import following, listed_rows
from ingest.github.payloads import JobPayload, parsed
from ingest.models import Job, Repository, Run, Work
from ingest.storage import http
from ingest.work import outcomes
from ingest.work.claims import Claims
from ingest.work.kinds import READ_JOB
from ingest.work.types import Stage
from ingest.work.wiring import pipeline
from ingest.work.worker import Worker
from tests.support.building import NAME, ago, command, report, suite
from tests.support.stand_ins import Trickle


def work_for(clock, minutes, stages=tuple(Stage)):
    kinds = [kind for kind in pipeline().kinds if kind.stage in stages]
    for _ in range(minutes):
        Worker(kinds, rests=False).drain(periodic=True)
        clock.shift(timedelta(seconds=61))


def test_a_log_that_never_comes_holds_up_neither_sync_nor_the_first_alerts(project, slack, client, monkeypatch):
    monkeypatch.setattr(outcomes, "FIRST_RETRY", timedelta(milliseconds=1))
    project.night(1, suite())
    project.night(0, suite({"test_a": "ValueError: the nightly broke"}))
    stuck = project.push(ago(2), Step("Work", conclusion="failure")).attempts[0][0]
    project.github.meddle = lambda request, _: Answer(502) if request.path.endswith(f"{stuck.id}/logs") else None

    with pytest.raises(UserError, match=rf"Fetch a log \(job {stuck.id}, {NAME}\): GitHub at .* answered 502"):
        project.sync()

    assert "the nightly broke" in slack.texts[0]
    set_aside = client.get("/status").text.partition("Work that was set aside")[2]
    assert f'href="/jobs/{stuck.id}"' in set_aside
    assert 'ciwatch_work_set_aside{kind="log"} 1.0' in client.get("/metrics").text

    project.github.meddle = lambda *_: None
    project.sync()
    assert Job.objects.get(pk=stuck.id).log_state == "read"
    assert "set aside" not in client.get("/status").text


def test_any_exception_in_a_poll_counts_towards_the_sync_alert(project, slack, clock, monkeypatch):
    project.push(ago(1))
    project.sync()

    with monkeypatch.context() as broken:
        broken.setattr(listed_rows, "runs", lambda *_arguments: 1 / 0)
        project.push(ago(minutes=10))
        work_for(clock, minutes=35)
    assert f"cannot sync {NAME}" in slack.texts[-1]
    assert "ZeroDivisionError" in slack.texts[-1]

    work_for(clock, minutes=2)
    assert report("findings")["findings"] == []
    assert Run.objects.count() == 2


def test_the_alert_for_a_night_whose_log_never_came_does_not_send_people_to_it(project, slack, monkeypatch):
    monkeypatch.setattr(outcomes, "FIRST_RETRY", timedelta(milliseconds=1))
    project.night(1, suite())
    project.night(0, suite({"test_a": "ValueError: the nightly broke"}))
    project.github.meddle = lambda request, _: Answer(502) if request.path.endswith("/logs") else None

    with pytest.raises(UserError):
        project.sync()

    assert "Not known without the log." in slack.texts[0]
    assert "Open the job on GitHub" in slack.texts[0]


@pytest.mark.parametrize("rows", ["nope", None, [{"id": "x"}, 7]])
def test_a_poll_of_which_nothing_can_be_read_is_no_success(project, clock, client, rows):
    project.push(ago(1))
    project.sync()

    nonsense = Answer(200, {"total_count": 2, "workflow_runs": rows})
    project.github.meddle = lambda request, _: nonsense if request.path.endswith("/actions/runs") else None
    work_for(clock, minutes=2)

    assert "sent a listing" in Repository.objects.get().error
    assert f"Look for new runs ({NAME}):" in client.get("/status").text


def test_a_row_is_kept_without_a_value_that_makes_no_sense(caplog):
    job = {"id": 5, "run_id": 1, "name": "build", "status": "completed", "conclusion": "failure"}

    kept = parsed([job | {"completed_at": "yesterday"}, job | {"id": 6, "name": None}], JobPayload)

    assert kept == [JobPayload(**job)]
    assert "job 5 with a value that was left out" in caplog.messages[0]
    assert "job 6, which was left out" in caplog.messages[1]


def test_a_log_that_trickles_is_set_aside_after_two_tries(project, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_S", 1)
    monkeypatch.setattr(outcomes, "SLOW_TRY", timedelta(seconds=0.9))
    stuck = project.push(ago(2), Step("Work", conclusion="failure")).attempts[0][0]

    with Trickle() as store:
        elsewhere = Answer(302, headers={"Location": store.url})
        project.github.meddle = lambda request, _: elsewhere if request.path.endswith(f"{stuck.id}/logs") else None
        with pytest.raises(UserError, match="file store failed \\(it is too slow\\)"):
            project.sync()

    assert Work.objects.get(set_aside=True).tries == outcomes.SLOW_OUTAGE_TRIES


@pytest.mark.parametrize("part", ["head", "body"])
def test_an_answer_that_trickles_does_not_hold_a_command_for_ever(db, monkeypatch, part):
    monkeypatch.setattr(http, "TIMEOUT_S", 0.1)
    monkeypatch.setattr(following, "TRIES", 2)

    with Trickle(part) as slow:
        monkeypatch.setenv("GITHUB_API_URL", slow.root)
        with pytest.raises(UserError, match="it is too slow"):
            command("sync", NAME)


@pytest.mark.parametrize("character", [rb"\ud83d", rb"\u0000"], ids=["lone surrogate", "NUL"])
def test_a_title_that_no_database_can_hold_loses_no_run(project, character):
    for day in (1, 2, 3):
        project.pull(ago(day))

    def spoil(_request, answer):
        if isinstance(answer.body, bytes):
            answer.body = answer.body.replace(b"Proposal of 15", b"Spoilt " + character)

    project.github.meddle = spoil
    project.sync()

    assert Run.objects.count() == 3
    assert Run.objects.filter(title__startswith="Spoilt").count() == 1


def stalled_stages(client):
    metrics = client.get("/metrics").text
    return [stage for stage in Stage if f'ciwatch_work_stalled{{stage="{stage}"}} 1.0' in metrics]


def test_status_and_metrics_name_the_stages_that_no_worker_serves(project, client, clock):
    project.push(ago(1), suite())
    command("repo", "add", NAME)
    assert stalled_stages(client) == []

    work_for(clock, minutes=7, stages=[Stage.FETCH, Stage.ANALYSE, Stage.NOTIFY])
    assert stalled_stages(client) == ["read"]
    assert "ciwatch worker --queues read<" in client.get("/status").text
    assert "has stood still" in client.get("/").text
    assert "History is still arriving" not in client.get("/").text

    work_for(clock, minutes=1)
    assert stalled_stages(client) == []
    assert "No worker has finished" not in client.get("/status").text

    clock.shift(timedelta(minutes=6))
    assert "fetch" in stalled_stages(client)


def test_status_says_what_busy_workers_are_doing(project, client, clock):
    job = project.push(ago(1), suite()).attempts[0][0]
    command("repo", "add", NAME)
    work_for(clock, minutes=7, stages=[Stage.FETCH, Stage.ANALYSE, Stage.NOTIFY])
    Claims([READ_JOB]).take(analyses_first=False)

    status = client.get("/status").text

    assert "Workers are busy" in status
    assert f"Read a job (job {job.id}, {NAME})" in status.partition("Being done now")[2]
