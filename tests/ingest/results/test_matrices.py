"""Which legs of a matrix are shards, from the log to the variant, the night and the series."""

import json
import random
from datetime import timedelta

import pytest

from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Step, sha_of
from ingest import names, settings_watch
from ingest.models import Job, LogState, Matrix, Measurement, Series, Session
from ingest.results import matrices
from tests.support.building import ago, command, midnight, report

TESTS = [f"tests/test_x.py::test_{number}" for number in range(12)]
ERROR = "ValueError: the heads are not divisible"


def step(tests, failing=(), verbose=True):
    cases = [Case(test, 1, ERROR if test in failing else "") for test in tests]
    return pytest_step(cases, verbose=verbose, durations=False)


def push(project, days_ago, steps_by_name):
    at = ago(days_ago)
    project.remote.commit(at, f"Change of day {days_ago}")
    jobs = [project.job(at, each, name=name) for name, each in steps_by_name.items()]
    return project.remote.run(project.ci, "push", at, jobs)


def variants():
    return set(Session.objects.values_list("variant__job", flat=True))


def states():
    return {test["id"]: test["state"] for test in report("flaky")["tests"]}


def loss(value):
    return Step("Train", 60, [json.dumps({"train_runtime": 10.0, "train_loss": value}).replace('"', "'")])


@pytest.mark.parametrize("verbose", [True, False])
@pytest.mark.parametrize("legs", [("test (2, 4)", "test (4, 4)"), ("test (1)", "test (2)")])
def test_legs_that_run_the_same_tests_are_variants(project, legs, verbose):
    for days_ago in range(1, 5):
        push(project, days_ago, {legs[0]: step(TESTS, TESTS[:1], verbose), legs[1]: step(TESTS, (), verbose)})
    project.sync()

    assert variants() == set(legs)
    assert states() == {TESTS[0]: "broken"}


@pytest.mark.parametrize("legs", [("test (1, 2)", "test (2, 2)"), ("test (split 1)", "test (split 2)")])
def test_the_tests_overrule_the_names(project, legs):
    push(project, 1, {leg: step(TESTS) for leg in legs})
    project.sync()

    assert variants() == set(legs)


def test_quiet_legs_that_fail_the_same_test_are_variants(project):
    legs = ("test (1, 2)", "test (2, 2)")
    push(project, 2, {leg: step(TESTS, TESTS[:1], verbose=False) for leg in legs})
    push(project, 1, {leg: step(TESTS, verbose=False) for leg in legs})
    project.sync()

    assert variants() == set(legs)


@pytest.mark.parametrize("verbose", [True, False])
@pytest.mark.parametrize("name", ["test ({}, 2)", "test (shard {})", "test ({})"])
def test_reshuffled_shards_are_one_variant(project, name, verbose):
    dice = random.Random(1)
    for days_ago in range(1, 7):
        dealt = dice.sample(TESTS, len(TESTS))
        halves = enumerate([dealt[:5], dealt[5:]], 1)
        push(project, days_ago, {name.format(number): step(half, TESTS[:1], verbose) for number, half in halves})
    project.sync()

    assert variants() == {"test (*)"}
    assert states() == {TESTS[0]: "broken"}


def test_shards_may_share_a_first_check(project):
    push(project, 1, {"test 1/2": step(TESTS[:6]), "test 2/2": step([TESTS[0], *TESTS[6:]])})
    project.sync()

    assert variants() == {"test *"}


def test_suites_for_one_card_and_for_eight_stay_apart(project):
    push(project, 1, {"test (1)": step(TESTS[:5]), "test (8)": step(TESTS[5:])})
    project.sync()

    assert variants() == {"test (1)", "test (8)"}


@pytest.mark.parametrize("windows", [["30d"], ["3d", "30d"]])
def test_a_late_run_that_names_its_tests_decides_for_all(project, windows):
    legs = ("test (1, 2)", "test (2, 2)")
    push(project, 9, {leg: step(TESTS) for leg in legs})
    push(project, 2, {leg: step(TESTS, verbose=False) for leg in legs})
    push(project, 1, {legs[0]: step(TESTS)})
    for window in windows:
        project.sync("--since", window)

    assert variants() == set(legs)


def test_a_new_run_has_no_older_one_filed_again(project, monkeypatch):
    for days_ago in range(1, 6):
        push(project, days_ago, {"test (2, 4)": step(TESTS), "test (4, 4)": step(TESTS)})
    project.sync()

    looked_at = set()
    tests_of_legs = matrices._tests_of_legs
    monkeypatch.setattr(matrices, "_tests_of_legs", lambda run: looked_at.add(run.pk) or tests_of_legs(run))
    run = push(project, -0.1, {"test (2, 4)": step(TESTS), "test (4, 4)": step(TESTS)})
    project.sync(at=ago(-1))

    assert looked_at == {run.id}


@pytest.mark.parametrize("logs", ["all", "none"])
def test_a_nightly_and_the_flaky_jobs_name_the_leg(project, logs):
    for days_ago in (2, 1):
        at = midnight(days_ago)
        jobs = [
            project.job(at, Step("Work", 60, ["OSError: the port is taken"], "failure"), name="test (2, 4)"),
            project.job(at, name="test (4, 4)"),
        ]
        run = project.remote.run(project.nightly, "schedule", at, jobs)
        if days_ago == 2:
            project.remote.rerun(run, [project.job(at + timedelta(hours=1), name="test (2, 4)")])
    project.sync("--logs", logs)

    assert "test (2, 4): " in json.dumps(report("nightly"))
    assert [row["job"] for row in report("flaky-jobs")["jobs"]] == ["test (2, 4)"]
    assert {row["job"] for row in report("waste")["offenders"]} - {""} == {"test (2, 4)"}


def points_by_job():
    points = Measurement.objects.filter(series__metric="train_loss").order_by("at")
    found = {}
    for series_id, parameters, value in points.values_list("series_id", "series__parameters", "value"):
        found.setdefault((series_id, parameters["job"]), []).append(value)
    return sorted((job, values) for (_series_id, job), values in found.items())


def test_each_leg_has_series_of_its_own(project):
    for days_ago in (2, 1):
        push(project, days_ago, {"train (2, 4)": loss(2.0), "train (4, 4)": loss(4.0)})
    project.sync()

    assert points_by_job() == [("train (2, 4)", [2.0, 2.0]), ("train (4, 4)", [4.0, 4.0])]


@pytest.mark.parametrize("pruned_before", [0, 2.5, 99])
def test_an_upgrade_mends_what_was_stored_by_names_alone(project, monkeypatch, pruned_before):
    def day(days_ago):
        pin = sha_of(days_ago // 2)
        sizes = {"test (2, 4)": step(TESTS, TESTS[:1]), "test (4, 4)": step(TESTS)}
        push(project, days_ago, sizes | {f"unit ({pin})": step(TESTS[1:]), f"train ({pin})": loss(days_ago + 5.0)})

    def forget_names():
        for function in (names.family, names.matrix_pattern):
            function.cache_clear()

    for days_ago in (4, 3, 2, 1):
        day(days_ago)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(settings_watch, "READERS_VERSION", 0)
        earlier_release.setattr(names, "identity", lambda name: name)
        earlier_release.setattr(matrices, "_note", lambda *_arguments: None)
        forget_names()
        project.sync()
    forget_names()
    assert not Matrix.objects.exists()
    assert len(variants()) == 4
    assert len(points_by_job()) == 3
    newest_series = Series.objects.get(metric="train_loss", measurements__value=6.0)
    Job.objects.filter(created_at__lt=ago(pruned_before)).update(log_state=LogState.PRUNED)

    day(-0.5)
    project.clock.move_to(ago(-1))
    command("sync")

    assert variants() == {"test (2, 4)", "test (4, 4)", "unit (…)"}
    assert states() == {TESTS[0]: "broken"}
    assert points_by_job() == [("train (…)", [9.0, 8.0, 7.0, 6.0, 4.5])]
    assert newest_series.measurements.count() == 5  # so its links and mutes still hold
