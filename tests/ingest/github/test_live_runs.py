"""Watching the runs that are going, and what it costs."""

import json
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps

from ciwatch.demo.answers import Answer, refusal
from ciwatch.demo.world import FOR_EVER, Step
from ingest.models import Comparison, Failure, Job, Repository, Run, Watch
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, command, counted, report, suite

HOUR = timedelta(hours=1)


def about(run, requests):
    return [request for request in requests if f"/runs/{run.id}" in request.path]


def restless_run(project, at):
    """A step ends every minute, so each look at it counts."""
    return project.remote.run(project.ci, "push", at, [project.job(at, *[Step(f"Part {n}", 60) for n in range(90)])])


def test_unchanged_runs_of_several_pages_cost_nothing(project):
    for minute in (1, 2, 3):
        project.wide(ago(minutes=minute), 101, wait_s=7200)
    project.sync()
    requests = project.poll()
    assert len([request for request in requests if request.path.endswith("/jobs")]) == 3 * 3
    assert counted(requests) == []


def test_only_the_page_that_changed_counts(project):
    run = project.wide(ago(minutes=1), 101, wait_s=7200)
    run.attempts[0][-1].wait_s = 90
    project.sync()
    assert [request.query["page"] for request in counted(about(run, project.poll()))] == ["3"]


def test_pages_that_are_too_large_are_halved_until_they_come_and_not_tried_again(project):
    project.github.limits.most_jobs = 30
    project.wide(ago(2), 70)
    project.sync("--logs", "none")
    assert Job.objects.count() == 70

    run = project.wide(ago(1), 70)
    project.sync()
    assert [request.status for request in about(run, project.asked("/jobs"))] == [200] * 3


def test_a_failed_jobs_cause_is_known_at_the_next_poll_while_its_run_goes_on(project):
    run = project.wide(ago(seconds=20), 3, failing=[0])
    run.attempts[0][2].steps = [Step("Soak", 7200)]
    project.sync()
    project.poll()
    assert Failure.objects.get().job_id == run.attempts[0][0].id


def test_a_log_that_is_seconds_late_is_asked_for_again_within_seconds(project):
    job = project.push(ago(seconds=10), suite({"test_a": "KeyError"}), log=404).attempts[0][0]
    project.sync(at=job.completed + timedelta(seconds=2))
    job.log = None
    project.poll(after=timedelta(seconds=16))
    assert Failure.objects.get().text == "KeyError"


def test_watching_slows_down_so_that_the_quota_lasts_and_a_failure_is_still_found(project):
    runs = [restless_run(project, ago(seconds=n)) for n in range(12)]  # 720 requests an hour at full pace
    project.github.limit = 400
    project.sync()
    project.clock.move_to(NOW + timedelta(seconds=30), tick=False)  # or a slow machine would move the polls
    failed = project.push(NOW + timedelta(minutes=50), suite({"test_a": "KeyError"}))

    looks = {run.id: [] for run in runs}
    for minute in range(1, 56):
        requests = project.poll()
        assert any(request.path.endswith("/actions/runs") for request in requests)
        for run in runs:
            looks[run.id] += [minute] if about(run, requests) else []
        if minute == 50:
            project.clock.shift(timedelta(seconds=1))  # its reading let the looks at earlier runs go first
            Worker(rests=False).drain()
            assert Failure.objects.get().job.run_id == failed.id

    assert 250 < project.github.used <= 360
    for minutes in looks.values():
        pauses = [later - earlier for earlier, later in zip([0, *minutes], [*minutes, 55], strict=True)]
        assert max(pauses) <= 4


def test_in_a_rush_passing_logs_wait_for_their_archive_but_not_those_that_a_failure_needs(project):
    project.github.limit = 2000
    for n in range(4):
        restless_run(project, ago(seconds=n))
    passing = project.wide(NOW, 8, seconds=100)
    passing.attempts[0][7].steps = [Step("Soak", 1200)]
    failing = project.wide(NOW + timedelta(minutes=4), 1, failing=[0])
    project.sync()

    for _ in range(8):
        project.poll()
    first_leg = passing.attempts[0][0]
    assert set(Job.objects.filter(log_state="read").values_list("id", flat=True)) == {
        first_leg.id,
        failing.attempts[0][0].id,
    }
    assert Comparison.objects.get().passed_job_ids == [first_leg.id]

    project.poll(after=timedelta(minutes=15))
    assert Job.objects.filter(run=passing.id, log_state="read").count() == 8
    assert len(project.asked("/logs")) == 3


def test_sync_looks_at_once_even_in_a_rush(project):
    project.github.limit = 2000
    runs = [restless_run(project, ago(seconds=n)) for n in range(5)]
    project.sync()
    project.sync()
    before = len(project.asked())
    project.sync()
    assert all(about(run, project.asked()[before:]) for run in runs)


def test_a_backfill_leaves_enough_to_keep_watching(project):
    for hour in range(1, 161):
        project.push(ago(hours=hour))
    run = restless_run(project, ago(minutes=1))
    project.github.limit = 240
    command("repo", "add", project.remote.full_name, "--logs", "none")
    Worker().drain()
    assert Run.objects.filter(has_jobs=False).count() > 20
    assert all(about(run, project.poll(after=timedelta(seconds=101))) for _ in range(12))


def test_the_quota_is_checked_between_pages_and_no_page_is_paid_for_twice(project):
    project.github.limits.most_jobs = 50
    run = project.wide(ago(1), 600, seconds=1)
    project.github.limit = 24
    command("repo", "add", project.remote.full_name, "--logs", "none")
    Worker().drain()
    project.poll(after=timedelta(seconds=1))  # by when the page that was too large is tried again
    assert project.github.used <= 19
    assert 0 < Job.objects.count() < 600

    for _ in range(2):
        project.poll(after=HOUR + timedelta(minutes=1))
    assert Job.objects.count() == 600
    assert [request.status for request in about(run, project.asked())].count(200) == 12


def test_a_run_that_github_forgot_is_left_alone_and_at_last_closed(project):
    run = project.push(ago(2), wait_s=FOR_EVER.total_seconds())
    project.sync()
    assert about(run, project.poll() + project.poll(after=HOUR)) == []
    assert about(run, project.poll(after=6 * HOUR)) != []

    project.poll(after=timedelta(days=35))
    project.poll(after=2 * HOUR)
    assert (Run.objects.get().conclusion, Job.objects.get().is_live, Watch.objects.count()) == ("stale", False, 0)
    assert about(run, project.poll(after=7 * HOUR)) == []


def test_a_job_that_has_run_for_two_days_is_still_watched(project):
    run = project.push(ago(2), Step("Train", 3 * 86400))
    project.sync()
    assert about(run, project.poll()) != []


def test_a_run_that_is_deleted_while_it_goes_stops_being_watched(project):
    run = project.push(ago(minutes=5), wait_s=7200)
    project.sync()
    del project.remote.runs[run.id]
    project.poll()
    project.poll()
    assert (Run.objects.get().conclusion, Job.objects.get().is_live) == ("stale", False)
    assert about(run, project.poll()) == []


def test_a_night_waits_for_a_job_that_is_slow_to_say_that_it_ended(project, slack):
    project.night(1, suite())
    project.sync(at=ago(hours=13))
    run = project.night(0, Step("Build", 600), suite({"test_a": "KeyError"}), lag=timedelta(minutes=3))
    project.sync(at=run.completed() + timedelta(seconds=30))
    assert not any("failed" in text for text in slack.texts)

    for _ in range(3):
        project.poll()
    project.sync()
    assert ["KeyError" in text for text in slack.texts if "Nightly failed" in text] == [True]
    assert Watch.objects.count() == 0


def test_a_job_that_says_so_only_by_the_next_sync_gets_its_cause(project):
    job = project.push(ago(hours=3), Step("Build", 9000), suite({"test_a": "KeyError"}), lag=HOUR).attempts[0][0]
    project.sync()
    assert (Job.objects.get().status, Job.objects.get().is_live) == ("in_progress", False)
    project.sync(at=NOW + timedelta(days=1))
    assert Failure.objects.get().job_id == job.id


def test_a_job_that_never_says_so_is_judged_by_its_steps(project):
    project.push(ago(1), suite({"test_a": "KeyError"}))

    def still_going(request, answer):
        if request.path.endswith("/jobs") and answer.status == 200:
            ended = b'], "status": "completed", "conclusion": "failure"'
            assert ended in answer.body
            answer.body = answer.body.replace(ended, b'], "status": "in_progress", "conclusion": null')

    project.github.meddle = still_going
    project.sync()
    assert (Job.objects.get().conclusion, Failure.objects.get().text) == ("failure", "KeyError")


def test_a_night_whose_job_never_says_how_it_ended_says_that(project):
    project.night(0, Step("Build", 600), suite({"test_a": "KeyError"}), lag=timedelta(hours=11, minutes=50))
    project.sync()
    assert "GitHub has not said how test ended" in str(report("findings"))


def test_a_twin_that_stays_queued_is_asked_about_for_an_hour_only(project):
    jobs = [project.job(ago(1)), project.job(ago(1), lag=FOR_EVER)]
    run = project.remote.run(project.ci, "push", ago(1), jobs)
    project.sync()
    assert Run.objects.get().has_jobs
    assert counted(about(run, project.poll(after=2 * HOUR))) == []
    assert about(run, project.poll()) == []


def test_a_reporters_check_run_is_no_job(project):
    failed = project.job(ago(1), suite({"test_a": "KeyError"}))
    checks = [
        project.job(failed.completed, Step("", 2, conclusion=outcome), name="Results", wait_s=0, is_check_run=True)
        for outcome in ("failure", "success")
    ]
    project.remote.run(project.ci, "push", ago(1), [failed, *checks])
    project.sync()
    assert list(Job.objects.values_list("id", flat=True)) == [failed.id]
    assert [group["jobs"] for group in report("failures")["groups"]] == [1]


def test_a_check_run_that_looked_like_a_queued_job_goes_when_it_ends(project):
    check = project.job(ago(minutes=1), Step("", 2), name="Results", wait_s=90, is_check_run=True)
    project.remote.run(project.ci, "push", ago(minutes=1), [project.job(ago(minutes=1), Step("Work", 999)), check])
    project.sync()
    assert Job.objects.count() == 2
    project.poll()
    assert (Job.objects.get().name, report("summary")["jobs"]) == ("test", 1)


def test_a_failing_listing_of_jobs_does_not_stop_the_polls(project):
    project.push(ago(minutes=5), wait_s=7200)
    project.sync()
    project.github.meddle = lambda request, _: refusal(502) if request.path.endswith("/jobs") else None
    project.poll()
    assert Repository.objects.get().listed_until > NOW + timedelta(seconds=59)


@pytest.mark.parametrize("rows", [None, 0, 3])
def test_one_short_listing_of_a_finished_runs_jobs_loses_none(project, rows):
    project.wide(ago(3), 6, failing=[5])

    def too_few(request, answer):
        if not request.path.endswith("/jobs"):
            return None
        listed = json.loads(answer.body)
        total = listed["total_count"] if rows else 0
        return refusal(404) if rows is None else Answer(200, {"total_count": total, "jobs": listed["jobs"][:rows]})

    project.github.meddle = too_few
    project.sync()
    project.github.meddle = lambda *_: None
    project.sync()
    assert (Job.objects.count(), Failure.objects.get().text, Watch.objects.count()) == (6, "KeyError", 0)


def test_an_old_run_that_really_has_no_jobs_is_asked_about_twice(project):
    run = project.push(ago(3))
    project.github.meddle = lambda request, _: refusal(404) if request.path.endswith("/jobs") else None
    for _ in range(3):
        project.sync()
    assert len(about(run, project.asked())) == 2


def test_the_first_sync_tells_legs_from_twins_and_finds_the_pool_of_a_group(project):
    def legs(at, wait_s):
        first = project.job(at, runner="gpu-1")
        second = project.job(at, runner="gpu-2", wait_s=wait_s)
        grouped = project.job(at, name="train", labels=(), group="H100", runner="h-1", wait_s=wait_s)
        project.remote.run(project.ci, "push", at, [first, second, grouped])

    legs(ago(2), wait_s=5)
    legs(ago(hours=4), wait_s=9 * 3600)
    project.sync()
    live = Job.objects.filter(is_live=True).order_by("id")
    assert list(live.values_list("pool", flat=True)) == ["gpu,self-hosted", "group:H100"]


def test_an_upgrade_mends_the_jobs_that_an_earlier_release_misread(project):
    gave_up = "The job was not acquired by Runner of type self-hosted even after multiple attempts"
    starved = project.night(1, runner="", wait_s=1200, annotations=[gave_up]).attempts[0][0]
    failed = project.job(ago(2), suite({"test_a": "KeyError"}))
    check = project.job(failed.completed, Step("", 2, conclusion="failure"), wait_s=0, is_check_run=True)
    run = project.remote.run(project.ci, "push", ago(2), [failed, check])
    project.sync()

    Failure.objects.all().delete()
    Job.objects.filter(pk=starved.id).update(annotations=None)
    Job.objects.filter(pk=failed.id).update(status="in_progress", conclusion="", log_state="none")
    stored_check = {"name": "Results", "status": "completed", "conclusion": "failure", "created_at": check.created}
    Job.objects.create(id=check.id, run_id=run.id, repository_id=project.remote.id, attempt=1, **stored_check)

    import_module("ingest.migrations.0010_revisit_odd_jobs").owe_revisits(apps, None)
    project.sync()
    assert dict(Job.objects.values_list("id", "failure__signature__category")) == {
        starved.id: "no-runner",
        failed.id: "test",
    }
