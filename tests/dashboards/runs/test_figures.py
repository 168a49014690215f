"""A figure opens exactly what it counts."""

from datetime import UTC, datetime, timedelta

from lxml import html

from ciwatch.demo.world import Step
from dashboards.runs import job_list
from ingest.models import Failure, Test
from tests.support.building import Project, ago, command, suite
from tests.support.figures import Walk, words_of
from tests.support.pages import fill

SETTINGS = """
time_zone = "Asia/Kathmandu"

[[pools]]
match = ["a100-*"]
name = "A100"
gpu = true

[[nodes]]
pattern = '^(node-\\d+)-pod-'
"""
SETUP = Step("Install dependencies", 600)
FULL_DISK = Step("Test", 3000, ["No space left on device"], "failure")
BROKEN = suite({"test_a": "KeyError"})

KINDS = {
    "queue > jobs: Jobs",
    "queue > jobs: Worst",
    "queue > jobs: Abandoned",
    "queue > jobs: p90 wait for each day",
    "queue > jobs: Mean wait by weekday and hour",
    "pool > jobs: Jobs",
    "pool > jobs: worst N h",
    "pool > jobs: Abandoned",
    "pool > jobs: Wait for each day",
    "pool > jobs: Mean wait by weekday and hour",
    "runner > jobs: Jobs",
    "runner > jobs: N jobs",
    "waste > waste-jobs: in N jobs",
    "waste > waste-jobs: Jobs",
    "waste > waste-jobs: Where",
    "failures > jobs: Failed jobs for each day",
    "failure > jobs: Failed jobs for each day",
    "test > jobs: N jobs",
    "turnaround > turnaround: Count",
    "turnaround > turnaround: Pushes",
    "reruns > reruns: Attempts",
    "reruns > reruns: Then passed",
    "problems > problems: Open N",
}


def add_awkward_jobs(project):
    """Each is counted by some figure, and not by another that looks much the same."""
    east = {"labels": ("a100-east",), "runner": "box"}
    west = {"labels": ("a100-west",), "runner": "box"}

    project.push(ago(6), wait_s=7200, **east)  # the worst wait is the oldest
    project.push(ago(2), wait_s=90, labels=("a100-east",), runner="")
    project.push(ago(2), Step("Test", 900, conclusion="cancelled"), **west)
    project.push(ago(2, hours=1), SETUP, BROKEN, BROKEN, **west)  # one test fails twice in one job
    project.pull(ago(2, hours=2), SETUP, FULL_DISK, **east)
    project.push(ago(2, hours=3), SETUP, Step("Test", 9, conclusion="failure"), log=404, **east)
    for seconds in (-1, 0):  # around a UTC midnight, which is a quarter to six there
        project.push(ago(1, hours=12) + timedelta(seconds=seconds), SETUP, FULL_DISK, **west)
    project.push(ago(1, hours=11, minutes=40), SETUP, **west)

    # The second attempt has copies of a pass and of a failure, and of a job that never started.
    at = ago(3)
    shards = [
        project.job(at, SETUP, step, name=f"shard {n}", **east) for n, step in enumerate((suite(), BROKEN, BROKEN))
    ]
    unstarted = project.job(at, name="unstarted", labels=("a100-east",), runner="")
    run = project.remote.run(project.ci, "pull_request", at, [*shards, unstarted], project.remote.pull(at, "Shards"))
    project.rerun(run, SETUP, suite(), name="shard 2", **west)

    # A machine's page leaves out its jobs in a pool that was made up for one run. A node's page has them.
    for runner in ("box", "node-1-pod-x"):
        run = project.push(ago(1), FULL_DISK, runner=runner)
        run.attempts[0][0].labels = (f"runs-on={run.id}/cpu=2",)
    for n in range(3):
        project.push(ago(n + 1), FULL_DISK, labels=("a100-west",), runner=f"node-1-pod-{n}")


def subtitle(page):
    return words_of(html.fromstring(page.text).xpath("//h1/following-sibling::p")[0])


def test_every_figure_opens_what_it_counts(project, github, clock, client, configure, monkeypatch):
    configure(SETTINGS)
    monkeypatch.setattr(job_list, "MAX_BROWSED", 2, raising=False)
    other = Project(github, clock, "acme/other")
    add_awkward_jobs(other)
    other.sync()
    project.push(ago(2), SETUP, FULL_DISK, labels=("a100-east",), runner="box")
    fill(project, "one")

    walk = Walk(client, each_shape=3, points=5)
    walk.everywhere()
    walk.pages |= {"/failures?workflow=CI", "/queue/waste?pool=A100"}  # only forms lead to some filters
    walk.again(since=f"{ago(2):%Y-%m-%d}", until=f"{ago(1):%Y-%m-%d}", repo="acme/other")

    assert walk.mismatches == []
    assert KINDS - walk.kinds.keys() == set()
    assert {"/queue/runner?name=box", "/queue/runner?name=node-1", "/queue/pool?pool=A100"} <= walk.pages


def test_the_hours_of_the_week_hold_on_the_day_that_the_clocks_change(project, client, configure):
    configure('time_zone = "America/Los_Angeles"')
    for hour in (9, 10):  # one and three o'clock there
        project.push(datetime(2026, 3, 8, hour, 20, tzinfo=UTC))
    project.sync("--since", "120d", "--logs", "none")

    walk = Walk(client)
    walk.pages.add("/queue")
    walk.again(since="all")
    assert walk.kinds["queue > jobs: Mean wait by weekday and hour"] == 2
    assert walk.mismatches == []


def test_a_list_says_what_it_holds(project, client, monkeypatch):
    for day in (1, 2, 3):
        project.push(ago(day), BROKEN, BROKEN)
    project.sync()
    signature_id = Failure.objects.first().signature_id
    test_id = Test.objects.get(name__endswith="test_a").pk

    def said(**query):
        return subtitle(client.get("/jobs", query)).removesuffix(". Copied and skipped jobs are left out.")

    assert said(state="picked-up", pool="gpu,self-hosted", since="2026-06-15", weekday=2, hour=12) == (
        "1 job that a runner picked up, in the pool gpu,self-hosted, created from 15 Jun to 17 Jun (UTC), "
        "on Tuesdays, in the hour from 12:00 (UTC)"
    )
    assert said(state="failed", signature=signature_id, branch="default", day="2026-06-16") == (
        "1 job that failed, caused by “KeyError in tests/test_x.py::test_a”, on the default branch, "
        "created on 16 Jun (UTC)"
    )
    assert said(test=test_id, runner="runner-1", since="2026-06-17") == (
        "3 jobs on runner-1, in which tests/test_x.py::test_a failed, in all stored history"
    )
    monkeypatch.setattr(job_list, "MAX_BROWSED", 2)
    assert said(since="all", q="tes") == "2 jobs or more created up to 17 Jun (UTC), with “tes” in the name"

    for query in ({"weekday": 8}, {"hour": 24}, {"test": "x"}, {"day": "x"}):
        assert client.get("/jobs", query).status_code == 400


def test_a_public_reader_is_not_told_of_a_private_error_or_test(project, github, clock, client, settings):
    hidden = Project(github, clock, "acme/hidden", private=True)
    hidden.push(ago(1), suite({"test_a": "SecretError"}))
    hidden.sync()
    project.sync()
    query = {"signature": Failure.objects.get().signature_id}
    assert "SecretError" in client.get("/jobs", query).text

    settings.LOGIN_REQUIRED = settings.PUBLIC_READING = True
    assert "an error that no stored job has" in subtitle(client.get("/jobs", query))
    assert client.get("/jobs", {"test": Test.objects.first().pk}).status_code == 404


def test_a_list_that_pruning_has_shortened_says_so(project, client, configure):
    for day in (20, 1):
        project.pull(ago(day))
    project.sync()
    paths = ("/jobs?state=picked-up", "/pulls/turnaround?state=passed")
    assert not any("pruned" in client.get(path).text for path in paths)

    configure("[retention]\nruns = 10")
    command("prune")
    for path in paths:
        assert "Runs from before 7 Jun were pruned" in client.get(path).text
        assert "pruned" not in client.get(f"{path}&since=7d").text
