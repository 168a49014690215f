"""What does and does not count as a recovery, and what a title may claim."""

from datetime import timedelta

import pytest

from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Step
from dashboards.findings.actions import Remark, silence
from dashboards.findings.diagnosis import Diagnosis, FailingTest
from dashboards.findings.models import Problem, Silence
from dashboards.kit.languages import verbatim
from dashboards.nightly import wording
from dashboards.notify.message import Item
from dashboards.notify.wording import Occasion
from dashboards.verdicts.runs import verdicts_of
from ingest.models import Run
from tests.dashboards.nightly.test_jobs import NO_CACHE, NO_RESIZE, OLD, night, open_problems, told
from tests.dashboards.nightly.test_troubles import play
from tests.support.building import NOW, ago, report, suite

WORDS = {".": "PASSED", "s": "SKIPPED", "x": "XFAIL", "F": "FAILED"}


def outcomes(letters, verbose=True, error=OLD["test_a"]):
    """A letter for each test, as pytest prints it. `-` is a test that is no longer there."""
    cases = [
        Case(f"tests/test_x.py::test_{name}", 2, error if letter == "F" else "", WORDS[letter])
        for name, letter in zip("abcd", letters, strict=True)
        if letter != "-"
    ]
    return pytest_step(cases, verbose=verbose, durations=False)


def in_quarantine():
    step = outcomes("x...")
    step.lines = [line.replace("[ 25%]", "(quarantined in ciwatch) [ 25%]") for line in step.lines]
    return step


def test_a_test_recovers_only_by_passing(project, slack):
    endings = {
        "xfail": ("F...", outcomes("x..."), "withdrawn"),
        "quarantine": ("F...", in_quarantine(), "withdrawn"),
        "deleted": ("F...", outcomes("-..."), "withdrawn"),
        "half": ("FF..", outcomes(".x.."), "withdrawn"),
        "mended": ("F.xs", outcomes("..xs"), "recovered"),
        "quiet_xfail": ("F...", outcomes("x...", verbose=False), "withdrawn"),
        "quiet_mended": ("F.xs", outcomes("..xs", verbose=False), "recovered"),
    }
    red = {name: [outcomes(each[0], error=f"KeyError: '{name}'")] for name, each in endings.items()}
    play(project, 0, **red)
    play(project, 1, **{name: [each[1]] for name, each in endings.items()})

    found = {problem.diagnosis.breaks[0].job: problem.ending for problem in Problem.objects.filter(kind="nightly")}
    assert found == {name: each[2] for name, each in endings.items()}


@pytest.mark.parametrize("dodge", [[outcomes("ssss")], []], ids=["its tests", "the job"])
def test_a_night_that_skips_its_red_job_has_not_passed(project, dodge):
    for days_ago, gpu in zip((3, 2, 1, 0), ([suite(OLD)], dodge, dodge, [suite(OLD)]), strict=True):
        night(project, days_ago, gpu=gpu, cpu=[suite(size=9)])
    project.sync()

    (row,) = report("nightly")["nightlies"]
    assert [each["verdict"] for each in row["nights"]] == ["failed", "untested", "untested", "failed"]
    assert (row["streak"], row["time_to_recover_s"]) == (2, None)
    on_own_pages = verdicts_of(list(Run.objects.filter(conclusion="success")))
    assert [each.verdict for each in on_own_pages.values()] == ["untested"] * 2


def test_nor_is_it_said_to_have_tested_nothing(project):
    play(project, -1, gpu=[suite(OLD)], cpu=[suite()])
    play(project, 0, gpu=[outcomes("ssss")], cpu=[suite()])
    assert list(open_problems()) == ["Nightly failed, in gpu"]


def test_an_unrelated_error_in_the_place_of_a_settled_one_is_another_problem(project, slack):
    for day, failing in enumerate([None, OLD, OLD], -2):
        play(project, day, gpu=[suite(failing)])
    silence(Problem.objects.get(), Silence.MUTED, None, Remark())

    play(project, 1, gpu=[suite(NO_CACHE)])
    assert sorted(told()) == [("opened", "Nightly: test_b failed"), ("resolved", "Nightly: test_a passes again")]
    (problem,) = open_problems().values()
    assert problem.diagnosis.reason.en.startswith("It was already red.")


def test_a_test_with_a_failing_namesake_is_named_in_full():
    diagnosis = Diagnosis(tests=[FailingTest(1, "a.py::test_x")], test_count=1)
    assert wording.tests_of(verbatim("N"), diagnosis, ["a.py::test_x", "b.py::test_y"]).en == "N: test_x"
    assert wording.tests_of(verbatim("N"), diagnosis, ["b.py::test_x"]).en == "N: a.py::test_x"


def test_a_title_counts_only_the_nights_of_what_it_names(project):
    built, unbuilt = Step("Build", 5), Step("Build", 5, ["error: no compiler"], "failure")
    play(project, -3, build=[built], gpu=[suite()], cpu=[suite()], npu=[suite()])
    play(project, -2, build=[built], gpu=[suite(OLD)], cpu=[suite()], npu=[suite()])
    play(project, -1, build=[unbuilt], gpu=[], cpu=[suite(NO_CACHE)], npu=[suite()])
    play(project, 0, build=[built], gpu=[suite(OLD)], cpu=[suite(NO_CACHE)], npu=[suite(NO_CACHE)])
    assert set(open_problems()) == {
        "Nightly / gpu failed, 2 times in a row",
        "2 jobs of Nightly failed, up to 2 times in a row",
    }


def test_shards_with_no_other_name_are_readable(project, client):
    play(project, 0, **{"shard 0": [suite(OLD)], "shard 1": [Step("Work", 5)], "docs": [Step("Work", 5)]})
    problem = open_problems()["Nightly failed, in shard *"]
    assert Item.of(problem, Occasion.OPENED).breaks == ["Nightly / shard * (red once)"]
    for path in (f"/nightly/{project.nightly.id}", problem.path):
        assert ">shard *</a>" in client.get(path).text


def test_a_job_that_is_skipped_on_purpose_opens_no_problem(project):
    def add(name, gpu, **others):
        project.nightly = project.remote.workflow(name, "0 0 * * *")
        for days_ago, steps in enumerate(reversed(gpu)):
            night(project, days_ago, gpu=steps, **others)

    ran, skipped, busy = [suite()], [], [Step("Unit tests", conclusion="skipped")]
    project.remote.commit(ago(2.5), "The last change")
    add("Same commit", [ran, skipped, skipped], check=[Step("Check", 5)])
    add("New commit", [ran, skipped, skipped, skipped], check=[Step("Check", 5)])
    add("Busy", [ran, busy])
    add("Weekly", [ran, *[skipped] * 4], cpu=[suite(size=1)])
    add("Daily", [ran, ran, *[skipped] * 3], cpu=[suite()])
    add("Overdue", [ran, *[skipped] * 8], cpu=[suite()])
    project.sync()
    assert set(open_problems()) == {
        "New commit is green but did not test, 3 times in a row",
        "Busy is green but did not test",
        "Daily / gpu did not test, 3 times in a row",
        "Overdue / gpu did not test, 8 times in a row",
    }


def test_an_unchanged_commit_excuses_only_a_week(project):
    for days_ago in range(7, -1, -1):
        night(project, days_ago, gpu=[suite()] if days_ago == 7 else [])
    project.sync()
    assert not open_problems()

    night(project, -1, gpu=[])
    project.sync(at=NOW + timedelta(days=1))
    assert list(open_problems()) == ["Nightly is green but did not test, 8 times in a row"]


def test_a_subject_that_counts_jobs_is_chinese_in_chinese(project):
    night(project, 1, gpu=[suite(NO_CACHE)])
    project.nightly = project.remote.workflow("Other", "0 0 * * *")
    play(project, 0, a=[suite(NO_CACHE)], b=[suite(NO_CACHE)], c=[suite(NO_RESIZE)])

    diagnosis = Problem.objects.get(title__contains="same error").diagnosis
    assert diagnosis.title.zh == "Nightly 失败；同一错误还影响 Other 的 2 个作业"
    assert diagnosis.recovery.zh == "Nightly、Other 的 2 个作业已恢复正常"
