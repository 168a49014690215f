"""A flake goes into quarantine. The logs are real pytest's."""

from functools import cache

import pytest

from ciwatch.demo.world import Step
from ingest.models import Failure, Job, Test
from tests.support.building import ago, report
from tests.support.quarantine import BOTH_PLUGINS, run_pytest

FLAKE = "test_it.py::test_flake"
SUITE = """
import pytest
def test_flake():
    if FAILS: raise ConnectionError("the stream closed early")
def test_steady(): pass
@pytest.mark.xfail
def test_own(): assert False
"""
BEFORE = ".F.F.F."
UNFIXED = "..F..F...F.."
FIXED = "." * 12


@pytest.fixture
def play(project, client, tmp_path):
    """Pushes before and in quarantine, which fail at each F. Returns the tests that are then listed."""

    def play(plugin, options, in_quarantine, muted=True):
        @cache
        def output(mark, listed):
            source = SUITE.replace("FAILS", str(mark == "F"))
            return run_pytest(tmp_path, source, BOTH_PLUGINS[plugin]([FLAKE] if listed else []), options)

        def push(pattern, listed, first_day):
            for number, mark in enumerate(pattern):
                done = output(mark, listed)
                conclusion = "failure" if done.returncode else "success"
                step = Step("Tests", 60, done.stdout.decode().splitlines(), conclusion)
                project.push(ago(first_day, hours=-6 * number), step)
            project.sync("--since", "30d")

        push(BEFORE, listed=False, first_day=1.8)
        if muted:
            client.post("/mute", {"key": f"test:{Test.objects.get(name=FLAKE).pk}", "action": "mute"})
        project.clock.move_to(ago(-4))
        push(in_quarantine, listed=True, first_day=-0.1)
        return [(test["id"], test["state"], test["failures"]) for test in report("flaky")["tests"]]

    return play


@pytest.mark.parametrize(
    ("plugin", "options", "muted", "failures"),
    [
        ("today", "-q", False, 6),
        ("first release", "-v", False, 6),
        ("first release", "-v -n2", True, 6),
        ("first release", "-v -n2", False, 3),
        ("first release", "-q", True, 3),
    ],
)
def test_an_unfixed_flake_stays_flaky(play, plugin, options, muted, failures):
    assert play(plugin, options, UNFIXED, muted) == [(FLAKE, "flaky", failures)]
    assert Failure.objects.count() == Job.objects.filter(tests_failed__gt=0).count() == BEFORE.count("F")


@pytest.mark.parametrize("plugin", BOTH_PLUGINS)
def test_a_fixed_one_recovers_beside_the_projects_own_xfail(play, plugin):
    assert play(plugin, "-q", FIXED) == [(FLAKE, "recovered", 3)]


@pytest.mark.parametrize(("plugin", "state"), [("today", "broken"), ("first release", "flaky")])
def test_one_that_now_always_fails_has_not_recovered(play, plugin, state):
    assert [found[:2] for found in play(plugin, "-q", "F" * 12)] == [(FLAKE, state)]


def test_the_jobs_page_lists_it_as_quarantined(play, client):
    play("today", "-q", "F")
    page = client.get(f"/jobs/{Job.objects.latest('created_at').pk}").text
    assert "quarantined" in page
    assert "the stream closed early" in page
