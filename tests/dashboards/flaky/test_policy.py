"""When a test is ready to leave quarantine, and whom the policy lets in and out."""

import random
from dataclasses import replace

import pytest

from dashboards.config import QuarantinePolicy
from dashboards.flaky.models import Departure
from dashboards.flaky.quarantine.policy import Standing, decide
from dashboards.flaky.quarantine.readiness import passes_needed, readiness
from dashboards.flaky.records import Trial
from tests.support.building import NAME, NOW, ago

ON = QuarantinePolicy(automatic=True, max_tests=2, never=("security/*",))


def flake(test_id, **facts):
    return Standing(**{"test_id": test_id, "name": f"t.py::test_{test_id}", "state": "flaky", "flakes": 3} | facts)


def moves(*tests, policy=ON):
    leaving, entering = decide(policy, NAME, tests, NOW)
    return leaving, [test.test_id for test in entering]


@pytest.mark.parametrize(("failures", "passes", "needed"), [(5, 14, 17), (2, 97, 228), (3, 0, 10)])
def test_the_rarer_the_flake_the_more_passes_it_needs(failures, passes, needed):
    assert passes_needed(Trial(1, failures, passes, 0)) == needed


def test_passes_in_one_variant_do_not_speak_for_another():
    trials = [Trial(1, 5, 14, passes_since=900), Trial(2, 5, 14, passes_since=3)]
    assert readiness(trials) == (20, 34)
    assert readiness(trials, dropped_variants={2}).is_ready
    assert readiness(trials, dropped_variants={1, 2}) is None


def test_the_policy_is_off_by_default_and_keeps_to_its_repositories():
    for policy in (QuarantinePolicy(), QuarantinePolicy(automatic=True, repositories=("other/*",))):
        assert moves(flake(1), flake(2, is_inside=True), policy=policy) == ({2: Departure.SETTINGS}, [])


def test_the_costliest_get_the_free_places_and_displace_nobody():
    outside = [flake(1, lost_s=10), flake(2, lost_s=900), flake(3, lost_s=50)]
    assert moves(*outside) == ({}, [2, 3])
    assert moves(*outside, flake(4, is_inside=True)) == ({}, [2])
    assert moves(*(replace(test, is_inside=True) for test in outside)) == ({1: Departure.SETTINGS}, [])


@pytest.mark.parametrize(
    "facts",
    [
        {"state": "broken"},
        {"state": "recovered"},
        {"is_failing": True},
        {"flakes": 2},
        {"name": "security/test_login.py::test_it"},
        {"let_out_by_person_at": ago(29)},
    ],
    ids=str,
)
def test_who_never_enters(facts):
    assert moves(flake(1, **facts), flake(2, let_out_by_person_at=ago(31))) == ({}, [2])


@pytest.mark.parametrize(
    ("facts", "leaving"),
    [
        ({"state": "broken"}, {1: Departure.BROKEN}),
        ({"is_ready": True}, {1: Departure.READY}),
        ({"is_gone": True}, {1: Departure.GONE}),
        ({"state": ""}, {1: Departure.NOT_FLAKY}),
        ({"state": "recovered", "flakes": 0}, {}),
    ],
    ids=str,
)
def test_why_one_leaves(facts, leaving):
    assert moves(flake(1, is_inside=True, **facts)) == (leaving, [])


def test_moves_keep_the_cap_ignore_order_and_call_for_no_further_move():
    dice = random.Random(0)
    for _ in range(300):
        tests = [
            flake(
                test_id,
                state=dice.choice(["flaky", "flaky", "broken", "recovered"]),
                is_inside=dice.random() < 0.4,
                is_ready=dice.random() < 0.2,
                flakes=dice.randrange(6),
                lost_s=dice.choice([0, 60, 600]),
            )
            for test_id in range(8)
        ]
        leaving, entering = moves(*tests)
        assert moves(*dice.sample(tests, len(tests))) == (leaving, entering)

        inside = {test.test_id for test in tests if test.is_inside} - leaving.keys() | set(entering)
        assert len(inside) <= ON.max_tests
        assert moves(*(replace(test, is_inside=test.test_id in inside) for test in tests)) == ({}, [])
