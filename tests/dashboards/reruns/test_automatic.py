"""The policy, against the simulated GitHub."""

from datetime import timedelta

import pytest
from django.utils import timezone

from ciwatch.demo.answers import Answer
from ciwatch.demo.world import Job, Step
from ciwatch.operations.doctor import examine
from dashboards.reruns import sending
from dashboards.reruns.models import Decision, Rerun
from dashboards.reruns.policy import forget_switches
from ingest.errors import OutOfTime
from tests.support.building import command, report
from tests.support.changes import after, step, suite
from tests.support.reruns import FLAKE, MINUTE, ON, ecc, train
from tests.support.tables import exported

ROOMY = "rerun_gpu_hours = 100\nrerun_count = 50\n"


def stopped(seconds, **options):
    return step(name="other", seconds=seconds, conclusion="cancelled", **options)


def test_only_runs_whose_every_failure_is_excused_are_rerun(story, client):
    story.main(20, suite(), step("KeyError: 'chunk_size'", name="docs-build"))
    story.turn_on(ROOMY)
    gate = after(step("Some jobs failed: test", name="all-green", seconds=3), minutes=1)
    skipped = after(lambda at: Job("train", at, []), minutes=1)
    runs = {
        "flaky": [
            story.fail(suite(FLAKE), gate, skipped),
            story.fail(suite(FLAKE), stopped(30)),
        ],
        "infrastructure": [story.fail(suite(), ecc(), fork=True)],
        "new": [
            story.fail(suite(FLAKE | {"b": "KeyError: 'rank'"})),
            story.fail(suite({"a": "TypeError: no seed"})),
            story.fail(suite(FLAKE), step("NameError: name 'x' is not defined", name="train")),
        ],
        "default": [story.fail(suite(FLAKE), step("KeyError: 'chunk_size'", name="docs-build"))],
        "cancelled": [
            story.fail(suite(FLAKE), stopped(540)),
            story.fail(suite(FLAKE), stopped(470), after(gate, minutes=7)),
            story.fail(suite(FLAKE), stopped(30, annotations=["The run was canceled by @ann."])),
        ],
        "no-log": [story.fail(suite(FLAKE, log=410))],
    }
    story.wait(10)
    assert {reason: [story.reasons(run) for run in own] for reason, own in runs.items()} == {
        reason: [[reason]] * len(own) for reason, own in runs.items()
    }
    assert story.posts() == 3
    # The skipped job counts at its usual hour, as does the one that failed after 20 seconds.
    estimates = [Decision.objects.get(run=runs[name][0].id).estimate_gpu_s for name in ("flaky", "infrastructure")]
    assert [round(seconds / 3600) for seconds in estimates] == [2, 1]  # the gate, which has never passed, counts as one

    story.wait()
    found = report("reruns")
    assert (story.posts(), found["live"]["rerun"], found["live"]["passed"]) == (3, 3, 3)
    assert found["live"]["gpu_s"] == found["budgets"][0]["gpu_s"] == 6 * 120
    assert "ciwatch, automatically" in client.get(f"/runs/{runs['flaky'][0].id}").text
    assert "Not re-run automatically:\n        a failure looks new." in client.get(f"/runs/{runs['new'][0].id}").text


def test_pushes_and_nightlies_are_rerun_but_not_releases_or_dispatches(story, project):
    story.turn_on(ROOMY + 'rerun_workflows = ["CI", "Nightly", "Release"]')
    at = timezone.now()
    push = story.main(story.now, suite(FLAKE))
    runs = [
        story.remote.run(project.nightly, "schedule", at, [ecc()(at)]),
        story.remote.run(story.remote.workflow("Release"), "push", at, [ecc()(at)]),
        story.remote.run(story.remote.workflow("Other"), "push", at, [ecc()(at)]),
        story.remote.run(project.ci, "workflow_dispatch", at - MINUTE / 2, [suite(FLAKE)(at)]),
        story.remote.run(project.ci, "push", at, [ecc(runner="gpu-9")(at), Job("Deploy to prod", at + MINUTE, [])]),
        story.remote.run(project.ci, "push", at, [suite(FLAKE)(at)]),
    ]
    runs[-2].branch, runs[-1].branch = "staging", "ciwatch/1"
    story.wait()
    reasons = [story.reasons(run)[0] for run in [push, *runs]]
    assert reasons == ["flaky", "infrastructure", "chore", "filtered", "trigger", "chore", "trigger"]
    assert story.posts() == 2


def test_what_has_moved_on_is_left_even_if_only_github_knows(story, project, github):
    story.turn_on(ROOMY)
    pushed_to, unrun, closed, repeated, at_the_last_moment = (story.fail(suite(FLAKE)) for _ in range(5))
    push = story.main(story.now, suite(FLAKE))
    story.remote.commit(timezone.now() + MINUTE, "[skip ci] Newer")
    story.pull(story.now - 0.05, train(), of=pushed_to)
    unrun.pull.head = "f" * 40
    closed.pull.closed = timezone.now() + MINUTE
    story.remote.rerun(repeated, [suite(FLAKE)(timezone.now() + MINUTE)])

    def start_again(request, _answer):
        if request.path.endswith(f"/pulls/{at_the_last_moment.pull.number}"):
            now = timezone.now()
            story.remote.run(project.ci, "pull_request", now, [train()(now)], at_the_last_moment.pull)

    github.meddle = start_again
    story.wait()
    assert [story.reasons(run) for run in (pushed_to, unrun, closed, at_the_last_moment, push)] == [["superseded"]] * 5
    assert story.reasons(repeated)[0] == "by-person"
    assert story.posts() == 0


def test_nothing_from_before_it_was_turned_on_or_over_an_hour_ago(story, configure):
    story.fail(suite(FLAKE))
    story.project.clock.shift(5 * MINUTE)
    story.turn_on()
    command("reparse")
    story.project.clock.shift(MINUTE)
    late = story.fail(suite(FLAKE))
    story.wait(65)
    assert story.reasons(late) == ["late"]

    story.fail(suite(FLAKE))
    story.project.clock.shift(5 * MINUTE)
    forget_switches()  # as a restore does
    story.wait(0)

    configure(ON.replace("true", "false"))
    story.wait(1)
    story.fail(suite(FLAKE))
    story.project.clock.shift(5 * MINUTE)
    story.turn_on()
    assert story.posts() == 0


def test_a_log_that_comes_late_is_waited_for(story):
    story.turn_on()
    run = story.fail(suite(FLAKE, log=404))
    story.project.poll(2 * MINUTE)
    story.project.poll()
    story.project.poll(timedelta(seconds=30))
    assert story.posts() == 0
    run.attempts[0][0].log = None
    for _ in range(3):
        story.project.poll(3 * MINUTE)
    assert (story.posts(), story.reasons(run)) == (1, ["flaky"])


def test_a_lost_runner_is_rerun_at_once_unless_a_step_had_failed(story):
    story.turn_on()
    lost = {"log": 404, "annotations": ["The self-hosted runner: gpu-1 lost communication with the server."]}
    steps = [Step("Lint", 9, ["x"], "failure"), Step("Work", 9, ["x"], "failure")]
    runs = [story.fail(ecc(**lost)), story.fail(lambda at: Job("other", at, steps, **lost))]
    story.wait(1)
    assert [story.reasons(run) for run in runs] == [["infrastructure"], ["unclear"]]


def test_what_forks_print_is_no_outage_for_the_team(story):
    story.turn_on(ROOMY)
    error = "curl: (6) Could not resolve host: pypi.org"
    for hours in (3, 2):
        story.pull(hours, step(error, name="train", seconds=20), fork=True)
    own = story.main(story.now, step(error, name="train", seconds=20))
    story.wait()
    assert story.reasons(own) == ["infrastructure"]


def test_a_run_has_its_limit_and_one_fault_is_not_tried_twice(story, project):
    story.turn_on(ROOMY + "rerun_times = 2")
    flaky, faulty = story.fail(suite(FLAKE)), story.fail(ecc())
    troubles = {2: "OSError: [Errno 28] No space left on device", 3: "curl: (6) Could not resolve host: pypi.org"}
    project.ci.play = lambda start: [
        (step(troubles[start.attempt], name=name, seconds=20) if name == "test" else ecc())(start.at)
        for name in start.only
    ]
    for _ in range(3):
        story.wait()
    assert story.reasons(flaky) == ["flaky", "infrastructure", "run-limit"]
    assert story.reasons(faulty) == ["infrastructure", "repeated"]


def test_strangers_who_fake_a_fault_and_then_sleep_get_only_the_share_of_forks(story, project, client):
    story.turn_on("rerun_gpu_hours = 6")
    project.ci.play = lambda start: [step(name=name, seconds=6 * 3600)(start.at) for name in start.only]
    for n in range(5):
        story.fail(ecc(runner=f"gpu-{n}"), fork=True, author=f"stranger-{n}")
        story.pull(story.now - 0.01, train(30, runner="spare"))
        project.clock.shift(MINUTE)
    story.wait()
    assert story.posts() == 2

    for _ in range(12):
        project.poll(10 * MINUTE)
    reruns = Rerun.objects.all()
    assert all(rerun.stopped_at and rerun.is_settled for rerun in reruns)
    assert sum(rerun.gpu_s for rerun in reruns) <= 3 * 3600 + 2 * 600  # and a poll's length for each
    assert "Cancelled by ciwatch" in client.get("/reruns").text
    assert {row["repository"] for row in exported(client, "/reruns", "requests")} == {project.remote.full_name}
    heading = client.get(f"/runs/{reruns[0].run_id}").text.partition('class="actions lead"')[2].partition("</p>")[0]
    assert "ciwatch cancelled it" in heading and "superseded" not in heading

    stranger, own = story.fail(suite(FLAKE), fork=True), story.fail(suite(FLAKE))
    story.wait()
    assert [story.reasons(stranger), story.reasons(own)] == [["forks"], ["flaky"]]


def test_a_lost_answer_gives_one_rerun_though_the_run_lags(story, github):
    story.turn_on()
    run = story.fail(suite(FLAKE))
    hidden = []

    def lose_and_lag(request, _answer):
        if request.method != "POST":
            return None
        hidden.append(run.attempts.pop())
        return Answer(502, b"Bad gateway")

    github.meddle = lose_and_lag
    story.wait()
    story.wait(3)
    assert Rerun.objects.get().state == "sent"
    run.attempts += hidden
    story.wait(10)
    assert (story.posts(), Rerun.objects.get().state, Rerun.objects.get().gpu_s) == (1, "started", 120)


@pytest.mark.parametrize("has_written", [True, False])
def test_a_worker_that_dies_around_the_write_gives_one_rerun(story, monkeypatch, has_written):
    story.turn_on()
    run = story.fail(suite(FLAKE))
    write = sending.write

    def die(*arguments):
        monkeypatch.setattr(sending, "write", write)
        if has_written:
            write(*arguments)
        raise OutOfTime

    monkeypatch.setattr(sending, "write", die)
    for minutes in (5, 6, 6, 6):
        story.project.poll(minutes * MINUTE)
    assert (story.posts(), len(run.attempts), story.reasons(run)) == (1, 2, ["flaky"])
    states = list(Rerun.objects.order_by("id").values_list("state", flat=True))
    assert states == (["started"] if has_written else ["lost", "started"])


def test_a_token_that_cannot_write_is_tried_once_and_then_named(story, client):
    story.turn_on()
    story.remote.may_write.clear()
    runs = [story.fail(suite(FLAKE)) for _ in range(2)]
    story.wait()
    assert (story.posts(), [story.reasons(run) for run in runs]) == (1, [["refused"]] * 2)
    assert report("reruns")["budgets"][0]["reruns"] == 0
    assert "Automatic re-runs cannot work in acme/trainer" in client.get("/status").text
    [line] = [each for each in examine() if each.subject == "re-runs in acme/trainer"]
    assert (line.state, "Actions write" in line.text) == ("FAIL", True)
