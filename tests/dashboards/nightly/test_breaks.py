"""A string is a job's nights: `.` passed, a capital is an error, `?` failed with no log, `h` hung."""

import random

import pytest

from dashboards.nightly.breaks import STAYS_RED, standing_of
from dashboards.nightly.legs import FailedTest, Fault, Leg, Result, Way
from dashboards.verdicts.types import Verdict


def result(night, mark):
    if mark == ".":
        return Result(night=night, verdict=Verdict.PASSED, job_id=1)
    verdict = Verdict.HUNG if mark == "h" else Verdict.FAILED
    way = Way(verdict, ord(mark), is_specific=True, is_symptom=mark == "S") if mark.isupper() else Way(verdict)
    return Result(night=night, verdict=verdict, job_id=1, faults=[Fault(1, way)])


def leg(marks, name="job", **options):
    return Leg(name=name, results=[result(night, mark) for night, mark in enumerate(marks)], **options)


def standing(**jobs):
    whole = "".join("." if set(night) == {"."} else "?" for night in zip(*jobs.values(), strict=True))
    return standing_of(leg(whole, ""), [leg(marks, name) for name, marks in jobs.items()])


def breaks(**jobs):
    return sorted(
        "in turns" if found.is_relay else " ".join(leg.name for leg in found.legs) for found in standing(**jobs).breaks
    )


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ({"a": "..AAA", "b": "....B"}, ["a", "b"]),
        ({"a": "..AAA", "b": "....A"}, ["a b"]),
        ({"a": ".????", "b": ".????", "c": "....."}, ["a b"]),
        ({"a": "?????", "b": "....?", "c": "....?"}, ["a", "b c"]),
        ({"a": "?????", "b": "..?.?"}, ["a"]),
        ({"a": "???????", "b": "..?.???"}, ["a", "b"]),
        ({"a": "??????", "b": ".?....", "c": "...?..", "d": ".....?"}, ["a"]),
        ({"a": "?..?..", "b": ".?..?.", "c": "..?..?"}, ["in turns"]),
        ({"a": "A.A.A"}, []),
        ({"a": "A.A.AAA"}, ["a"]),
        ({"a": "A.A.B"}, ["a"]),
        ({"a": "A.B.C"}, []),
        ({"a": "?......", "b": "..?....", "c": "......?"}, []),
        ({"a": "AAAAAA", "b": "....Bh"}, ["a", "b"]),
    ],
    ids=[
        "a new error in a red nightly",
        "one error",
        "no logs, one night",
        "steady jobs break without logs",
        "one that has failed before waits",
        "until it stays red",
        "so does any in a restless nightly",
        "never green",
        "comes and goes",
        "came to stay",
        "not its usual error",
        "another error each time",
        "the nightly comes and goes",
        "a break that then hangs",
    ],
)
def test_what_is_a_break(jobs, expected):
    assert breaks(**jobs) == expected


@pytest.mark.parametrize(("second", "expected"), [("..SSSS", ["a b"]), (".....S", ["a", "b"])])
def test_a_symptom_joins_only_jobs_that_broke_together(second, expected):
    assert breaks(a=".SSSSS", b=second) == expected


def test_jobs_that_come_and_go_are_told_from_those_that_stay_red():
    found = standing(stays="?.?.???", flickers=".?.?.?.", once="....?..")
    assert [each.name for each in found.unsteady] == ["flickers"]


@pytest.mark.parametrize("excuse", ["follows", "is_gone", "is_allowed_to_fail"])
def test_some_red_jobs_open_nothing(excuse):
    found = standing_of(leg(".??", ""), [leg(".AA", "test"), leg(".BB", "other", **{excuse: True})])
    assert [each.legs[0].name for each in found.breaks] == ["test"]


@pytest.mark.parametrize(
    ("marks", "before", "onset"), [("..AAA", 1, 2), ("..AABB", 3, 4), ("..ABA", 1, 2), (".Ah", 1, 2)]
)
def test_an_error_is_compared_with_the_night_before_it_first_came(marks, before, onset):
    job = leg(marks)
    assert (job.before_onset().night, job.onset.night) == (before, onset)


def test_an_error_that_hid_behind_another_test_is_not_new():
    job = leg(".AB")
    job.results[1].tests = {"test_b": FailedTest(2, ord("B"))}
    job.results[2].faults = [job.results[2].faults[0]._replace(test_name="test_b")]
    assert job.onset.night == 1


@pytest.mark.parametrize("seed", range(10))
def test_a_break_lasts_until_its_job_passes_and_a_red_nightly_always_has_one(seed):
    dice = random.Random(seed)
    jobs = {name: "".join(dice.choice(".....?hAB") * dice.randint(1, 3) for _ in range(30))[:30] for name in "abcd"}

    broken_before = set()
    for length in range(1, 31):
        so_far = {name: marks[:length] for name, marks in jobs.items()}
        found = standing(**so_far).breaks
        named = [each.name for one in found for each in one.legs]
        assert len(named) == len(set(named))
        assert {name for name in broken_before if so_far[name][-1] != "."} <= set(named)
        assert {name for name, marks in so_far.items() if "." not in marks[-STAYS_RED:].rjust(STAYS_RED, ".")} <= set(
            named
        )

        is_green = [all(marks[night] == "." for marks in jobs.values()) for night in range(length)]
        assert found or length < STAYS_RED or any(is_green[-STAYS_RED:])
        assert not (found and is_green[-1])
        broken_before = {each.name for one in found if not one.is_relay for each in one.legs}
