"""A nightly's jobs, from GitHub to the problems and what is told of them."""

from datetime import timedelta

from ciwatch.demo.output import install_step
from ciwatch.demo.world import Job, Step
from dashboards.findings.actions import Remark, silence
from dashboards.findings.diagnosis import Diagnosis
from dashboards.findings.models import Finding, Problem, Silence
from dashboards.nightly import history
from dashboards.nightly.models import Schedule
from dashboards.notify.models import Alert
from tests.support.building import NOW, ago, midnight, report, suite

OLD = {"test_a": "ValueError: an old and known fault"}
NO_CACHE = {"test_b": "ImportError: cannot import name 'Cache' from 'transformers'"}
NO_RESIZE = {"test_c": "AttributeError: module 'PIL.Image' has no attribute 'ANTIALIAS'"}


def night(project, days_ago, gate=False, **jobs):
    """A job with no steps is skipped."""
    start = midnight(days_ago)
    made = [Job(name, start, list(steps)) for name, steps in jobs.items()]
    if gate:
        summary = Step("Check", 5, ["Error: some required jobs failed"], "failure")
        made.append(project.job(start + timedelta(hours=1), summary, name="all green"))
    return project.remote.run(project.nightly, "schedule", start, made)


def open_problems():
    return {problem.title: problem for problem in Problem.objects.filter(is_open=True)}


def told():
    return [(alert.event, alert.item.title) for alert in Alert.objects.exclude(event="summary").order_by("id")]


def test_a_job_that_breaks_in_a_muted_nightly_has_its_own_life(project, slack, client):
    def play(day, failing, transformers, pillow):
        cache = [install_step({"transformers": transformers, "pillow": pillow}), suite(failing)]
        night(project, -day, gate=True, mesh=[suite(OLD)], cache=cache)
        project.sync(at=NOW + timedelta(days=day))

    night(project, 1, mesh=[suite()])
    play(0, None, "4.45", "9")
    (old,) = open_problems().values()
    silence(old, Silence.MUTED, None, Remark())

    play(1, NO_CACHE, "4.46", "9")
    new = open_problems()["Nightly / cache failed"]
    assert set(open_problems()) == {"Nightly failed, 2 times in a row, in mesh", new.title}
    assert new.diagnosis.next_step.en == "Pin transformers==4.45."
    assert new.diagnosis.reason.zh == "自上次通过以来：提交相同；transformers 4.45 → 4.46，该包出现在报错堆栈中。"
    assert [(each.workflow_id, each.job) for each in new.diagnosis.breaks] == [(project.nightly.id, "cache")]

    play(2, NO_RESIZE, "4.46", "10")
    new.refresh_from_db()
    assert new.diagnosis.next_step.en == "Pin pillow==9."
    assert "transformers" not in new.diagnosis.reason.en
    assert new.diagnosis.cost.runs == 2

    jobs = report("nightly")["nightlies"][0]["jobs"]
    assert [(job["job"], job["state"], job["streak"], job["pass_rate"]) for job in jobs] == [
        ("cache", "red", 2, 1 / 3),
        ("mesh", "red", 3, 1 / 4),
        ("all green", "follows", 3, 0),
    ]
    assert [package["name"] for package in jobs[0]["changes"]["packages"]] == ["transformers"]
    page = f"/nightly/{project.nightly.id}"
    assert client.get(page).context["red"].changes.pin == "pillow==9"
    assert "old and known" in client.get(page, {"job": "mesh"}).context["red"].cause.text
    assert [row.job.job for row in client.get(page, {"state": "follows"}).context["grid"].rows] == ["all green"]

    play(3, None, "4.45", "9")
    assert told() == [
        ("opened", "Nightly / cache failed"),
        ("changed", "Nightly / cache failed, 2 times in a row"),
        ("resolved", "Nightly / cache has recovered"),
    ]


def test_a_job_that_is_renamed_goes_on_and_one_that_is_removed_has_not_recovered(project, slack):
    night(project, 0, mesh=[suite(OLD)], cache=[suite(NO_CACHE)], docs=[suite()])
    project.sync()
    night(project, -1, grid=[suite(OLD)], docs=[suite()])
    project.sync(at=NOW + timedelta(days=1))

    assert told() == [("closed", "Nightly / cache failed")]
    (problem,) = open_problems().values()
    assert [(each.job, each.state.en) for each in problem.diagnosis.breaks] == [("grid", "red 2 times in a row")]


def test_two_troubles_in_one_job_have_their_own_lives(project, slack):
    broken = NO_CACHE | {"test_c": NO_CACHE["test_b"]}

    def play(day, failing, transformers, name="gpu"):
        night(project, -day, **{name: [install_step({"transformers": transformers}), suite(failing)]})
        if day >= 0:
            project.sync(at=NOW + timedelta(days=day))

    play(-2, None, "4.45")
    play(-1, OLD, "4.45")
    play(0, OLD, "4.45")
    (old,) = open_problems().values()
    silence(old, Silence.MUTED, None, Remark())

    play(1, OLD | broken, "4.46")
    play(2, OLD | broken, "4.46", name="h100")
    problems = open_problems()
    assert problems.pop("Nightly failed, 4 times in a row") == old
    old.refresh_from_db()
    assert [test.name for test in old.diagnosis.tests] == ["tests/test_x.py::test_a"]
    assert "transformers" not in old.diagnosis.reason.en

    (new,) = problems.values()
    assert new.title == "Nightly: 2 tests failed, 2 times in a row"
    assert new.diagnosis.error == f"test_b: {NO_CACHE['test_b']}"
    assert "in the traceback" in new.diagnosis.reason.en
    assert new.diagnosis.next_step.en == "Pin transformers==4.45."

    play(3, OLD, "4.45", name="h100")
    assert told() == [("opened", "Nightly: 2 tests failed"), ("resolved", "Nightly: 2 tests pass again")]


def test_a_streak_is_counted_beyond_the_nights_that_are_analysed(project, slack, monkeypatch):
    monkeypatch.setattr(history, "MAX_RUNS", 3)
    for days_ago in range(6, -1, -1):
        night(
            project, days_ago, mesh=[suite(OLD if days_ago < 6 else None)], cache=[suite(OLD if days_ago < 4 else None)]
        )
    project.sync()
    night(project, -1, mesh=[suite(OLD)], cache=[suite(OLD)])
    project.sync(at=NOW + timedelta(days=1))

    (row,) = report("nightly")["nightlies"]
    assert row["streak"] == 7
    assert {job["job"]: job["streak"] for job in row["jobs"]} == {"mesh": 7, "cache": 5}
    assert list(open_problems()) == ["Nightly failed, 7 times in a row, in 2 jobs"]
    assert told() == []


def test_the_one_finding_of_a_release_hands_its_mute_and_its_telling_to_each_job(project, slack):
    night(project, 2, mesh=[suite()], cache=[suite()])
    night(project, 1, mesh=[suite(OLD)], cache=[suite()])
    night(project, 0, mesh=[suite(OLD)], cache=[suite(NO_CACHE)])
    project.sync()

    # As the migrations leave it.
    key = f"nightly:{project.nightly.id}"
    kept, other = Problem.objects.order_by("began_at")
    other.findings.all().delete()
    other.delete()
    as_released = {"key": key, "cause": key, "diagnosis": Diagnosis(), "fingerprint": "2026-06-16 00:00 7"}
    Finding.objects.update(**as_released)
    Problem.objects.update(**as_released, told_fingerprint=as_released["fingerprint"], ways=[], silence=Silence.MUTED)
    Schedule.objects.update(next_check=ago(1))
    project.sync(at=NOW + timedelta(hours=1))

    problems = open_problems().values()
    assert [(problem.state, problem.told_open, problem.heard_by) for problem in problems] == [
        ("muted", True, ["slack"])
    ] * 2
    assert kept in problems
    assert told() == []


def test_a_job_that_comes_and_goes_shows_its_one_error_and_a_new_one_says_so(project):
    for days_ago in range(6, 0, -1):
        night(project, days_ago, mesh=[suite(None if days_ago % 2 else OLD)])
    night(project, 0, mesh=[suite()], rocm=[suite(NO_CACHE)])
    project.sync()

    assert open_problems()["Nightly / mesh fails on and off"].diagnosis.error == f"test_a: {OLD['test_a']}"
    assert "never passed" in open_problems()["Nightly failed, in rocm"].diagnosis.reason.en


def swallowed(failing):
    step = suite(failing)
    step.conclusion = "success"
    return step


def test_a_failure_that_is_hidden_or_skipped_has_not_recovered(project, slack):
    skipping = [
        "===== test session starts =====",
        "collected 4 items",
        "",
        "tests/test_x.py::test_b SKIPPED (later) [ 25%]",
    ]
    skipping += [f"tests/test_x.py::test_{name} PASSED [ 50%]" for name in "acd"]
    skipping += ["===== 3 passed, 1 skipped in 9.40s ====="]

    night(project, 0, mesh=[suite(OLD)], cache=[suite(NO_CACHE)])
    project.sync()
    night(project, -1, mesh=[swallowed(OLD)], cache=[Step("Unit tests", 10, skipping)])
    project.sync(at=NOW + timedelta(days=1))
    assert sorted(told()) == [("changed", "Nightly is green while tests fail"), ("closed", "Nightly / cache failed")]


def test_nightlies_that_tell_nothing(project):
    def add(name, nights):
        project.nightly = project.remote.workflow(name, "0 0 * * *")
        for days_ago, jobs in zip((3, 2, 1, 0), nights, strict=True):
            night(project, days_ago, **jobs)

    fine = {"cpu": [suite(size=9)], "gpu": [suite()]}
    add("Swallowing", [{"cpu": [swallowed(failing)]} for failing in (None, None, OLD, OLD)])
    add("Retrying", [{"cpu": [swallowed(OLD), suite(size=1, name="Retry")]}] * 4)
    add("Cancelled", [{"cpu": [suite()]}] + [{"cpu": [Step("Unit tests", 60, conclusion="cancelled")]}] * 3)
    add("Skipping", [fine] * 2 + [fine | {"gpu": [Step("Unit tests", conclusion="skipped")]}] * 2)
    cancelled = Step("Unit tests", 60, conclusion="cancelled")
    add("Half", [fine] + [fine | {"gpu": [cancelled]}] * 3)
    project.sync()

    findings = Finding.objects.filter(group__startswith="schedule:", is_open=True)
    assert {finding.diagnosis.title.en: finding.diagnosis.title.zh for finding in findings} == {
        "Swallowing is green while tests fail, 2 times in a row": "Swallowing 有测试失败，却显示成功，已连续 2 次",
        "Cancelled was cancelled, 3 times in a row": "Cancelled 被取消，已连续 3 次",
        "Half / gpu was cancelled, 3 times in a row": "Half / gpu 被取消，已连续 3 次",
        "Skipping / gpu did not test, 2 times in a row": "Skipping / gpu 没有运行测试，已连续 2 次",
    }
