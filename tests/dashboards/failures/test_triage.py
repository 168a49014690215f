"""Whose failure it is, from the log to the pages of a pull request and a commit."""

import pytest

from ciwatch.demo.world import Step
from ingest import models
from tests.support.building import ago, report, suite

KNOWN = {"test_b": "RuntimeError: the rendezvous was closed"}
GENERIC = {"test_b": "AssertionError"}


def pull_request_page(client, run):
    return client.get(f"/repos/acme/trainer/pull/{run.pull.number}")


def labels_on(page):
    return [(item.label, item.rerun) for item in page.context["items"]]


@pytest.fixture
def labels(project, client):
    """Runs the steps in a fork's pull request, whose page must agree with its commit's."""

    def labels(*steps):
        run = project.pull(ago(hours=2), *steps, fork=True)
        project.sync()

        on_pull_request = labels_on(pull_request_page(client, run))
        assert labels_on(client.get(f"/repos/acme/trainer/commit/{run.sha[:8]}")) == on_pull_request
        return on_pull_request

    return labels


def test_each_failure_gets_its_own_label(project, labels):
    project.push(ago(1), suite(KNOWN))

    assert labels(suite(KNOWN | {"test_c": "TypeError: bad"})) == [("new", "unlikely"), ("default", "unlikely")]


def test_what_the_default_branch_has_fixed_is_new(project, labels):
    project.push(ago(2), suite(KNOWN))
    project.push(ago(1), suite())

    assert labels(suite(KNOWN)) == [("new", "unlikely")]


@pytest.mark.parametrize(
    ("flaked", "now", "expected"),
    [
        (KNOWN, KNOWN, ("flaky", "likely")),
        (KNOWN, {"test_b": "TypeError: bad"}, ("new", "unlikely")),
        (GENERIC, GENERIC, ("new", "unsure")),
    ],
)
def test_a_flaky_test_is_waved_through_only_on_its_own_error(project, labels, flaked, now, expected):
    run = project.push(ago(1), suite(flaked))
    project.rerun(run, suite())

    assert labels(suite(now)) == [expected]


def test_a_machine_fault_is_infrastructure(labels):
    assert labels(suite({"test_a": "OSError: No space left on device"})) == [("infrastructure", "likely")]


def test_an_exit_code_alone_never_matches_the_default_branch(project, labels):
    project.push(ago(1), Step("Build", conclusion="failure"))

    assert labels(Step("Build", conclusion="failure")) == [("new", "unlikely")]


def test_a_job_that_flakes_outside_its_tests_has_its_own_report(project):
    run = project.push(ago(1), Step("Install", 30, ["fatal: unable to access the remote"], "failure"))
    project.rerun(run, suite())
    project.sync()

    assert [(job["category"], job["reruns"]) for job in report("flaky-jobs")["jobs"]] == [("network", 1)]
    assert report("flaky")["tests"] == []


def test_a_mass_failure_is_listed_under_its_first_test(project, client):
    failing = {f"test_{letter}": "TypeError: bad" for letter in "bcdefghi"}
    run = project.pull(ago(1), suite(failing, size=12))
    project.sync()

    (item,) = pull_request_page(client, run).context["items"]
    assert item.what == "tests/test_x.py::test_b"
    assert item.followers == 7


@pytest.mark.parametrize("category", ["build", "lint", "script"])
def test_the_authors_own_categories_are_never_infrastructure(project, client, category):
    run = project.pull(ago(1), Step("Prepare", conclusion="failure"))
    project.sync()
    models.Signature.objects.update(category=category)

    assert labels_on(pull_request_page(client, run)) == [("new", "unlikely")]
    assert client.get("/failures", {"category": category}).context["table"].total == 1


def test_an_interruption_on_the_default_branch_is_no_precedent(project, client):
    project.push(ago(1), suite(KNOWN))
    run = project.pull(ago(hours=2), suite(KNOWN))
    project.sync()
    models.TestFailure.objects.filter(session__run__on_default=True).update(interrupted=True)

    assert labels_on(pull_request_page(client, run)) == [("new", "unlikely")]


def test_an_interruption_does_not_hide_a_failure_on_the_default_branch(project, labels):
    project.push(ago(2), suite(KNOWN))
    project.push(ago(1), Step("Unit tests", 60, [*suite().lines[:5], "tests/test_x.py::test_b "], "cancelled"))

    assert labels(suite(KNOWN)) == [("default", "unlikely")]


def test_a_cause_that_names_an_interrupted_test_says_so(project, client):
    run = project.pull(ago(1), suite(KNOWN))
    project.sync()
    models.TestFailure.objects.update(interrupted=True)

    (item,) = pull_request_page(client, run).context["items"]
    assert item.what == "tests/test_x.py::test_b (interrupted)"

    group = client.get(f"/failures/{models.Failure.objects.get().signature_id}").text
    assert "That test was interrupted" in group
    assert "<small>interrupted</small>" in group
