"""Whether many reports are matched, merged and stored in linear time, and rightly. The GitHub is simulated."""

import os
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from datetime import datetime, timedelta
from io import StringIO
from typing import NamedTuple

from django.core.management import call_command
from django.db.models import Count
from django.utils import timezone

from ciwatch.demo.output import Case, junit, pytest_step
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import Job, Step, World
from ingest import models

TESTS_A_JOB = 20
TESTS_A_FILE = 5
FAIL_EVERY = 16  # jobs or files
MOST_GROWTH = 1.6  # the target, for the time that one more report takes. Linear time gives 1, and quadratic 2.4


class Built(NamedTuple):
    job: Job
    cases: list[Case]  # that it ran


class Measured(NamedTuple):
    size: int
    seconds: float
    wrong: int  # jobs


class Shape(NamedTuple):
    title: str
    size: int
    build: Callable[[int, datetime], list[Built]]


def _cases(file: int, count: int, failing: int | None) -> list[Case]:
    cases = [Case(f"tests/test_part{file}.py::test_{number}", seconds=0) for number in range(count)]
    if failing is not None:
        cases[failing].error = f"KeyError: 'part {file}'"
    return cases


def _suite(file: int, count: int) -> list[Case]:
    return _cases(file, count, failing=0 if file % FAIL_EVERY == 0 else None)


def _shards(size: int, at: datetime) -> list[Built]:
    """They end together, and neither names nor logs say who uploaded what. Only the tests do."""
    built = []
    for number in range(size):
        cases = _suite(number, TESTS_A_JOB)
        files: dict[str, dict[str, bytes] | bytes] = {f"reports-{number + 10_000}": {"junit.xml": junit(cases)}}
        built.append(Built(Job(f"shard {number}", at, [pytest_step(cases)], files=files), cases))
    return built


def _matrix(size: int, at: datetime) -> list[Built]:
    """All run the same tests, so most reports go by their names."""
    built = []
    for number in range(size):
        fails = number % FAIL_EVERY == 0
        cases = _cases(0, TESTS_A_JOB, failing=number // FAIL_EVERY % TESTS_A_JOB if fails else None)
        files: dict[str, dict[str, bytes] | bytes] = {f"reports-{number}": {"junit.xml": junit(cases)}}
        built.append(Built(Job(f"build {number}", at, [pytest_step(cases)], files=files), cases))
    return built


def _one_job(steps_for: Callable[[list[list[Case]]], list[Step]]) -> Callable[[int, datetime], list[Built]]:
    def build(size: int, at: datetime) -> list[Built]:
        suites = [_suite(number, TESTS_A_FILE) for number in range(size)]
        reports = {f"part{number}.xml": junit(cases) for number, cases in enumerate(suites)}
        return [Built(Job("test", at, steps_for(suites), files={"reports": reports}), _flat(suites))]

    return build


def _flat(suites: list[list[Case]]) -> list[Case]:
    return [case for cases in suites for case in cases]


def _a_session_a_file(suites: list[list[Case]]) -> list[Step]:
    lines = [line for cases in suites for line in pytest_step(cases).lines]
    return [Step("Test", 60, lines, "failure")]


SHAPES = (
    Shape("Shards, a report each", 256, _shards),
    Shape("A matrix, a report each", 256, _matrix),
    Shape("One job, no tests in its log", 2000, _one_job(lambda _suites: [Step("Test", 60, [], "failure")])),
    Shape("One job, one session in its log", 2000, _one_job(lambda suites: [pytest_step(_flat(suites))])),
    Shape("One job, a session a report", 2000, _one_job(_a_session_a_file)),
)


def _seconds_to_sync(world: World, name: str, built: list[Built]) -> float:
    repository = world.repository(name)
    at = built[0].job.created
    repository.commit(at, "Simulated")
    repository.run(repository.workflow("CI"), "push", at, [each.job for each in built])

    before = _processor_seconds()
    _quietly("sync", name)
    return _processor_seconds() - before


def _processor_seconds() -> float:
    """Of this process, which is also the GitHub, and of the one that `sync` works in."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def _quietly(*arguments: str) -> None:
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        call_command(*arguments)


def _count_wrong(built: list[Built]) -> int:
    """Jobs that lack a file, or do not have each of their tests once."""
    jobs = models.Job.objects.annotate(file_count=Count("files")).in_bulk([each.job.id for each in built])
    wrong = 0
    for job, cases in built:
        stored = jobs[job.id]
        files = sum(len(content) for content in job.files.values())
        has_own_files = stored.file_count == stored.files.filter(artifact__name__in=job.files).count() == files
        failures = models.TestFailure.objects.filter(session__job=stored).values_list("test__name", flat=True)
        has_own_failures = sorted(failures) == sorted(case.id for case in cases if case.error)
        wrong += not (has_own_files and has_own_failures and stored.tests_run == len(cases))
    return wrong


def _measure(world: World, shape: Shape, size: int) -> Measured:
    name = f"simulated/reports-{len(world.repositories)}"
    built = shape.build(size, timezone.now() - timedelta(days=1))
    measured = Measured(size, _seconds_to_sync(world, name, built), _count_wrong(built))
    _quietly("repo", "remove", name)
    print(f"{shape.title}, {size:,}: {measured.seconds:.1f} s, {measured.wrong} jobs wrong", flush=True)
    return measured


def _seconds_a_report(smaller: Measured, larger: Measured) -> float:
    """Of those that were added, so that the cost of starting hides nothing."""
    return (larger.seconds - smaller.seconds) / (larger.size - smaller.size)


def _is_linear_and_right(world: World, shape: Shape) -> bool:
    small, half, full = (_measure(world, shape, shape.size // divisor) for divisor in (8, 2, 1))
    early = _seconds_a_report(small, half)
    late = _seconds_a_report(half, full)
    print(f"  one more report takes {1000 * early:.1f} ms up to half the size, and {1000 * late:.1f} ms beyond it")
    return late <= MOST_GROWTH * early and not (small.wrong or half.wrong or full.wrong)


def main() -> bool:
    ArgumentParser(description=__doc__).parse_args()
    world = World()
    with SimulatedGitHub(world) as github:
        os.environ["GITHUB_API_URL"] = github.url
        _quietly("repo", "list")  # which makes the database
        verdicts = [_is_linear_and_right(world, shape) for shape in SHAPES]
    return all(verdicts)
