"""Waste says what it does not know, and each of its links opens the jobs that it counts."""

import csv
from html import unescape
from importlib import import_module

import pytest
from django.apps import apps
from django.db.models import F

from ciwatch.demo.world import Step
from dashboards.kit.scope import Scope
from dashboards.notify.digest_content import compose
from dashboards.queue.gaps import gap_days
from dashboards.queue.models import GapDay, WasteDay
from dashboards.queue.pools import Pools
from ingest.models import Job
from ingest.parsers.patterns import Pattern
from tests.support.building import ago, command, report

SETUP = Step("Install dependencies", 600)
FULL_DISK = Step("Test", 3000, ["No space left on device"], "failure")
HUNG = {"annotations": ["It has exceeded the maximum execution time"]}
COUNTING_LINK = Pattern(r'<a href="(/queue/waste/jobs[^"]*)">(?:at least )?(\d+)')


def by_kind(field):
    return {loss["kind"]: loss[field] for loss in report("waste")["kinds"]}


def gaps():
    return {each["gap"]: (each["jobs"], each["runner_s"]) for each in report("waste")["unknowns"]}


def rows_of(response):
    return list(csv.DictReader(response.content.decode("utf-8-sig").splitlines()))


def test_unread_logs_are_unknown_in_every_outlet_until_they_are_pulled(project, client, configure):
    configure("[[pools]]\nmatch = '*'\ngpus = 2\nprice = 6")
    project.push(ago(1), SETUP, FULL_DISK)
    project.rerun(project.push(ago(2), SETUP, FULL_DISK), SETUP)
    project.push(ago(3), Step("Test", 1800, conclusion="cancelled"), annotations=["The operation was canceled."])
    project.sync("--logs", "none")

    assert by_kind("runner_s") == {
        "hang": None,
        "infrastructure": None,
        "rerun": 3600,
        "superseded": 1800,
        "setup": 1200,
    }
    assert by_kind("unknown_jobs") == {"hang": 3, "infrastructure": 2, "rerun": 0, "superseded": 0, "setup": 0}
    assert gaps() == {"unread": (1, 3600), "unread-rerun": (1, 3600), "untold-stop": (1, 1800)}
    lost = report("waste")["lost"]
    assert (lost["runner_s"], lost["cost"], lost["unknown_jobs"]) == (5400, 9, 1)

    page = client.get("/queue/waste").text
    assert "at least $9.00" in page
    assert "<code>ciwatch sync --logs failed</code>" in page
    [hangs] = [row for row in rows_of(client.get("/queue/waste", {"csv": "kinds"})) if row["kind"] == "hang"]
    assert (hangs["jobs"], hangs["runner_s"], hangs["cost"], hangs["unknown_jobs"]) == ("", "", "", "3")
    (part,) = [part for part in compose(Scope.of({})).parts if part.title == "Runner-hours lost"]
    figures = {row.name: row.figure for row in part.rows}
    assert (figures["Hangs"], figures["Their cost, set-up aside"]) == ("unknown (last week 0 h)", "at least $9.00")

    command("sync", "--logs", "failed")
    assert by_kind("runner_s") == {"hang": 0, "infrastructure": 7200, "rerun": 0, "superseded": 1800, "setup": 600}
    assert gaps() == {}
    assert "at least" not in client.get("/queue/waste").text


def test_expired_logs_and_missing_steps_are_gaps(project):
    project.push(ago(1), SETUP, FULL_DISK)
    project.push(ago(1, hours=1), Step("Test", 100))
    project.push(ago(1, hours=2), Step("Test", 200))
    project.sync("--logs", "none")
    Job.objects.filter(conclusion="failure").update(log_state="expired")
    Job.objects.filter(duration_s=200).update(steps=[])

    jobs = Job.objects.annotate(category=F("failure__signature__category"))
    found = {row.gap: (row.jobs, row.seconds) for row in gap_days(list(jobs), Job.objects.all(), reruns=())}
    assert found == {"lost-log": (1, 3600), "no-steps": (1, 200)}


def test_unpriced_pools_and_assumed_gpus_make_lower_bounds(project, client, configure):
    for hours, label in enumerate(("a100", "h100", "lab"), 1):
        project.push(ago(hours=3 * hours), Step("Serve", 3600, conclusion="cancelled"), labels=(label,), **HUNG)
    project.sync()
    assert report("waste")["lost"]["cost"] is None

    configure("[[pools]]\nmatch = 'a100'\ngpus = 8\nprice = 10")
    waste = report("waste")
    assert waste["lost"] == {
        "kind": "lost",
        "jobs": 3,
        "runner_s": 3 * 3600,
        "gpu_s": 9 * 3600,
        "cost": 10,
        "unknown_jobs": 0,
        "unpriced_s": 7200,
        "gpus_assumed_s": 7200,
    }
    assert [(each["pool"], each["gpus"]) for each in waste["unknown_pools"]] == [("h100", 1), ("lab", 0)]
    assert "at least $10" in command("report", "waste")
    assert rows_of(client.get("/queue/waste", {"csv": "rows"}))[0]["unpriced_s"] == "7200.0"
    assert report("waste", "--pool", "lab")["lost"]["gpu_s"] is None

    configure("[[pools]]\nmatch = 'lab'\ngpus = 0\nprice = 0\n[[pools]]\nmatch = '*'\ngpus = 8\nprice = 10")
    assert report("waste")["unknown_pools"] == []
    assert "at least" not in client.get("/queue/waste").text


@pytest.mark.parametrize(
    ("pool", "is_assumed"),
    [("ubuntu-latest", False), ("linux-cpu-8", False), ("cpu=8,self-hosted", True), ("a100,cpu", True), ("lab", True)],
)
def test_which_pools_gpus_are_assumed(db, home, pool, is_assumed):
    assert Pools(Scope.of({})).are_gpus_assumed(pool) is is_assumed


def test_each_link_opens_exactly_what_it_counts(project, client):
    for day, step in enumerate(("Serve", "Serve", "Train"), 1):
        project.push(ago(day), SETUP, Step(step, 900, conclusion="cancelled"), name=f"shard {day}", **HUNG)
        project.push(ago(day, hours=1), SETUP, FULL_DISK, name=f"disk {step}", labels=(step,))
        project.push(ago(day, hours=2), SETUP, Step("Test", 9, ["KeyError: 1"], "failure"))
        project.push(ago(day, hours=3), Step("Test", 900, conclusion="cancelled"))
    project.rerun(project.push(ago(4), Step("Test", 9, ["KeyError: 2"], "failure")), SETUP)
    project.sync()

    for query in ({}, {"pool": "serve"}, {"since": "2d"}):
        links = [match.groups() for match in COUNTING_LINK.finditer(client.get("/queue/waste", query).text)]
        assert len(links) >= 3
        for url, count in links:
            assert client.get(unescape(url)).context["table"].total == int(count), url

    listed = client.get("/queue/waste/jobs", {"kind": "infrastructure"}).context["table"].rows
    assert sorted(job.name for job in listed) == ["disk Serve", "disk Serve", "disk Train"]
    assert "shard * · step “Serve”" in client.get("/queue/waste").text
    for query in ({"kind": "x"}, {"gap": "x"}, {"kind": "hang", "workflow_id": "x"}):
        assert client.get("/queue/waste/jobs", query).status_code == 400

    for query, total in (
        ({"sort": "name"}, 3),
        ({"q": "2"}, 1),
        ({"sort": "-created_at"}, 3),
        ({"sort": "name", "page": 2}, 3),
    ):
        found = client.get("/queue/waste/jobs", {"kind": "hang"} | query).context
        assert (found["counted"], found["table"].total, found["pruned"]) == (3, total, 0)
    by_name = client.get("/queue/waste/jobs", {"kind": "hang", "sort": "-name"}).context["table"].rows
    assert [job.name for job in by_name] == ["shard 3", "shard 2", "shard 1"]


def test_an_upgrade_adds_stored_days_up_again_and_marks_those_that_were_pruned(project, client, configure):
    project.push(ago(20), SETUP, FULL_DISK)
    project.push(ago(1), SETUP, FULL_DISK)
    project.sync()
    configure("[retention]\nruns = 10")
    command("prune")
    assert client.get("/queue/waste/jobs", {"kind": "infrastructure"}).context["pruned"] == 1

    GapDay.objects.all().delete()
    WasteDay.objects.update(job_ids=b"")
    migration = import_module("dashboards.migrations.0022_add_up_waste_again")
    migration.mark_days(apps, None)
    migration.owe_roll_ups(apps, None)
    assert gaps() == {"unrecorded": (2, 7200)}

    command("sync")
    assert gaps() == {"unrecorded": (1, 3600)}
    assert by_kind("runner_s")["infrastructure"] == 7200
    assert client.get("/queue/waste/jobs", {"kind": "infrastructure"}).context["table"].total == 1
