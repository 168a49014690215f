"""A word is a night. `aXbY` fails test a with error X and b with Y; `.` passed, `-` hung, `!` failed to build."""

import random

import pytest

from dashboards.nightly.legs import Earlier, FailedTest, Fault, Leg, OldTrouble, Reach, Result, Way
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


SUCCESSIONS = {
    "unrelated to a settled trouble": (". aX aX bY", 1),
    "and it lasts": (". aX aX bY bY", 2),
    "after one night": (". aX bY", 2),
    "in the same test": (". aX aX aY", 3),
    "a known flake": (". aX aX fY", 3),
    "errors that rotate": (". aX bY cZ dW", 4),
    "and one comes twice": (". aX bY cZ cZ dW", 5),
    "an error that is back": (". bY aX aX bY", 4),
    "once, and then they rotate": (". aX aX bY cZ dW", 3),
}


@pytest.mark.parametrize(("nights", "length"), SUCCESSIONS.values(), ids=SUCCESSIONS)
def test_how_long_the_trouble_has_lasted_that_takes_the_place_of_another(nights, length):
    (only,) = strands_of(leg(nights), lambda _leg: False)
    assert only.streak_length == length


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


def in_order(nights):
    """Its tests fail in the order in which they are written."""
    found = leg(nights)
    for word, night in zip(nights.split(), found.results, strict=True):
        if night.tests:
            names = word[::2]
            night.tests = {
                name: night.tests[name]._replace(position=position, follows=names[0] if position else "")
                for position, name in enumerate(names)
            }
            night.faults = [Fault(1, Way(Verdict.FAILED, ord(word[1]), is_specific=True), names[0])]
    return found


def leaders(red, blames_release=False):
    return "".join(
        chr(each.fault.way.signature_id)
        for each in strands_of(red, lambda _leg: blames_release)
        if each.streak[-1].tests
    )


CASCADES = {
    "one victim": (". dTaV dTbV", "T T"),
    "victims a night later": (". dT dTaVbV dTcVeV dTaV", "T T T T"),
    "that first only grow": (". dT dTaVbV dTaVbVcV dTcV", "T T T T"),
    "or stay away for a night": (". dTaV dT dTbVcV dTeVgV", "T T T T"),
    "another test sets it off": (". dTaVbV aTdVcV bTeV", "T T T"),
    "a second break keeps to its tests": (". aX aXbYcY aXbYcY", "X X XY"),
    "or goes on spreading": (". aX aXbYcY aXbYcYdY aXbYcYdYeY aXbYcYdYeYgY", "X X X X XY"),
    "or comes first": (". aX bYaXcY", "X XY"),
    "or begins long after the first": (". aX aX aX aXbYcY", "X X X XY"),
    "and keeps its problem if it moves": (". aX aX aX aXbYcY aXcYdY", "X X X XY XY"),
    "a former victim breaks": (". dTaV dTbVcV bYcYdT", "T T TY"),
    "an error that moved settles": (". aX aXbY aXcYdY aXcYdY aXcYdY aXcYdY", "X X X X X XY"),
    "but stays with what it began with": (". aXbY aXcYdY aXcYdY aXcYdY", "X X X X"),
    "victims outlast their trigger": (". dTaV dTbV bV", "T T V"),
}


@pytest.mark.parametrize(("nights", "expected"), CASCADES.values(), ids=CASCADES)
def test_the_leading_errors_night_by_night(nights, expected):
    words = nights.split()
    assert [leaders(in_order(" ".join(words[:end]))) for end in range(2, len(words) + 1)] == expected.split()


@pytest.mark.parametrize("nights", [". aX aXbYcY", ". aX aXbYcY aXcYdY aXdYeY", ". aX aX aX aXbY - -"])
def test_what_a_release_broke_is_no_victim_and_stays_a_trouble(nights):
    assert leaders(in_order(nights), blames_release=True) == "XY"


def test_an_error_that_was_mended_does_not_lead_a_test_that_was_not_reached():
    red = leg(". aXbY -")
    red.results[-1].reach = Reach(1, 1, passed={ord("a")})
    assert leaders(red) == "Y"


@pytest.mark.parametrize("seed", range(3))
def test_troubles_stay_as_they_are_while_their_nights_slide_out(seed):
    dice = random.Random(seed)
    words = [".", "aXgW", *["aXgW"] * 2, *["aXgWbYcY"] * 2]
    words += [dice.choice(["aXgWbYcY", "gWbYaXcY", "aXgWbYcYdZ"]) for _ in range(4)]
    words += ["-", "gWcYaXbY", "gWcYaXbY"]
    whole = in_order(" ".join(words))
    old = [
        OldTrouble([ord("X"), ord("W")], is_later=False, earlier=Earlier()),
        OldTrouble([ord("Y")], is_later=True, earlier=Earlier()),
    ]
    for start in range(4, len(words) - 1):
        assert leaders(Leg(name="job", results=whole.results[start:], old_troubles=old)) == "XY"


@pytest.mark.parametrize(
    ("went", "stays", "came", "expected"),
    [
        (["t (2.4)"], ["t (2.1)"], ["t (2.5)"], ["t (2.4)"]),
        (["t (3.9, 2.4)", "t (3.10, 2.4)"], [], ["t (3.10, 2.5)", "t (3.9, 2.5)"], ["t (3.10, 2.4)"]),
        (["t (2.4)", "docs"], [], ["t (2.5)", "lint"], ["t (2.4)"]),
        (["t (3.9)"], ["t (3.12)"], ["t (3.13)"], []),
        (["t (2.3)", "t (2.4)"], [], ["t (2.5)"], []),
        (["t (2.4)"], [], ["t (2.5)", "t (2.6)"], []),
        (["docs"], [], ["rocm"], []),
        ([], ["t (2.4)"], ["t (2.5)"], []),
    ],
    ids=["a bump", "of a matrix", "among others", "one between", "two went", "two came", "unlike", "none went"],
)
def test_the_predecessor_of_a_job_that_breaks_as_it_comes(went, stays, came, expected):
    broken = leg("aX", came[0], start=2)
    others = [leg(". .", name, is_gone=True) for name in went]
    others += [leg(". . .", name) for name in stays]
    others += [leg(".", name, start=2) for name in came[1:]]
    carry_over_renames([broken, *others], lambda _leg, night: frozenset(night.tests))
    assert broken.former_names == expected
    assert bool(broken.last_pass) == bool(expected)
