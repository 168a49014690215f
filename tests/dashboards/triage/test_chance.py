"""Flakes, machines, gates and other pull requests."""

import pytest

from ciwatch.demo.world import Job, Step
from dashboards.findings.diagnosis import Cost
from dashboards.findings.models import Problem
from dashboards.notify.models import Alert
from ingest import models
from tests.support.building import ago, report
from tests.support.changes import TESTS, after, step, suite

FLAKE = {"b": "RuntimeError: the rendezvous was closed"}
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
FULL = "OSError: [Errno 28] No space left on device"
RELEASE = {"d": "AttributeError: no operator named 'fused_rope'"}


def green_main(story, *jobs, count=4):
    for number in range(count):
        story.main(100 - 10 * number, *jobs)


def flakes_on_main(story, failing, passing, times=2):
    green_main(story, passing, count=6)
    for number in range(times):
        story.again(story.main(95 - 10 * number, failing), passing)


@pytest.mark.parametrize(
    ("flaked", "now", "label"),
    [
        (FLAKE["b"], FLAKE["b"], "flaky"),
        (FLAKE["b"], "TypeError: bad", "new"),
        ("AssertionError", "AssertionError", "new?"),
        ("assert 0.712 >= 0.72", "assert 0.706 >= 0.72", "flaky"),
        ("assert 0.712 >= 0.72", "assert 0.114 >= 0.72", "new?"),
    ],
)
def test_a_flaky_test_is_waved_through_only_on_its_own_error(story, flaked, now, label):
    flakes_on_main(story, suite({"b": flaked}), suite())

    assert story.labels(story.pull(2, suite({"b": now}))) == [label]


def test_a_rare_flake_that_fails_every_time_here_is_not_waved_through(story):
    flakes_on_main(story, suite(FLAKE), suite())

    assert story.labels(story.again(story.pull(2, suite(FLAKE)), suite(FLAKE))) == ["new?"]


def test_a_race_that_a_change_brings_is_no_known_flake(story):
    green_main(story, suite())
    first = story.again(story.pull(9, suite(FLAKE)), suite())

    assert story.labels(story.pull(2, suite(FLAKE), of=first)) == ["new?"]


def test_a_flaky_test_can_also_be_broken(story):
    flakes_on_main(story, suite(FLAKE), suite())
    for hours in (9, 8, 7):
        story.main(hours, suite(FLAKE))

    assert story.labels(story.pull(2, suite(FLAKE))) == ["default"]


def test_a_flake_that_strikes_test_after_test_excuses_only_a_test_that_has_passed(story):
    green_main(story, suite())
    for hours, victim in ((95, "a"), (85, "c")):
        story.again(story.main(hours, suite({victim: FLAKE["b"]})), suite())

    assert story.labels(story.pull(3, suite(FLAKE))) == ["flaky"]
    assert story.labels(story.pull(2, suite({"z": FLAKE["b"]}, tests=[*TESTS, "tests/test_x.py::test_z"]))) == ["new"]


@pytest.mark.parametrize(
    ("name", "lines", "label"),
    [
        ("Upload coverage", ["warning: the status code was 503", "Exception: the request failed"], "infrastructure"),
        ("Upload coverage", ["ValueError: the report is empty"], "new?"),
        ("Check out", ["Error: File was unable to be removed Error: EACCES"], "infrastructure"),
        ("Smoke test", ["warning: the status code was 503", "Exception: the request failed"], "new"),
    ],
)
def test_a_step_that_runs_none_of_the_changes_code(story, name, lines, label):
    story.main(20, step())

    assert story.labels(story.pull(2, lambda at: Job("build", at, [Step(name, 9, lines, "failure")]))) == [label]


def test_a_flaky_job_is_known(story):
    failing = step("RuntimeError: the server did not become ready")
    flakes_on_main(story, failing, step())

    assert story.labels(story.pull(2, failing)) == ["flaky"]


@pytest.mark.parametrize("lines", [[], ["Stopping the cache server"]])
def test_a_flaky_job_that_says_nothing_is_not(story, lines):
    silent = step(*lines, conclusion="failure")
    flakes_on_main(story, silent, step())

    assert story.labels(story.pull(2, silent)) == ["new?"]


def test_a_check_that_passes_once_the_author_has_seen_to_it_is_no_flake(story):
    failing = step("Error: the PR title must begin with a tag", name="title")
    for hours in (30, 20, 10):
        story.again(story.pull(hours, failing), step(name="title"))

    assert story.labels(story.pull(2, failing)) == ["new"]


@pytest.mark.parametrize("annotations", [["The job has exceeded the maximum execution time of 1h0m0s"], []])
def test_a_hang_is_habitual_only_where_it_has_hung_before(story, annotations):
    def hanging(test):
        lines = ["=== test session starts ===", "collected 4 items", f"{test} "]
        return lambda at: Job("test", at, [Step("Unit tests", 3600, lines, "cancelled")], annotations=annotations)

    flakes_on_main(story, hanging(TESTS[0]), suite())

    assert story.labels(story.pull(9, hanging(TESTS[0]))) == ["flaky"]
    assert story.labels(story.pull(3, hanging(TESTS[3]))) == ["new?"]


def test_a_hang_that_comes_and_goes_on_pull_requests_needs_no_rerun_to_be_known(story):
    limit = ["The job has exceeded the maximum execution time of 1h0m0s"]
    hanging = step("Stopping the container", conclusion="cancelled", annotations=limit)
    for number in range(6):
        story.pull(300 - 40 * number, step() if number % 2 else hanging)

    assert story.labels(story.pull(2, hanging)) == ["flaky"]


@pytest.mark.parametrize(("seconds", "labels"), [(3604, ["new?"]), (3700, []), (3300, [])])
def test_a_slow_job_that_is_cancelled_at_a_round_time_ran_into_its_limit(story, seconds, labels):
    green_main(story, step(seconds=3500))

    assert story.labels(story.pull(2, step(seconds=seconds, conclusion="cancelled"))) == labels


def test_a_runner_that_vanished_left_no_log_and_no_end_to_its_step(story):
    story.main(20, step())
    run = story.pull(9, step(conclusion="failure", log=410))
    assert story.labels(run) == ["new?"]

    job = models.Job.objects.get(conclusion="failure")
    job.steps = [each._replace(conclusion="", completed_at=None) for each in job.steps]
    job.save()
    assert story.labels(run) == ["infrastructure"]


def test_a_test_inside_another_runners_test_shares_its_fate(story):
    def ctest(*inner):
        verdict = "***Failed" if inner else "   Passed"
        lines = ["Test project /b", "    Start 1: ring", f"1/1 Test #1: ring ......{verdict}    0.5 sec", *inner]
        lines.append(f"{0 if inner else 100}% tests passed, {int(bool(inner))} tests failed out of 1")
        return step(*lines, conclusion="failure" if inner else "success", script="ctest")

    failing = ctest(
        "[==========] Running 1 test from 1 test suite.",
        "[ RUN      ] Ring.Wraps",
        "ring.cc:9: Failure",
        "the reader overtook the writer",
        "[  FAILED  ] Ring.Wraps (1 ms)",
        "[==========] 1 test from 1 test suite ran. (1 ms total)",
    )
    story.main(30, failing)
    story.main(25, failing)
    run = story.pull(20, failing)
    story.main(10, ctest())

    assert story.labels(run) == ["fixed", "fixed"]


def test_a_machine_that_fails_twice_is_named(story):
    green_main(story, suite(runner="sound"))
    run = story.again(story.pull(5, suite({"a": ECC}, runner="gpu-7")), suite({"c": ECC}, runner="gpu-7"))
    triage = story.triage(run)

    assert (story.labels(run), triage["rerun_helps"]) == (["infrastructure"], True)
    assert "gpu-7" in triage["failures"][0]["reason"]


def test_a_disk_that_fills_for_one_change_on_any_machine_may_be_its_doing(story):
    green_main(story, step())
    run = story.again(story.pull(5, step(FULL, runner="one")), step(FULL, runner="two"))
    assert story.labels(run) == ["new?"]

    story.pull(4, step(FULL, runner="two"))
    assert story.labels(run) == ["infrastructure"]


def test_a_fault_on_two_machines_at_once_and_for_nobody_else_may_be_the_changes(story):
    run = story.pull(5, step(FULL, name="a", runner="one"), step(FULL, name="b", runner="two"))

    assert story.labels(run) == ["new?", "new?"]


def test_authors_who_each_break_a_count_are_no_outbreak(story):
    story.pull(30, suite())
    runs = [story.pull(hours, suite({"a": f"assert {100 + hours} == 110"})) for hours in (9, 8, 7, 6)]

    assert story.labels(runs[-1]) == ["new"]


def test_a_machines_fault_does_not_hide_the_failure_before_it(story):
    green_main(story, suite())
    errors = {"a": "TypeError: bad", "b": ECC, "c": "RuntimeError: CUDA error: unspecified launch failure"}

    assert story.labels(story.pull(2, suite(errors))) == ["new", "infrastructure", "infrastructure"]


@pytest.mark.parametrize(
    ("job", "label"),
    [
        (suite({"a": "HTTPError: 503 Server Error: Unavailable for url: https://huggingface.co/x"}), "infrastructure"),
        (suite({"a": "ConnectionError: Max retries exceeded with url: http://localhost:8000/v1"}), "new?"),
        (step("+ curl -f localhost:8000/v1", "curl: (22) The requested URL returned error: 500"), "new?"),
        (suite({"a": "RuntimeError: The NVIDIA driver on your system is too old"}), "new?"),
        (step("curl: (6) Could not resolve host: github.com"), "infrastructure"),
        (step("curl: (6) Could not resolve host: modles.example"), "new?"),
        (step("docker: Cannot connect to the Docker daemon at unix:///run/docker.sock."), "infrastructure"),
        (suite({"a": "RuntimeError: CUDA error: invalid device ordinal"}), "new"),
        (suite({"a": "RuntimeError: No CUDA GPUs are available"}), "infrastructure"),
        (suite({"a": "RuntimeError: No CUDA GPUs are available"}, labels=("ubuntu-latest",)), "new"),
    ],
)
def test_what_looks_like_the_infrastructure_may_not_be(story, job, label):
    story.main(20, suite(), step())

    assert story.labels(story.pull(2, job)) == [label]


def test_any_error_is_a_machines_if_others_meet_it_only_there(story):
    full = {"a": "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB."}
    for hours in (20, 12):
        story.pull(hours, suite(full, runner="crowded"))
        story.pull(hours - 2, suite(runner="sound"))

    assert story.labels(story.pull(3, suite(full, runner="crowded"))) == ["infrastructure"]
    assert story.labels(story.pull(2, suite(full, runner="sound"))) == ["new"]


@pytest.mark.parametrize(("labels", "label"), [(("self-hosted", "gpu"), "infrastructure"), (("gup",), "new?")])
def test_a_job_that_got_no_runner_is_listed(story, labels, label):
    green_main(story, step())

    assert story.labels(story.pull(30, step(runner="", wait_s=86400, labels=labels))) == [label]


@pytest.mark.parametrize(
    ("gate", "label"),
    [
        (step(conclusion="failure", name="done", seconds=3), "follows"),
        (step("false", name="all-green", seconds=3), "follows"),
        (step("Error: Some required jobs failed", name="ci", seconds=3), "follows"),
        (step("Error: Artifact not found for name: wheel", name="smoke"), "follows"),
        (step("Found 0 artifact(s)", "error: nothing to merge", name="coverage"), "follows"),
        (step("NameError: name 'rows' is not defined", name="summary", seconds=3), "new"),
        (step(conclusion="failure", name="docs", seconds=900), "new"),
    ],
)
def test_a_later_job_follows_only_if_it_has_no_fault_of_its_own(story, gate, label):
    story.main(20, step(), *(step(name=name) for name in ("summary", "docs")))
    triage = story.triage(story.pull(2, step(FULL), after(gate)))

    assert sorted(each["label"] for each in triage["failures"]) == sorted([label, "infrastructure"])
    assert (triage["rerun_helps"] is True) == (label == "follows")


def test_a_gate_that_fails_alone_follows_nothing(story):
    story.main(20, step(), after(step(name="all-green")))

    assert story.labels(story.pull(2, step(), after(step("false", name="all-green", seconds=3)))) == ["new"]


def outbreaks():
    return [each["title"] for each in report("findings")["findings"] if each["kind"] == "widespread"]


def test_one_error_on_unrelated_pull_requests_is_told_once_and_ends_with_a_pass(story, slack):
    story.pull(30, suite())
    story.project.sync(at=ago(hours=20))
    runs = [story.pull(hours, suite(RELEASE)) for hours in (9, 8, 7, 6)]
    story.project.sync(at=ago(hours=5))

    assert [story.labels(run) for run in runs] == [["widespread"]] * 4
    assert outbreaks() == ["4 pull requests fail with one error in test"]
    assert "fail with one error" in slack.texts[-1]

    told = len(slack.messages)
    story.pull(4, suite(RELEASE))
    story.project.sync(at=ago(hours=3))
    assert len(slack.messages) == told

    story.pull(2, suite())
    story.project.sync(at=ago())
    assert outbreaks() == []
    assert "no longer fail" in slack.texts[-1]
    assert (story.labels(runs[0]), story.triage(runs[0])["rerun_helps"]) == (["widespread"], None)


def test_an_outbreak_goes_on_when_the_default_branch_turns_out_to_share_it(story, slack):
    story.main(30, suite())
    story.project.sync(at=ago(hours=20))
    for hours in (12, 11, 10):
        story.pull(hours, suite(RELEASE))
    story.project.sync(at=ago(hours=9))

    diagnosis = Problem.objects.get().diagnosis
    jobs = models.Job.objects.filter(conclusion="failure").order_by("created_at")
    assert (diagnosis.error, diagnosis.job_id) == (RELEASE["d"], jobs.last().pk)
    assert diagnosis.title.zh == "3 个 PR 在 test 中因同一错误失败"
    assert [test.name for test in diagnosis.tests] == [TESTS[3]]
    assert [(each.workflow_id, each.state.en) for each in diagnosis.breaks] == [
        (story.project.ci.id, "fails on 3 pull requests")
    ]
    assert diagnosis.cost == Cost(runs=3, runner_s=sum(job.duration_s for job in jobs), pull_requests=3)

    story.main(8, suite(RELEASE))
    story.pull(7, suite(RELEASE))
    story.project.sync(at=ago(hours=6))
    assert outbreaks() == ["4 pull requests fail with one error in test"]
    assert Problem.objects.get().diagnosis.reason.en.startswith("The default branch has it too")

    story.main(5, suite())
    story.project.sync(at=ago())
    events = Alert.objects.exclude(key="").order_by("id").values_list("event", flat=True)
    assert list(events) == ["opened", "resolved"]


def test_a_hang_that_every_pull_request_meets_is_widespread_however_seldom_they_come(story):
    limit = ["The job has exceeded the maximum execution time of 6h0m0s"]
    hanging = step("Serving HTTP on port 8000", conclusion="cancelled", annotations=limit)
    runs = [story.pull(hours, hanging) for hours in (400, 200, 2)]

    assert story.labels(runs[-1]) == ["widespread"]


def test_a_stack_of_one_authors_is_not_widespread(story):
    story.pull(30, suite())
    runs = [story.pull(hours, suite(RELEASE), author="simulated-one") for hours in (9, 8, 7, 6)]

    assert (story.labels(runs[-1]), outbreaks()) == (["new"], [])


def test_where_one_account_starts_every_run_each_pull_request_counts(story):
    story.pull(30, suite(), author="mirror")
    runs = [story.pull(hours, suite(RELEASE), author="mirror") for hours in (9, 8, 7)]

    assert story.labels(runs[-1]) == ["widespread"]


def test_a_mistake_that_many_make_while_others_pass_is_each_ones(story):
    mistake = step("ValueError: the generated stubs are out of date")
    runs = [story.pull(40 - hour, mistake if hour % 2 or hour > 7 else step()) for hour in range(10)]

    assert (story.labels(runs[-1]), outbreaks()) == (["new"], [])


def test_the_change_that_began_an_outbreak_is_not_cleared_by_it(story):
    culprit = story.pull(12, suite(RELEASE))
    story.pull(11, suite())
    runs = [story.pull(hours, suite(RELEASE)) for hours in (9, 8, 7, 6)]

    assert (story.labels(culprit), story.labels(runs[0])) == (["new"], ["widespread"])


def test_forks_lack_secrets(story):
    refused = suite({"a": "GatedRepoError: 401 Client Error. Cannot access gated repo"})
    story.pull(200, suite(), fork=True)
    story.pull(90, refused, fork=True)
    green_main(story, suite())

    assert story.labels(story.pull(3, refused, fork=True)) == ["widespread"]
    assert story.labels(story.pull(2, refused)) == ["new"]
