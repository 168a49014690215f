"""A pull request's failure against the default branch, at its base and now."""

import pytest

from ciwatch.demo.output import checkout_step
from ciwatch.demo.world import Job, Step
from ingest import models
from tests.support.building import NAME, report
from tests.support.changes import TESTS, step, suite

BREAK = {"b": "KeyError: 'chunk' is missing from the header"}
OTHER = {"b": "TypeError: load() needs a rope base"}


def test_each_failure_gets_its_own_label(story):
    story.main(20, suite(BREAK))
    triage = story.triage(story.pull(2, suite(BREAK | {"c": "TypeError: bad"}), fork=True))

    assert [(each["test"], each["label"]) for each in triage["failures"]] == [(TESTS[2], "new"), (TESTS[1], "default")]
    assert (triage["rerun_helps"], triage["baseline"]) == (False, True)


@pytest.mark.parametrize("verbose", [True, False])
def test_a_break_is_inherited_until_it_is_mended_and_is_new_after_that(story, verbose):
    for hours, errors in ((600, None), (500, BREAK), (400, None), (5, None)):
        story.main(hours, suite(errors, verbose=verbose))
    before, during, since = (story.pull(hours, suite(BREAK, verbose=verbose)) for hours in (610, 450, 300))

    assert [story.labels(run) for run in (before, during, since)] == [["new"], ["fixed"], ["new"]]
    assert "Update the branch" in story.triage(during)["answer"]


def test_a_break_that_no_commit_mended_needs_only_a_rerun(story):
    story.main(30, suite(BREAK))
    story.main(25, suite(BREAK))
    run = story.pull(20, suite(BREAK))
    story.main(10, suite(), commit=False)

    assert (story.labels(run), story.triage(run)["rerun_helps"]) == (["fixed"], True)


def test_an_error_that_moves_between_tests_is_not_laid_on_the_author(story):
    story.main(30, suite())
    story.main(25, suite(BREAK))
    moved = story.triage(story.pull(20, suite({"c": BREAK["b"]})))
    other = story.triage(story.pull(19, suite({"c": OTHER["b"]})))

    assert "but not in this test" in moved["failures"][0]["reason"]
    assert (moved["verdict"], other["verdict"]) == ("unclear", "new")


def test_removing_the_test_mends_the_branch(story):
    story.main(30, suite(BREAK))
    run = story.pull(20, suite(BREAK))
    story.main(10, suite(tests=TESTS[2:]))

    assert story.labels(run) == ["fixed"]


def test_a_branch_that_is_tested_without_a_merge_keeps_the_break(story):
    story.main(30, suite(BREAK))
    first = story.pull(25, suite(BREAK))
    story.main(20, suite())
    run = story.pull(2, suite(BREAK), of=first)
    run.attempts[0][0].steps.insert(0, checkout_step(NAME, run.sha))

    assert story.labels(run) == ["fixed"]


def test_the_log_tells_which_commit_was_merged_in(story):
    broken = story.main(30, suite(BREAK))
    story.main(3, suite())
    run = story.pull(2, suite(BREAK))
    run.attempts[0][0].steps[0].lines = [f"HEAD is now at 9fc9fe6 Merge {run.sha} into {broken.sha}"]

    assert story.labels(run) == ["fixed"]


def test_the_default_branch_may_show_it_only_later(story):
    story.main(30, suite())
    run = story.pull(10, suite(BREAK))
    story.main(5, suite(BREAK))

    assert story.labels(run) == ["default"]


@pytest.mark.parametrize("sign", ["merged", "default passed", "another passed"])
def test_a_change_that_had_it_first_is_not_cleared_by_the_default_branch_following(story, sign):
    story.main(30, suite())
    run = story.pull(10, suite(BREAK))
    broken = story.main(5, suite(BREAK))
    if sign == "merged":
        broken.sha = run.sha
    elif sign == "default passed":
        story.main(8, suite())
    else:
        story.pull(8, suite())

    assert story.labels(run) == ["new"]


def test_a_commit_of_the_default_branch_is_not_cleared_by_those_after_it(story):
    runs = [story.main(hours, suite(errors)) for hours, errors in ((30, None), (20, BREAK), (10, BREAK))]

    assert [story.labels(run) for run in runs] == [[], ["new"], ["default"]]


def test_each_variant_is_compared_with_itself(story):
    story.main(20, suite(name="test (cuda)"), suite(BREAK, "test (rocm)"), suite(OTHER, "test (npu)"))
    run = story.pull(2, suite(BREAK, "test (cuda)"), suite(BREAK, "test (rocm)"), suite(OTHER, "test (npu)"))

    labels = {each["job"]: each["label"] for each in story.triage(run)["failures"]}
    assert labels == {"test (cuda)": "new", "test (rocm)": "default", "test (npu)": "default"}


def test_every_error_of_a_broken_test_is_kept(story):
    story.main(30, suite(BREAK))
    story.main(20, suite(OTHER))

    assert story.labels(story.pull(2, suite(BREAK))) == ["default"]
    assert story.labels(story.pull(1, suite({"b": "ValueError: a third"}))) == ["new"]


def test_one_shards_pass_is_not_anothers(story):
    def first(errors):
        return suite(errors, "test (shard 1/2)", TESTS[:2], verbose=False)

    story.main(30, first(BREAK), suite(None, "test (shard 2/2)", TESTS[2:], verbose=False))
    story.main(20, suite(None, "test (shard 2/2)", TESTS[2:], verbose=False))

    assert story.labels(story.pull(2, first(BREAK))) == ["default"]


def test_a_siblings_pass_does_not_mend_a_job_with_the_same_identity(story):
    error = "ValueError: the kernel does not match this engine"
    story.main(20, step(error, name="e2e (4fd9d6a85c)"), step(name="e2e (83f478bb19)", wait_s=90))

    assert story.labels(story.pull(2, step(error, name="e2e (4fd9d6a85c)"))) == ["default"]


def test_a_nightly_stands_in_for_a_job_that_never_runs_on_the_default_branch(story):
    story.main(20, suite(BREAK, "nightly tests"), workflow=story.project.nightly)

    assert story.labels(story.pull(2, suite(BREAK))) == ["default"]


def test_a_hash_in_a_jobs_name_does_not_hide_its_past(story):
    error = "ERROR: No matching distribution found for flash-attn==2.9"
    story.main(20, step(error, name="build (4fd9d6a85c)"))

    assert story.labels(story.pull(2, step(error, name="build (83f478bb19)"))) == ["default"]
    assert story.labels(story.pull(1, step(error.replace("2.9", "3.1"), name="build (83f478bb19)"))) == ["new?"]


def test_with_nothing_to_compare_it_says_so(story):
    triage = story.triage(story.pull(2, suite(BREAK)))

    assert (triage["baseline"], triage["verdict"], triage["failures"][0]["label"]) == (False, "unclear", "new")
    assert "no run of the default branch" in triage["answer"]


def test_an_exit_code_alone_never_matches(story):
    story.main(20, step(conclusion="failure"))

    assert story.labels(story.pull(2, step(conclusion="failure"))) == ["new?"]


def test_an_interruption_is_neither_a_failure_nor_a_pass(story):
    story.main(30, suite(BREAK))
    lines = ["=== test session starts ===", "collected 4 items", f"{TESTS[0]} PASSED", f"{TESTS[1]} "]
    story.main(20, lambda at: Job("test", at, [Step("Unit tests", 60, lines, "cancelled")]))
    run = story.pull(2, suite(BREAK))
    assert story.labels(run) == ["default"]

    models.TestFailure.objects.filter(session__run__on_default=True).update(interrupted=True)
    models.Failure.objects.filter(job__run__on_default=True).delete()
    assert story.labels(run) == ["new"]


OLD = "mesh/io.py:12:5: F841 Local variable `size` is assigned to but never used"
OLDER = "mesh/a.py:3:1: F401 `os` imported but unused"
RUFF = f"ruff{'.' * 40}Failed"


@pytest.mark.parametrize(
    ("lines", "label", "shown"),
    [
        ([RUFF, OLDER, OLD.replace("12", "31")], "default", OLDER),
        ([RUFF, OLD], "default", OLD),
        ([RUFF, OLDER, OLD, "mesh/z.py:4:9: F821 Undefined name `rank`"], "new", "F821"),
        ([RUFF, OLDER, OLD, OLD.replace("12", "80")], "new", "io.py:80"),
        ([RUFF, OLDER, OLD.replace("io.py", "net.py")], "new", "net.py"),
        ([RUFF, OLDER, OLD, f"end-of-file-fixer{'.' * 30}Failed", "Fixing docs/a.md"], "new", "docs/a.md"),
    ],
)
def test_a_linters_complaints_are_compared_one_by_one(story, lines, label, shown):
    story.main(20, step(RUFF, OLDER, OLD, script="pre-commit run -a"))
    (failure,) = story.triage(story.pull(2, step(*lines, script="pre-commit run -a")))["failures"]

    assert (failure["label"], failure["sure"]) == (label, True)
    assert shown in failure["error"]


def test_a_second_step_that_fails_is_not_hidden_by_the_first(story):
    def job(second):
        broken = Step("Docs", 9, ["OSError: cannot render the index"], "failure")
        return lambda at: Job("checks", at, [broken, Step("Types", 9, ["no"], second)])

    story.main(20, job("success"))

    assert story.labels(story.pull(3, job("success"))) == ["default"]
    assert story.labels(story.pull(2, job("failure"))) == ["new"]


NAME_ERROR = [
    "Traceback (most recent call last):",
    '  File "train.py", line 3, in <module>',
    "NameError: name 'x' is not defined",
]


@pytest.mark.parametrize("lines", [NAME_ERROR, ["./ci.sh: line 9: 42 Segmentation fault (core dumped) python a.py"]])
@pytest.mark.parametrize("in_own_step", [True, False])
def test_an_error_after_an_inherited_failure_is_not_hidden_by_it(story, lines, in_own_step):
    def with_more(at):
        job = suite(BREAK)(at)
        if in_own_step:
            job.steps.append(Step("Examples", 9, lines, "failure"))
        else:
            job.steps[-1].lines += lines
        return job

    story.main(20, suite(BREAK))
    run = story.pull(2, with_more)
    assert story.labels(run) == ["new", "default"]
    assert story.triage(run)["failures"][0]["error"] == lines[-1]

    story.main(1, with_more)
    assert story.labels(run) == ["default"]


def test_a_scripts_word_that_something_failed_matches_nothing(story):
    story.main(20, step("Build failed! Uploading the log..."))

    assert story.labels(story.pull(2, step("Build failed! Uploading the log..."))) == ["new?"]


def test_the_default_branch_does_not_excuse_a_pull_request_to_another(story):
    story.main(20, suite(BREAK))
    run = story.pull(2, suite(BREAK))
    run.pull.base = "release/1.2"

    assert story.labels(run) == ["new?"]


def test_an_error_that_returns_to_the_default_branch_is_not_said_to_be_mended(story):
    for hours, errors in ((600, None), (500, BREAK), (400, None)):
        story.main(hours, suite(errors))
    again = story.main(5, suite(BREAK))

    (failure,) = story.triage(again)["failures"]
    assert failure["reason"].endswith("and has it again.")


def test_a_commit_on_which_it_passed_first_is_not_said_to_have_begun_it(story):
    story.main(50, suite())
    story.main(30, suite())
    run = story.main(20, suite(BREAK), commit=False)
    story.main(10, suite(BREAK))
    story.project.sync()

    (failure,) = report("triage", "--repo", NAME, "--commit", run.sha)["failures"]
    assert failure["reason"].startswith("It passed on this same commit")
