"""Each kind of evidence, and each thing that is none, from the log to the report."""

import os
import random
import subprocess
import sys
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciwatch.demo.output import Case, install_step, pytest_step
from ciwatch.demo.world import Step, sha_of
from dashboards.flaky.evidence import DEFAULT, Miss, Sitting, interval, judge
from ingest.models import Test
from tests.support.building import NOW, ago, command, report, suite

FLAKE = {"test_b": "RuntimeError: the rendezvous was closed"}


def judged(project):
    project.sync()
    return {test["id"].rpartition("::")[2]: (test["state"], test["evidence"]) for test in report("flaky")["tests"]}


def pushes(project, pattern, failing=FLAKE):
    for days_ago, mark in enumerate(reversed(pattern), 1):
        project.push(ago(hours=12 * days_ago), suite(failing if mark == "F" else None))


def test_a_pass_on_retry(project):
    step = suite()
    step.lines.insert(5, "tests/test_x.py::test_b RERUN [ 50%]")
    project.push(ago(1), step)
    assert judged(project) == {"test_b": ("flaky", "retry")}


def test_quiet_output_gives_an_inferred_pass_and_says_so(project, client):
    project.rerun(
        project.pull(ago(1), suite(FLAKE, verbose=False, durations=False)), suite(verbose=False, durations=False)
    )
    assert judged(project) == {"test_b": ("flaky", "attempt")}
    assert "inferred: quiet output did not name it" in client.get(f"/tests/{Test.objects.get().pk}").text


def test_both_outcomes_on_one_commit(project):
    for day, failing in ((3, None), (2, FLAKE), (1, None)):
        project.night(day, suite(failing))
    assert judged(project) == {"test_b": ("flaky", "commit")}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("..F...F..F.", ("flaky", "isolated")),
        ("..F...F....", None),
        ("......FFF", ("broken", "")),
        ("...FFFF...", ("fixed", "")),
        (".F.F.F" + "." * 12, ("recovered", "isolated")),
        (".F.F..F.FF.F.F.FFF", ("flaky", "isolated")),  # its rate explains three in a row
    ],
)
def test_histories_on_the_default_branch(project, pattern, expected):
    pushes(project, pattern)
    assert judged(project).get("test_b") == expected


def test_a_dependency_release_on_one_commit_breaks_a_test(project):
    for day in range(8, 0, -1):
        project.night(day, install_step({"transformers": "2" if day <= 3 else "1"}), suite(FLAKE if day <= 3 else None))
    assert judged(project) == {"test_b": ("broken", "")}


@pytest.mark.parametrize(
    "first_try",
    [
        suite({"test_b": "RuntimeError: CUDA error: uncorrectable ECC error encountered"}),
        suite({"test_b": "OSError: [Errno 28] No space left on device"}),
        suite({f"test_{name}": "OSError: the hub is down" for name in "bcdefghi"}, size=12),
        Step("Unit tests", 60, [*suite().lines[:5], "tests/test_x.py::test_b "], "cancelled"),
    ],
    ids=["gpu", "disk", "mass", "interrupted"],
)
def test_what_a_rerun_does_not_make_flaky(project, client, first_try):
    project.rerun(project.push(ago(1), first_try), suite(size=12))
    assert judged(project) == {}
    assert "not evidence of a flake" in client.get(f"/tests/{Test.objects.get(name__endswith='_b').pk}").text


def test_a_matrix_difference_is_no_flake(project):
    jobs = [
        project.job(ago(1), suite(failing), name=f"test ({cuda})")
        for cuda, failing in (("cu118", FLAKE), ("cu124", None))
    ]
    project.remote.run(project.ci, "push", ago(1), jobs)
    assert judged(project) == {}


def test_a_pull_request_that_fails_until_its_next_commit_is_no_flake(project):
    run = project.pull(ago(2), suite(FLAKE))
    project.rerun(run, suite(FLAKE))
    run.pull.head = sha_of("fixed")
    project.remote.run(project.ci, "pull_request", ago(1), [project.job(ago(1), suite())], run.pull)
    assert judged(project) == {}


def test_the_victims_of_a_cascade_are_not_blamed(project):
    for day in (3, 2, 1):
        project.rerun(project.push(ago(day), suite(FLAKE | {"test_c": "FileNotFoundError: configs"})), suite())
    assert judged(project) == {"test_b": ("flaky", "attempt")}
    (group,) = report("failures")["groups"]
    assert (group["jobs"], "rendezvous" in group["signature"]) == (3, True)


def test_one_error_that_strikes_many_tests_on_one_machine_is_the_machines(project):
    for hour in range(20):
        project.push(ago(5, hours=hour), suite(), runner=f"m{hour % 4}")
    for day, name in enumerate("abcd", 1):
        project.rerun(
            project.push(ago(day), suite({f"test_{name}": "ValueError: garbage"}), runner="m0"), suite(), runner="m1"
        )
    assert judged(project) == {}


def test_harm_folding_and_reading_twice(project, client):
    cases = [f"t.py::test_p[{n}]" for n in range(2)]
    for day, case in ((3, 0), (2, 0), (1, 1)):
        failed = pytest_step([Case(name, 1795, "OSError: lost" * (name == cases[case])) for name in cases])
        project.rerun(project.push(ago(day), failed), pytest_step([Case(name) for name in cases]))
    project.sync()
    before = report("flaky")
    assert [(t["id"], t["reruns"], t["gpu_lost_s"]) for t in before["tests"]] == [
        (cases[0], 2, 7190),
        (cases[1], 1, 3595),
    ]
    assert "1 more parameter set" in client.get("/flaky").text
    command("reparse")
    assert report("flaky") == before


def test_a_muted_test_is_quarantined_in_real_pytest_until_the_mute_expires(project, client, tmp_path, clock):
    pushes(project, ".F.F.F.")
    project.sync()
    client.post("/mute", {"key": f"test:{Test.objects.get(name__endswith='_b').pk}", "action": "mute", "days": 7})
    assert report("findings")["findings"] == []
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_x.py").write_text("def test_b(): assert False\ndef test_b_too(): pass\n")
    (tmp_path / "ciwatch_quarantine.py").write_bytes(client.get("/api/v1/quarantine.py").content)
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "ciwatch_quarantine"], cwd=tmp_path, env=env, capture_output=True
    )
    assert (done.returncode, b"1 passed, 1 xfailed" in done.stdout) == (0, True)
    assert client.get("/api/v1/quarantine").text == "tests/test_x.py::test_b\n"
    clock.move_to(NOW + timedelta(days=8))
    assert client.get("/api/v1/quarantine").text == ""


@given(
    st.lists(st.tuples(st.booleans(), st.sampled_from([DEFAULT, "#1", "#2"]), st.integers(0, 5)), max_size=30),
    st.integers(),
)
def test_the_order_of_arrival_changes_no_judgement(history, seed):
    def verdict(order):
        sittings = [(Sitting(n, 3600 * n, 1, n, 1, line, (line, code)), failed) for n, (failed, line, code) in order]
        misses = [Miss(sitting, 7, id=sitting.id) for sitting, failed in sittings if failed]
        state = judge(misses, [sitting for sitting, failed in sittings if not failed]).state
        return state, {miss.id: miss.reason for miss in misses}

    numbered = list(enumerate(history))
    assert verdict(numbered) == verdict(random.Random(seed).sample(numbered, len(numbered)))


@given(st.integers(0, 500), st.integers(1, 500))
def test_an_interval_holds_its_rate_and_narrows_with_more_runs(failures, passes):
    low, high = interval(failures, failures + passes)
    narrow = interval(10 * failures, 10 * (failures + passes))
    assert low - 1e-9 <= narrow[0] <= failures / (failures + passes) + 1e-9 <= narrow[1] + 1e-9 <= high + 1e-9


def test_a_findings_start_does_not_depend_on_which_parameter_set_was_seen_first(project):
    def cases(failing=None):
        return pytest_step([Case(f"t.py::test_p[{n}]", 2, "KeyError: 'rank'" * (n == failing)) for n in range(2)])

    for day, case in ((9, 0), (3, 1), (2, 1), (1, 0)):
        project.rerun(project.push(ago(day), cases(case)), cases())
    project.sync("--since", "5d")
    (before,) = report("findings")["findings"]
    project.sync("--since", "20d")
    (after,) = report("findings")["findings"]
    assert (after["key"], after["began_at"][:10]) == (before["key"], f"{ago(9):%F}")
