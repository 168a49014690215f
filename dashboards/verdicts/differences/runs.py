"""Comparing two runs: their commits, and one job that both have."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.verdicts.differences.machines import machine_changes
from dashboards.verdicts.differences.packages import package_changes
from dashboards.verdicts.differences.sentence import describe
from dashboards.verdicts.differences.types import Commit, RunDifferences
from dashboards.verdicts.final_jobs import final_jobs
from ingest.github.lookups import RangeCommit, commit_range
from ingest.models import Environment, Job, Run
from ingest.names import identity
from ingest.parsers.patterns import Pattern
from ingest.parsers.text import printable
from ingest.work.keys import Asker

# The titles that GitHub gives a squashed and a merged pull request.
_PULL_REQUEST = Pattern(r"\(#(\d{1,9})\)$|^Merge pull request #(\d{1,9})")


class _JobPair(NamedTuple):
    before: Job
    after: Job
    error: str | None = None  # to be explained, if not the later job's own cause


def compare(before: Run, after: Run, job_id: int | None = None, asker: Asker | None = None) -> RunDifferences:
    """With an `asker`, the commits are asked of GitHub if they are not known yet."""
    jobs = final_jobs([before, after])
    return _compare(before, after, _most_telling_pair(jobs[before.pk], jobs[after.pk], job_id), asker)


def compare_jobs(before: Job, after: Job, asker: Asker | None, error: str | None = None) -> RunDifferences:
    return _compare(before.run, after.run, _JobPair(before, after, error), asker)


def _compare(before: Run, after: Run, pair: _JobPair | None, asker: Asker | None) -> RunDifferences:
    before_sha = before.tested_sha or before.sha
    after_sha = after.tested_sha or after.sha
    changes = between_commits(after.repository_id, before_sha, after_sha, asker, after.workflow.path)
    changes.before_run_id = before.pk
    changes.after_run_id = after.pk
    if pair:
        _add_job_differences(changes, pair)

    changes.sentence = describe(changes).en
    changes.pin = pin_for(changes)
    return changes


def between_commits(
    repository_id: int, before: str, after: str, asker: Asker | None, workflow_path: str = ""
) -> RunDifferences:
    changes = RunDifferences(before_run_id=None, after_run_id=None, before_sha=before, after_sha=after)
    if before and after and before != after:
        _add_commits(changes, repository_id, asker, workflow_path)

    changes.sentence = describe(changes).en
    return changes


def _add_commits(changes: RunDifferences, repository_id: int, asker: Asker | None, workflow_path: str) -> None:
    found = commit_range(repository_id, changes.before_sha, changes.after_sha, asker)
    if found is None or found.total is None:
        changes.commits = [Commit(sha=changes.after_sha)]
        changes.commit_count = None
        changes.awaited = found is None and asker is not None
        return

    changes.commits = [_commit(listed) for listed in found.commits]
    changes.commit_count = found.total
    changes.workflow_file_changed = workflow_path in found.files


def _commit(listed: RangeCommit) -> Commit:
    author = printable(listed.author) if listed.author else None
    return Commit(
        sha=listed.sha, title=printable(listed.title), author=author, pull_request=_pull_request_in(listed.title)
    )


def _pull_request_in(commit_title: str) -> int | None:
    match = _PULL_REQUEST.search(commit_title)
    return int(match[1] or match[2]) if match else None


def _most_telling_pair(before: Sequence[Job], after: Sequence[Job], preferred_id: int | None) -> _JobPair | None:
    """The same job in both runs: the one asked for, or else one whose logs said most, and one that failed."""
    if len(before) == 1 and len(after) == 1:
        return _JobPair(before[0], after[0])  # even if it was renamed

    def worth(pair: _JobPair) -> tuple[bool, bool, bool]:
        is_preferred = pair.after.pk == preferred_id
        has_environments = bool(pair.before.environment_id and pair.after.environment_id)
        has_failed = pair.after.cause is not None
        return is_preferred, has_environments, has_failed

    earlier = {identity(job.name): job for job in before}
    pairs = [_JobPair(earlier[identity(job.name)], job) for job in after if identity(job.name) in earlier]
    return max(pairs, key=worth, default=None)


def _add_job_differences(changes: RunDifferences, pair: _JobPair) -> None:
    before, after, error = pair
    environments = Environment.objects.in_bulk([before.environment_id, after.environment_id])
    old = environments.get(before.environment_id, Environment())
    new = environments.get(after.environment_id, Environment())

    if old.packages and new.packages:
        changes.packages_known = True
        changes.packages = package_changes(before, old.packages, after, new.packages, error)
    changes.other = machine_changes(before, old, after, new)


def pin_for(changes: RunDifferences) -> str | None:
    """The requirement that would undo the likeliest change, if the evidence against it is strong."""
    suspects = [package for package in changes.unusual_packages if package.in_both_runs]
    if not suspects:
        return None

    likeliest = suspects[0]
    is_only_change = len(suspects) == 1 and not changes.commits
    if likeliest.in_traceback or is_only_change:
        return f"{likeliest.name}=={likeliest.before}"
    return None
