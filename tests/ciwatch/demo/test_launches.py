"""The simulated GitHub runs what it is asked to, and refuses what GitHub refuses."""

from datetime import timedelta

import pytest

from ciwatch.demo.world import LONG_AGO, Job, Step
from ingest.github import client
from tests.support.building import NAME, ago

API = f"/repos/{NAME}"
DISPATCHABLE = "run-name: Try ${{ inputs.commit }}\non:\n  workflow_dispatch:\n    inputs:\n      commit:\n"


def post(path, **body):
    return client.request("POST", f"{API}{path}", body=body)


def refusal_of(path, **body):
    with pytest.raises(client.Refused) as caught:
        post(path, **body)
    return caught.value.status, caught.value.reason


def state(run_id):
    run = client.get(f"{API}/actions/runs/{run_id}").data
    return run["run_attempt"], run["status"], run["conclusion"]


def test_a_rerun_repeats_the_failed_jobs_and_copies_the_others(project, clock):
    jobs = [Job("lint", ago(1), [Step("Lint", 5)]), Job("test", ago(1), [Step("Test", 60, [], "failure")])]
    run = project.remote.run(project.ci, "push", ago(1), jobs)
    project.ci.play = lambda start: [Job(name, start.at, [Step("Test", 60)]) for name in start.only]

    assert post(f"/actions/runs/{run.id}/rerun-failed-jobs").status == 201
    assert refusal_of(f"/actions/runs/{run.id}/rerun") == (403, "This workflow is already running")
    clock.shift(timedelta(minutes=2))
    assert state(run.id) == (2, "completed", "success")
    assert {job.name: bool(job.copy_of) for job in run.attempts[1]} == {"test": False, "lint": True}
    assert refusal_of(f"/actions/runs/{run.id}/rerun-failed-jobs") == (403, "This workflow run cannot be retried")


def test_an_old_run_and_a_token_that_only_reads_are_refused(project):
    run = project.push(ago(31), Step("Test", 60, [], "failure"))
    assert "over a month ago" in refusal_of(f"/actions/runs/{run.id}/rerun")[1]
    project.remote.may_write.clear()
    assert "not accessible" in refusal_of(f"/actions/runs/{run.id}/rerun")[1]
    assert "not accessible" in refusal_of("/git/refs", ref="refs/tags/x", sha=run.sha)[1]


def test_a_dispatch_needs_the_trigger_a_ref_and_declared_inputs(project, clock):
    path = f"/actions/workflows/{project.nightly.id}/dispatches"
    old = project.night(1).sha
    project.remote.commit(ago(hours=1), "Later")
    assert refusal_of(path, ref="main") == (422, "Workflow does not have 'workflow_dispatch' trigger")
    project.nightly.versions = [(LONG_AGO, DISPATCHABLE)]
    assert refusal_of(path, ref=old) == (422, f"No ref found for: {old}")
    assert refusal_of(path, ref="main", inputs={"sha": old}) == (422, 'Unexpected inputs provided: ["sha"]')
    assert post(path, ref="main").status == 204

    post("/git/refs", ref="refs/tags/old", sha=old)
    run_id = post(path, ref="old", inputs={"commit": "abc"}, return_run_details=True).data["workflow_run_id"]
    shown = client.get(f"{API}/actions/runs/{run_id}").data
    assert (shown["head_sha"], shown["head_branch"], shown["display_title"]) == (old, "old", "Try abc")

    clock.shift(timedelta(seconds=30))
    assert post(f"/actions/runs/{run_id}/cancel").status == 202
    assert state(run_id) == (1, "completed", "cancelled")
    assert refusal_of(f"/actions/runs/{run_id}/cancel")[0] == 409


@pytest.mark.parametrize(
    ("on", "started_by"),
    [("push", ["heads", "tags"]), ("{push: {branches: ['**']}}", ["heads"]), ("{push: {branches: [main]}}", [])],
)
def test_a_new_ref_starts_the_workflows_that_run_on_any_push(project, on, started_by):
    project.ci.versions = [(LONG_AGO, f"on: {on}")]
    sha = project.remote.tip(ago())
    for kind in ("heads", "tags"):
        post("/git/refs", ref=f"refs/{kind}/{kind}", sha=sha)
        assert refusal_of("/git/refs", ref=f"refs/{kind}/{kind}", sha=sha) == (422, "Reference already exists")
        assert client.request("DELETE", f"{API}/git/refs/{kind}/{kind}").status == 204
    assert ([run.branch for run in project.remote.runs.values()], project.remote.refs) == (started_by, {})
