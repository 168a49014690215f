"""Quiet output names no passes. A complete session that surely ran the test, and does not name it, is one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from dashboards.flaky.rules.terms import Execution

NEIGHBOURS = 2  # the runs on either side that show how many shards there should be
LEAST_SHARE = 0.5  # of the tests that ran when it failed; a smaller session is a selection

Place = tuple[int, str]  # with its variant


def mark_missing_shards(of_one_variant: Iterable[Execution]) -> None:
    """Tests move between shards, so where one shard has no result, any test may have been in it."""
    jobs_of_run: dict[int, set[str]] = defaultdict(set)
    finished: dict[tuple[int, int], set[str]] = defaultdict(set)  # by run and attempt
    executions = sorted(of_one_variant, key=attrgetter("order"))
    for execution in executions:
        jobs_of_run[execution.run].add(execution.job_name)
        if execution.finished:
            finished[execution.run, execution.attempt].add(execution.job_name)

    counts = [len(job_names) for job_names in jobs_of_run.values()]
    expected = {
        run: max(counts[max(0, index - NEIGHBOURS) : index + NEIGHBOURS + 1]) for index, run in enumerate(jobs_of_run)
    }
    for execution in executions:
        execution.lacks_a_shard = len(finished[execution.run, execution.attempt]) < expected[execution.run]


def infer_passes(
    failed: Sequence[Execution],
    named_passes: Sequence[Execution],
    quiet: Iterable[Execution],
    other_places: Collection[Place] = (),
) -> set[Execution]:
    """At most one for each attempt. The test is known to run where it failed, and in `other_places`."""
    failed_in: dict[Place, list[Execution]] = defaultdict(list)
    for execution in failed:
        failed_in[execution.variant, execution.place].append(execution)

    named_in = {(execution.variant, execution.run, execution.attempt) for execution in (*named_passes, *failed)}
    # Numbered legs that are kept apart may yet be shards that nothing has given away.
    failed_in_matrix = {(execution.matrix, execution.run, execution.attempt) for execution in failed}
    places_in_run: dict[tuple[int, int], set[str]] = defaultdict(set)
    for execution in (*named_passes, *failed):
        places_in_run[execution.variant, execution.run].add(execution.place)

    def surely_ran_it(execution: Execution) -> bool:
        if (execution.variant, execution.run, execution.attempt) in named_in:
            return False
        if execution.matrix and (execution.matrix, execution.run, execution.attempt) in failed_in_matrix:
            return False

        place = (execution.variant, execution.place)
        if place not in failed_in and place not in other_places:
            return False
        if execution.lacks_a_shard and execution.place not in places_in_run.get((execution.variant, execution.run), ()):
            return False
        return not _may_have_left_it_out(execution, failed_in.get(place, ()))

    by_attempt = {}
    for execution in sorted(filter(surely_ran_it, quiet), key=attrgetter("order")):
        by_attempt[execution.variant, execution.run, execution.attempt] = execution
    return set(by_attempt.values())


def _may_have_left_it_out(session: Execution, failed_there: Sequence[Execution]) -> bool:
    """Whether it ran far fewer tests than every session in which the test failed, or skipped some that those ran."""

    def ran_less_than(failed: Execution) -> bool:
        if session.tests_executed < LEAST_SHARE * failed.tests_executed:
            return True
        return session.tests_executed < failed.tests_executed and session.tests_skipped > failed.tests_skipped

    return bool(failed_there) and all(map(ran_less_than, failed_there))
