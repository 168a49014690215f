"""Failed jobs in their groups."""

import pytest

from ciwatch.demo.world import Step
from ingest import models
from tests.support.building import ago, report, suite


def test_a_job_that_flakes_outside_its_tests_has_its_own_report(project):
    run = project.push(ago(1), Step("Install", 30, ["fatal: unable to access the remote"], "failure"))
    project.rerun(run, suite())
    project.sync()

    assert [(job["category"], job["reruns"]) for job in report("flaky-jobs")["jobs"]] == [("network", 1)]
    assert report("flaky")["tests"] == []


@pytest.mark.parametrize("category", ["build", "lint", "script"])
def test_groups_are_filtered_by_category(project, client, category):
    project.pull(ago(1), Step("Prepare", conclusion="failure"))
    project.sync()
    models.Signature.objects.update(category=category)

    assert client.get("/failures", {"category": category}).context["table"].total == 1
    assert client.get("/failures", {"category": "oom"}).context["table"].total == 0


def test_a_cause_that_names_an_interrupted_test_says_so(project, client):
    project.pull(ago(1), suite({"test_b": "RuntimeError: the rendezvous was closed"}))
    project.sync()
    models.TestFailure.objects.update(interrupted=True)

    group = client.get(f"/failures/{models.Failure.objects.get().signature_id}").text
    assert "That test was interrupted" in group
    assert "<small>interrupted</small>" in group
