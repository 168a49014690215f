"""Flakes in a workflow that the settings ignore."""

from dashboards.flaky.report import headline
from dashboards.kit.scope import Scope
from tests.support.building import ago, command, suite

SHARED = {"test_a": "KeyError: 'rope'"}
ITS_OWN = {"test_b": "ValueError: no rank"}


def test_the_headline_and_the_digest_leave_them_out_also_of_a_test_that_flakes_elsewhere(project, configure):
    project.rerun(project.push(ago(1), suite(SHARED)), suite())
    project.rerun(project.night(2, suite(SHARED)), suite())
    project.rerun(project.night(1, suite(ITS_OWN)), suite())
    project.sync()

    def flakes():
        return headline(Scope.of({}).last_week()).value

    assert flakes() == 3
    assert "test_b: " in command("digest", "--dry-run")

    configure("[[workflows]]\nmatch = 'Nightly'\nimportance = 'ignored'")
    assert flakes() == 1
    digest = command("digest", "--dry-run")
    assert ("test_a: " in digest, "test_b: " in digest) == (True, False)

    configure("[[workflows]]\nmatch = '*'\nimportance = 'ignored'")
    assert flakes() == 0
