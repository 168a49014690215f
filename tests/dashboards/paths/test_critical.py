import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.paths.critical import critical_path, end_of
from dashboards.paths.names import summary_name
from tests.support.timed import minute, timed


def names(*jobs, **options):
    return [stretch.job.name for stretch in critical_path(jobs, minute(0), **options)]


def test_the_path_goes_back_through_the_job_that_ended_as_each_was_created():
    jobs = [timed("lint", 0, 2), timed("build", 0, 10), timed("docs", 2, 30), timed("test", 10, 40, waits=5)]
    path = critical_path(jobs, minute(0))
    assert [(each.job.name, each.waited_s, each.ran_s) for each in path] == [("build", 0, 600), ("test", 300, 2400)]
    assert names(*jobs, last=jobs[2]) == ["lint", "docs"]


def test_a_job_that_ends_while_a_large_matrix_is_being_created_is_not_its_need():
    quick = timed("quick", 0, 0.2)
    matrix = [timed(f"leg {number}", number / 120, 10) for number in range(60)]
    assert names(quick, *matrix) == ["leg 59"]


def test_copies_and_skipped_jobs_are_on_no_path():
    copy = timed("build", 0, 500, is_copy=True)
    assert names(copy, timed("test", 0, 5), timed("deploy", 5, 0, conclusion="skipped")) == ["test"]
    assert names(copy) == []


def test_time_before_a_job_was_created_is_neither_waiting_nor_running():
    (stretch,) = critical_path([timed("test", 30, 5)], minute(0))
    assert (stretch.held_s, stretch.waited_s, stretch.ran_s) == (1800, 0, 300)


def test_a_job_that_only_watches_the_others_holds_nothing_up():
    path = critical_path([timed("Wait for all checks", 0, 61), timed("test", 0, 60)], minute(0))
    assert [(each.job.name, each.seconds) for each in path] == [("test", 3600), ("Wait for all checks", 60)]


@given(st.lists(st.tuples(*[st.integers(0, 20)] * 3, st.sampled_from(["a", "wait"])), min_size=1, max_size=12))
def test_the_stretches_fill_the_run_in_any_order_of_its_jobs(drawn):
    jobs = [timed(name, created / 4, runs / 4, waits) for created, runs, waits, name in drawn]
    path = critical_path(jobs, minute(0))
    assert sum(stretch.seconds for stretch in path) == (max(map(end_of, jobs)) - minute(0)).total_seconds()
    assert min(min(each.held_s, each.waited_s, each.ran_s) for each in path) >= 0
    assert critical_path(jobs[::-1], minute(0)) == path


@pytest.mark.parametrize(
    ("one", "other", "are_one"),
    [
        ("e2e (v0.19.0) / npu", "e2e (d886c26d4d4fef7d079696beb4ece1cfb4b008a8) / npu", True),
        ("test (3.10, 2.1.0rc1)", "test (3.12, 2.4.0)", True),
        ("test (qwen2.5-1.5b)", "test (qwen2.5-7b)", False),
        ("multicard-2", "multicard-4", False),
    ],
)
def test_a_summary_joins_hashes_and_versions_and_no_other_numbers(one, other, are_one):
    assert (summary_name(one) == summary_name(other)) == are_one
