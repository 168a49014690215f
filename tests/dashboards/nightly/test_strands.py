"""A word is a night. `aXbY` fails test a with error X and b with Y; `.` passed, `-` hung, `!` failed to build."""

import random

import pytest

from dashboards.nightly.legs import FailedTest, Fault, Leg, Reach, Result, Way
from dashboards.nightly.renames import carry_over_renames
from dashboards.nightly.strands import MAX_STRANDS, strands_of
from dashboards.verdicts.types import Verdict

TESTS = "abcdefgh"
FLAKY = "f"


def result(night, word, dice):
    if word == ".":
        return Result(night=night, verdict=Verdict.PASSED, job_id=1)
    if word in "-!":
        way = Way(Verdict.HUNG) if word == "-" else Way(Verdict.FAILED, ord(word), is_specific=True)
        return Result(night=night, verdict=way.verdict, job_id=1, faults=[Fault(1, way)])

    failing = list(zip(word[::2], word[1::2], strict=True))
    dice.shuffle(failing)
    tests = {name: FailedTest(ord(name), ord(error), True, is_known_flake=name == FLAKY) for name, error in failing}
    first, error = failing[0]
    return Result(
        night=night,
        verdict=Verdict.FAILED,
        job_id=1,
        faults=[Fault(1, Way(Verdict.FAILED, ord(error), is_specific=True), first)],
        tests=tests,
        reach=Reach(1, len(TESTS), is_complete=True, passed={ord(name) for name in TESTS if name not in tests}),
    )


def leg(nights, name="job", start=0, seed=0, **options):
    dice = random.Random(seed)
    results = [result(night, word, dice) for night, word in enumerate(nights.split(), start)]
    return Leg(name=name, results=results, **options)


def troubles(nights, seed=0, blames_release=False):
    """Each as its tests, its error, and the nights between which it came."""
    return [
        f"{''.join(sorted(each.streak[-1].tests))}{chr(each.fault.way.signature_id or ord('-'))}"
        f" {each.before_onset().night}-{each.onset.night}"
        for each in strands_of(leg(nights, seed=seed), lambda _leg: blames_release)
    ]


CASES = {
    "a second cause": (". aX aX aXbYcY", ["aX 0-1", "bcY 2-3"]),
    "the first is fixed": (". aX aXbYcY bYcY", ["bcY 1-2"]),
    "the same error spreads": (". aX aXbX", ["abX 0-1"]),
    "assorted errors on one night": (". aXbYcZ aXbYcZ", ["abcX 0-1"]),
    "and on a later one": (". aX aXbYcZdW aXbYcZdW", ["aX 0-1", "bcdY 1-2"]),
    "one test, once": (". aX aXbY", ["aX 0-1"]),
    "one test, twice": (". aX aXbY aXbY", ["aX 0-1", "bY 1-2"]),
    "a known flake waits": (". aX aXfY aXfY", ["aX 0-1"]),
    "so does what came and went": (". aX aXbY aX aXbY aXbY", ["aX 0-1"]),
    "and any pair in a restless job": (". aX aXbYcY aX aXdZeZ", ["aX 0-1"]),
    "a hang fixes nothing": (". aX aXbYcY -", ["aX 0-1", "bcY 1-2"]),
    "nor is it compared with": (". aX - aXbYcY", ["aX 0-1", "bcY 1-3"]),
    "one failed build": (". aX ! aX", ["aX 0-1"]),
    "a build that stays broken": (". aX ! !", ["aX 0-1", "! 1-2"]),
    "the only error changes": (". aX bY", ["bY 1-2"]),
    "a message that varies": (". aXbY aXbZ aXbW", ["abX 0-1"]),
}


@pytest.mark.parametrize(("nights", "expected"), CASES.values(), ids=CASES)
def test_the_troubles_of_a_job_in_any_order_of_tests(nights, expected):
    for seed in range(5):
        assert troubles(nights, seed) == expected


def test_one_test_that_a_release_broke_does_not_wait():
    assert troubles(". aX aXbY", blames_release=True) == ["aX 0-1", "bY 1-2"]


@pytest.mark.parametrize("seed", range(20))
def test_a_red_job_has_a_few_troubles_that_share_no_test(seed):
    dice = random.Random(seed)
    words = ["."]
    for _ in range(15):
        failing = "".join(name + dice.choice("STUVWXYZ") for name in dice.sample(TESTS, dice.randint(1, 6)))
        words += [dice.choice([failing, failing, "-", "!"])] * dice.randint(1, 3)
        strands = strands_of(leg(" ".join(words)), lambda _leg: False)
        named = [name for each in strands for name in each.streak[-1].tests]
        assert 1 <= len(strands) <= MAX_STRANDS + 1
        assert len(named) == len(set(named))
        assert {each.streak[-1].night for each in strands} == {len(words) - 1}


@pytest.mark.parametrize(
    ("came", "start", "streaks"),
    [
        (["aX"], 3, [3]),
        (["aY"], 3, [3]),
        (["bX"], 3, [3]),
        (["bY"], 3, [1]),
        (["aX"], 4, [1]),
        (["aX", "aX"], 3, [1, 1]),
    ],
    ids=["alike", "same tests", "same error", "unlike", "a night later", "two fit"],
)
def test_a_rename_must_be_certain(came, start, streaks):
    new = [leg(nights, f"new {number}", start) for number, nights in enumerate(came)]
    others = [leg(". aX aX", "old", is_gone=True), leg(". . . . .", "steady")]
    carry_over_renames([*others, *new], lambda _leg, night: frozenset(night.tests))
    assert [each.streak_length for each in new] == streaks


def test_the_first_error_leads_its_many_victims_on_every_night():
    def trigger_first(night):
        found = result(night, "aVbVcVdT", random.Random(night))
        found.faults = [Fault(1, Way(Verdict.FAILED, ord("T"), is_specific=True), "d")]
        return found

    red = Leg(name="job", results=[result(0, ".", None), trigger_first(1), trigger_first(2)])
    (only,) = strands_of(red, lambda _leg: False)
    assert (chr(only.fault.way.signature_id), only.onset.night) == ("T", 1)
