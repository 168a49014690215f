import json
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection

from ciwatch.demo import replies
from ciwatch.demo.answers import refusal
from ciwatch.demo.output import install_step
from ciwatch.demo.world import Step
from dashboards.nightly import analysis, firings
from dashboards.nightly.history import read_history
from dashboards.nightly.models import Schedule
from dashboards.verdicts import workflow_file
from ingest import models
from tests.support.building import NOW, ago, midnight, report, suite

RED = {"test_a": "ValueError: wrong"}
SKIPPED = Step("Unit tests", conclusion="skipped")
TIMED_OUT = "It exceeded the maximum execution time"
NO_RUNNER = "It has exceeded the maximum execution time while awaiting a runner"
DAY_S = 24 * 3600


def nightly(project, *options):
    project.sync(*options)
    return report("nightly")["nightlies"][0]


def verdicts_in(row):
    return [night["verdict"] for night in row["nights"]]


def verdicts(project, *options):
    return verdicts_in(nightly(project, *options))


def test_every_verdict_and_what_it_does_to_a_streak(project, client):
    project.night(9, suite())
    project.night(8, suite(RED))
    project.night(7, SKIPPED)
    project.night(6, suite(), Step("Report", 60, conclusion="cancelled"), annotations=[TIMED_OUT])
    project.night(4, Step("Unit tests", 60, conclusion="cancelled"))
    project.night(3, runner="", wait_s=DAY_S, annotations=[NO_RUNNER])
    project.night(2, Step("Unit tests", 60, conclusion="failure", exit_code=124))
    project.night(1, suite(size=1))
    project.night(0, Step("Unit tests", DAY_S))

    found = nightly(project)

    expected = "passed failed untested hung missed superseded starved hung untested running"
    assert verdicts_in(found) == expected.split()
    assert found["streak"] == 4
    assert found["nights"][3]["reason"] == "Its 4 tests passed, and then it hung in “Report”."
    assert found["nights"][8]["reason"] == "Only 1 of the usual 4 tests ran."
    assert "untested, after 4 red" in client.get(f"/nightly/{project.nightly.id}/badge.svg").text


def test_a_test_that_was_cut_off_has_not_failed(project):
    lines = [
        "==================== test session starts ====================",
        "collected 3 items",
        "tests/test_x.py::test_a PASSED [ 33%]",
        "tests/test_x.py::test_b ",
    ]
    project.night(1, suite(size=3))
    project.night(0, Step("Unit tests", 60, lines, "cancelled"), annotations=[TIMED_OUT])

    assert verdicts(project) == ["passed", "hung"]
    assert models.TestFailure.objects.get().interrupted
    (night,) = Schedule.objects.get().streak_nights
    assert night.tests.new.count == 0


def test_nights_are_stored_as_plain_lists(project):
    run = project.night(0, suite())
    project.sync()

    with connection.cursor() as cursor:
        cursor.execute("SELECT CAST(nights AS TEXT) FROM dashboards_schedule")
        (stored,) = cursor.fetchone()
    assert json.loads(stored) == [["2026-06-17T00:00:00+00:00", run.id, "passed", "4 tests ran."]]


def test_a_night_is_judged_by_its_last_attempt(project):
    project.rerun(project.night(0, suite(RED)), suite())
    assert verdicts(project) == ["passed"]


@pytest.mark.parametrize(
    "nights",
    [
        [[suite(), Step("Slow tests", conclusion="skipped")]] * 3,
        [[Step("Publish", 60)]] * 3,
        [[suite()], [suite()], [Step("Unit tests", 60)]],
    ],
    ids=["normally skipped", "never tests", "log expired"],
)
def test_what_is_not_untested(project, nights):
    for day, steps in zip((2, 1, 0), nights, strict=True):
        project.night(day, *steps, log=None if day else 410)
    assert verdicts(project) == ["passed"] * 3


def test_a_skipped_test_step_shows_even_without_logs(project):
    project.night(1, suite())
    project.night(0, SKIPPED)
    assert verdicts(project, "--logs", "none") == ["passed", "untested"]


def test_a_lasting_drop_becomes_the_new_normal(project):
    for day in (9, 8, 7):
        project.night(day, suite(size=20))
    for day in range(6, -1, -1):
        project.night(day, suite(size=5))
    assert verdicts(project) == ["passed"] * 3 + ["untested"] * 4 + ["passed"] * 3


def test_the_cron_is_read_as_it_was_at_the_time(project):
    project.remote.commit(ago(8), "Run on Sundays only")
    project.nightly.versions.append((ago(8), "on:\n  schedule:\n    - cron: '0 0 * * 0'"))
    for day in (11, 9, 8, 3):
        project.night(day)
    assert verdicts(project) == ["passed", "missed", "passed", "passed", "passed"]


def test_the_rhythm_is_inferred_where_the_file_cannot_be_read(project):
    project.github.meddle = lambda request, _: refusal(403) if "/contents/" in request.path else None
    for day in (*range(12, 2, -1), 1, 0):
        project.night(day)

    found = nightly(project)
    assert found["cron_source"] == "inferred"
    assert verdicts_in(found).index("missed") == 10


def test_a_gap_in_our_own_sync_is_no_missed_night(project, clock, slack):
    for day in range(1, -5, -1):
        project.night(day)
    project.sync()
    clock.move_to(NOW + timedelta(days=4))

    before_syncing = report("nightly")["nightlies"][0]
    assert verdicts_in(before_syncing) == ["passed"] * 2
    assert verdicts(project) == ["passed"] * 6
    assert len(slack.messages) == 1


def test_a_disabled_or_removed_schedule_says_so(project):
    project.night(5)
    project.nightly.state = "disabled_inactivity"
    assert "GitHub disabled" in nightly(project)["note"]

    project.nightly.state = "active"
    project.nightly.versions.append((ago(4), "on: push"))
    project.clock.shift(timedelta(hours=6))
    assert nightly(project)["note"] == "The schedule was removed."
    assert report("findings")["findings"] == []


def test_a_leg_that_is_always_red_hides_no_new_break(project, client):
    for day, cuda_failures in [(2, None), (1, None), (0, {"test_b": "KeyError: 'lr'"})]:
        start = midnight(day)
        rocm = project.job(start, suite(RED), name="test (rocm)")
        cuda = project.job(start, suite(cuda_failures), name="test (cuda)")
        project.remote.run(project.nightly, "schedule", start, [rocm, cuda])
    project.sync()

    page = client.get(f"/nightly/{project.nightly.id}").context
    assert [(row.job.job, row.state) for row in page["grid"].rows] == [
        ("test (cuda)", "red for 1 night"),
        ("test (rocm)", "always red, 3 nights"),
    ]
    assert page["red"].cause.text == "KeyError: 'lr'"


def test_a_job_that_only_sums_up_the_others_is_not_the_reason(project):
    start = midnight(0)
    gate = project.job(start, Step("Check", 5, ["Looking at 1 job"], "failure"), name="all green")
    tests = project.job(start, suite(RED))
    project.remote.run(project.nightly, "schedule", start, [gate, tests])

    assert nightly(project)["reason"] == "test: test_a: ValueError: wrong"


def test_commits_drivers_the_workflow_file_and_a_manual_fix(project, client):
    good = project.night(1, install_step({"torch": "2"}, "A100", driver="535.1"), suite())
    project.remote.commit(ago(1), "Use the new kernel (#77)", "simulated-user-2")
    _, workflow_text = project.nightly.versions[0]
    project.nightly.versions.append((ago(1), workflow_text + "# edited"))
    bad = project.night(0, install_step({"torch": "2"}, "A100", driver="550.2"), suite(RED))
    fixed_at = ago(hours=1)
    fix = project.remote.run(project.nightly, "workflow_dispatch", fixed_at, [project.job(fixed_at, suite())])

    found = nightly(project)

    sentence = "1 commit, “Use the new kernel (#77)”; the workflow file changed; same packages; driver 535.1 → 550.2"
    assert found["changes"]["sentence"] == sentence
    assert found["changes"]["commits"][0]["pull_request"] == 77
    assert found["fixed_in_run_id"] == fix.id
    compared = client.get("/compare", {"before": good.id, "after": bad.id})
    assert compared.context["changes"].sentence == sentence


@pytest.mark.parametrize(
    ("name", "line"),
    [("CANN", "  ASCEND_TOOLKIT_HOME: /usr/local/Ascend/cann-{}"), ("ROCm", "ROCm version: {}")],
)
def test_a_new_toolkit_is_among_what_changed(project, name, line):
    project.night(1, Step("Describe", 5, [line.format("7.1")]), suite())
    project.night(0, Step("Describe", 5, [line.format("7.2")]), suite(RED))

    assert nightly(project)["changes"]["sentence"] == f"same commit; {name} 7.1 → 7.2"


def test_several_crons_weekdays_and_a_time_zone():
    crons = workflow_file.crons("""
        on:
          schedule:
            - cron: '0 9 * * 1-5'
              timezone: Asia/Shanghai
            - cron: '0 12 * * 6'
    """)
    friday = datetime(2026, 6, 19, tzinfo=UTC)
    monday_noon = datetime(2026, 6, 22, 12, tzinfo=UTC)

    due = firings.due_times(crons, friday, monday_noon)

    assert [f"{time:%a %H}" for time in due] == ["Fri 01", "Sat 12", "Mon 01"]


@pytest.mark.parametrize("text", ["on: [", "- a", "on:\n schedule: 3", "on:\n schedule:\n  - cron: nonsense"])
def test_a_nonsensical_workflow_file_has_no_due_times(text):
    crons = workflow_file.crons(text) or ()
    assert firings.due_times(crons, ago(3), NOW) == []


def test_a_nightly_learns_of_a_sibling_that_breaks_after_it(project):
    project.night(0, suite(RED))
    assert nightly(project)["siblings"] == []

    later = NOW + timedelta(minutes=5)
    weekly = project.remote.workflow("Weekly")
    project.remote.run(weekly, "schedule", later, [project.job(later, suite(RED))])
    project.sync(at=NOW + timedelta(hours=2))

    rows = report("nightly")["nightlies"]
    sibling_of = {row["workflow"]: row["siblings"][0]["workflow"] for row in rows}
    assert sibling_of == {"Nightly": "Weekly", "Weekly": "Nightly"}


def test_a_night_that_failed_outside_its_jobs_does_not_point_at_a_log(project, monkeypatch):
    monkeypatch.setattr(replies, "_conclusion", lambda jobs: "startup_failure")
    project.night(0)
    project.sync()

    (finding,) = report("findings")["findings"]
    assert finding["next_step"] == "Open the run on GitHub."


def test_a_new_night_is_never_judged_without_its_workflow_file(project, monkeypatch):
    project.night(0, suite())
    project.sync()
    project.remote.commit(NOW + timedelta(hours=1), "A later change")
    project.night(-1, suite())

    awaited = []

    def noting_history(workflow):
        history = read_history(workflow)
        awaited.append(history.crons.awaited)
        return history

    monkeypatch.setattr(analysis, "read_history", noting_history)
    project.sync(at=midnight(-1) + timedelta(hours=1))
    assert set(awaited) == {False}
