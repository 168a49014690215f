import html
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps

from ciwatch.demo.world import Job, Step
from dashboards.kit.charts import DAY_MS
from dashboards.workflows.models import JobDay, Slowdown, WorkflowDay, WorkflowJob
from ingest.models import Job as StoredJob
from ingest.models import Repository, Run, Workflow
from ingest.work.worker import Worker
from tests.support.building import NAME, ago, command, report


def text_of(client, path):
    response = client.get(path)
    assert response.status_code == 200
    return " ".join(html.unescape(response.text).split())


def gated(project, at, work_s=None, version="v0.1.0", conclusion="success"):
    """A short job, and then a long one or none. Each waits for five seconds."""
    project.remote.commit(at, "Change")
    gate = project.job(at, Step("Filter", 25), name="changes")
    if work_s:
        steps = Step("Install", 55), Step("Test", work_s - 55, conclusion=conclusion)
        work = project.job(gate.completed, *steps, name=f"e2e ({version})")
    else:
        work = Job("e2e", gate.completed, [], wait_s=0)
    return project.remote.run(project.ci, "push", at, [gate, work])


def only_workflow(*options):
    [row] = report("workflows", "--workflow", "CI", *options)["workflows"]
    return row


def test_runs_that_skip_the_work_and_partial_reruns_are_apart(project, client):
    for day in (1, 2, 3, 4):
        gated(project, ago(day))
    for day, version in ((5, "v0.1.0"), (6, "v0.2.0"), (7, "v0.2.0")):
        gated(project, ago(day), 3565, version)
    mended = gated(project, ago(3, hours=6), 1000, conclusion="failure")
    project.rerun(mended, Step("Test", 595), name="e2e (v0.1.0)")
    gated(project, ago(2, hours=6), 1000, conclusion="failure")
    gated(project, ago(13), 1765)
    project.sync("--logs", "none")

    row = only_workflow("--since", "8d")
    assert [row[key] for key in ("passed", "failed", "worked", "skipped_work", "partial_reruns")] == [8, 1, 3, 4, 1]
    assert (row["worked_p50_s"], row["skipped_work_p50_s"], row["duration_p50_s"]) == (3600, 30, 315)
    assert (row["success_rate"], row["worked_success_rate"]) == (8 / 9, 4 / 5)
    assert row["runner_s"] == 9 * 25 + 3 * 3565 + 2 * 1000 + 595
    assert (row["previous"]["runs"], row["previous"]["worked_p50_s"]) == (1, 1800)
    assert only_workflow()["previous"] is None

    assert [each["job"] for each in row["critical"]] == ["e2e (…)", "changes"]
    assert row["critical"][0]["share"] == pytest.approx((3 * 3570 + 600) / (3 * 3600 + 4 * 30 + 600))
    jobs = {job["job"]: job for job in row["jobs"]}
    assert {name: job["runs"] for name, job in jobs.items()} == {"changes": 9, "e2e (v0.1.0)": 4, "e2e (v0.2.0)": 2}

    path = f"/workflows/{row['workflow_id']}"
    page = text_of(client, f"{path}?since=8d")
    assert "A green run that does the work takes 1 h. One job, “e2e (…)”, is 99.2% of the time" in page
    assert "99.2% of the time" in text_of(client, "/workflows?since=8d")
    assert "runs for 59 min and hardly waits" in page
    assert "Every green run in this window skipped the real work" in text_of(client, f"{path}?since=3d")
    assert "No run of this workflow ended" in text_of(client, f"{path}?since=1d")

    steps = client.get(f"{path}/jobs/{jobs['e2e (v0.1.0)']['job_id']}?since=8d").context["table"].rows
    [test] = [step for step in steps if step.step == "Test"]
    assert (test.passed, test.failed, test.runner_s, test.previous.worked_p50_s) == (2, 2, 3510 + 595 + 2 * 945, 1710)


@pytest.mark.parametrize("event", ["push", "pull"])
def test_a_slower_step_is_found_with_its_commits_and_sends_no_alert(project, client, event):
    runs = {}
    for day in range(14, 0, -1):
        steps = Step("Build", 200 + day % 3), Step("Test", (900 if day <= 6 else 600) + day % 4)
        runs[day] = getattr(project, event)(ago(day), *steps)
    project.sync("--logs", "none")

    row = only_workflow()
    shas = (runs[7].sha, runs[6].sha) if event == "push" else (None, None)
    found = {each["step"]: (each["before_sha"], each["after_sha"]) for each in row["slowdowns"]}
    assert found == {None: shas, "Test": shas}
    assert only_workflow("--since", "3d")["slowdowns"] == []
    assert report("findings")["findings"] == []

    assert "1 job slower" in text_of(client, "/workflows")
    path = f"/workflows/{row['workflow_id']}"
    for page in (path, f"{path}/jobs/{row['jobs'][0]['job_id']}?step=Test"):
        assert ("/compare/" if event == "push" else "There is no commit range") in text_of(client, page)


def test_odd_runs_namesakes_upgrade_pruning_and_removal(project, client):
    for day in (1, 2, 3, 4, 20):
        project.push(ago(day))
    project.remote.run(project.remote.workflow("Other"), "push", ago(1), [project.job(ago(1))])
    project.sync("--logs", "none")

    Workflow.objects.filter(name="Other").update(name="CI")
    odd = Run.objects.filter(workflow_id=project.ci.id).order_by("-created_at")
    for run, conclusion in zip(odd, ("action_required", "startup_failure", "success"), strict=False):
        run.jobs.all().delete()
        Run.objects.filter(pk=run.pk).update(conclusion=conclusion)

    WorkflowDay.objects.all().delete()
    WorkflowJob.objects.all().delete()
    import_module("dashboards.migrations.0026_add_up_stored_runs").owe_every_day(apps, None)
    Worker(rests=False).drain()

    row, other = report("workflows")["workflows"]
    assert [row[key] for key in ("runs", "passed", "failed", "not_run", "untimed", "worked")] == [4, 3, 1, 1, 1, 2]
    assert other["path"] in text_of(client, "/workflows")
    assert (
        client.get(f"/workflows/{other['workflow_id']}/jobs/{JobDay.objects.earliest('day').job_id}").status_code == 404
    )
    [recent] = [each for each in report("workflows", "--since", "3d")["workflows"] if each["failed"]]
    assert (recent["runner_s"], recent["duration_p50_s"], recent["critical"]) == (None, None, [])

    project.clock.shift(timedelta(days=1))
    command("prune", "--runs", 1)
    Worker(rests=False).drain()
    assert report("workflows")["workflows"] == [row, other]
    assert "A typical run" not in text_of(client, f"/workflows/{row['workflow_id']}")

    Repository.objects.get(full_name=NAME).delete()
    assert not any(model.objects.exists() for model in (WorkflowDay, JobDay, WorkflowJob, Slowdown))


def test_two_kinds_of_run_triggers_and_a_lone_name_are_told(project, client):
    for day in range(1, 11):
        step = Step("Test", 5395 if day % 5 < 2 else 55)
        project.remote.commit(ago(day), "Change")
        project.remote.run(project.ci, "push", ago(day), [project.job(ago(day), step, name="test (ubuntu-22.04)")])
    for day in (11, 12, 13):
        job = project.job(ago(day), Step("Test", 55, conclusion="failure"))
        project.remote.run(project.ci, "schedule", ago(day), [job])
    project.sync("--logs", "none")

    row = only_workflow()
    assert row["worked_critical"]["job"] == "test (ubuntu-22.04)"
    path = f"/workflows/{row['workflow_id']}"
    page = text_of(client, path)
    assert "Green runs are of two kinds: 6 take about 1 min, and 4 take about 1 h 30 min." in page
    assert "In the longer ones, one job holds it up, “test (ubuntu-22.04)”" in page
    assert "Scheduled: 0 of 3" in page
    assert "scheduled: 0 of 3" in text_of(client, "/workflows")
    assert client.get(path).context["charts"].durations.layout["xaxis"]["dtick"] == 2 * DAY_MS


def test_a_partial_rerun_that_github_calls_attempt_one_is_no_whole_run(project):
    gated(project, ago(2), 600)
    rerun = gated(project, ago(3), 600)
    project.sync("--logs", "none")

    later = ago(3) + timedelta(hours=12)
    jobs = StoredJob.objects.filter(run_id=rerun.id)
    jobs.update(created_at=later)
    jobs.exclude(name="changes").update(started_at=later, completed_at=later + timedelta(seconds=600))
    import_module("dashboards.migrations.0026_add_up_stored_runs").owe_every_day(apps, None)
    Worker(rests=False).drain()

    row = only_workflow()
    assert (row["worked"], row["partial_reruns"]) == (1, 1)
    assert sum(job["held_share"] for job in row["critical"]) == 0
