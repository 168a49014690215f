import pytest

from ciwatch.demo.world import Step
from tests.support.building import ago, report, suite

KNOWN = {"test_b": "RuntimeError: the rendezvous was closed"}
GENERIC = {"test_b": "AssertionError"}


@pytest.fixture
def labels(project, client):
    def labels(*steps):
        run = project.pull(ago(hours=2), *steps, fork=True)
        project.sync()
        page, commit = (
            client.get(f"/repos/acme/trainer/{path}") for path in (f"pull/{run.pull.number}", f"commit/{run.sha[:8]}")
        )
        assert [item.label for item in commit.context["items"]] == [item.label for item in page.context["items"]]
        return [(item.label, item.rerun) for item in page.context["items"]]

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
    project.rerun(project.push(ago(1), suite(flaked)), suite())
    assert labels(suite(now)) == [expected]


def test_a_machine_fault_is_infrastructure(labels):
    assert labels(suite({"test_a": "OSError: No space left on device"})) == [("infrastructure", "likely")]


def test_an_exit_code_alone_never_matches_the_default_branch(project, labels):
    project.push(ago(1), Step("Build", conclusion="failure"))
    assert labels(Step("Build", conclusion="failure")) == [("new", "unlikely")]


def test_a_job_that_flakes_outside_its_tests_has_its_own_report(project):
    project.rerun(project.push(ago(1), Step("Install", 30, ["fatal: unable to access the remote"], "failure")), suite())
    project.sync()
    assert [(job["category"], job["reruns"]) for job in report("flaky-jobs")["jobs"]] == [("network", 1)]
    assert report("flaky")["tests"] == []
