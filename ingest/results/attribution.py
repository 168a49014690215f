"""Which job wrote a file. GitHub does not say, so this goes by the best evidence there is, or gives up."""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta

from ingest.models import Job, SourceFile

CLOCK_SLACK = timedelta(seconds=2)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+(?:\.\d+)*", text.lower()))


def _only_best(jobs: Sequence[Job], score: Callable[[Job], float]) -> Job | None:
    scores = [score(job) for job in jobs]
    best = max(scores, default=0)
    return jobs[scores.index(best)] if best > 0 and scores.count(best) == 1 else None


def author(file: SourceFile, jobs: Sequence[Job], likeness: Callable[[Job], float]) -> Job | None:
    """`jobs` are those of the run that ran. `likeness` says how well a job's log agrees with the file."""
    if claimed := [job for job in jobs if file.artifact_id in job.notes.artifact_ids]:
        return claimed[0]
    at = file.written_at
    # A job whose log lists its uploads did not upload this one.
    possible = [job for job in jobs if not (file.artifact_id and job.notes.artifact_ids)]
    started = [job for job in possible if job.started_at and job.started_at <= at + CLOCK_SLACK] or possible
    running = [job for job in started if job.completed_at and at <= job.completed_at + CLOCK_SLACK]
    # What is written after the jobs have ended belongs to the latest attempt of each.
    latest = list({job.name: job for job in sorted(started, key=lambda job: job.attempt)}.values())
    if len(running) == 1 and likeness(running[0]) > 0:
        return running[0]
    name = _words(file.artifact.name if file.artifact else file.name)
    candidates = running or latest
    return (
        _only_best(candidates, likeness)
        or _only_best(latest, likeness)
        or (candidates[0] if len(candidates) == 1 else None)
        or _only_best(candidates, lambda job: len(name & _words(job.name)))
        or _only_best(candidates, lambda job: _was_uploading(job, file))
    )


def _was_uploading(job: Job, file: SourceFile) -> bool:
    return any(
        step.started_at - CLOCK_SLACK <= file.written_at <= step.completed_at + CLOCK_SLACK
        for step in job.steps
        if step.started_at and step.completed_at and step.conclusion == "success" and "upload" in step.name.lower()
    )
