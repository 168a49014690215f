from datetime import timedelta

import pytest

from ciwatch.demo.world import Step
from dashboards.findings.models import Problem
from tests.support.building import NOW, Project, ago, report, suite


def test_waits_abandoned_jobs_and_the_jobs_behind_them(project, client):
    for day, wait in enumerate((10, 20, 3000), 1):
        project.push(ago(day), wait_s=wait, labels=("Self-Hosted", "A100"))
    project.push(ago(4), wait_s=90, runner="", labels=("a100", "self-hosted"))
    project.push(ago(5), wait_s=9000, labels=("ubuntu-latest",), runner="GitHub Actions 3")
    project.sync()
    gpu, hosted = report("queue")["pools"]
    expected = {
        "pool": "a100,self-hosted",
        "gpu": True,
        "jobs": 3,
        "wait_p50_s": 20,
        "wait_max_s": 3000,
        "abandoned": 1,
    }
    assert {name: gpu[name] for name in expected} == expected
    assert not hosted["gpu"]
    assert client.get("/jobs", {"pool": gpu["pool"], "state": "abandoned"}).context["table"].total == 1
    assert client.get("/api/v1/queue").json() == report("queue")


def test_merging_pools_and_moving_the_time_zone_need_no_rebuild(project, configure, client):
    for day, cuda in enumerate(("cu117", "cu121"), 1):
        project.push(ago(day), labels=(cuda, "v100"))
    project.sync()
    configure("time_zone = 'Asia/Shanghai'\n[[pools]]\nmatch = '*v100*'\nname = 'V100'")
    assert [(pool["pool"], pool["jobs"]) for pool in report("queue")["pools"]] == [("V100", 2)]
    heat = client.get("/queue").context["heat_map"].traces[0]
    assert [(day, hour) for day in range(7) for hour in range(24) if heat["z"][day][hour]] == [(0, 20), (1, 20)]
    assert client.get(heat["customdata"][0][20]).context["table"].total == 1


def test_pools_that_share_a_machine_are_one_fleet_across_repositories(project, github, clock):
    other = Project(github, clock, "acme/other")
    for day in range(1, 4):
        project.push(ago(day), labels=("a",), runner="shared")
        other.push(ago(day, hours=1), labels=("b",), runner="shared")
        project.push(ago(day, hours=2), labels=("c",), runner=f"one-job-{day}")
    project.sync()
    other.sync()
    assert [(fleet["runners"], fleet["pools"]) for fleet in report("queue")["fleets"]] == [(["shared"], ["a", "b"])]


def test_each_wasted_hour_is_counted_once_and_priced(project, configure):
    configure("[[pools]]\nmatch = '*gpu*'\ngpus = 8\nprice = 10")
    setup = Step("Install dependencies", 600)
    project.push(
        ago(1),
        setup,
        Step("Serve", 7200, conclusion="cancelled"),
        annotations=["It has exceeded the maximum execution time"],
    )
    project.rerun(project.push(ago(2), setup, Step("Test", 3000, ["No space left on device"], "failure")), setup)
    project.push(ago(3), Step("Test", 1800, conclusion="cancelled"))
    project.sync()
    waste = report("waste")
    lost = {each["kind"]: each["runner_s"] for each in waste["kinds"]}
    assert lost == {"hang": 7200, "infrastructure": 3600, "rerun": 0, "superseded": 1800, "setup": 600}
    worst = waste["offenders"][0]
    assert (worst["step"], worst["gpu_s"], worst["cost"]) == ("Serve", 8 * 7200, pytest.approx(20))


def test_a_pool_where_nothing_starts_is_a_finding_until_something_does(project, client):
    project.remote.runners = [{"name": "gpu-1", "status": "offline", "busy": False}]
    project.push(ago(1), runner="gpu-1")
    project.push(ago(hours=2), wait_s=3 * 3600)
    project.sync()
    (finding,) = report("findings")["findings"]
    assert (finding["title"], finding["details"][1]) == ("Nothing is starting in gpu,self-hosted", "Offline: gpu-1.")
    assert "the oldest for 2 h" in client.get("/queue/now").text
    project.sync(at=NOW + timedelta(hours=2))
    assert report("findings")["findings"] == []


def test_a_suspect_machines_failures_are_kept_out_of_the_flake_figures(project):
    for hour in range(1, 25):
        run = project.push(
            ago(hours=3 * hour), suite({"test_b": "ValueError: garbage"} if hour % 2 else None), runner=f"m{hour % 2}"
        )
        if hour % 2:
            project.rerun(run, suite(), runner="m2")
    project.sync()
    assert {each["name"]: each["suspect"] for each in report("runners")["runners"]} == {
        "m1": True,
        "m0": False,
        "m2": False,
    }
    assert report("flaky")["tests"] == []


def test_an_authors_error_is_not_given_as_a_suspect_machines(project):
    for hour in range(1, 25):
        failing = {"test_b": f"{'ABCDEFGHIJKLMNOPQRSTUVWXYZ'[hour]}Error: only here"} if hour % 2 else None
        run = project.push(ago(hours=3 * hour), suite(failing), runner=f"m{hour % 2}")
        if failing:
            project.rerun(run, suite(), runner="m2")
    project.sync()
    assert not Problem.objects.get(kind="runner", is_open=True).diagnosis.error
