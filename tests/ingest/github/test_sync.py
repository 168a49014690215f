"""GitHub's traps, each against the simulated GitHub."""

from datetime import timedelta

import pytest

from ciwatch.demo.answers import Answer, refusal
from ciwatch.demo.world import Step
from ingest.errors import UserError
from ingest.github.following import enqueue_names
from ingest.models import Attempt, Job, Repository, Run, Work
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, command, report, suite


def test_a_repeat_costs_nothing_and_stores_nothing_twice(project):
    for day in range(1, 6):
        project.push(ago(day), suite())
    project.sync()
    used, before = project.github.used, report("summary")
    project.sync()
    assert project.github.used - used <= 3  # looking the repository up, and two refused listings of runners
    assert report("summary") == before
    assert (before["runs"], before["jobs"], before["pending"]) == (5, 5, 0)


def test_there_is_no_hidden_request_for_a_listed_run_or_job(project):
    for day in range(1, 21):
        project.push(ago(day))
    project.remote.run(project.ci, "issue_comment", ago(1), [])
    project.sync("--logs", "none")
    assert len(project.asked("/jobs")) == 20  # and none for the skipped run
    assert len(project.asked()) <= 20 + 9


def test_history_beyond_a_capped_listing_is_reached(project):
    for minute in range(1, 1251):
        project.remote.run(project.ci, "issue_comment", ago(minutes=minute), [])
    project.github.limits.deepest_run = 200  # the filtered listing that takes over stops at 1,000 too
    project.sync()
    assert Run.objects.count() == 1250


def test_runs_come_first_then_logs_of_failures_then_the_default_branchs(project):
    runs = [
        project.pull(ago(1)),
        project.push(ago(2)),
        project.push(ago(3)),
        project.pull(ago(4), suite({"test_a": "KeyError"})),
    ]
    project.sync()
    paths = [request.path for request in project.asked() if request.path.endswith(("/jobs", "/logs"))]
    ids = [int(path.split("/")[-2]) for path in paths]
    assert ids == [run.id for run in runs] + [runs[n].attempts[0][0].id for n in (3, 1, 2, 0)]


def test_a_copied_job_is_stored_but_never_counted_or_fetched(project):
    jobs = [
        project.job(ago(2), name="lint", wait_s=100),
        project.job(ago(2), suite({"test_a": "KeyError"}), wait_s=100),
    ]
    project.rerun(project.remote.run(project.ci, "push", ago(2), jobs), suite(), wait_s=100)
    project.sync()
    assert (report("summary")["jobs"], report("summary")["copies"], report("queue")["pools"][0]["jobs"]) == (4, 1, 3)
    assert list(Job.objects.order_by("id").values_list("log_state", flat=True)) == ["read", "read", "read", "none"]
    assert list(Attempt.objects.order_by("number").values_list("conclusion", flat=True)) == ["failure", "success"]


def test_a_queued_jobs_start_time_is_not_believed(project):
    project.push(ago(minutes=30), wait_s=3600)
    project.sync()
    assert (Job.objects.get().wait_s, Job.objects.get().is_live, report("queue")["pools"]) == (None, True, [])
    project.sync(at=NOW + timedelta(hours=2))
    assert (Job.objects.get().wait_s, Job.objects.get().is_live, Job.objects.get().log_state) == (3600, False, "read")


def test_a_queued_job_with_no_labels_waits_where_it_last_ran(project):
    project.push(ago(2), labels=(), group="A100")
    project.sync()
    project.push(ago(minutes=5), labels=(), group="A100", wait_s=3600)
    project.sync()
    assert Job.objects.get(is_live=True).pool == "group:A100"


def test_a_rerun_of_an_old_run_is_caught(project):
    old = project.push(ago(20), suite({"test_a": "KeyError"}))
    for minute in range(150):  # pushes it off the first page
        project.remote.run(project.ci, "issue_comment", ago(5, minutes=minute), [])
    project.sync()
    project.rerun(old, suite(), after=timedelta(days=20))
    project.sync(at=NOW + timedelta(hours=2))
    assert (Run.objects.get(pk=old.id).conclusion, Job.objects.count()) == ("success", 2)


def test_the_token_never_follows_a_redirect(project):
    project.push(ago(1), files={"results": {"a.json": b"{}"}})
    project.sync()
    assert [(request.status, request.token) for request in project.asked() if "/blobs/" in request.path] == [
        (200, "")
    ] * 2


def test_expired_missing_and_late_logs(project):
    for at, status in ((ago(3), 410), (ago(2), 404), (ago(minutes=3), 404)):
        late = project.push(at, log=status).attempts[0][0]
    project.sync()
    assert list(Job.objects.order_by("id").values_list("log_state", flat=True)) == ["expired", "missing", "owed"]
    late.log = None
    project.sync(at=NOW + timedelta(minutes=5))
    assert Job.objects.get(pk=late.id).log_state == "read"


@pytest.mark.parametrize(("mode", "logs"), [("all", 2), ("failed", 1), ("none", 0)])
def test_which_logs_are_pulled_and_that_more_can_be_later(project, mode, logs):
    project.push(ago(1))
    project.push(ago(2), Step("Work", conclusion="failure"))
    project.sync("--logs", mode)
    assert (len(project.asked("/logs")), len(project.asked("/annotations"))) == (logs, min(logs, 1))
    project.sync("--logs", "all")
    assert len(project.asked("/logs")) == 2


def test_a_tenth_of_the_quota_is_left_and_no_worker_sleeps(project, clock):
    for hour in range(1, 61):
        project.push(ago(hours=hour))
    project.github.limit = 50
    command("repo", "add", project.remote.full_name)
    Worker().drain()
    assert 35 <= project.github.used <= 45
    assert Work.objects.filter(kind="jobs").exists()
    for _ in range(3):
        clock.shift(timedelta(minutes=61))
        Worker().drain()
    assert Job.objects.filter(log_state="read").count() == 60


@pytest.mark.parametrize(
    ("answer", "wait_s"),
    [(Answer(429, {"message": "slow down"}, {"Retry-After": "300"}), 300), (refusal(403, "secondary rate limit"), 60)],
)
def test_a_secondary_limit_stops_every_request_for_as_long_as_it_says(project, clock, answer, wait_s):
    project.push(ago(1))
    command("repo", "add", project.remote.full_name)
    project.github.meddle, before = lambda *_: answer, len(project.asked())
    Worker().drain()
    project.github.meddle = lambda *_: None
    clock.shift(wait_s - 10)
    Worker().drain()
    assert len(project.asked()) == before + 1
    clock.shift(11)
    Worker().drain()
    assert Job.objects.count() == 1


def test_broken_replies_change_nothing(project):
    for day in range(1, 11):
        project.push(ago(day), suite())
    project.github.fault_rate = 0.2
    project.sync()
    assert len(project.asked("/logs")) + len(project.asked("/jobs")) > 20
    assert list(Job.objects.values_list("tests_run", flat=True)) == [4] * 10


def test_a_rename_keeps_the_history(project):
    project.push(ago(1))
    project.sync()
    project.remote.former_names, project.remote.full_name = [project.remote.full_name], "acme/renamed"
    project.push(ago(hours=1))
    command("sync")
    assert (Repository.objects.get().full_name, Run.objects.count()) == ("acme/renamed", 2)


def test_only_the_repositorys_own_branch_is_the_default_branch(project):
    fork = project.pull(ago(1), fork=True, branch="main")
    comment = project.remote.run(project.ci, "issue_comment", ago(hours=9), [project.job(ago(hours=9))], fork.pull)
    push = project.push(ago(2))
    project.sync()
    found = {run.pk: (run.on_default, run.pull_request) for run in Run.objects.all()}
    assert found == {fork.id: (False, 101), comment.id: (False, 101), push.id: (True, None)}


def test_a_missing_permission_turns_off_only_its_feature(project, client):
    for day in (1, 2):
        project.push(ago(day), Step("Work", conclusion="failure"))
    project.github.meddle = lambda request, _: (
        refusal(403, "Resource not accessible") if "annotations" in request.path else None
    )
    project.sync()
    assert (len(project.asked("/annotations")), report("failures")["groups"][0]["jobs"]) == (1, 2)
    assert "Without Checks read" in client.get("/status").text


def test_unknown_states_and_nonsense_rows_do_not_stop_the_rest(project):
    project.push(ago(1))

    def meddle(request, answer):
        if request.path.endswith("/jobs"):
            answer.body = answer.body.replace(b'"jobs": [', b'"jobs": [{"id": "?"}, ').replace(b"success", b"novel")

    project.github.meddle = meddle
    project.sync()
    assert Job.objects.get().conclusion == "novel"


def test_an_organisations_new_repository_is_followed(project, clock):
    command("sync", "acme/*")
    project.github.world.repository("acme/newcomer")
    clock.shift(timedelta(hours=2))
    enqueue_names()
    Worker().drain()
    assert [each.full_name for each in Repository.objects.all()] == ["acme/newcomer", "acme/trainer"]


def test_the_token_of_gh_is_used_when_none_is_set(project, monkeypatch, tmp_path):
    (tmp_path / "gh").write_text("#!/bin/sh\necho from-gh\n")
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("GITHUB_TOKEN")
    project.github.token = "from-gh"
    project.sync()
    assert Repository.objects.count() == 1


def test_first_run_mistakes_each_get_their_cure(project, monkeypatch, closed_url):
    with pytest.raises(UserError, match="check the spelling"):
        command("sync", "acme/typo")
    with pytest.raises(UserError, match="write OWNER/REPO"):
        command("sync", "trainer")
    project.github.meddle = lambda request, _: refusal(403) if "/actions/" in request.path else None
    with pytest.raises(UserError, match="Actions read permission"):
        project.sync()
    project.github.token = "another"
    with pytest.raises(UserError, match="make a new one"):
        project.sync()
    monkeypatch.setenv("GITHUB_API_URL", closed_url)
    with pytest.raises(UserError, match="check the network"):
        project.sync()
    assert not Repository.objects.exists()
