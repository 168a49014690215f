"""The demo, stopped and started again. It has one small project here, and the test does the workers' work."""

import os
import socket
import threading
from datetime import timedelta
from types import SimpleNamespace
from unittest import mock

import pytest
import requests

from ciwatch.demo import folder, record, story
from ciwatch.demo.projects import parallel_nlp, quant_kit, rlhf_lab
from ciwatch.management.catch_up import catch_up
from ciwatch.management.commands import demo as demo_command
from dashboards.findings import actions
from dashboards.findings.models import Problem, Silence
from dashboards.problem_pages import issue
from ingest.errors import UserError
from ingest.github import client as github
from ingest.models import Job, Repository, Run, Work
from ingest.storage import raw
from tests.support.building import NOW, command
from tests.support.servers import free_port

QUANT_KIT = "/repos/simulated/quant-kit"


class Starts:
    def __init__(self, home, monkeypatch, capsys):
        self.home, self.monkeypatch, self.capsys = home, monkeypatch, capsys
        self.port = free_port()

    def tell_of(self, *projects):
        self.monkeypatch.setattr(story, "PROJECTS", projects)

    def __call__(self, *options, doing=lambda: None):
        """Runs the command, with `doing` in place of the web server and the workers. Returns what it said."""
        thread = mock.Mock()
        self.monkeypatch.setattr(demo_command, "threading", SimpleNamespace(Thread=thread))
        self.monkeypatch.setattr("ciwatch.supervisor.supervise", lambda *_address: doing())
        self.monkeypatch.setattr(github, "_local", threading.local())  # a new process keeps no connection alive
        self.thread = thread
        with mock.patch.dict(os.environ):
            command("demo", "--port", self.port, *options)
        (self.home / folder.DATABASE).touch()  # the tests' database is elsewhere
        return self.capsys.readouterr().err

    def pull_the_rest(self):
        Work.objects.all().delete()  # as if the first window had been pulled
        given = self.thread.call_args.kwargs
        given["target"](*given["args"])


@pytest.fixture
def start(db, home, clock, monkeypatch, capsys, settings):
    settings.CIWATCH_URL = settings.CIWATCH_URL  # so that it is put back
    monkeypatch.setattr(folder, "WANDB_SETTINGS", "")
    starts = Starts(home, monkeypatch, capsys)
    starts.tell_of(quant_kit)
    return starts


def followed():
    return {each.full_name.removeprefix("simulated/"): each.paused for each in Repository.objects.all()}


def open_problems():
    return set(Problem.objects.filter(is_open=True).values_list("id", "kind"))


def test_what_was_done_is_kept_and_the_time_between_is_pulled_with_no_false_problem(start, clock, client, home):
    before = SimpleNamespace()

    def look_around():
        catch_up()
        nightly = Problem.objects.get(kind="nightly")
        actions.silence(nightly, Silence.MUTED, None, actions.Remark())
        actions.assign(nightly, "ann", "bob")
        issue.open_once(nightly, "bob")
        before.red = Run.objects.filter(conclusion="failure").latest("created_at")
        client.post(f"/runs/{before.red.pk}/rerun", {"attempt": 1})
        before.problems = open_problems()
        Job.objects.filter(run=before.red).update(is_live=True)  # as when it is stopped during a run

    def come_back():
        assert not Job.objects.filter(is_live=True).exists()
        assert "something is wrong" not in client.get("/status").text
        catch_up()
        nightly = Problem.objects.get(kind="nightly")
        assert (nightly.silence, nightly.assignee) == (Silence.MUTED, "ann")
        assert open_problems() == before.problems == set(Problem.objects.values_list("id", "kind"))
        assert Run.objects.filter(created_at__gt=NOW).count() == 2 * 21
        assert Job.objects.filter(run=before.red, attempt=2, conclusion="failure").count() == 1
        assert not Work.objects.exclude(error="").exists()

        benchmark = Problem.objects.get(kind="benchmark")
        issue.open_once(benchmark, "bob")
        site = f"{os.environ['GITHUB_API_URL']}/site/simulated/quant-kit"
        assert [nightly.issue_url, benchmark.issue_url] == [f"{site}/issues/1", f"{site}/issues/2"]

    said = start(doing=look_around)
    assert all(text in said for text in ("first start", "--reset", f":{start.port}/settings", f"{home}/ciwatch.toml"))
    clock.shift(timedelta(weeks=3))
    assert "carries on from its start on 2026-06-17" in start(doing=come_back)


def test_runs_that_were_started_stay_as_they_were_and_later_ones_get_fresh_ids(start, clock):
    seen = []

    def dispatch_and_look():
        github.request("POST", f"{QUANT_KIT}/git/refs", body={"ref": f"refs/heads/try-{len(seen)}", "sha": commit})
        body = {"ref": f"try-{len(seen)}", "return_run_details": True}
        github.request("POST", f"{QUANT_KIT}/actions/workflows/{speed}/dispatches", body=body)
        clock.shift(timedelta(hours=1))

        logs = {}
        for run in github.get(f"{QUANT_KIT}/actions/runs", event="workflow_dispatch").data["workflow_runs"]:
            (job,) = github.get(f"{QUANT_KIT}/actions/runs/{run['id']}/jobs").data["jobs"]
            log_url = f"{os.environ['GITHUB_API_URL']}/blobs/{remote.id}/logs/{job['id']}"
            logs[run["id"], job["id"], run["head_branch"]] = requests.get(log_url, timeout=60).text
        seen.append(logs)

    (remote,) = story.tell(NOW).world.repositories
    commit, speed = remote.tip(NOW), remote.workflows[1].id
    start(doing=dispatch_and_look)
    start(doing=dispatch_and_look)

    first, second = seen
    assert all("train_samples_per_second" in log for log in second.values())
    assert first.items() < second.items()
    assert len({id_ for run_id, job_id, _branch in second for id_ in (run_id, job_id)}) == 4


def test_a_repository_that_was_removed_or_paused_stays_so(start):
    start.tell_of(quant_kit, parallel_nlp, rlhf_lab)
    start()
    command("repo", "remove", "simulated/quant-kit")
    command("repo", "pause", "simulated/rlhf-lab")
    start(doing=start.pull_the_rest)
    start()
    assert followed() == {"parallel-nlp": False, "rlhf-lab": True}


def test_a_first_start_that_was_interrupted_carries_on(start, clock):
    with mock.patch("ingest.github.following.follow_name", side_effect=KeyboardInterrupt):
        with pytest.raises(KeyboardInterrupt):
            start()
    (start.home / folder.DATABASE).touch()
    clock.shift(timedelta(days=1))

    assert "carries on" in start()
    assert (NOW - Repository.objects.get().since).days == 12
    start(doing=start.pull_the_rest)
    assert (NOW - Repository.objects.get().since).days == 60
    start()
    assert not start.thread.called


def test_stored_links_follow_a_service_whose_port_is_taken(start, monkeypatch):
    start.tell_of(parallel_nlp)
    monkeypatch.setattr(demo_command, "FIRST_WINDOW_DAYS", 0)

    def stored():
        job = Job.objects.earliest("id")
        with raw.opened(job.raw_key) as log:
            return [job.html_url, str(Job.objects.values("notes").get(pk=job.pk)), log.read().decode()]

    start(doing=catch_up)
    old, before = record.load().github_port, stored()
    assert all(f":{old}/" in text for text in before)
    with socket.create_server(("127.0.0.1", old)):
        start()
    new = record.load().github_port
    assert new != old
    assert stored() == [text.replace(f":{old}/", f":{new}/") for text in before]


def test_edited_settings_are_kept_and_checked_until_a_reset(start, home, clock):
    start()
    settings = home / "ciwatch.toml"
    settings.write_text("time_zone = 'Asia/Tokyo'\n")
    start()
    assert settings.read_text() == "time_zone = 'Asia/Tokyo'\n"

    settings.write_text("[[pool]]\n")
    with pytest.raises(UserError, match=r"ciwatch.toml: there is no setting 'pool'; did you mean 'pools'"):
        start()

    (home / "raw").mkdir()
    clock.move_to(NOW + timedelta(days=2))
    assert "The demo starts anew." in start("--reset")
    assert settings.read_text() == story.IN_FILE
    assert record.load().end.date() == (NOW + timedelta(days=2)).date()
    assert not (home / "raw").exists()


def test_a_folder_of_an_earlier_release_starts_anew_and_says_so(start, home):
    database = home / folder.DATABASE
    database.write_text("of an earlier release")
    assert "starts anew, since its folder has no record of its story" in start()
    assert database.read_text() == ""

    database.unlink()
    assert "starts anew, since its database is gone" in start()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda start, clock: clock.shift(timedelta(days=91)), "it began on 2026-06-17, and its story lasts 90 days"),
        (lambda start, clock: start.tell_of(rlhf_lab), "simulates other runs than those that are stored"),
        (lambda start, clock: record.path().write_text("{"), "story.json cannot be read"),
    ],
)
def test_a_demo_that_cannot_carry_on_is_left_as_it_is(start, clock, home, change, reason):
    start()
    (home / folder.DATABASE).write_text("what was done")
    change(start, clock)
    with pytest.raises(UserError, match=f"{reason}; `ciwatch demo --reset` starts anew"):
        start()
    assert (home / folder.DATABASE).read_text() == "what was done"


def test_the_history_is_the_same_however_far_ahead_the_story_is_told():
    def history(more_days):
        repositories = story.tell(NOW, more_days).world.repositories
        return [run.attempts[0] for each in repositories for run in each.runs.values() if run.created <= NOW]

    assert history(folder.KEPT_DAYS) == history(0)
