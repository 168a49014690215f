"""Each kind of evidence, and each thing that is none, from the log to the report."""

import os
import subprocess
import sys
from datetime import timedelta

import pytest
from django.db.models import ExpressionWrapper, F, JSONField

from ciwatch.demo.output import Case, install_step, pytest_step
from ciwatch.demo.world import Step, sha_of
from dashboards.findings.models import Problem
from dashboards.flaky import models
from ingest.models import Session, Test
from tests.support.building import NOW, ago, command, report, suite

FLAKE = {"test_b": "RuntimeError: the rendezvous was closed"}


def judged(project):
    """The state and the evidence of each listed test, by its short name."""
    project.sync()
    found = {}
    for test in report("flaky")["tests"]:
        name = test["id"].removeprefix("tests/test_x.py::")
        found[name] = (test["state"], test["evidence"])
    return found


def pushes(project, pattern):
    """Two a day to the default branch, oldest first. test_b fails at each F."""
    for age, mark in enumerate(reversed(pattern), 1):
        project.push(ago(hours=12 * age), suite(FLAKE if mark == "F" else None))


def fail_then_pass(project, days_ago, failing):
    run = project.push(ago(days_ago), failing)
    project.rerun(run, suite())


def stopped_in_test_b():
    return Step("Unit tests", 60, [*suite().lines[:5], "tests/test_x.py::test_b "], "cancelled")


def parameter_sets(failing=None, error="", seconds=2):
    """A pytest step with test_p[0] and test_p[1]."""
    cases = [Case(f"t.py::test_p[{number}]", seconds, error if number == failing else "") for number in range(2)]
    return pytest_step(cases)


def id_of_test_b():
    return Test.objects.get(name__endswith="::test_b").pk


def page_of_test_b(client):
    return client.get(f"/tests/{id_of_test_b()}")


def test_a_pass_on_retry(project):
    step = suite()
    step.lines.insert(5, "tests/test_x.py::test_b RERUN [ 50%]")
    project.push(ago(1), step)

    assert judged(project) == {"test_b": ("flaky", "retry")}


def test_quiet_output_gives_an_inferred_pass_and_says_so(project, client):
    run = project.pull(ago(1), suite(FLAKE, verbose=False, durations=False))
    project.rerun(run, suite(verbose=False, durations=False))

    assert judged(project) == {"test_b": ("flaky", "attempt")}
    assert "inferred: quiet output did not name it" in page_of_test_b(client).text


def test_reasons_are_stored_as_plain_arrays(project):
    fail_then_pass(project, 1, suite(FLAKE))
    project.sync()

    failure = Test.objects.get(pk=id_of_test_b()).failures.get()
    passing_session = Session.objects.get(failed=0)
    stored = models.TestState.objects.values_list(ExpressionWrapper(F("reasons"), JSONField()), flat=True).get()
    assert stored == [[failure.pk, "attempt", passing_session.pk, False]]


def test_both_outcomes_on_one_commit(project):
    project.night(3, suite())
    project.night(2, suite(FLAKE))
    project.night(1, suite())

    assert judged(project) == {"test_b": ("flaky", "commit")}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("..F...F..F.", ("flaky", "isolated")),
        ("..F...F....", None),
        ("......FFF", ("broken", "")),
        ("...FFFF...", ("fixed", "")),
        (".F.F.F............", ("recovered", "isolated")),
        (".F.F..F.FF.F.F.FFF", ("flaky", "isolated")),  # its rate explains three in a row
    ],
)
def test_histories_on_the_default_branch(project, pattern, expected):
    pushes(project, pattern)

    assert judged(project).get("test_b") == expected


def test_a_dependency_release_on_one_commit_breaks_a_test(project):
    for days_ago in (8, 7, 6, 5, 4):
        project.night(days_ago, install_step({"transformers": "1"}), suite())
    for days_ago in (3, 2, 1):
        project.night(days_ago, install_step({"transformers": "2"}), suite(FLAKE))

    assert judged(project) == {"test_b": ("broken", "")}


@pytest.mark.parametrize(
    "first_try",
    [
        suite({"test_b": "RuntimeError: CUDA error: uncorrectable ECC error encountered"}),
        suite({"test_b": "OSError: [Errno 28] No space left on device"}),
        suite({f"test_{letter}": "OSError: the hub is down" for letter in "bcdefghi"}, size=12),
    ],
    ids=["gpu", "disk", "mass"],
)
def test_what_a_rerun_does_not_make_flaky(project, client, first_try):
    run = project.push(ago(1), first_try)
    project.rerun(run, suite(size=12))

    assert judged(project) == {}
    assert "not evidence of a flake" in page_of_test_b(client).text


def test_an_interrupted_test_is_shown_as_that_and_has_not_failed(project, client):
    project.push(ago(2), stopped_in_test_b())
    fail_then_pass(project, 1, stopped_in_test_b())

    assert judged(project) == {}
    page = page_of_test_b(client)
    assert "It was interrupted, and has not failed" in page.text
    assert "How it fails" not in page.text
    assert page.context["interruptions"].total == 2
    assert page.context["discounted"].total == 0

    (row,) = page.context["grid"]
    assert row.strip.count('class="cell hung"') == 1
    assert row.strip.count('class="cell good"') == 1
    assert "interrupted, then passed" in row.strip


def test_interruptions_add_nothing_to_a_flaky_tests_failures(project, client):
    project.push(ago(2), stopped_in_test_b())
    fail_then_pass(project, 1, suite(FLAKE))
    project.sync()

    (test,) = report("flaky")["tests"]
    assert test["failures"] == 1
    assert test["executions"] == 2

    breakdown = page_of_test_b(client).context["breakdown"]
    assert [times for _signature, times in breakdown.signatures] == [1]
    assert [times for _runner, times in breakdown.runners] == [1]


def test_a_matrix_difference_is_no_flake(project):
    jobs = [
        project.job(ago(1), suite(FLAKE), name="test (cu118)"),
        project.job(ago(1), suite(), name="test (cu124)"),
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
    for days_ago in (3, 2, 1):
        fail_then_pass(project, days_ago, suite(FLAKE | {"test_c": "FileNotFoundError: configs"}))

    assert judged(project) == {"test_b": ("flaky", "attempt")}
    (group,) = report("failures")["groups"]
    assert group["jobs"] == 3
    assert "rendezvous" in group["signature"]


def test_one_error_that_strikes_many_tests_on_one_machine_is_the_machines(project):
    for hour in range(20):
        project.push(ago(5, hours=hour), suite(), runner=f"m{hour % 4}")
    for days_ago, letter in enumerate("abcd", 1):
        run = project.push(ago(days_ago), suite({f"test_{letter}": "ValueError: garbage"}), runner="m0")
        project.rerun(run, suite(), runner="m1")

    assert judged(project) == {}


def test_harm_folding_and_reading_twice(project, client):
    for days_ago, failing in ((3, 0), (2, 0), (1, 1)):
        run = project.push(ago(days_ago), parameter_sets(failing, "OSError: lost", seconds=1795))
        project.rerun(run, parameter_sets())
    project.sync()

    before = report("flaky")
    harm = [(test["id"], test["reruns"], test["gpu_lost_s"]) for test in before["tests"]]
    assert harm == [("t.py::test_p[0]", 2, 7190), ("t.py::test_p[1]", 1, 3595)]
    assert "1 more parameter set" in client.get("/flaky").text

    command("reparse")
    assert report("flaky") == before


def test_a_muted_test_is_quarantined_in_real_pytest_until_the_mute_expires(project, client, tmp_path, clock):
    pushes(project, ".F.F.F.")
    project.sync()
    client.post("/mute", {"key": f"test:{id_of_test_b()}", "action": "mute", "days": 7})
    assert report("findings")["findings"] == []
    assert client.get("/api/v1/quarantine").text == "tests/test_x.py::test_b\n"

    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_x.py").write_text("def test_b(): assert False\ndef test_b_too(): pass\n")
    (tmp_path / "ciwatch_quarantine.py").write_bytes(client.get("/api/v1/quarantine.py").content)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "ciwatch_quarantine"],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
    )
    assert done.returncode == 0
    assert b"1 passed, 1 xfailed" in done.stdout

    clock.move_to(NOW + timedelta(days=8))
    assert client.get("/api/v1/quarantine").text == ""


def test_a_findings_start_does_not_depend_on_which_parameter_set_was_seen_first(project):
    for days_ago, failing in ((9, 0), (3, 1), (2, 1), (1, 0)):
        run = project.push(ago(days_ago), parameter_sets(failing, "KeyError: 'rank'"))
        project.rerun(run, parameter_sets())

    project.sync("--since", "5d")
    (before,) = report("findings")["findings"]
    project.sync("--since", "20d")
    (after,) = report("findings")["findings"]

    assert after["key"] == before["key"]
    assert after["began_at"].startswith(f"{ago(9):%F}")


def quiet(failing=None, size=4):
    return suite(failing, size, verbose=False, durations=False)


def push_jobs(project, days_ago, *named_steps):
    at = ago(days_ago)
    project.remote.commit(at, f"Change of day {days_ago}")
    return project.remote.run(project.ci, "push", at, [project.job(at, step, name=name) for name, step in named_steps])


def test_a_quiet_shard_says_nothing_of_a_test_that_moved_to_another(project, client):
    push_jobs(project, 4, ("test 1/2", quiet(FLAKE)), ("test 2/2", quiet()))
    run = push_jobs(project, 3, ("test 1/2", quiet()), ("test 2/2", quiet(FLAKE)))
    project.rerun(run, quiet(), name="test 1/2")
    push_jobs(project, 2, ("test 1/2", quiet()), ("test 2/2", Step("Install", 60, ["no space"], "failure")))
    push_jobs(project, 1, ("test 1/2", quiet(FLAKE)), ("test 2/2", quiet()))

    assert judged(project) == {"test_b": ("broken", "")}
    assert "not named as failing" not in page_of_test_b(client).text


def test_quiet_shards_that_look_like_legs_do_not_make_a_broken_test_flaky(project):
    for days_ago in range(1, 9):
        odd = days_ago % 2
        push_jobs(project, days_ago, (f"test ({1 + odd})", quiet(FLAKE)), (f"test ({2 - odd})", quiet()))

    assert judged(project) == {"test_b": ("broken", "")}


@pytest.mark.parametrize("summary", ["1 passed", "3 passed, 1 skipped"])
def test_a_quiet_session_that_may_have_left_the_test_out_is_no_pass(project, summary):
    without_it = Step("Unit tests", 60, [*quiet().lines[:-1], f"===== {summary} in 8.00s ====="])
    for days_ago in range(1, 9):
        project.push(ago(days_ago), without_it if days_ago % 2 else quiet(FLAKE))

    assert judged(project) == {"test_b": ("broken", "")}


@pytest.mark.parametrize("twins", [("test", "test"), (f"test ({sha_of(1)})", f"test ({sha_of(2)})")])
def test_a_namesake_that_passes_beside_a_failure_is_no_retry(project, twins):
    for days_ago in (3, 2, 1):
        push_jobs(project, days_ago, (twins[0], suite(FLAKE)), (twins[1], suite()))

    assert judged(project) == {"test_b": ("broken", "")}


def test_one_commit_under_another_pinned_hash_is_other_code(project):
    for days_ago in (3, 2, 1):
        project.night(days_ago, suite(FLAKE if days_ago == 2 else None), name=f"test ({sha_of(days_ago)})")

    assert judged(project) == {}


def test_a_flakes_history_goes_on_when_the_hash_in_its_jobs_name_is_bumped(project):
    for days_ago in range(1, 10):
        project.push(ago(days_ago), quiet(FLAKE if days_ago % 3 == 2 else None), name=f"test ({sha_of(days_ago)})")

    assert judged(project) == {"test_b": ("flaky", "isolated")}


def on_machines(project, turns, gpu_of=lambda _machine: ""):
    """Each turn is a machine, in capitals where test_b fails. It is then run again on machine z, and passes."""

    def steps(machine, failing=None):
        return install_step({"torch": "2.9"}, gpu_of(machine)), suite(failing)

    for age, turn in enumerate(reversed(turns), 1):
        machine = turn.lower()
        run = project.push(ago(hours=9 * age), *steps(machine, FLAKE if turn.isupper() else None), runner=machine)
        if turn.isupper():
            project.rerun(run, *steps("z"), runner="z")


def reasons_of_test_b():
    return {reason.reason for reason in models.TestState.objects.get(pk=id_of_test_b()).reasons}


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ("abcAbcAbcAbca", {"machine"}),
        ("AbcdabcdAbcdAbcdAb", {"machine"}),  # it need not fail there every time
        ("AcdBcdAcdBcdAc", {"machine"}),
        ("bcAAAbca", {"machine"}),  # it took all the work that day, and only the re-runs passed
        ("AbcaBcabCa", {"attempt"}),
        ("AaaAaaAaaAa", {"attempt"}),  # that machine takes nearly all the work
        ("AbcAbc", {"attempt"}),
    ],
)
def test_failures_that_keep_to_a_machine_are_its_own(project, turns, expected):
    on_machines(project, turns)
    project.sync()

    assert reasons_of_test_b() == expected


@pytest.mark.parametrize(
    ("turns", "expected"),
    [("AyByCy", {"hardware"}), ("yAy", {"unexplained"}), ("AyyybyyyByyyayyyAyyybyyyByyyAy", {"isolated", "alike"})],
)
def test_a_pass_on_another_model_of_gpu_is_no_evidence(project, turns, expected):
    on_machines(project, turns, lambda machine: "Tesla T4" if machine in "abc" else "NVIDIA A10G")
    project.sync()

    assert reasons_of_test_b() <= expected


def test_a_test_that_fails_every_night_and_passes_on_every_push_is_not_flaky(project):
    for days_ago in range(5, 0, -1):
        project.remote.run(project.ci, "schedule", ago(days_ago), [project.job(ago(days_ago), suite(FLAKE))])
        project.push(ago(days_ago, hours=-3), suite())

    assert judged(project) == {}
    assert reasons_of_test_b() == {"trigger"}


HUB_DOWN = "huggingface_hub.errors.HfHubHTTPError: 503 Server Error: Service Unavailable"


@pytest.mark.parametrize(
    ("tests", "hours_ago", "expected"),
    [
        (["test_b"], [5, 4, 3], {}),
        (["test_b", "test_c"], [5], {}),
        (["test_b", "test_c"], [60, 30, 3], {"test_b": ("broken", ""), "test_c": ("broken", "")}),
    ],
)
def test_an_outage_breaks_no_test_unless_it_lasts(project, tests, hours_ago, expected):
    project.push(ago(5), suite(size=8))
    runs = [project.push(ago(hours=hours), suite(dict.fromkeys(tests, HUB_DOWN), size=8)) for hours in hours_ago]
    if not expected:
        project.rerun(runs[-1], suite(size=8))

    assert judged(project) == expected


def test_one_test_that_loses_its_connection_now_and_then_is_flaky(project):
    for days_ago in (5, 2):
        fail_then_pass(project, days_ago, suite({"test_b": HUB_DOWN}))

    assert judged(project) == {"test_b": ("flaky", "attempt")}


def test_an_old_commit_that_passes_again_mends_nothing(project):
    old = project.push(ago(3), suite())
    pushes(project, "FFF")
    project.rerun(old, suite(), after=timedelta(hours=70))

    assert judged(project) == {"test_b": ("broken", "")}


def test_short_breaks_that_a_rerun_confirmed_are_no_flake(project):
    for days_ago in (7, 5, 3):
        project.rerun(project.push(ago(days_ago), suite(FLAKE)), suite(FLAKE))
        project.push(ago(days_ago - 1), suite())

    assert judged(project) == {}


def one_after_another(*steps, conclusion):
    return Step("Unit tests", 60, [line for step in steps for line in step.lines], conclusion)


@pytest.mark.parametrize(
    ("second", "conclusion", "expected"),
    [
        (suite(), "failure", ("broken", "")),
        (suite(), "success", ("flaky", "retry")),
        (pytest_step([Case("tests/test_x.py::test_b")]), "failure", ("flaky", "retry")),
    ],
    ids=["other settings", "retried whole", "retried alone"],
)
def test_a_second_session_is_no_retry_if_the_first_still_fails_the_step(project, second, conclusion, expected):
    for days_ago in (3, 2, 1):
        project.push(ago(days_ago), one_after_another(suite(FLAKE), second, conclusion=conclusion))

    assert judged(project) == {"test_b": expected}


@pytest.mark.parametrize(("file_between", "expected"), [("y", ("broken", "")), ("x", ("flaky", "isolated"))])
def test_dots_are_a_pass_only_for_the_files_that_they_list(project, file_between, expected):
    cases = [Case(f"tests/test_{file_between}.py::test_{letter}") for letter in "abcd"]
    between = pytest_step(cases, verbose=False, durations=False)
    for days_ago in range(1, 9):
        project.push(ago(days_ago), between if days_ago % 2 else quiet(FLAKE))

    assert judged(project) == {"test_b": expected}


def erring_in_setup(*names):
    step = suite(dict.fromkeys(names, "OSError: [Errno 98] Address already in use"))
    step.lines[:] = [line.replace("FAILED", "ERROR").replace(" failed", " errors") for line in step.lines]
    return step


@pytest.mark.parametrize(
    ("names", "expected"), [(["test_b", "test_c"], {}), (["test_b"], {"test_b": ("flaky", "attempt")})]
)
def test_a_shared_fixture_makes_none_of_its_tests_flaky(project, names, expected):
    for days_ago in (3, 2, 1):
        fail_then_pass(project, days_ago, erring_in_setup(*names))

    assert judged(project) == expected


def test_a_shared_fixture_that_always_fails_breaks_its_tests(project):
    for days_ago in (3, 2, 1):
        project.push(ago(days_ago), erring_in_setup("test_b", "test_c"))

    assert judged(project) == {"test_b": ("broken", ""), "test_c": ("broken", "")}


def test_a_break_that_another_leg_reports_each_time(project):
    legs = ["test (l4)", "test (a10g)", "test (a100)"]
    for days_ago, quickest in zip((4, 3, 2), legs, strict=True):
        cancelled = [(leg, Step("Install", 60, [], "cancelled")) for leg in legs if leg != quickest]
        push_jobs(project, days_ago, (quickest, suite(FLAKE)), *cancelled)
    assert judged(project) == {"test_b": ("broken", "")}

    push_jobs(project, 1, *((leg, suite()) for leg in legs))
    project.sync("--since", "9d")
    assert judged(project) == {"test_b": ("fixed", "")}


def test_one_bad_run_in_three_legs_is_no_spell(project):
    push_jobs(project, 1, *((f"test ({leg})", suite(FLAKE)) for leg in ("l4", "a10g", "a100")))

    assert judged(project) == {}


@pytest.mark.parametrize(
    ("days", "old_leg", "expected"),
    [
        (12, [], {}),
        (6, [], {"test_b": ("broken", "")}),
        (12, [("test (old)", Step("Install", 60, ["no wheel"], "failure"))], {"test_b": ("broken", "")}),
    ],
    ids=["dropped", "too soon to tell", "it fails before its tests"],
)
def test_a_break_ends_with_the_leg_that_had_it(project, clock, days, old_leg, expected):
    for days_ago in (3, 2, 1):
        push_jobs(project, days_ago, ("test (old)", suite(FLAKE)), ("test (new)", suite()))
    assert judged(project) == {"test_b": ("broken", "")}

    for day in range(days):
        push_jobs(project, -day, ("test (new)", suite()), *old_leg)
    clock.move_to(NOW + timedelta(days=days))
    assert judged(project) == expected


def ten_tests(last=None, size=9, verbose=True):
    cases = [Case(f"tests/test_x.py::test_{n}") for n in range(size)]
    return pytest_step([*cases, Case("tests/test_x.py::test_b", **last)] if last else cases, verbose=verbose)


@pytest.mark.parametrize(
    ("later", "runs", "ending"),
    [
        ({"last": {"word": "SKIPPED"}}, 3, "withdrawn"),
        ({"last": {"word": "SKIPPED"}, "verbose": False}, 3, "withdrawn"),
        ({"last": {"word": "XFAIL"}}, 3, "withdrawn"),
        ({}, 3, "withdrawn"),
        ({}, 2, ""),
        ({"size": 4}, 3, ""),
        ({"last": {"word": "PASSED"}}, 1, "recovered"),
    ],
    ids=["skipped", "skipped quietly", "xfailed", "deleted", "too soon to tell", "few tests were chosen", "mended"],
)
def test_a_break_ends_without_a_recovery_when_the_test_no_longer_runs(project, later, runs, ending):
    for hours_ago in (9, 8, 7):
        project.push(ago(hours=hours_ago), ten_tests({"error": FLAKE["test_b"]}))
    assert judged(project) == {"test_b": ("broken", "")}

    for n in range(runs):
        project.push(NOW + timedelta(hours=n), ten_tests(**later))
    project.sync(at=NOW + timedelta(hours=4))
    assert Problem.objects.get().ending == ending
