from datetime import timedelta

import pytest

from ciwatch.demo.world import Step
from dashboards.config import WORKFLOWS
from dashboards.roles import analysis
from dashboards.roles.models import InferredRole
from dashboards.roles.rules import Sample, SeenJob, cast
from ingest import settings_file
from ingest.errors import UserError
from ingest.models import Workflow
from tests.support.building import NOW, command, midnight, report, suite
from tests.support.rows import rows_loaded

SETUP = ["Set up job", "Run actions/checkout@v4", "Complete job"]


def job(name="main", steps=(), seconds=300, **more):
    return SeenJob(name, steps=[*SETUP, *steps] if steps else (), seconds=seconds, **more)


@pytest.mark.parametrize(
    ("sample", "role"),
    [
        # What it runs outweighs what it is called.
        (Sample("Publish docs", has_test_results=True), "tests"),
        (Sample("Publish docs", has_measurements=True), "tests"),
        (Sample("Docker build", jobs=[job(steps=["Build image", "Run pytest"])]), "tests"),
        (Sample("Release wheels", jobs=[job(pool="h100", on_accelerator=True)]), "tests"),
        (Sample("Publish", jobs=[job("build image"), job("UnitTests", conclusion="skipped")]), "tests"),
        (Sample("Nightly", jobs=[job(seconds=3600, is_self_hosted=True)]), "tests"),
        (Sample("每日测试"), "tests"),
        (Sample("Nightly", jobs=[job(steps=["Run actions/stale@v9"])]), "housekeeping"),
        (Sample("Nightly", jobs=[job(steps=["Log in to the registry", "Build and push latest"])]), "housekeeping"),
        (Sample("Weekly", jobs=[job("linkcheck")]), "housekeeping"),
        (Sample("Weekly", jobs=[job(seconds=8)] * 3), "housekeeping"),
        (Sample("Thanks", events=frozenset({"issues"})), "housekeeping"),
        (Sample("Push on main", events=frozenset({"dynamic"})), "housekeeping"),
        (Sample("Image Build and Push", jobs=[job(seconds=3600, is_self_hosted=True)]), "housekeeping"),
        (Sample("Test links", jobs=[job(steps=["Check links"])]), "housekeeping"),
        (Sample("Publish to TestPyPI"), "housekeeping"),
        # Where it cannot be told, it is not demoted.
        (Sample("Nightly"), "unknown"),
        (Sample("Nightly", jobs=[job("linux", steps=["Build image", "Run ./ci.sh"])]), "unknown"),
        (Sample("Nightly", jobs=[job(steps=["Build image"]), job("linux", conclusion="skipped")]), "unknown"),
        (Sample("Nightly", jobs=[job(seconds=8, conclusion="failure")] * 9), "unknown"),
        (Sample("Nightly", jobs=[job(seconds=8, skipped_a_step=True)] * 9), "unknown"),
        (Sample("Nightly", jobs=[job(seconds=8)] * 9 + [job("linux", conclusion="cancelled")]), "unknown"),
        (Sample("On request", events=frozenset({"issue_comment"})), "unknown"),
        (Sample("Release mode"), "unknown"),
        (Sample("Image classification"), "unknown"),
        (Sample("KV cache robots"), "unknown"),
    ],
)
def test_a_role_follows_from_what_runs_and_where(sample, role):
    assert cast(sample).role == role


def on_gpu(name="main", *steps, seconds=60, **more):
    return job(name, steps, seconds, pool="h100", on_accelerator=True, is_self_hosted=True, **more)


PRUNE = on_gpu("prune", "docker system prune")


@pytest.mark.parametrize(
    ("workflow", "jobs"),
    [
        ("Cleanup docker cache", [PRUNE, on_gpu("prune", "docker system prune", conclusion="failure")]),
        ("Cleanup docker cache", [PRUNE, PRUNE, on_gpu("prune", "docker system prune", seconds=1500)]),
        ("Cleanup docker cache", [PRUNE, job("notify-on-failure", conclusion="skipped", seconds=None)]),
        ("Nightly", [on_gpu("free-disk (gpu-3)", "Run df -h", "Run sudo rm -rf /tmp/*", "Clear HF cache")]),
        ("GPU runner maintenance", [on_gpu("main", "Kill stale GPU processes", "Run nvidia-smi")]),
        ("Pre-pull images", [on_gpu("h100", "Log in to the registry", "Run docker pull ghcr.io/acme/ci:latest")]),
        ("Clean up disks", [on_gpu("cleanup", "Run ./scripts/cleanup.sh")]),
        ("Clean up disks", [on_gpu("cleanup")]),  # its steps are not known
    ],
)
def test_plain_upkeep_of_a_gpu_machine_is_housekeeping(workflow, jobs):
    assert cast(Sample(workflow, jobs=jobs)).role == "housekeeping"


@pytest.mark.parametrize(
    "sample",
    [
        Sample("Cleanup docker cache", jobs=[PRUNE], has_test_results=True),
        Sample("Cleanup docker cache", jobs=[PRUNE], has_measurements=True),
        Sample("Cleanup docker cache", jobs=[PRUNE, on_gpu("llama")]),
        Sample("Cleanup docker cache", jobs=[PRUNE, job("llama", conclusion="skipped", seconds=None)]),
        Sample("Cleanup docker cache", jobs=[on_gpu("prune", "docker system prune", "Run ./check.py")]),
        Sample("Cleanup docker cache", jobs=[on_gpu("prune", "docker system prune", "Prefix cache hits")]),
        Sample("Cleanup docker cache", jobs=[on_gpu("prune", "docker system prune", seconds=3600)]),
        Sample("Cleanup docker cache", jobs=[on_gpu("prune", "docker system prune", conclusion="failure")]),
        Sample("Cleanup docker cache", jobs=[on_gpu("llama")]),
        Sample("Nightly tests", jobs=[PRUNE]),
        Sample("Nightly", jobs=[on_gpu("llama", "Run docker pull acme/ci:latest")]),  # a script's first line
        Sample("Nightly", jobs=[on_gpu("prune", "Pull image and run llama")]),
        Sample("Prune", jobs=[on_gpu("prune", "Prune model")]),
        Sample("KV cache cleanup", jobs=[on_gpu("cleanup", "Free KV cache")]),
        Sample("pull", jobs=[on_gpu("pull")]),
    ],
)
def test_what_may_test_on_a_gpu_is_never_taken_for_upkeep(sample):
    assert cast(sample).role == "tests"


def test_a_wrong_importance_names_the_right_ones():
    with pytest.raises(UserError, match=r"workflows\[1\].importance: .*'critical', 'tests'"):
        settings_file.parse(b"[[workflows]]\nmatch = 'x'\nimportance = 'high'")

    (entry,) = settings_file.parse(b"[[workflows]]\nmatch = 'x'\nimportance = ' Critical'")[WORKFLOWS.name]
    assert entry.importance == "critical"


def test_a_pasted_name_is_understood_and_an_empty_one_refused():
    entry = "[[workflows]]\nimportance = 'ignored'\nmatch = '{}'"
    (pasted,) = settings_file.parse(entry.format("Link\xa0check ").encode())[WORKFLOWS.name]
    assert pasted.match == ("Link check",)

    with pytest.raises(UserError, match="give a workflow's name"):
        settings_file.parse(entry.format("").encode())


def hosted_night(project, workflow, days_ago, step):
    at = midnight(days_ago)
    hosted = project.job(at, step, name="main", labels=("ubuntu-latest",), runner="GitHub Actions 1")
    project.remote.run(workflow, "schedule", at, [hosted])


def test_today_the_digest_and_alerts_follow_roles_and_settings(project, slack, client, configure):
    chore = project.remote.workflow("Weekday", "0 0 * * *")

    def night(days_ago, has_dead_link):
        hosted_night(project, project.nightly, days_ago, suite({"test_a": "ValueError: no mesh"}))
        conclusion = "failure" if has_dead_link else "success"
        hosted_night(project, chore, days_ago, Step("Check links", 200, conclusion=conclusion))

    def listed():
        return [finding["title"].split()[0] for finding in report("findings")["findings"]]

    for days_ago in (4, 3, 2, 1, 0):
        night(days_ago, has_dead_link=days_ago == 0)
    project.sync()

    rows = report("nightly")["nightlies"]
    assert [(row["workflow"], row["role"]) for row in rows] == [("Nightly", "tests"), ("Weekday", "housekeeping")]
    assert "Check links" in rows[1]["role_reason"]
    assert listed() == ["Nightly", "Weekday"]
    assert "Nights that really passed: 0%" in command("digest", "--dry-run")
    assert "Weekday" not in "".join(slack.texts)

    for day in (1, 2, 3):
        assert len(slack.texts) == 1
        night(-day, has_dead_link=True)
        project.sync(at=NOW + timedelta(days=day))
    assert "Weekday" in slack.texts[1]

    configure(f"""
        [[workflows]]
        match = "nightly"
        repositories = "other/*"
        importance = "ignored"
        [[workflows]]
        match = "{chore.path.rpartition("/")[2]}"
        importance = "critical"
    """)
    project.poll()
    assert listed() == ["Weekday", "Nightly"]

    configure("[[workflows]]\nmatch = 'night*'\nimportance = 'ignored'")
    project.poll()
    assert listed() == ["Weekday"]
    assert "no mesh" not in client.get("/").text
    assert "Nightly (" not in command("digest", "--dry-run")

    # As after an upgrade.
    InferredRole.objects.all().delete()
    project.poll()
    assert InferredRole.objects.get(pk=chore.id).role == "housekeeping"


def test_a_longer_history_costs_no_more(project, monkeypatch):
    monkeypatch.setattr(analysis, "MAX_RUNS", 3)
    costs = []
    for days in (range(4), range(4, 12)):
        for days_ago in days:
            project.night(days_ago)
        project.sync("--logs", "none", "--since", f"{days.stop}d")
        workflow = Workflow.objects.get(pk=project.nightly.id)
        with rows_loaded() as rows:
            analysis._sample(workflow)
        costs.append(len(rows))

    assert costs[0] == costs[1] > 0
