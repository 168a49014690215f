"""Failed jobs that known flaky tests explain. That can change with no new run, so it is asked when they are shown."""

from collections.abc import Iterable

from dashboards.branch.terms import Cell, JobState
from dashboards.flaky.rules.terms import State
from ingest.models import TestFailure
from ingest.parsers.types import FAILING

MOST_TESTS = 3  # more seldom flake at once
MOST_JOBS = 500


def known_flakes(cells: Iterable[Cell]) -> set[int]:
    """The ids of the jobs in which only flaky tests failed, each with an error that it has flaked with."""
    failed = (cell for cell in cells if cell.state == JobState.FAILED)
    job_ids = [cell.id for cell in failed if cell.id and 0 < cell.tests_failed <= MOST_TESTS]
    failures = TestFailure.objects.filter(session__job_id__in=job_ids[:MOST_JOBS], outcome__in=FAILING)
    columns = ("session__job_id", "signature_id", "test__judged__state", "test__judged__flake_signatures")

    flaky: set[int] = set()
    other: set[int] = set()
    for job_id, signature_id, state, flake_signatures in failures.values_list(*columns):
        is_flake = state == State.FLAKY and signature_id in flake_signatures
        (flaky if is_flake else other).add(job_id)
    return flaky - other
