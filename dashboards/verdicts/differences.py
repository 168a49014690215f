"""What differs between two runs, with the likeliest culprit first."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.verdicts.final_jobs import final_jobs
from ingest.github.lookups import commit_range
from ingest.models import Environment, Job, Run
from ingest.work.keys import Asker

CHURN_RUNS = 8
_FACTS = {"image_digest": "image digest", "image": "image", "driver": "driver", "cuda": "CUDA", "python": "Python"}
_FACTS |= {"gpu_model": "GPU", "runner_version": "runner version"}


class PackageChange(BaseModel):
    name: str
    before: str | None
    after: str | None
    in_traceback: bool = False
    routine: bool = Field(default=False, description="It changes in most runs")

    def __str__(self) -> str:
        if not (self.before and self.after):
            return f"{self.name} {self.after} was added" if self.after else f"{self.name} was removed"
        return f"{self.name} {self.before} → {self.after}"


class Commit(BaseModel):
    sha: str
    title: str = ""
    author: str | None = None
    pull_request: int | None = None


class OtherChange(BaseModel):
    name: str
    before: str
    after: str


class RunDifferences(BaseModel):
    before_run_id: int | None
    after_run_id: int | None
    before_sha: str
    after_sha: str
    packages: list[PackageChange] = []
    packages_known: bool = False
    commits: list[Commit] = []
    commit_count: int | None = Field(
        default=0, description="Null if GitHub could not list them; `commits` then has the last alone"
    )
    awaited: bool = Field(default=False, description="GitHub is still being asked for the commits")
    workflow_file_changed: bool = False
    other: list[OtherChange] = []
    sentence: str = ""
    pin: str | None = None


def _differences(before: dict[str, str], after: dict[str, str]) -> list[tuple[str, str | None, str | None]]:
    return [
        (name, before.get(name), after.get(name))
        for name in sorted({*before, *after})
        if before.get(name) != after.get(name)
    ]


def _is_named(package: str, traceback: str) -> bool:
    spelling = re.escape(package).replace(r"\-", "[-_]")
    return bool(
        re.search(
            rf"(?i)(?:-packages/|['\"`]|(?<![\w./-])(?=[\w-]+\.[a-z_]+\.?\w*(?:Error|:))){spelling}(?![\w-])", traceback
        )
    )


def _pair(before: Sequence[Job], after: Sequence[Job], prefer: int | None) -> tuple[Job, Job] | None:
    """The same job in both runs: the one asked for, or else one that failed, and one whose log said most."""
    earlier = {job.name: job for job in before}
    pairs = [(earlier[job.name], job) for job in after if job.name in earlier]
    if not pairs and len(before) == len(after) == 1:
        pairs = [(before[0], after[0])]
    return max(
        pairs,
        key=lambda p: (p[1].pk == prefer, bool(p[0].environment_id and p[1].environment_id), bool(p[1].cause)),
        default=None,
    )


def _routine(job: Job) -> set[str]:
    earlier = Run.objects.filter(
        workflow_id=job.run.workflow_id, event=job.run.event, created_at__lte=job.run.created_at
    )
    jobs = Job.objects.filter(
        run__in=list(earlier.order_by("-created_at").values_list("id", flat=True)[:CHURN_RUNS]), name=job.name
    )
    history = [each for each in jobs.order_by("created_at").values_list("environment__packages", flat=True) if each]
    moves = Counter(name for one, other in pairwise(history) for name, *_ in _differences(one, other))
    return {name for name, times in moves.items() if times >= max(2, (len(history) - 1) / 2)}


def _compare_jobs(changes: RunDifferences, before: Job, after: Job) -> None:
    environments = Environment.objects.in_bulk([before.environment_id, after.environment_id])
    old, new = (environments.get(job.environment_id, Environment()) for job in (before, after))
    changes.packages_known = bool(old.packages and new.packages)
    if changes.packages_known:
        traceback, routine = f"{after.cause.text}\n{after.cause.detail}" if after.cause else "", _routine(before)
        changes.packages = [
            PackageChange(
                name=name, before=was, after=now, in_traceback=_is_named(name, traceback), routine=name in routine
            )
            for name, was, now in _differences(old.packages, new.packages)
        ]
        changes.packages.sort(key=lambda p: (p.routine, not p.in_traceback, not (p.before and p.after), p.name))

    def others(job: Job, environment: Environment) -> dict[str, Any]:
        known = {title: environment.facts.get(name) for name, title in _FACTS.items()}
        known |= {f"{name} commit": sha[:10] for name, sha in job.notes.extra_commits.items()}
        return known | {
            "runner": job.runner,
            "node": job.notes.node if job.notes.node != job.runner else None,
        }

    was, now = others(before, old), others(after, new)
    changes.other = [
        OtherChange(name=name, before=str(was[name])[:60], after=str(value)[:60])
        for name, value in now.items()
        if value and was.get(name) and was[name] != value
    ]


def between_commits(repository_id: int, before: str, after: str, asker: Asker | None, path: str = "") -> RunDifferences:
    changes = RunDifferences(before_run_id=None, after_run_id=None, before_sha=before, after_sha=after)
    if before != after and before and after:
        found = commit_range(repository_id, before, after, asker)
        changes.awaited = asker is not None and found is None
        changes.commit_count = found.total if found else None
        changes.commits = [Commit(sha=after)]
        if found and found.total is not None:
            changes.commits = [Commit(sha=each.sha, title=each.title, author=each.author) for each in found.commits]
            changes.workflow_file_changed = path in found.files
        for commit in changes.commits:
            number = re.search(r"\(#(\d{1,9})\)$|^Merge pull request #(\d{1,9})", commit.title)
            commit.pull_request = int(number[1] or number[2]) if number else None
    changes.sentence = _sentence(changes)
    return changes


def compare(before: Run, after: Run, job_id: int | None = None, asker: Asker | None = None) -> RunDifferences:
    """With an `asker`, the commits are asked of GitHub if they are not known yet."""
    first, last = (run.tested_sha or run.sha for run in (before, after))
    changes = between_commits(after.repository_id, first, last, asker, after.workflow.path)
    changes.before_run_id, changes.after_run_id = before.pk, after.pk
    jobs = final_jobs([before, after])
    if pair := _pair(jobs[before.pk], jobs[after.pk], job_id):
        _compare_jobs(changes, *pair)
    changes.sentence = _sentence(changes)
    suspects = [package for package in changes.packages if not package.routine and package.before and package.after]
    if suspects and (suspects[0].in_traceback or (len(suspects) == 1 and not changes.commits)):
        changes.pin = f"{suspects[0].name}=={suspects[0].before}"
    return changes


def _sentence(changes: RunDifferences) -> str:
    if not (changes.before_sha and changes.after_sha):
        return "the commits are not known"
    authors = words.listing(dict.fromkeys(commit.author for commit in changes.commits if commit.author))
    if changes.before_sha == changes.after_sha:
        parts = ["same commit"]
    elif not changes.commit_count:
        parts = [f"commit {changes.before_sha[:7]} → {changes.after_sha[:7]}"]
    elif changes.commit_count == 1 and changes.commits:
        parts = [f"1 commit, “{words.shortened(changes.commits[0].title, 80)}”" + (f" by {authors}" if authors else "")]
    else:
        parts = [words.count(changes.commit_count, "commit") + (f" by {authors}" if authors else "")]
    parts += ["the workflow file changed"] * changes.workflow_file_changed
    unusual = [package for package in changes.packages if not package.routine]
    if unusual and unusual[0].in_traceback:
        rest = f"; {words.count(len(unusual) - 1, 'other package')} changed" if len(unusual) > 1 else ""
        parts.append(f"{unusual[0]}, which appears in the traceback{rest}")
    elif unusual:
        parts.append(words.listing(map(str, unusual)))
    elif changes.packages_known and not changes.packages:
        parts.append("same packages")
    # Which machine took the job changes all the time, so it is mentioned only when nothing else did.
    notable = [each for each in changes.other if each.name not in ("runner", "node", "runner version")]
    shown = notable or ([] if unusual or changes.commits else changes.other[:1])
    return "; ".join([*parts, *(f"{each.name} {each.before[:19]} → {each.after[:19]}" for each in shown[:3])])
