"""Jobs that say queued, pools that are down, and the runners that GitHub lists."""

import json
from datetime import timedelta

import pytest

from ciwatch.demo.answers import Answer
from ciwatch.demo.world import Step
from dashboards.findings.models import Finding, HistoryEntry, Problem
from dashboards.notify.models import Alert
from dashboards.queue.findings import publish_for_pools
from dashboards.queue.now import queue_now
from dashboards.queue.waiting import NotWaiting
from ingest.models import Job, Repository
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, midnight, report, suite

NEVER = 10**7  # seconds


def queue():
    now = queue_now(Repository.objects.in_bulk())
    return sum(len(pool.queued) for pool in now.pools), dict(now.not_waiting)


def titles():
    return [finding["title"] for finding in report("findings")["findings"]]


def pool_alerts():
    return list(Alert.objects.filter(key__startswith="pool:").order_by("id").values_list("event", flat=True))


def nights():
    return [night["verdict"] for night in report("nightly")["nightlies"][0]["nights"]]


def pushes(project, *minutes_ago, **options):
    for minutes in minutes_ago:
        project.push(ago(minutes=minutes), **options)


def legs(project, at, first_s, names=("test (a)", "test (b)"), wait_s=NEVER):
    jobs = [project.job(at, Step("Work", first_s), name=names[0]), project.job(at, name=names[1], wait_s=wait_s)]
    return project.remote.run(project.ci, "push", at, jobs)


def change_rows(project, field, change):
    def meddle(request, answer):
        if answer.status != 200 or field not in (
            body := json.loads(answer.body) if "/actions/" in request.path else {}
        ):
            return None
        for row in body[field]:
            change(row)
        return Answer(200, body)

    project.github.meddle = meddle


def test_a_job_that_is_stuck_for_over_a_day_is_not_waiting(project, client):
    project.push(ago(hours=31), wait_s=NEVER)
    project.sync()

    assert (queue(), titles()) == ((0, {NotWaiting.STUCK: 1}), [])
    assert "1 stuck for over a day." in client.get("/queue/now").text
    assert "ciwatch_pool_queued_jobs{" not in client.get("/metrics").text


@pytest.mark.parametrize(
    ("later", "options", "expected"),
    [
        ((90, 60, 30), {}, (0, {NotWaiting.PASSED_OVER: 1})),
        ((60, 30), {}, (1, {})),
        ((90, 60, 30), {"wait_s": 900}, (1, {})),  # a busy pool that does not keep the order
        ((90, 60, 30), {"labels": ("self-hosted",)}, (1, {})),
    ],
)
def test_it_takes_free_runners_with_its_labels_to_pass_a_job_over(project, later, options, expected):
    project.push(ago(hours=3), wait_s=NEVER)
    pushes(project, *later, **options)
    project.sync()
    assert (queue(), len(titles())) == (expected, expected[0])


def test_a_leg_that_was_held_back_waits_from_the_end_of_the_one_before(project):
    legs(project, ago(hours=3), first_s=4 * 3600)
    pushes(project, 90, 60, 30)
    project.sync()
    assert (queue(), titles()) == ((0, {NotWaiting.HELD_BACK: 1}), [])

    project.sync(at=NOW + timedelta(minutes=70))
    assert (queue(), titles()) == ((1, {}), [])
    project.sync(at=NOW + timedelta(minutes=130))
    assert titles() == ["Nothing is starting in gpu,self-hosted"]


def test_a_twin_is_not_waiting_but_a_leg_of_the_same_name_is(project, client):
    legs(project, ago(hours=3), first_s=60, names=("test", "test"))
    legs(project, ago(2), first_s=60, names=("shard", "shard"), wait_s=70)
    legs(project, ago(minutes=5), first_s=600, names=("shard", "shard"))
    project.sync()
    project.sync()

    assert list(Job.objects.filter(status="queued", is_live=True).values_list("name", flat=True)) == ["shard"]
    assert "1 listed twice." in client.get("/queue/now").text


def test_a_job_that_has_a_runner_is_not_waiting(project, client):
    project.push(ago(hours=3), Step("Work", NEVER))
    change_rows(project, "jobs", lambda job: job.update(status="queued"))
    project.sync()

    assert (queue(), titles()) == ((0, {}), [])
    assert "1 already started." in client.get("/queue/now").text


@pytest.mark.parametrize("runner", ["", "runner-1"], ids=["cancelled after a day", "left queued"])
def test_a_pool_that_is_down_recovers_only_when_it_works(project, slack, runner):
    project.sync()
    project.push(NOW, runner=runner, wait_s=NEVER if runner else 86400)
    for hours in (2, 26, 50):
        project.sync(at=NOW + timedelta(hours=hours))
        assert titles() == ["Nothing is starting in gpu,self-hosted"]
    assert pool_alerts() == ["opened"]
    assert list(HistoryEntry.objects.values_list("what", flat=True)) == ["opened"]

    project.push(NOW + timedelta(hours=51))
    project.sync(at=NOW + timedelta(hours=52))
    assert titles() == []
    assert pool_alerts() == ["opened", "resolved"]


@pytest.mark.parametrize(("wait_s", "hours"), [(3 * 3600, 4), (86400, 100)])
def test_a_pool_that_nobody_asks_for_any_more_is_not_said_to_have_recovered(project, slack, wait_s, hours):
    project.sync()
    project.push(NOW, runner="", wait_s=wait_s)
    project.sync(at=NOW + timedelta(hours=2))
    project.sync(at=NOW + timedelta(hours=hours))

    assert titles() == []
    assert pool_alerts() == ["opened", "closed"]


def test_a_night_that_stays_queued_is_running_for_two_days_and_then_missed(project):
    project.night(1, suite())
    project.night(0, suite(), wait_s=NEVER)
    project.night(-1, suite())
    project.sync(at=midnight(-1) + timedelta(hours=23))
    assert nights() == ["passed", "running", "passed"]
    project.sync(at=midnight(-2) + timedelta(hours=1))
    assert (nights(), titles()) == (["passed", "missed", "passed"], [])


def test_a_night_that_stays_queued_with_no_jobs_did_not_start(project, client):
    project.remote.run(project.nightly, "schedule", midnight(1), [])
    change_rows(project, "workflow_runs", lambda run: run.update(status="queued", conclusion=None))
    project.sync(at=midnight(0) + timedelta(hours=2))

    assert (nights(), titles()) == (["missed"], ["Nightly did not start"])
    assert "left it queued" in client.get(Finding.objects.get().path).text


@pytest.mark.parametrize(("failing", "verdict"), [({"test_a": "KeyError: 1"}, "failed"), (None, "running")])
def test_a_forgotten_job_does_not_hide_that_another_failed(project, failing, verdict):
    jobs = [project.job(midnight(1), suite(failing)), project.job(midnight(1), name="docs", wait_s=NEVER)]
    project.remote.run(project.nightly, "schedule", midnight(1), jobs)
    project.sync(at=midnight(0) + timedelta(hours=2))
    assert nights() == [verdict]


def listed(name, *labels, status="offline", busy=False):
    return {"name": name, "status": status, "busy": busy} | ({"labels": list(labels)} if labels else {})


def finding_with(project, runners):
    project.push(ago(1), runner="old")
    project.push(ago(hours=3), wait_s=NEVER)
    project.sync()
    Repository.objects.update(runners=runners)
    publish_for_pools(Repository.objects.get())
    return Finding.objects.get()


@pytest.mark.parametrize(
    ("runners", "remarks"),
    [
        ([listed("a", "self-hosted", "gpu", "x64"), listed("b", "self-hosted")], ["Offline: a."]),
        ([listed("old"), listed("b")], ["Offline: old."]),
        ([listed("b", "self-hosted")], []),
        ([listed("old", "self-hosted")], ["No listed runner has its labels any more. They were taken off old."]),
    ],
)
def test_a_finding_names_only_runners_that_could_take_its_jobs(project, runners, remarks):
    assert finding_with(project, runners).diagnosis.details()[1:] == remarks


def test_a_runner_that_works_for_others_is_not_down(project):
    finding = finding_with(project, [listed("a", "self-hosted", "gpu", status="online", busy=True)])
    assert finding.diagnosis.title.en == "Jobs wait unusually long in gpu,self-hosted"


def test_visitors_see_only_runners_that_served_a_public_repository(project, client, settings):
    runners = [listed(name, "self-hosted", "gpu") for name in ("old", *(f"secret-{n}" for n in range(299)))]
    finding_with(project, runners)
    table = client.get("/queue/now").context["machines"]
    assert (table.total, len(table.rows)) == (300, 12)

    settings.PUBLIC_READING = True
    settings.LOGIN_REQUIRED = True
    publish_for_pools(Repository.objects.get())
    Worker().drain()
    shown = client.get(Problem.objects.get(kind="pool").path).text
    assert "Offline: old and 299 more." in shown
    assert "secret-" not in shown
    assert [runner.name for runner in client.get("/queue/now").context["machines"].rows] == ["old"]
