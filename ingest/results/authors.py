"""Which job wrote a file. GitHub does not say, so this goes by the best evidence there is, or gives up."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cache, lru_cache, partial
from typing import NamedTuple

from ingest.models import Job, SourceFile
from ingest.parsers.patterns import Pattern
from ingest.results.files import read_stored
from ingest.results.job_logs import read_job_log
from ingest.results.likeness import Outline, Outlines

CLOCK_SLACK = timedelta(seconds=2)
_WORD = Pattern(r"[a-z]+|\d+(?:\.\d+)*")


class _Candidates(NamedTuple):
    """By their ids."""

    running: dict[int, Job]  # when the file was written
    latest: dict[int, Job]  # what is written after the jobs have ended belongs to the latest attempt of each


class Authors:
    """The jobs of a run that ran. Each log is read at most once, and only if it is needed."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self.uploaders: dict[int | None, Job] = {}
        for job in jobs:
            for artifact_id in job.notes.artifact_ids:
                self.uploaders.setdefault(artifact_id, job)

        self.unread_ids = {job.pk for job in jobs if job.tests_run and job.has_log}
        self.outlines = Outlines()
        self.job_ids_by_outline: dict[Outline, set[int]] = defaultdict(set)
        self.candidates = cache(self._candidates)  # the files of an artifact share theirs

    def of(self, file: SourceFile) -> Job | None:
        if uploader := self.uploaders.get(file.artifact_id):
            return uploader

        running, latest = self.candidates(file.written_at, bool(file.artifact_id))
        candidates = running or latest
        if len(candidates) == 1 and latest.keys() <= candidates.keys():
            return next(iter(candidates.values()))

        agreement = self._agreement(file)
        by_tests = _only_best(candidates, agreement) or _only_best(latest, agreement)
        if by_tests:
            return by_tests
        if len(candidates) == 1:
            return next(iter(candidates.values()))
        by_name = _only_best(candidates, _scores(candidates, partial(_shared_words, file)))
        return by_name or _only_best(candidates, _scores(candidates, partial(_was_uploading, file)))

    def _candidates(self, at: datetime, is_in_artifact: bool) -> _Candidates:
        # A job whose log lists its uploads did not upload this one.
        possible = [job for job in self.jobs if not (is_in_artifact and job.notes.artifact_ids)]
        earliest = at - CLOCK_SLACK
        last = at + CLOCK_SLACK
        started = [job for job in possible if job.started_at and job.started_at <= last] or possible
        running = {job.pk: job for job in started if job.completed_at and earliest <= job.completed_at}
        by_name = {job.name: job for job in sorted(started, key=lambda job: job.attempt)}
        return _Candidates(running, latest={job.pk: job for job in by_name.values()})

    def _agreement(self, file: SourceFile) -> dict[int, float]:
        """How well the tests in each job's log agree with those in the file. A job that is left out shares none."""
        if not (self.unread_ids or self.job_ids_by_outline):
            return {}
        reported = read_stored(file).sessions
        if reported:
            self._read_logs(file)

        agreement: dict[int, float] = {}
        for report in reported:
            for outline, score in self.outlines.like(self.outlines.outline(report)).items():
                for job_id in self.job_ids_by_outline[outline]:
                    agreement[job_id] = max(score, agreement.get(job_id, 0))
        return agreement

    def _read_logs(self, file: SourceFile) -> None:
        for jobs in self.candidates(file.written_at, bool(file.artifact_id)):
            for job_id in sorted(self.unread_ids & jobs.keys()):
                self.unread_ids.remove(job_id)
                for session in read_job_log(jobs[job_id]).sessions:
                    self.job_ids_by_outline[self.outlines.add(session)].add(job_id)


def _scores(jobs: dict[int, Job], score: Callable[[Job], float]) -> dict[int, float]:
    return {job_id: score(job) for job_id, job in jobs.items()}


def _only_best(jobs: dict[int, Job], scores: dict[int, float]) -> Job | None:
    eligible = {job_id: score for job_id, score in scores.items() if score > 0 and job_id in jobs}
    best = max(eligible.values(), default=0)
    winners = [job_id for job_id, score in eligible.items() if score == best]
    return jobs[winners[0]] if len(winners) == 1 else None


def _shared_words(file: SourceFile, job: Job) -> int:
    name = file.artifact.name if file.artifact else file.name
    return len(_words(name) & _words(job.name))


@lru_cache(maxsize=2000)  # every file is compared with every job
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def _was_uploading(file: SourceFile, job: Job) -> bool:
    for step in job.steps:
        is_upload = step.conclusion == "success" and "upload" in step.name.lower()
        if is_upload and step.started_at and step.completed_at:
            if step.started_at - CLOCK_SLACK <= file.written_at <= step.completed_at + CLOCK_SLACK:
                return True
    return False
