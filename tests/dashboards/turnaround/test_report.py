from datetime import timedelta
from html import escape
from importlib import import_module

from django.apps import apps

from ciwatch.demo.world import Job, Step
from dashboards.kit.scope import Scope
from dashboards.notify.digest_content import compose
from dashboards.triage.changes import pull_request_of
from dashboards.turnaround.models import PushDay, TimedPush
from ingest.events import RunStored
from ingest.models import PullRequest, Repository, Run, Work
from ingest.work.wiring import emit
from ingest.work.worker import Worker
from tests.support.building import NAME, ago, command, report, suite


def work(minutes, conclusion="success"):
    return Step("Install dependencies", 60), Step("Run tests", 60 * minutes - 60, conclusion=conclusion)


def test_from_github_to_every_outlet(project, client):
    project.pull(ago(9), *work(40), wait_s=0)
    project.pull(ago(3), *work(20), wait_s=600)
    project.pull(ago(2), Step("Run tests", 10), wait_s=0)
    flaky = project.pull(ago(1, hours=12, minutes=5), *work(10, "failure"), wait_s=0, fork=True)
    project.rerun(flaky, *work(20), after=timedelta(hours=1), wait_s=0)
    superseded = project.pull(ago(1), *work(5, "cancelled"))
    gate = Job("ci summary", superseded.completed(), [Step("Check", 3, conclusion="failure")], id=99_999)
    superseded.attempts[0].append(gate)
    project.remote.jobs[gate.id] = gate
    project.sync()

    found = report("turnaround", "--since", "6d")
    assert {state: n for state, n in found["states"].items() if n} == {"passed": 2, "light": 1, "superseded": 1}
    assert (found["green"]["p50_s"], found["failure"]["p50_s"], found["light"]["p50_s"]) == (3600, 600, 10)
    assert found["green_split"] == {
        "waiting_s": 300,
        "setup_s": 60,
        "testing_s": 840,
        "undivided_s": 0,
        "retrying_s": 2400,
        "approval_s": 0,
        "idle_s": 1800,
    }
    assert (found["failure_split"]["setup_s"], found["failure_split"]["testing_s"]) == (60, 540)
    assert found["previous"]["green"]["p50_s"] == 2400
    assert report("turnaround")["previous"] is None
    assert found["pushes"][0]["pr"] == flaky.pull.number
    for state, pushes in found["states"].items():
        assert client.get(f"/api/v1/turnaround?since=6d&state={state}").json()["total"] == pushes

    assert "All green took 1 h at the median of 2 pushes." in client.get("/pulls/turnaround?since=6d").text
    own_page = client.get(f"/repos/{NAME}/pull/{flaky.pull.number}").text
    assert "set-up 1 min, testing 9 min, retrying 1 h 20 min" in own_page
    sentences = [headline.sentence.en for headline in compose(Scope.of({})).headlines]
    assert "Push to all green, median: 1 h, up from 40 min last week" in sentences

    # As after an upgrade.
    for model in (TimedPush, PushDay, Work):
        model.objects.all().delete()
    import_module("dashboards.migrations.0024_time_stored_pushes").have_them_timed(apps, None)
    Worker(rests=False).drain()
    assert report("turnaround", "--since", "6d") == found

    command("repo", "remove", NAME)
    assert not (TimedPush.objects.exists() or PushDay.objects.exists())


def test_later_facts_and_settings_time_a_push_again(project, configure):
    red = project.pull(ago(2), suite({"test_a": "KeyError"}))
    project.sync()
    assert [push["state"] for push in report("turnaround")["pushes"]] == ["failed"]

    project.remote.run(project.ci, "pull_request", ago(hours=1), [project.job(ago(hours=1), suite())], red.pull)
    project.sync()
    (push,) = report("turnaround")["pushes"]
    assert (push["state"], round(push["green_s"] / 3600)) == ("passed", 47)

    configure('[[workflows]]\nmatch = "CI"\nimportance = "housekeeping"\n')
    project.sync()
    assert [push["state"] for push in report("turnaround")["pushes"]] == ["untested"]


def test_a_green_run_shows_for_the_days_after_it_that_a_job_may_fail(project):
    earlier = project.pull(ago(3), *work(2, "failure"), name="optional")
    jobs = [project.job(ago(1), *work(2, "failure"), name="optional"), project.job(ago(1), *work(9, "failure"))]
    project.remote.run(project.ci, "pull_request", ago(1), jobs, project.remote.pull(ago(1), "Another"))
    project.sync("--logs", "none")
    assert TimedPush.objects.latest("at").failure_s == 125

    Run.objects.filter(pk=earlier.id).update(conclusion="success")
    emit(RunStored(Run.objects.get(pk=earlier.id)))
    Worker(rests=False).drain()
    assert TimedPush.objects.latest("at").failure_s == 545


def test_a_push_run_and_a_labelled_run_are_among_the_checks(project):
    def also(at, pull, minutes):
        jobs = [project.job(at, *work(minutes, "failure"), name="gpu", wait_s=60)]
        return project.remote.run(project.nightly, "pull_request", at, jobs, pull)

    pushed = project.pull(ago(3), *work(3), wait_s=0)
    gpu = also(ago(3), pushed.pull, 60)
    labelled = project.pull(ago(2), *work(3), wait_s=0)
    also(ago(1), labelled.pull, 30)
    project.sync()

    # As GitHub gives it before the pull request is opened, and once that is closed.
    Run.objects.filter(pk=gpu.id).update(event="push", pull_request=None)
    emit(RunStored(Run.objects.get(pk=gpu.id)))
    Worker(rests=False).drain()

    found = report("turnaround")
    pushes = [(push["state"], push["failure_s"], push["staged"]) for push in found["pushes"]]
    assert pushes == [("failed", 61 * 60, False), ("failed", 31 * 60, True)]
    assert len(report("triage", "--repo", NAME, "--pr", pushed.pull.number)["failures"]) == 1
    assert pull_request_of(Run.objects.get(pk=gpu.id)) == pushed.pull.number


def test_what_fails_first_and_the_wait_lead_to_their_pages(project, client):
    for days, name in enumerate(["lint", "lint", "e2e"], start=1):
        project.pull(ago(days), *work(2 * days, "failure"), name=name, wait_s=60)
    project.sync("--logs", "none")

    found = report("turnaround")
    rows = [(row["job"], row["pushes"], row["failure_p50_s"]) for row in found["first_failures"]]
    assert rows == [("lint", 2, 240), ("e2e", 1, 420)]
    assert found["failure_wait"] == {"workflow_id": project.ci.id, "workflow": "CI", "share": 1}

    page = client.get("/pulls/turnaround?since=6d").text
    query = f"since=6d&failed_workflow={project.ci.id}&failed_job=lint"
    assert escape(query) in page
    assert client.get(f"/api/v1/turnaround?{query}").json()["total"] == 2
    assert f'100% of it in <a href="/workflows/{project.ci.id}?since=6d">CI</a>' in page
    assert "%-d %b" in page

    # A run with no title is given its workflow's name.
    Run.objects.update(title="CI")
    number = found["pushes"][0]["pr"]
    pull = PullRequest.objects.create(
        repository=Repository.objects.get(), number=number, title="Mend", created_at=ago(4)
    )
    assert [push["title"] for push in report("turnaround")["pushes"]] == ["Mend", "", ""]
    pull.delete()
    for path in ("/pulls", "/pulls/turnaround", f"/repos/{NAME}/pull/{number}", f"/search?q={number}"):
        text = client.get(path, follow=True).text
        assert f"#{number}" in text
        assert f"#{number} CI" not in text
