import json
import subprocess
import sys
from datetime import timedelta

import pytest
from django.utils.html import strip_tags

from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Step
from dashboards.paths.balance import balanced
from tests.support.building import ago, report

MINUTES = {"a": 40, "b": 25, "c": 20, "d": 10, "e": 5}
CASES = [Case(f"test_it.py::test_{name}", 60 * minutes) for name, minutes in MINUTES.items()]
HOSTED = {"labels": ("ubuntu-latest",), "runner": "GitHub Actions 1"}


def add_runs(project, first, second, days=range(6, 0, -1), **options):
    """Each is a job's name and its steps. The second needs the first."""
    for day in days:
        one = project.job(ago(day), *first[1:], name=first[0], **HOSTED)
        other = project.job(one.completed, *second[1:], name=second[0], **(options or HOSTED))
        run = project.remote.run(project.ci, "push", ago(day), [one, other])
    return run


def advice():
    (found,) = report("advice")["workflows"]
    return found


def text(client, path, **query):
    return " ".join(strip_tags(client.get(path, query).text).split())


def test_from_a_slow_workflow_to_the_split_that_pytest_split_makes(project, client, tmp_path):
    run = add_runs(project, ("lint", Step("Lint", 1200)), ("<b>e2e</b>", Step("Install", 295), pytest_step(CASES)))
    project.sync()

    split, sooner = advice()["suggestions"]
    assert (split["action"], sooner["action"]) == (
        "Split “<b>e2e</b>” in two",
        "Start “<b>e2e</b>” without waiting for “lint”",
    )
    minutes = [split["before_p50_s"] / 60, split["after_p50_s"] / 60, sooner["after_p50_s"] / 60]
    assert minutes == pytest.approx([125, 75, 55], abs=2)

    page = client.get(f"/workflows/{project.ci.id}").text
    assert "More hardware alone would not help" in page and "See a balanced split" in page and "<b>e2e</b>" not in page
    assert "lint waited 5 s, and ran 20 min" in text(client, f"/runs/{run.id}")
    assert "In 3 parts, the longest takes 4" in text(
        client, f"/workflows/{project.ci.id}/split", job="<b>e2e</b>", parts=3
    )

    durations = client.get(f"/api/v1/workflows/{project.ci.id}/test-durations", {"job": "<b>e2e</b>"}).content
    (tmp_path / "durations.json").write_bytes(durations)
    (tmp_path / "test_it.py").write_text("".join(f"def test_{name}(): pass\n" for name in MINUTES))
    options = "-p pytest_split.plugin --splits 2 --group 1 --splitting-algorithm least_duration --collect-only -q"
    chosen = subprocess.run(
        [sys.executable, "-m", "pytest", *options.split(), "--durations-path", "durations.json"],
        cwd=tmp_path,
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    first_part = balanced(json.loads(durations), 2)[0]
    assert [line for line in chosen.stdout.splitlines() if "::" in line] == sorted(first_part.tests)
    assert first_part.seconds == pytest.approx(50 * 60, rel=0.04)


def test_a_build_is_neither_split_nor_done_without(project, client):
    add_runs(project, ("build", Step("Compile", 5400)), ("test", Step("Run tests", 200)))
    project.sync("--logs", "none")

    assert advice()["suggestions"] == []
    assert "“build” holds runs up most. It is not known to run tests" in advice()["advice"]
    assert "No durations are known" in text(client, f"/workflows/{project.ci.id}/split", job="test")
    assert client.get(f"/api/v1/workflows/{project.ci.id}/test-durations", {"job": "test"}).status_code == 400
    assert client.get(f"/workflows/{project.ci.id}/split", {"job": "test", "parts": 999}).status_code == 400


def test_the_fleets_one_machine_cannot_run_both_halves(project):
    add_runs(project, ("setup", Step("Choose", 10)), ("test", Step("Run tests", 6000)), runner="gpu-1")
    project.sync("--logs", "none")
    assert advice()["advice"].startswith("Splitting “test” would not be worth it")


def test_advice_that_was_followed_is_not_given_again(project, client):
    add_runs(project, ("setup", Step("Choose", 10)), ("test", Step("Run tests", 6000)), days=range(12, 5, -1))
    project.sync("--logs", "none")
    assert advice()["advice"] == "Split “test” in two"

    for hour in range(3):
        at = ago(hours=9 - hour)
        halves = [project.job(at, Step("Run tests", 3000), name=f"test ({n}/2)", **HOSTED) for n in (1, 2)]
        project.remote.run(project.ci, "push", at, halves)
    project.sync("--logs", "none", at=ago() + timedelta(minutes=1))
    assert report("advice")["workflows"] == []
    assert "There are too few" in text(client, f"/workflows/{project.ci.id}")


def test_a_shared_fixture_is_repeated_by_each_part(project, client):
    step = pytest_step([Case(f"test_it.py::test_{number}", 60) for number in range(30)])
    step.lines.insert(-1, "1800.00s setup    test_it.py::test_0")
    step.seconds += 1800
    add_runs(project, ("setup", Step("Choose", 10)), ("test", step), days=range(5, 0, -1))
    project.sync()

    assert advice()["after_p50_s"] / 60 == pytest.approx(45, abs=2)
    assert "30 min of shared fixtures" in text(client, f"/workflows/{project.ci.id}/split", job="test")


def test_steps_that_prepare_tests_are_not_divided_and_an_image_is_waited_for(project):
    makes_image = ("cpu-tests", Step("Run tests", 900), Step("Push image", 60))
    add_runs(project, makes_image, ("e2e", Step("Start test server", 2400), Step("pytest", 200)))
    project.sync("--logs", "none")
    assert [each["action"] for each in advice()["suggestions"]] == ["Split “cpu-tests” in two"]


def test_the_advice_is_for_the_machines_that_belong_now(project):
    for day in range(12, 0, -1):
        runner = f"gpu-{day % 2 if day <= 6 else 0}"
        project.push(ago(day), Step("Run tests", 6000), runner=runner)
    project.sync("--logs", "none")
    assert advice()["advice"] == "Split “test” in two"
    assert advice()["after_p50_s"] == pytest.approx(3300, abs=30)


def test_a_split_that_needs_a_slot_never_seen_says_so_first(project):
    for day in range(22, 0, -1):
        project.push(ago(day), Step("Run tests", 6000), runner=f"pod-{day}", labels=("pods",))
    project.sync("--logs", "none")
    assert advice()["advice"] == "Split “test” in two, if pods has room for more jobs at once"
