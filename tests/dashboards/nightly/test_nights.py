from datetime import UTC, datetime, timedelta

import pytest

from ciwatch.demo.output import install_step
from ciwatch.demo.routes import refusal
from ciwatch.demo.world import Step
from dashboards.nightly import firings
from dashboards.verdicts import workflow_file
from tests.support.building import NOW, ago, midnight, report, suite

RED = {"test_a": "ValueError: wrong"}
SKIPPED = Step("Unit tests", conclusion="skipped")


def nightly(project, *options):
    project.sync(*options)
    return report("nightly")["nightlies"][0]


def verdicts(project, *options):
    return [night["verdict"] for night in nightly(project, *options)["nights"]]


def test_every_verdict_and_what_it_does_to_a_streak(project, client):
    project.night(9, suite())
    project.night(8, suite(RED))
    project.night(7, SKIPPED)
    project.night(
        6, suite(), Step("Report", 60, conclusion="cancelled"), annotations=["It exceeded the maximum execution time"]
    )
    project.night(4, Step("Unit tests", 60, conclusion="cancelled"))
    project.night(
        3, runner="", wait_s=86400, annotations=["It has exceeded the maximum execution time while awaiting a runner"]
    )
    project.night(2, Step("Unit tests", 60, conclusion="failure", exit_code=124))
    project.night(1, suite(size=1))
    project.night(0, Step("Unit tests", 86400))
    found = nightly(project)
    expected = "passed failed untested hung missed superseded starved hung untested running"
    assert ([night["verdict"] for night in found["nights"]], found["streak"]) == (expected.split(), 4)
    assert found["nights"][3]["reason"] == "Its 4 tests passed, and then it hung in “Report”."
    assert found["nights"][8]["reason"] == "Only 1 of the usual 4 tests ran."
    assert "untested, after 4 red" in client.get(f"/nightly/{project.nightly.id}/badge.svg").text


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
    for day in range(9, -1, -1):
        project.night(day, suite(size=20 if day > 6 else 5))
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
    assert (verdicts(project).index("missed"), nightly(project)["cron_source"]) == (10, "inferred")


def test_a_gap_in_our_own_sync_is_no_missed_night(project, clock, slack):
    for day in range(1, -5, -1):
        project.night(day)
    project.sync()
    clock.move_to(NOW + timedelta(days=4))
    assert [night["verdict"] for night in report("nightly")["nightlies"][0]["nights"]] == ["passed"] * 2
    assert verdicts(project) == ["passed"] * 6
    assert len(slack.messages) == 1


def test_a_disabled_or_removed_schedule_says_so(project):
    project.night(5)
    project.nightly.state = "disabled_inactivity"
    assert "GitHub disabled" in nightly(project)["note"]
    project.nightly.state = "active"
    project.nightly.versions.append((ago(4), "on: push"))
    project.clock.shift(timedelta(hours=6))
    assert (nightly(project)["note"], report("findings")["findings"]) == ("The schedule was removed.", [])


def test_a_leg_that_is_always_red_hides_no_new_break(project, client):
    for day in (2, 1, 0):
        legs = {"test (rocm)": RED, "test (cuda)": None if day else {"test_b": "KeyError: 'lr'"}}
        project.remote.run(
            project.nightly,
            "schedule",
            midnight(day),
            [project.job(midnight(day), suite(f), name=n) for n, f in legs.items()],
        )
    project.sync()
    page = client.get(f"/nightly/{project.nightly.id}").context
    assert [(leg["job"], leg["state"]) for leg in page["legs"].rows] == [
        ("test (cuda)", "red for 1 night"),
        ("test (rocm)", "always red"),
    ]
    assert page["cause"].text == "KeyError: 'lr'"


def test_commits_drivers_the_workflow_file_and_a_manual_fix(project, client):
    good = project.night(1, install_step({"torch": "2"}, "A100", driver="535.1"), suite())
    project.remote.commit(ago(1), "Use the new kernel (#77)", "simulated-user-2")
    project.nightly.versions.append((ago(1), project.nightly.versions[0][1] + "# edited"))
    bad = project.night(0, install_step({"torch": "2"}, "A100", driver="550.2"), suite(RED))
    fix = project.remote.run(project.nightly, "workflow_dispatch", ago(hours=1), [project.job(ago(hours=1), suite())])
    found = nightly(project)
    sentence = "1 commit, “Use the new kernel (#77)” by simulated-user-2; the workflow file changed; "
    sentence += "same packages; driver 535.1 → 550.2"
    assert (found["changes"]["sentence"], found["changes"]["commits"][0]["pull_request"]) == (sentence, 77)
    assert found["fixed_in_run_id"] == fix.id
    assert client.get("/compare", {"before": good.id, "after": bad.id}).context["changes"].sentence == sentence


def test_several_crons_weekdays_and_a_time_zone():
    crons = workflow_file.crons(
        "on:\n schedule:\n  - cron: '0 9 * * 1-5'\n    timezone: Asia/Shanghai\n  - cron: '0 12 * * 6'"
    )
    due = firings.due_times(crons, datetime(2026, 6, 19, tzinfo=UTC), datetime(2026, 6, 22, 12, tzinfo=UTC))
    assert [f"{time:%a %H}" for time in due] == ["Fri 01", "Sat 12", "Mon 01"]


@pytest.mark.parametrize("text", ["on: [", "- a", "on:\n schedule: 3", "on:\n schedule:\n  - cron: nonsense"])
def test_a_nonsensical_workflow_file_has_no_due_times(text):
    assert firings.due_times(workflow_file.crons(text) or (), ago(3), NOW) == []


def test_a_nightly_learns_of_a_sibling_that_breaks_after_it(project):
    project.night(0, suite(RED))
    assert nightly(project)["siblings"] == []
    later = NOW + timedelta(minutes=5)
    project.remote.run(project.remote.workflow("Weekly"), "schedule", later, [project.job(later, suite(RED))])
    project.sync(at=NOW + timedelta(hours=2))
    found = {each["workflow"]: each["siblings"][0]["workflow"] for each in report("nightly")["nightlies"]}
    assert found == {"Nightly": "Weekly", "Weekly": "Nightly"}
