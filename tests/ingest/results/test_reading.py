from hypothesis import given
from hypothesis import strategies as st
from pyroaring import BitMap

from ciwatch.demo.output import Case, junit, pytest_step
from ciwatch.demo.world import Step
from ingest.models import Artifact, Failure, Job, Session, SourceFile, Test, TestFailure, Variant
from ingest.results import passes
from tests.support.building import ago, command, report, suite

CASES = [Case("tests/test_x.py::test_a"), Case("tests/test_x.py::test_b", error="KeyError: 'lr'")]


def test_a_test_in_both_a_log_and_a_report_is_one_result(project):
    project.push(ago(1), pytest_step(CASES, verbose=False, durations=False), files={"reports": {"r.xml": junit(CASES)}})
    project.sync()
    assert (Session.objects.get().unnamed_passes, Test.objects.count(), Job.objects.get().tests_run) == (0, 2, 2)
    assert TestFailure.objects.get().line


def test_a_report_goes_to_the_attempt_that_wrote_it(project):
    run = project.push(ago(1), Step("Test", 60, conclusion="failure"), files={"reports": {"r.xml": junit(CASES)}})
    project.rerun(run, files={"reports": junit([Case(case.id) for case in CASES])})  # not zipped
    project.sync()
    assert list(Job.objects.order_by("attempt").values_list("tests_run", "tests_failed")) == [(2, 1), (2, 0)]
    assert Failure.objects.get().text == "KeyError: 'lr'"
    assert report("flaky")["tests"][0]["evidence"] == "attempt"


def test_a_case_that_a_harness_only_calls_failed_is_explained_by_its_own_log(project):
    lines = ["---- running case 1/1: gpt ----", "=== gpt_dp2 run begin ===", " second time execute failed, exit!"]
    own_log = b"step 1\n" * 50 + b"Traceback (most recent call last):\nValueError: the shapes of q and k differ\n"
    project.push(ago(1), Step("Test", 60, lines, "failure"), files={"logs": {"gpt_dp2_FAIL.log": own_log}})
    project.sync()
    cause = Failure.objects.get()
    assert (cause.text, cause.test_name) == ("ValueError: the shapes of q and k differ", "gpt_dp2")
    assert cause.evidence == [cause.line] == [10]


def test_a_suite_that_runs_twice_is_two_variants(project):
    project.push(ago(1), suite(name="Tests"), suite(name="Tests again"))
    project.sync()
    assert sorted(Variant.objects.values_list("step", flat=True)) == ["", "Tests again"]


def test_wheels_and_large_artifacts_are_not_downloaded(project, configure):
    configure("[artifacts]\nmax_mb = 0.01\nkeep = 'wheel-tests'")
    project.push(ago(1), files={"wheels": b"w", "huge": b"x" * 20_000, "wheel-tests": junit(CASES)})
    project.sync()
    assert dict(Artifact.objects.values_list("name", "state")) == {
        "wheels": "skipped",
        "huge": "skipped",
        "wheel-tests": "read",
    }
    assert len(project.asked("/zip")) == 1


def test_one_bad_file_is_shown_and_stops_nothing(project, client):
    project.push(
        ago(1),
        log=bytes(range(256)) * 9,
        files={"r": {"bad.xml": b"<testsuite><testc", "../x.xml": b"", "r.xml": junit(CASES)}},
    )
    project.sync()
    assert Job.objects.get().tests_run == 2
    assert SourceFile.objects.get(name="bad.xml").problems
    page = client.get("/status").text
    assert "The XML is broken" in page
    assert "points outside the archive" in page


def test_reparse_applies_a_new_rule_with_no_request_and_no_alert(project, configure, slack):
    for day in (2, 1, 0):
        project.night(day, Step("Train", 9, ["ib0: link flapping"], "failure"))
    project.sync()
    asked, sent = len(project.asked()), len(slack.messages)
    configure("[[rules.cause]]\npattern = 'link flapping'\ncategory = 'network'")
    command("reparse")
    assert [(group["category"], group["jobs"]) for group in report("failures")["groups"]] == [("network", 3)]
    assert len(project.asked()) == asked
    project.sync()
    assert len(slack.messages) == sent == 1


@given(st.dictionaries(st.integers(1, 10**6), st.none() | st.floats(0.001, 20_000), min_size=1))
def test_packed_passes_keep_every_test_and_its_time_to_four_percent(seconds):
    tests, durations = passes.pack(seconds)
    unpacked = BitMap.deserialize(tests.bitmap)
    assert set(unpacked) == set(seconds)
    for test, took in seconds.items():
        kept = passes.seconds_of(test, unpacked, durations)
        assert kept is None if took is None else abs(kept / took - 1) < 0.04
