from datetime import date, timedelta

import pytest

from dashboards.workflows.names import depth_of
from dashboards.workflows.shortcuts import merged, shape_of, shortcuts, shortcuts_over_time


def run(ran, skipped=(), steps=(), passed=True):
    return shape_of(ran, skipped, steps, list(ran.values()), passed)


FULL = run({"changes": 30, "e2e (a)": 12_000, "e2e (b)": 9000}, ["comment"])
GATE_ONLY = run({"changes": 30}, ["comment", "e2e"])
RED = run({"changes": 30, "e2e (a)": 9000}, ["comment"], passed=False)
STEPS_SKIPPED = run({"test": 9}, steps=["Run tests"])
IDLE = run({}, ["test"])


@pytest.mark.parametrize(
    ("runs", "apart"),
    [
        ([FULL] * 3 + [GATE_ONLY] * 200, [GATE_ONLY]),
        ([run({"test": 900})] * 5 + [STEPS_SKIPPED] * 5, [STEPS_SKIPPED]),
        ([IDLE], [IDLE]),
        # The real work always fails.
        ([RED] * 3 + [GATE_ONLY] * 9, [GATE_ONLY]),
        ([RED] + [GATE_ONLY] * 9, []),
        # Merely quick, whatever it always skips.
        ([run({"lint": 8}, ["deploy"])] * 9, []),
        ([run({"lint": 2}, ["deploy"])] * 9 + [run({"lint": 2, "deploy": 40})], []),
        # It varies, with a cache or with its matrix, and skips nothing more.
        ([run({"build": 60}, ["deploy"])] * 9 + [run({"build": 6000}, ["deploy"])] * 4, []),
        ([run({"test (a)": 60})] * 9 + [run({"test (a)": 60, "test (b)": 6000})] * 4, []),
        # It skips a good deal, but does a good deal too, or takes just as long.
        ([FULL] * 9 + [run({"changes": 30, "unit": 4000}, ["comment", "e2e"])] * 9, []),
        ([run({f"t{n}": 600 for n in range(40)})] * 9 + [run({"t0": 600}, ["others"])] * 9, []),
        # A failure that hangs, and then uploads its logs.
        ([run({"test": 90}, steps=["Upload logs"])] * 9 + [run({"test": 20_000}, passed=False)] * 3, []),
    ],
)
def test_only_runs_that_skip_nearly_everything_are_set_apart(runs, apart):
    assert shortcuts(merged(runs)) == {shape.id for shape in apart}


def test_a_workflow_that_lost_its_long_job_is_not_judged_by_its_distant_past():
    day = date(2026, 1, 1)
    slim = run({"changes": 30, "unit": 200}, ["docs"])
    days = {day: [FULL, GATE_ONLY], day + timedelta(days=100): [slim]}
    assert shortcuts_over_time(days) == [GATE_ONLY.id]


def on(pool, ran, skipped=(), **more):
    return run(ran, skipped)._replace(depth=max(depth_of(name, pool) for name in ran), **more)


BUILD = on("cpu", {"build": 720}, ["tests"])
UNIT = on("cpu", {"lint": 200, "unit test": 500}, ["e2e"])
USUAL = on("gpu", {"tests": 600}, ["more"])


@pytest.mark.parametrize(
    ("runs", "apart"),
    [
        ([BUILD] * 24 + [on("self-hosted", {"build": 720, "tests": 4800})] * 12, [BUILD]),
        ([UNIT] * 50 + [on("npu", {"lint": 200, "unit test": 500, "e2e": 1100})] * 70, [UNIT]),
        # The usual run is whole, and some add to it.
        ([USUAL] * 24 + [on("gpu", {"tests": 600, "more": 20_000})] * 4, []),
        ([BUILD] * 24 + [on("gpu", {"build": 720, "tests": 9000})] * 4, []),
        ([USUAL] * 6 + [on("gpu", {"tests": 600, "release": 20_000}, is_extra=True)] * 4, []),
        ([GATE_ONLY] * 90 + [USUAL] * 24 + [on("gpu", {"tests": 600, "more": 20_000})] * 4, [GATE_ONLY]),
    ],
)
def test_runs_without_the_deepest_tests_are_set_apart_but_not_those_without_an_extra(runs, apart):
    assert shortcuts(merged(runs)) == {shape.id for shape in apart}
