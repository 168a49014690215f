"""A run is bad only in the same way, and good only if the thing really ran."""

from io import BytesIO

import pytest

from ciwatch.demo import downloads
from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Job, Step
from dashboards.bisection import caveats
from dashboards.bisection.models import Trial
from dashboards.bisection.search.noise import Levels
from dashboards.bisection.terms import Kind, Target
from dashboards.bisection.trials import absence
from dashboards.bisection.trials.absence import Known
from dashboards.bisection.trials.judging import JobReading, judge
from ingest.parsers import types
from ingest.parsers.logs import read_log
from ingest.results.shared_rows import signature_of
from tests.support.building import NOW

TEST = "t.py::test_b"
ERROR = "KeyError: 'rope_theta'"


def read(*steps):
    job = Job("test", NOW, list(steps))
    listed = tuple(
        types.Step(n, each.step.name, each.step.conclusion, *each[1:]) for n, each in enumerate(job.timed_steps(), 1)
    )
    log = read_log(BytesIO(downloads.log(job, "")), types.JobContext(job.conclusion, steps=listed))
    return JobReading(job.conclusion, listed, cause=log.cause, sessions=log.sessions)


def ran(names="abcd", quiet=False, skipped="", **errors):
    cases = [Case(f"t.py::test_{n}", 1, errors.get(n, ""), "SKIPPED" if n in skipped else "PASSED") for n in names]
    return read(pytest_step(cases, verbose=not quiet, durations=False))


def target_of(kind=Kind.TEST):
    signature_ids = [signature_of(ran(b=ERROR).cause).pk]
    return Target(kind=kind, test=TEST, signature_ids=signature_ids, error=ERROR, usual_tests=4, step="Unit tests")


def verdicts(*jobs):
    """For the test, and for its job."""
    return " ".join(judge(target_of(kind), None, jobs).verdict for kind in (Kind.TEST, Kind.JOB))


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        (lambda: [ran(b=ERROR)], "bad bad"),
        (lambda: [ran("cd"), ran("ab", b=ERROR)], "bad bad"),
        (lambda: [ran()], "good good"),
        (lambda: [ran(quiet=True)], "good good"),
        (lambda: [ran(a="ValueError: other")], "good good"),
        (lambda: [ran(quiet=True, a="ValueError: other")], "good good"),
        (lambda: [ran(b="ValueError: other")], "silent silent"),
        (lambda: [ran(a=ERROR, b="FileNotFoundError: x")], "silent bad"),
        (lambda: [ran(skipped="b")], "silent silent"),
        (lambda: [ran(quiet=True, skipped="b")], "silent silent"),
        (lambda: [ran("acd")], "silent good"),  # the commit that broke the job may have added the test
        (lambda: [ran("a")], "silent silent"),
        (lambda: [read(Step("Unit tests", conclusion="skipped"))], "silent silent"),
        (lambda: [read(Step("Unit tests"))], "silent silent"),
        (lambda: [read(Step("Build", 9, ["a.cu:3:1: error: expected a ';'"], "failure"))], "silent silent"),
        (lambda: [JobReading("skipped")], "silent silent"),
        (lambda: [JobReading("success", has_log=False)], "silent silent"),
        (list, "silent silent"),
    ],
)
def test_a_test_and_its_job(jobs, expected):
    assert verdicts(*jobs()) == expected


def of_file(path, error="", **options):
    return pytest_step([Case(f"{path}::test_{n}", 1, error * (n == "b")) for n in "abcd"], durations=False, **options)


@pytest.mark.parametrize(
    ("job", "is_missing"),
    [
        (lambda: ran("acd"), True),
        (lambda: ran("acd", a="ValueError: other"), True),
        (lambda: read(of_file("u.py", verbose=False)), True),
        (lambda: ran("acd", quiet=True), False),  # it may be one of the dots
        (lambda: ran("a"), False),
        (lambda: ran(skipped="b"), False),
        (lambda: read(of_file("u.py", "ValueError: other")), False),  # the next command never ran
        (lambda: read(of_file("u.py", name="Smoke"), Step("Unit tests", conclusion="skipped")), False),
    ],
)
def test_a_test_is_missing_only_from_a_job_that_would_have_shown_it(job, is_missing):
    assert absence.is_missing(target_of(), [job()]) == is_missing


@pytest.mark.parametrize(
    ("own", "other", "known", "verdict"),
    [
        (lambda: ran("acd"), lambda: ran("ef"), Known(), "good"),
        (lambda: ran("acd"), lambda: ran("ef"), Known(ran_earlier=True), None),
        (lambda: ran("acd"), lambda: ran(), Known(ran_earlier=True), "good"),
        (lambda: ran("acd"), lambda: ran(b=ERROR), Known(), "bad"),
        (lambda: ran("acd"), lambda: ran(b=ERROR), Known(is_first=True), "good"),  # not the environment
        (lambda: ran("acd"), lambda: ran(b=ERROR), Known(always_failed_elsewhere=True), "good"),
        (lambda: ran("acd"), lambda: ran(b="ValueError: other"), Known(), "silent"),
        (lambda: ran("acde", e=ERROR), lambda: ran("f"), Known(is_unwritten=True), "silent"),  # renamed
        (lambda: read(of_file("old.py", ERROR)), lambda: ran("f"), Known(is_unwritten=True), "bad"),
    ],
)
def test_what_a_missing_test_says(own, other, known, verdict):
    judgement = absence.judge(target_of(), [own()], {"other": other()}, known)
    assert (judgement and judgement.verdict) == verdict


def test_a_pass_in_a_red_job_says_so():
    judgement = judge(target_of(Kind.JOB), None, [ran(a="ValueError: other")])
    parent = Trial(position=4, sha="abc", verdict=judgement.verdict, why=judgement.why)
    evidence = caveats.of_last_good([parent], 4, is_in_job_next=True).evidence
    assert "though the job failed in another way: ValueError: other" in evidence.en


def test_without_a_known_error_the_step_counts_and_a_cancellation_is_not_the_commits():
    target = Target(kind=Kind.JOB, step="Train")
    said = [
        judge(target, None, [read(Step(*step))])
        for step in (("Train", 9, [], "failure"), ("Build", 9, [], "failure"), ("Train", 9, [], "cancelled"))
    ]
    assert [(each.verdict, each.is_mishap) for each in said] == [("bad", False), ("silent", False), ("silent", True)]


@pytest.mark.parametrize(
    ("values", "verdict"), [([10.2], "good"), ([9, 12, 13], "bad"), ([], "silent"), ([float("nan")], "silent")]
)
def test_a_benchmark_counts_even_in_a_job_that_fails(values, verdict):
    assert (
        judge(Target(kind=Kind.BENCHMARK), Levels(10, 12, 0.1), [JobReading("failure", values=values)]).verdict
        == verdict
    )
