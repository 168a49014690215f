"""Hung, starved and superseded jobs, which GitHub all concludes as cancelled."""

import json
from datetime import timedelta

import pytest

from ciwatch.demo.answers import Answer, refusal
from ciwatch.demo.world import LONG_AGO, Step
from ingest.events import ReadersChanged
from ingest.models import Failure, Job
from ingest.work.wiring import emit
from tests.support.building import ago, command, midnight, report, suite

NOT_ACQUIRED = "The job was not acquired by Runner of type self-hosted even after multiple attempts"


def verdicts():
    (nightly,) = report("nightly")["nightlies"]
    return [night["verdict"] for night in nightly["nights"]]


def causes():
    return list(Failure.objects.order_by("job_id").values_list("signature__category", flat=True))


def refuse(project, *parts):
    def meddle(request, _answer):
        return refusal(403, "Resource not accessible") if any(part in request.path for part in parts) else None

    project.github.meddle = meddle


def limit(workflow, minutes, since=LONG_AGO):
    text = f"on:\n  schedule:\n    - cron: '0 0 * * *'\njobs:\n  test:\n    timeout-minutes: {minutes}\n"
    workflow.versions.append((since, text))


def stopped_after(minutes):
    return Step("Serve", minutes * 60, ["Listening"], "cancelled")


def unstarted(project, at, minutes, name="test", annotations=(NOT_ACQUIRED,)):
    job = project.job(at, name=name, runner="", wait_s=minutes * 60, annotations=list(annotations))
    job.steps = []
    return job


@pytest.mark.parametrize("conclusion", ["cancelled", "failure"])
def test_a_job_that_no_runner_acquired_is_starved_everywhere(project, conclusion):
    def conclude(request, answer):
        if answer.status == 200 and "/actions/runs" in request.path:
            return Answer(200, json.loads(answer.body.replace(b'"cancelled"', f'"{conclusion}"'.encode())))
        return None

    project.github.meddle = conclude
    project.remote.run(project.nightly, "schedule", midnight(0), [unstarted(project, midnight(0), 20)])
    project.sync()

    assert Job.objects.get().conclusion == conclusion
    assert verdicts() == ["starved"]
    assert [group["category"] for group in report("failures")["groups"]] == ["no-runner"]
    assert report("queue")["pools"][0]["abandoned"] == 1
    (finding,) = report("findings")["findings"]
    assert (finding["title"], finding["details"]) == ("Nightly got no runner", ["It got no runner in 20 min."])


def test_one_request_for_jobs_cancelled_together_and_none_where_the_wait_does_not_fit(project):
    for day, minutes in enumerate([5, 20, 90], 1):
        jobs = [unstarted(project, ago(day), minutes, f"leg {n}") for n in range(6)]
        project.remote.run(project.ci, "pull_request", ago(day), jobs, project.remote.pull(ago(day), "Change"))
    project.sync()

    assert len(project.asked("/annotations")) == 1
    assert causes() == ["no-runner"] * 6


def test_without_annotations_only_a_wait_of_a_day_shows_that_no_runner_came(project):
    refuse(project, "/check-runs/")
    for day, minutes in [(1, 24 * 60), (0, 20)]:
        project.remote.run(project.nightly, "schedule", midnight(day), [unstarted(project, midnight(day), minutes)])
    project.sync()
    assert (verdicts(), causes()) == (["starved", "superseded"], ["no-runner", "cancelled"])


@pytest.mark.parametrize("logs", ["all", "none"])
def test_each_night_is_held_against_the_limit_of_its_own_commit(project, logs):
    refuse(project, "/check-runs/")
    limit(project.nightly, 45)
    limit(project.nightly, 90, since=ago(3))
    project.remote.commit(ago(3), "Allow more time")
    for day, minutes in [(5, 45.2), (4, 50), (3, 44), (2, 45.2), (1, 90.1), (0, 120)]:
        project.night(day, stopped_after(minutes))
    project.sync("--logs", logs)

    assert verdicts() == ["hung", "hung", "superseded", "superseded", "hung", "superseded"]
    assert causes() == ["timeout", "timeout", "cancelled", "cancelled", "timeout", "cancelled"]
    assert Failure.objects.order_by("job_id")[0].text == "The job was cancelled at its time limit of 45 min."
    assert {each["kind"]: each["jobs"] for each in report("waste")["kinds"]}["hang"] == 3

    asked = len(project.asked())
    command("reparse")
    assert (len(project.asked()), causes().count("timeout")) == (asked, 3)


def test_pull_requests_share_one_file_unless_they_ended_at_its_limit(project):
    refuse(project, "/check-runs/")
    limit(project.ci, 45)
    for day, minutes in enumerate([3, 12, 45.3, 30], 1):
        project.pull(ago(day), stopped_after(minutes))
    project.sync()

    assert causes() == ["cancelled", "cancelled", "timeout", "cancelled"]
    assert len(project.asked(project.ci.path)) == 2


def test_a_job_that_was_cancelled_in_time_and_slow_to_stop_did_not_hang(project):
    refuse(project, "/check-runs/")
    limit(project.ci, 45)
    project.push(ago(4), stopped_after(43), Step("Collect logs", 180))

    replaced = project.push(ago(3), stopped_after(48))
    project.push(replaced.created + timedelta(minutes=43))

    by_hand = [project.job(ago(2), stopped_after(48)), project.job(ago(2), stopped_after(43), name="test (b)")]
    project.remote.run(project.ci, "push", ago(2), by_hand)
    project.sync()
    assert causes() == ["cancelled"] * 4


def test_legs_that_hang_one_after_another_all_hung(project):
    refuse(project, "/check-runs/")
    limit(project.ci, 45)
    legs = [project.job(ago(1), stopped_after(45.2), name=f"test ({n})", wait_s=60 * n) for n in range(3)]
    project.remote.run(project.ci, "push", ago(1), legs)
    project.sync()
    assert causes() == ["timeout"] * 3


def test_an_annotation_overrules_the_clock(project):
    limit(project.nightly, 45)
    project.night(0, stopped_after(45.2), annotations=["The run was canceled by @someone."])
    project.sync()
    assert verdicts() == ["superseded"]


def test_a_limit_that_is_an_expression_cannot_be_told(project):
    limit(project.nightly, "${{ vars.MINUTES }}")
    project.night(0, stopped_after(360.2))
    project.sync()
    assert verdicts() == ["superseded"]


def test_without_the_file_only_the_default_limit_is_known(project):
    refuse(project, "/check-runs/", "/contents/")
    project.night(1, stopped_after(45.2))
    project.night(0, stopped_after(365))
    project.sync()
    assert verdicts() == ["superseded", "hung"]


def test_nights_that_an_older_release_stored_are_checked_after_the_upgrade(project):
    limit(project.nightly, 45)
    project.night(0, stopped_after(45.2))
    project.sync()
    Job.objects.update(time_limit_s=None)
    command("reparse")
    assert verdicts() == ["superseded"]

    emit(ReadersChanged())
    project.sync()
    assert verdicts() == ["hung"]


def test_a_workflows_rate_owns_up_to_its_hangs(project, client):
    refuse(project, "/check-runs/")
    limit(project.nightly, 45)
    project.night(3)
    project.night(2, stopped_after(45))
    project.night(1, stopped_after(45))
    project.night(0, stopped_after(5))
    project.sync()

    (row,) = report("workflows")["workflows"]
    assert (row["passed"], row["failed"], row["cancelled"], row["hung"]) == (1, 0, 3, 2)
    said = "33% with 2 that hung or lacked a runner"
    assert said in client.get("/workflows").text
    assert client.get(f"/workflows/{row['workflow_id']}").text.count(said) == 2  # the workflow's, and its job's


@pytest.mark.parametrize(
    ("work", "verdict", "only_cancelled"),
    [
        ([stopped_after(5)], "superseded", 1),
        ([stopped_after(45)], "hung", 0),
        ([stopped_after(5), suite({"test_a": "KeyError"})], "failed", 0),
    ],
)
def test_a_gate_does_not_turn_a_cancellation_into_a_failure(project, work, verdict, only_cancelled):
    refuse(project, "/check-runs/")
    limit(project.nightly, 45)
    jobs = [project.job(midnight(0), step, name=name) for step, name in zip(work, ("test", "other"), strict=False)]
    gate = Step("Check", 2, ["##[error]Process completed with exit code 1."], "failure")
    jobs.append(project.job(midnight(0) + timedelta(hours=1), gate, name="summary"))
    project.remote.run(project.nightly, "schedule", midnight(0), jobs)
    project.sync()

    (row,) = report("workflows")["workflows"]
    assert (row["failed"], row["only_cancelled"]) == (1, only_cancelled)
    assert verdicts() == [verdict]
