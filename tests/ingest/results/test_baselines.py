from datetime import timedelta

import pytest

from ciwatch.demo.answers import refusal
from ingest.errors import UserError
from ingest.models import Comparison, Failure, Job, Sketch
from ingest.results import baselines
from ingest.work import outcomes
from tests.support.building import NOW, ago, command
from tests.support.jobs import NEW, failing, passing


def id_of(run):
    return run.attempts[-1][0].id


def logs_asked(project):
    return [int(request.path.split("/")[-2]) for request in project.asked("/logs")]


def test_a_failure_is_read_against_the_last_three_passes_before_it(project):
    passes = [project.push(ago(day), passing()) for day in (9, 8, 7, 6)]
    project.push(ago(5), passing(NEW), name="another job")
    project.night(5, passing(NEW))
    project.push(ago(4), failing())
    project.push(ago(3), passing(NEW))
    project.sync()

    assert Failure.objects.get().text == NEW
    assert Comparison.objects.get().passed_job_ids == [id_of(run) for run in passes[:0:-1]]


def test_those_passes_go_first_and_no_log_is_fetched_twice(project):
    passes = [project.pull(ago(day), passing()) for day in (9, 8, 7, 6)]
    failed = project.push(ago(5), failing())
    later = [project.push(ago(day), passing()) for day in (3, 2)]
    project.sync()

    asked = logs_asked(project)
    assert asked[0] == id_of(failed)
    assert set(asked[1:4]) == {id_of(run) for run in passes[1:]}
    assert len(asked) == len(set(asked)) == len([*passes, failed, *later])


def test_a_pass_on_a_fork_hides_nothing_of_others(project):
    project.push(ago(4), passing())
    project.pull(ago(3), passing(NEW), fork=True)
    project.push(ago(2), failing())
    project.sync()
    assert Failure.objects.get().text == NEW


@pytest.mark.parametrize(("mode", "logs"), [("failed", 1), ("none", 0)])
def test_no_passing_log_is_pulled_against_the_setting(project, mode, logs):
    project.push(ago(3), passing())
    project.push(ago(2), failing())
    project.sync("--logs", mode)
    assert len(logs_asked(project)) == logs
    assert Failure.objects.count() == 1
    assert not Sketch.objects.exists()


def test_passing_jobs_are_not_sketched_and_a_streak_shares_one_sketch(project):
    for day in (6, 5, 4):
        project.night(day, passing())
    project.sync()
    assert (Sketch.objects.count(), Comparison.objects.count()) == (0, 0)

    for day in (-1, -2):
        project.night(day, failing())
    project.sync(at=NOW + timedelta(days=2))
    assert (Sketch.objects.count(), Comparison.objects.count()) == (1, 2)


def test_a_pass_that_arrives_late_moves_no_cause_and_sends_no_alert(project, slack):
    project.night(20, passing())
    project.night(1, failing())
    project.night(0, failing())
    project.sync("--since", "7d")
    causes = list(Failure.objects.order_by("pk").values_list("signature_id", "text"))
    sent = len(slack.messages)

    project.sync("--since", "30d")
    command("reparse")
    project.sync()
    assert Job.objects.count() == 3
    assert list(Failure.objects.order_by("pk").values_list("signature_id", "text")) == causes

    project.night(-1, failing())
    project.sync(at=NOW + timedelta(days=1))
    assert len(set(Failure.objects.values_list("signature_id", flat=True))) == 1
    assert len(slack.messages) == sent == 1


def test_a_streak_ends_with_a_pass_and_the_next_failure_is_compared_with_that(project):
    project.push(ago(3), failing())
    project.sync()
    passed = project.push(ago(-1), passing())
    failed = project.push(ago(-2), failing())
    project.sync(at=ago(-3))
    assert Comparison.objects.get(pk=id_of(failed)).passed_job_ids == [id_of(passed)]


def test_a_new_failure_is_told_once_with_the_cause_that_its_slow_pass_gives(project, github, slack):
    project.night(0, passing(), name="other")
    project.sync()
    ending = f"/{id_of(project.night(-1, passing()))}/logs"
    project.night(-2, failing())
    github.meddle = lambda request, _: (
        refusal(502, "Server Error") if request.path.endswith(ending) and len(project.asked(ending)) < 3 else None
    )
    project.sync(at=NOW + timedelta(days=2))
    told = [text for text in slack.texts if "Nightly failed" in text]
    assert [NEW in text for text in told] == [True]


def test_a_new_failure_does_not_wait_long_for_a_pass(project, github, monkeypatch):
    monkeypatch.setattr(baselines, "LIVE_WAITS", 1)
    project.sync()
    ending = f"/{id_of(project.night(-1, passing()))}/logs"
    project.night(-2, failing())
    github.meddle = lambda request, _: (
        refusal(502, "Server Error") if request.path.endswith(ending) and len(project.asked(ending)) < 5 else None
    )
    project.sync(at=NOW + timedelta(days=2))
    assert Comparison.objects.get().passed_job_ids == []


@pytest.mark.parametrize("slow", ["/actions/jobs/{job}/logs", "/actions/runs/{run}/jobs"])
def test_the_cause_is_the_same_when_the_pass_is_slow_to_come(project, github, slow):
    passed = project.push(ago(3), passing())
    project.push(ago(2), failing())
    ending = slow.format(job=id_of(passed), run=passed.id)
    github.meddle = lambda request, _: (
        refusal(502, "Server Error") if request.path.endswith(ending) and len(project.asked(ending)) < 3 else None
    )
    project.sync()
    assert len(project.asked(ending)) >= 3
    assert Failure.objects.get().text == NEW


def test_a_passing_log_that_never_comes_is_not_waited_for(project, github, monkeypatch):
    monkeypatch.setattr(outcomes, "OUTAGE_TRIES", 2)
    stuck = project.push(ago(4), passing())
    passed = project.push(ago(3), passing())
    project.push(ago(2), failing())
    github.meddle = lambda request, _: refusal(502, "Server Error") if f"/{id_of(stuck)}/logs" in request.path else None
    with pytest.raises(UserError, match="Still owed"):
        project.sync()
    assert Failure.objects.get().text == NEW
    assert Comparison.objects.get().passed_job_ids == [id_of(passed)]


def test_a_sketch_outlives_its_logs_and_goes_with_the_last_failure_that_needs_it(project, configure):
    project.night(9, passing())
    project.night(1, failing())
    project.sync()

    configure("[retention]\nlogs = 5")
    command("prune")
    command("reparse")
    project.night(-1, failing())
    project.sync(at=NOW + timedelta(days=1))
    assert list(Failure.objects.values_list("text", flat=True)) == [NEW, NEW]

    project.clock.move_to(NOW + timedelta(days=10))
    command("prune")
    assert (Sketch.objects.count(), Comparison.objects.count(), Failure.objects.count()) == (0, 0, 2)
