"""The sizes, rates and names of the history that `bulk` loads."""

from datetime import datetime, timedelta
from typing import NamedTuple

from ingest import names
from ingest.models.base import content_id

REPOSITORIES = 4
WORKFLOWS = 40  # for pushes and pull requests; as many again are nightlies, of which at most half run
JOBS_A_RUN = 10
TEST_JOBS_A_RUN = 2  # the shards of one variant
TESTS_A_SESSION = 500
SIGNATURES = 2000
POOLS = 24  # the first half are self-hosted
FAILURE_RATE = 0.05
FLAKY_TESTS = 10  # the first of each area
FLAKE_SHARE = 0.8  # of the failures; only these pass when they are run again
RERUN_SHARE = 0.5  # of the failed jobs
RERUN_AFTER = timedelta(minutes=30)
RERUN_IDS = 10**9  # added to the id of the job that is run again
LOGGED_METRICS = tuple(f"stage_{number}_runtime" for number in range(20))  # by the first workflow's first job
STEP_NAMES = ("Set up job", "Check out", "Install", "Test", "Upload", "Complete job")
CATEGORIES = ("test", "test", "test", "oom", "network", "build", "timeout")
LOG_LINE = b"2026-01-02T03:04:05.1234567Z \x1b[32m[rank0]\x1b[0m step %d loss 0.%d tokens/s 4096 and some more words\n"


class Shape(NamedTuple):
    runs: int
    days: int
    areas: int  # of tests; a session runs one
    series: int
    logged_points: int  # of each of LOGGED_METRICS


class RunFacts(NamedTuple):
    id: int
    workflow: int  # from 0
    repository_id: int
    created_at: datetime
    attempt: int = 1


class Fault(NamedTuple):
    """Why a job fails."""

    is_flake: bool
    signature_id: int
    test_id: int | None


def repository_of(number: int) -> int:
    """Workflows, areas and series are dealt to the repositories in turn."""
    return number % REPOSITORIES + 1


def tests_of(area: int) -> range:
    first = area * TESTS_A_SESSION + 1
    return range(first, first + TESTS_A_SESSION)


def name_of_test(test_id: int) -> str:
    area = (test_id - 1) // TESTS_A_SESSION
    return f"tests/area{area}/test_file{test_id // 20}.py::test_case_{test_id}"


def error_of_test(test_id: int) -> str:
    return f"RuntimeError: fault of kind {'abcdefghij'[test_id % 10]}"


def name_of_job(place: int) -> str:
    return f"test (shard {place + 1})" if place < TEST_JOBS_A_RUN else f"job-{place}"


def variant_of(workflow: int) -> int:
    """Tests, variants and logged series have the ids that reading gives them, so that a new log joins their history."""
    return content_id(repository_of(workflow), workflow + 1, names.family(name_of_job(0)), "")
