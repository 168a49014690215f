"""A workflow's role, from what it runs and where.

Any sign of testing outweighs every sign of a chore, except that a machine's upkeep has to run on its accelerators.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from dashboards.kit import words
from dashboards.roles.models import Role
from dashboards.roles.upkeep import is_beside_the_work, names_notice, names_upkeep, names_what_is_tended
from dashboards.roles.vocabulary import is_plumbing, names_chore, names_tests

BRIEF_S = 30  # GitHub's runners take a good part of this to check out and set up
BRIEF_PASSES = 3  # so that it is a habit
LONG_S = 10 * 60
QUOTED_LENGTH = 60

_GITHUBS_OWN = "dynamic"  # the event of Dependabot, Pages and the like, which have no workflow file
# These bring no code to test. A comment is not among them: it may ask for a test.
_CHORE_EVENTS = frozenset(
    {"issues", "label", "milestone", "discussion", "discussion_comment", "fork", "watch", "gollum", "page_build"}
)


class Casting(NamedTuple):
    role: Role
    reason: str


@dataclass(frozen=True)
class SeenJob:
    name: str
    conclusion: str = "success"
    seconds: int | None = None  # if it ran
    steps: Sequence[str] = ()
    skipped_a_step: bool = False
    pool: str = ""
    on_accelerator: bool = False
    is_self_hosted: bool = False

    @property
    def working_steps(self) -> list[str]:
        return [step for step in self.steps if not is_plumbing(step)]


@dataclass(frozen=True)
class Sample:
    """Of a workflow's latest runs."""

    name: str
    events: frozenset[str] = frozenset()
    jobs: Sequence[SeenJob] = ()
    has_test_results: bool = False
    has_measurements: bool = False


UNTOLD = Casting(Role.UNKNOWN, "Nothing shows what it is for, so it counts as testing.")


def cast(sample: Sample) -> Casting:
    if reason := _shown_to_test(sample):
        return Casting(Role.TESTS, reason)
    if reason := _shown_to_be_upkeep(sample):
        return Casting(Role.HOUSEKEEPING, reason)
    if reason := _run_on_accelerators(sample) or _named_for_testing(sample):
        return Casting(Role.TESTS, reason)
    if reason := _shown_to_be_chore(sample) or _named_as_chore(sample):
        return Casting(Role.HOUSEKEEPING, reason)
    if any(job.is_self_hosted and (job.seconds or 0) >= LONG_S for job in sample.jobs):
        return Casting(Role.TESTS, "It runs long jobs on self-hosted runners.")
    return UNTOLD


def _shown_to_test(sample: Sample) -> str | None:
    if sample.has_test_results:
        return "Its logs or reports show tests."
    if sample.has_measurements:
        return "It measures benchmarks."
    if steps := [step for job in sample.jobs for step in job.working_steps if names_tests(step)]:
        return f"It has the step {_quoted(min(steps))}."
    return None


def _shown_to_be_upkeep(sample: Sample) -> str | None:
    if not sample.jobs or _named_for_testing(sample):
        return None

    legs = defaultdict(list)
    for job in sample.jobs:
        legs[job.name].append(job)
    if not all(_is_upkeep(jobs, sample.name) or _only_notifies(jobs) for jobs in legs.values()):
        return None

    names = {sample.name, *legs, *(step for job in sample.jobs for step in job.steps)}
    if telling := [name for name in names if names_what_is_tended(name)]:
        return f"It shows no tests, and only tends its machines, briefly: {_quoted(min(telling))}."
    return None


def _is_upkeep(jobs: Sequence[SeenJob], workflow: str) -> bool:
    """Of one job's runs. Only a pass shows all its steps, and how long they take."""
    passes = [job.seconds for job in jobs if job.conclusion == "success" and job.seconds is not None]
    if not passes or median(passes) >= LONG_S:
        return False

    # Two names must agree. A step with none is called by its script's first line, which says nothing of the rest.
    is_job_named = names_upkeep(jobs[0].name)
    is_workflow_named = names_upkeep(workflow)
    steps = [step for job in jobs for step in job.steps if not is_beside_the_work(step)]
    if not steps:
        return is_job_named and is_workflow_named
    return (is_job_named or is_workflow_named) and all(names_upkeep(step) for step in steps)


def _only_notifies(jobs: Sequence[SeenJob]) -> bool:
    """Such a job is skipped until the chore fails, so only its name is known."""
    return all(names_notice(job.name) and not job.on_accelerator for job in jobs)


def _run_on_accelerators(sample: Sample) -> str | None:
    if pools := [job.pool for job in sample.jobs if job.on_accelerator]:
        return f"It runs on accelerators, in {_quoted(min(pools))}."
    return None


def _named_for_testing(sample: Sample) -> str | None:
    if jobs := [job.name for job in sample.jobs if names_tests(job.name)]:
        return f"It has the job {_quoted(min(jobs))}."
    if names_tests(sample.name):
        return "Its name speaks of tests."
    return None


def _shown_to_be_chore(sample: Sample) -> str | None:
    if sample.events == {_GITHUBS_OWN}:
        return "It is one of GitHub's own services."
    if sample.events and sample.events <= _CHORE_EVENTS:
        return f"Only {words.listing(sorted(sample.events))} events start it."
    if _does_only_chores(sample.jobs):
        chores = [step for job in sample.jobs for step in job.working_steps if names_chore(step)]
        return f"Its steps are all chores, such as {_quoted(min(chores))}."
    if _is_always_brief(sample.jobs):
        return f"Its jobs pass within {BRIEF_S} seconds, and show no tests."
    return None


def _does_only_chores(jobs: Sequence[SeenJob]) -> bool:
    """A job that was skipped has no steps, and may be the one that tests."""
    known = {job.name for job in jobs if job.working_steps}
    if not jobs or any(job.name not in known for job in jobs):
        return False
    return all(names_chore(step) for job in jobs for step in job.working_steps)


def _is_always_brief(jobs: Sequence[SeenJob]) -> bool:
    """Tests are brief too when they are skipped, or when their job fails as it sets up."""
    if any(job.conclusion == "skipped" or job.skipped_a_step for job in jobs):
        return False

    passes = [job for job in jobs if job.conclusion == "success" and job.seconds is not None]
    have_all_passed = {job.name for job in jobs} == {job.name for job in passes}
    return have_all_passed and len(passes) >= BRIEF_PASSES and all((job.seconds or 0) <= BRIEF_S for job in jobs)


def _named_as_chore(sample: Sample) -> str | None:
    if sample.jobs and all(names_chore(job.name) for job in sample.jobs):
        return f"It shows no tests, and its jobs are named as chores: {_quoted(min(job.name for job in sample.jobs))}."
    if names_chore(sample.name):
        return "It shows no tests, and its name is a chore's."
    return None


def _quoted(name: str) -> str:
    return f"“{words.shortened(name, QUOTED_LENGTH)}”"
