"""What a job spends on its tests, and on each of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan
from statistics import median

from dashboards.paths.changes import Division
from dashboards.paths.names import is_named_for_making, is_step_around_tests
from dashboards.roles.vocabulary import is_plumbing, names_chore, names_tests
from ingest.models import Job, Session, Test
from ingest.models.base import batches
from ingest.parsers.types import Step
from ingest.results import fixtures
from ingest.results.passes import all_seconds, load_sets

# What every part is taken to repeat, where GitHub lists no steps.
ASSUMED_FIXED_SHARE = 0.25
MOST_ASSUMED_FIXED_S = 600
UNNAMED_LUMPS = 64  # stand for the tests that the output does not name


@dataclass(frozen=True)
class Suite:
    """The tests of a job's shards together."""

    seconds: dict[str, float] = field(default_factory=dict)  # by the test's id
    estimated: int = 0  # of those, how many the output names and does not time
    unnamed: int = 0  # passes that the output only counts
    unnamed_s: float = 0
    fixtures_s: float = 0  # that tests share; in none of their times
    is_pytest: bool = False

    @property
    def with_unnamed(self) -> dict[str, float]:
        lumps = min(self.unnamed, UNNAMED_LUMPS)
        return self.seconds | {f"\0{number}": self.unnamed_s / lumps for number in range(lumps)}


def working_steps(job: Job) -> list[Step]:
    """Those whose work could be dealt out. Where none is known to test, it is the longest that may."""
    steps = [step for step in job.steps if step.seconds]
    if seen := [step for step in steps if step.name in job.notes.test_steps]:
        return seen

    own = [step for step in steps if not is_plumbing(step.name) and not _prepares(step.name)]
    if named := [step for step in own if names_tests(step.name)]:
        return named
    return sorted((step for step in own if not names_chore(step.name)), key=lambda step: step.seconds or 0)[-1:]


def _prepares(step_name: str) -> bool:
    return is_named_for_making(step_name) or is_step_around_tests(step_name)


def _working_s(job: Job) -> float:
    whole_s = job.duration_s or 0
    if not job.steps:
        return whole_s - min(MOST_ASSUMED_FIXED_S, ASSUMED_FIXED_SHARE * whole_s)
    return min(whole_s, sum(step.seconds or 0 for step in working_steps(job)))


def suite_of(runs: Sequence[Sequence[Job]]) -> Suite:
    """From the job's shards in a few green runs, newest first. The tests are those of the newest that times any."""
    run_of_job = {job.pk: place for place, shards in enumerate(runs) for job in shards}
    sessions = list(Session.objects.filter(job_id__in=list(run_of_job), complete=True).order_by("job_id", "position"))
    timed_runs = [run_of_job[session.job_id or 0] for session in sessions if session.durations]
    if not timed_runs:
        return Suite()

    newest = min(timed_runs)
    own = [session for session in sessions if run_of_job[session.job_id or 0] == newest]
    sets = load_sets(session.passed_id for session in sessions)
    times: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))  # by test and job
    for session in sessions:
        durations = all_seconds(bytes(session.durations)).tolist()
        for test_id, seconds in zip(sets[session.passed_id], durations, strict=False):
            if not isnan(seconds):
                times[test_id][session.job_id or 0] += seconds

    names = _names({test_id for session in own for test_id in sets[session.passed_id]})
    shared = {job.pk: dict(job.notes.fixtures) for shards in runs for job in shards}
    timed = {name: _own_s(name, times[test_id], shared) for test_id, name in names.items() if test_id in times}
    fixtures_s = sum(fixture.seconds for job in runs[newest] for fixture in job.notes.fixtures)
    untimed = [name for test_id, name in names.items() if test_id not in times]
    unnamed = sum(session.unnamed_passes for session in own)

    # `--durations` lists the slowest, so the others share what is left, and none is slower.
    left_s = max(0, sum(map(_working_s, runs[newest])) - fixtures_s - sum(timed.values()))
    each_s = min(left_s / max(1, len(untimed) + unnamed), min(timed.values(), default=0))
    return Suite(
        seconds=timed | dict.fromkeys(untimed, each_s),
        estimated=len(untimed),
        unnamed=unnamed,
        unnamed_s=unnamed * each_s,
        fixtures_s=fixtures_s,
        is_pytest=all(session.framework == "pytest" for session in own),
    )


def _own_s(test: str, seconds_by_job: Mapping[int, float], fixtures_by_job: Mapping[int, Mapping[int, float]]) -> float:
    key = fixtures.key_of(test)
    own = []
    for job_id, seconds in seconds_by_job.items():
        own.append(max(0, seconds - fixtures_by_job[job_id].get(key, 0)))
    return median(own)


def _names(test_ids: set[int]) -> dict[int, str]:
    names: dict[int, str] = {}
    for batch in batches(sorted(test_ids)):
        names.update(Test.objects.filter(pk__in=batch).values_list("id", "name"))
    return names


def division_of(runs: Sequence[Sequence[Job]], suite: Suite) -> Division:
    jobs = [job for shards in runs for job in shards]
    fixed_s = median((job.duration_s or 0) - _working_s(job) for job in jobs)

    tests = suite.with_unnamed
    if tests:
        # What the test steps spend outside any test, as on collecting or loading a model, every part spends too.
        working_s = median(sum(map(_working_s, shards)) for shards in runs)
        fixed_s += max(0, working_s - sum(tests.values())) / len(runs[0])
    return Division(fixed_s, is_fixed_known=bool(tests) or all(job.steps for job in jobs), tests=tests)
