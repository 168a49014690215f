"""The questions that each kind of project asks, from the simulated GitHub to the page."""

import os
from datetime import timedelta
from unittest import mock

import pytest
import time_machine
from django.db import transaction
from django.test import override_settings
from django.utils.html import strip_tags

from ciwatch.demo import story
from ciwatch.demo.projects import big_shard, gpt_forge, npu_serve, parallel_nlp, rlhf_lab, zero_chat
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.stage import DAYS
from tests.support.building import NOW, command, report

pytestmark = [pytest.mark.django_db, pytest.mark.slow]


@pytest.fixture(scope="module")
def stage(django_db_setup, django_db_blocker, tmp_path_factory):
    home, told = tmp_path_factory.mktemp("demo"), story.tell(NOW)
    (home / "ciwatch.toml").write_text(story.SETTINGS)
    with (
        time_machine.travel(NOW),
        override_settings(CIWATCH_HOME=home),
        SimulatedGitHub(told.world) as github,
        mock.patch.dict(os.environ, GITHUB_API_URL=github.url),
        django_db_blocker.unblock(),
        transaction.atomic(),
    ):
        command("sync", "simulated/*", "--since", f"{DAYS}d")
        yield told
        transaction.set_rollback(True)


@pytest.fixture
def text(client):
    def text(path, **query):
        page = client.get(path, query)
        assert page.status_code == 200
        return " ".join(strip_tags(page.text).split())

    return text


def remote(stage, name):
    return next(each for each in stage.world.repositories if each.full_name == f"simulated/{name}")


def run_on(stage, name, day, event):
    return next(
        run
        for run in remote(stage, name).runs.values()
        if stage.day_of(run.created) == day and run.event == event and run.attempts[0]
    )


def nightly(name):
    return report("nightly", "--workflow", name, "--since", "61d")["nightlies"][0]


def test_comment_triggered_benchmarks(stage, text, tmp_path):
    answered, waiting = (run_on(stage, "rlhf-lab", day, "issue_comment").pull for day in (52, rlhf_lab.UNANSWERED_DAY))
    page = f"/repos/simulated/rlhf-lab/pull/{waiting.number}"
    # Which pull request and commit ran? Did results arrive?
    assert f"Submitted, no results yet. Green only means that this run handed {waiting.head[:7]}" in text(page)
    assert f"submitted at {answered.head[:7]}. Read the result comment" in text(
        f"/repos/simulated/rlhf-lab/pull/{answered.number}"
    )
    # Did the reward move against main?
    history = "".join(f"{NOW - timedelta(days=day):%F},{1.5 + day % 3 / 100}\n" for day in range(2, 12))
    (tmp_path / "ppo.csv").write_text(f"date,reward_mean\n{history}")
    command("upload", tmp_path / "ppo.csv", "--repo", "simulated/rlhf-lab")
    (tmp_path / "ppo.csv").write_text("reward_mean\n1.2\n")
    command("upload", tmp_path / "ppo.csv", "--repo", "simulated/rlhf-lab", "--pr", waiting.number)
    assert "Results arrived" in text(page)
    assert "ppo reward_mean1.511.2−20.5%" in text(page)
    assert "✕regression" in text(page)


def test_a_shell_harness_with_baselines(stage, text, client):
    # My pull request, or the new wheel?
    mine = run_on(stage, "parallel-nlp", 58, "pull_request")
    page = text(f"/repos/simulated/parallel-nlp/pull/{mine.pull.number}")
    assert "New here IPS diff check failed" in page
    assert "gpt_DP4" in page
    series = report("benchmarks")["series"][0]
    assert series["changes"][0]["run_id"] == run_on(stage, "parallel-nlp", parallel_nlp.SLOWER_DAY, "schedule").id
    assert "Same commit; paddle commit" in text(f"/benchmarks/{series['id']}")
    # Which cases pass only on retry, or are blacklisted?
    assert [(t["id"], t["evidence"]) for t in report("flaky", "--repo", "simulated/parallel-nlp")["tests"]] == [
        (parallel_nlp.RETRIED, "retry")
    ]
    assert f"Blacklisted, and not run: {parallel_nlp.BLACKLISTED}" in text(f"/jobs/{mine.attempts[0][0].id}")
    # When did baselines change?
    baseline = client.get(f"/benchmarks/{series['id']}").context["chart"].traces[2]
    assert baseline["x"][baseline["y"].index(912)].startswith(f"{stage.time(parallel_nlp.NEW_BASELINE_DAY):%F}")
    # How long is the A100 queue? And a bypassed run is not green.
    waits = [job.wait_s for job in remote(stage, "parallel-nlp").jobs.values() if job.started < NOW]
    assert client.get("/queue/pool?pool=A100&since=60d").context["pool"].wait_max_s == int(max(waits))
    assert "untested Its log says “Changed Not CI case, Skips”" in text(
        f"/runs/{run_on(stage, 'parallel-nlp', 54, 'pull_request').id}"
    )


def test_a_nightly_that_skips_when_its_gpus_are_busy(stage, text):
    found = nightly("Build on Schedule")
    # When did tests last really run? An untested night ends no streak.
    assert (found["verdict"], found["days_since_tests"]) == ("untested", 3)
    assert "Tests last ran14 Jun" in text(f"/nightly/{found['workflow_id']}")
    assert [night["verdict"] for night in found["nights"][43:49]] == [
        "failed",
        "failed",
        "untested",
        "failed",
        "failed",
        "passed",
    ]
    assert [found["nights"][day]["verdict"] for day in (big_shard.MISSED_DAY, big_shard.HUNG_DAYS[0])] == [
        "missed",
        "hung",
    ]
    # Which runner's GPUs stay busy?
    assert "green without testing 4 times" in text("/queue/runner", name="h800-b")
    assert "green without testing" not in text("/queue/runner", name="h800-a")
    # Which tests push towards 90 minutes?
    slow = report("slow", "--repo", "simulated/big-shard")
    assert (slow["tests"][0]["id"].endswith("::test_llama"), slow["jobs"][0]["limit_s"]) == (True, 5400)
    assert "1 h 30 min" in text("/flaky/slow", repo="simulated/big-shard")
    # Is a failure new? Its cause is the worker's error, not the wrapper's.
    (oom,) = report("failures", "--category", "oom")["groups"]
    assert (oom["new"], oom["first_seen"]) == (False, f"{stage.time(big_shard.FAILED_DAYS[0]):%F}")


def test_a_shuffled_suite_broken_by_a_release(stage, text):
    found = nightly("nv-chat")
    page = text(f"/nightly/{found['workflow_id']}")
    # Which packages changed?
    assert "Same commit; transformers 4.45.2 → 4.46.0, which appears in the traceback" in page
    assert ([each["name"] for each in found["changes"]["packages"]], found["changes"]["commits"]) == (
        ["transformers", "regex", "botocore"],
        [],
    )
    # Which variant failed first? Its victims are not flaky.
    tonight = remote(stage, "zero-chat").runs[found["nights"][-1]["run_id"]].attempts[0][0].steps[-1].lines
    assert next(line.split()[0] for line in tonight if "FAILED" in line) in page.partition("Why it is red")[2][:99]
    flaky = {
        test["id"]
        for test in report("flaky", "--since", "60d", "--repo", "simulated/zero-chat")["tests"]
        if test["state"] in ("flaky", "recovered")
    }
    assert flaky == {zero_chat.OVERLAP, zero_chat.GROUP}
    # Did sibling workflows break too? Does one node keep failing?
    assert "The errors of its first night also broke nv-inference" in page
    assert [each["name"] for each in report("runners")["runners"] if each["suspect"]] == ["v100-2"]
    assert "Suspect:" in text("/queue/runner", name="v100-2")


def test_tests_that_pass_before_a_step_that_never_exits(stage, text):
    hung, unbuilt = (run_on(stage, "gpt-forge", day, "pull_request") for day in (54, 57))
    # Did tests run, and on which commit?
    assert "Its 30 tests passed, and then it hung in “Generate report”" in text(f"/runs/{hung.id}")
    assert f"{remote(stage, 'gpt-forge').tip(NOW)} (not the commit that GitHub reports" in text(
        f"/jobs/{hung.attempts[0][0].id}"
    )
    # Set-up failure, or test failure?
    assert "✕build? in the step “Build the image”" in text(f"/jobs/{unbuilt.attempts[0][0].id}")
    # How many runner-hours does the stuck step cost?
    worst = report("waste", "--repo", "simulated/gpt-forge")["offenders"][0]
    assert (worst["step"], worst["runner_s"]) == (
        "Generate report",
        pytest.approx(worst["jobs"] * gpt_forge.LIMIT_S, rel=0.04),
    )
    assert "step “Generate report”" in text("/queue/waste")


def test_jobs_that_need_each_other_on_a_pool_of_slots(stage, text):
    repo = ("--repo", "simulated/npu-serve")
    commits = {commit.title: commit.sha for commit in remote(stage, "npu-serve").commits}
    # Is the default branch green?
    (broken,) = report("branch", *repo)["breaks"]
    assert (broken["job"], broken["first_red_sha"]) == ("api-reference", commits["Move the rotary kernels"])
    # What became slower, and at which commit?
    (package,) = report("workflows", "--workflow", "Package", *repo)["workflows"]
    slower = {(each["step"], each["after_sha"]) for each in package["slowdowns"]}
    assert ("Compile the kernels", commits["Build kernels for a second chip"]) in slower
    # Why does a pull request wait so long, and what would help?
    assert report("advice", *repo)["workflows"][0]["advice"] == "Split “multicard” in two"
    assert "skipped most work" in text("/pulls/turnaround", repo="simulated/npu-serve")
    slots = {pool: fleet["slots"] for fleet in report("queue", *repo)["fleets"] for pool in fleet["pools"]}
    assert slots["linux-npu-910b"] == npu_serve.SLOTS


def test_the_home_page_holds_exactly_what_is_open(stage):
    found = sorted(finding["kind"] for finding in report("findings")["findings"])
    assert found == sorted(incident.kind for incident in stage.incidents if not incident.ended)
