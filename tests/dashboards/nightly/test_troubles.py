"""Several troubles in one nightly, and what is told of them."""

from datetime import timedelta

import pytest

from ciwatch.demo.output import Case, install_step, pytest_step
from ciwatch.demo.world import Step
from dashboards.findings.models import Problem
from dashboards.nightly import history
from dashboards.nightly.models import Schedule
from tests.dashboards.nightly.test_jobs import NO_CACHE, NO_RESIZE, OLD, night, open_problems, told
from tests.support.building import NOW, report, suite

TWO_MORE = NO_CACHE | {"test_c": NO_CACHE["test_b"]}
TRIGGER = "ValueError: the engine has no such stage"
VICTIM = "FileNotFoundError: [Errno 2] No such file or directory: 'training/step3'"


def play(project, day, **jobs):
    """Days before 0 are history."""
    night(project, -day, **jobs)
    if day >= 0:
        project.sync(at=NOW + timedelta(days=day))


@pytest.fixture
def short_window(monkeypatch):
    monkeypatch.setattr(history, "MAX_RUNS", 3)


def begin_two_troubles(project):
    for day, failing in enumerate([None, OLD, OLD, OLD, OLD | TWO_MORE, OLD | TWO_MORE], -5):
        play(project, day, gpu=[suite(failing)])
    assert len(open_problems()) == 2


def test_two_troubles_stay_apart_when_both_began_before_the_nights_that_are_analysed(project, slack, short_window):
    begin_two_troubles(project)
    play(project, 1, gpu=[Step("Build", 5, ["error: no compiler"], "failure")])
    play(project, 2, gpu=[suite(OLD | TWO_MORE)])
    play(project, 3, gpu=[suite(OLD | TWO_MORE)])  # the first night that is analysed now has no tests
    assert set(open_problems()) == {"Nightly failed, 8 times in a row", "Nightly: 2 tests failed, 5 times in a row"}
    assert told() == []

    play(project, 4, gpu=[suite(OLD)])
    assert told() == [("resolved", "Nightly: 2 tests pass again")]


def test_troubles_that_can_no_longer_be_told_apart_join_in_silence(project, slack, short_window):
    begin_two_troubles(project)
    Schedule.objects.all().delete()
    play(project, 1, gpu=[suite(OLD | TWO_MORE)])
    (problem,) = open_problems().values()
    assert Problem.objects.get(is_open=False).joined == problem
    assert told() == []


@pytest.mark.parametrize(
    "red",
    [Step("Work", 5, [], "failure"), Step("Work", 5, ["torch.OutOfMemoryError: CUDA out of memory."], "failure")],
    ids=["no error", "a symptom"],
)
def test_jobs_that_broke_on_different_nights_stay_apart(project, slack, monkeypatch, red):
    green = Step("Work", 5)
    for day in range(-6, 1):
        play(project, day, mesh=[red if day > -6 else green], cache=[red if day > -3 else green])
    monkeypatch.setattr(history, "MAX_RUNS", 3)
    play(project, 1, mesh=[red], cache=[red])
    assert set(open_problems()) == {
        "Nightly failed, 7 times in a row, in mesh",
        "Nightly / cache failed, 4 times in a row",
    }
    assert told() == []


def test_many_failing_tests_shorten_the_nights_that_are_analysed(project, monkeypatch):
    monkeypatch.setattr(history, "MIN_RUNS", 1)
    monkeypatch.setattr(history, "MAX_FAILED_TESTS", 4)
    for day in range(-3, 1):
        play(project, day, gpu=[suite(TWO_MORE)])
    (row,) = report("nightly")["nightlies"]
    assert (len(row["nights"]), row["streak"]) == (2, 4)


def shuffled(order, trigger=TRIGGER):
    """Test t fails, and takes down all that come after it."""
    before, _, after = order.partition("t")
    errors = dict.fromkeys(before, "") | {"t": trigger} | dict.fromkeys(after, VICTIM)
    return pytest_step([Case(f"tests/test_x.py::test_{name}", 2, error) for name, error in errors.items()])


@pytest.mark.parametrize(("first_night", "trigger"), [("bcdta", "assert False"), ("abcdt", TRIGGER)])
def test_a_cascade_is_one_problem_with_its_first_error(project, slack, first_night, trigger):
    play(project, 0, gpu=[suite()])
    for day, order in enumerate([first_night, "adtbc", "bctad"], 1):
        play(project, day, gpu=[shuffled(order, trigger)])
        (problem,) = open_problems().values()
        assert problem.diagnosis.error == f"test_t: {trigger}"

    assert [test.name for test in problem.diagnosis.tests] == ["tests/test_x.py::test_t"]
    (remark,) = problem.diagnosis.remarks
    assert remark.en == f"2 more tests failed after it, not the same each night, as in test_a: {VICTIM}"
    assert told() == [("opened", "Nightly failed")]


def test_a_release_leads_an_earlier_failure_that_says_nothing(project):
    play(project, -1, gpu=[install_step({"transformers": "4.45"}), suite()])
    play(project, 0, gpu=[install_step({"transformers": "4.46"}), suite({"test_a": "assert False"} | NO_CACHE)])
    (problem,) = open_problems().values()
    assert problem.diagnosis.error == f"test_b: {NO_CACHE['test_b']}"


def test_a_job_that_breaks_as_it_is_renamed_is_compared_with_its_predecessor(project, client):
    def steps(transformers, failing=None):
        return [install_step({"transformers": transformers}), suite(failing)]

    play(project, -1, **{"gpu (4.45)": steps("4.45"), "cpu (4.45)": steps("4.45")})
    play(project, 0, **{"gpu (4.46)": steps("4.46", NO_CACHE), "cpu (4.46)": steps("4.46")})

    (problem,) = open_problems().values()
    assert problem.diagnosis.next_step.en == "Pin transformers==4.45."
    assert problem.diagnosis.reason.en.startswith("Since its last pass, when it was named gpu (4.45): ")
    assert "when it was named gpu (4.45)" in client.get(f"/nightly/{project.nightly.id}").text


@pytest.mark.parametrize(("other", "is_compared"), [(Step("Docs", 60), True), (suite(), False)])
def test_under_an_unlike_name_it_must_alone_have_run_those_tests(project, other, is_compared):
    play(project, -1, ampere=[suite()], other=[other])
    play(project, 0, hopper=[suite(NO_CACHE)], other=[other])
    (problem,) = open_problems().values()
    assert bool(problem.diagnosis.changes) == is_compared


def test_of_two_errors_of_one_night_the_one_that_is_left_has_the_problem(project, slack, configure):
    configure('[[owners]]\ntests = "*test_b"\nowners = ["@bo"]\n[[owners]]\ntests = "*test_c"\nowners = ["@cy"]\n')
    play(project, -1, gpu=[suite()])
    play(project, 0, gpu=[suite(NO_CACHE | NO_RESIZE)])
    (problem,) = open_problems().values()
    assert problem.owners == ["@bo", "@cy"]

    play(project, 1, gpu=[suite(NO_RESIZE)])
    problem.refresh_from_db()
    assert (problem.is_open, problem.owners, problem.diagnosis.remarks) == (True, ["@cy"], [])
    assert problem.diagnosis.error == f"test_c: {NO_RESIZE['test_c']}"
    assert told() == []


def test_a_job_whose_remaining_error_has_a_problem_joins_it(project, slack):
    play(project, -1, gpu=[suite()], cpu=[suite()])
    play(project, 0, gpu=[suite(NO_CACHE | NO_RESIZE)], cpu=[suite(NO_RESIZE)])
    play(project, 1, gpu=[suite(NO_RESIZE)], cpu=[suite(NO_RESIZE)])
    assert told() == []

    play(project, 2, gpu=[suite()], cpu=[suite()])
    assert told() == [("resolved", "2 jobs of Nightly have recovered")]


def test_the_remaining_error_keeps_its_own_problem_beside_an_older_one(project, slack):
    older = {"test_c": OLD["test_a"], "test_d": OLD["test_a"]}
    first = {"test_a": TRIGGER}
    for day in range(-4, 0):
        play(project, day, cpu=[suite(older)], gpu=[suite(first | NO_CACHE if day > -4 else None)])
    play(project, 0, cpu=[suite(older)], gpu=[suite(first | NO_CACHE | older)])
    problem = Problem.objects.get(title__contains="gpu")

    play(project, 1, cpu=[suite(older)], gpu=[suite(NO_CACHE | older)])
    problem.refresh_from_db()
    assert (problem.is_open, problem.diagnosis.error) == (True, f"test_b: {NO_CACHE['test_b']}")
    assert told() == []
