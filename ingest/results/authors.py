"""Which job wrote a file. GitHub does not say, so this goes by the best evidence there is, or gives up."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from datetime import datetime, timedelta
from functools import cache, lru_cache, partial
from typing import NamedTuple

from ingest.models import Job, SourceFile
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Reading
from ingest.results import stamps
from ingest.results.files import read_stored
from ingest.results.job_logs import read_job_log
from ingest.results.likeness import Outline, Outlines
from ingest.results.stamps import Jobs

CLOCK_SLACK = timedelta(seconds=2)
_WORD = Pattern(r"[a-z]+|\d+(?:\.\d+)*")
_ANY_REPORTS_WORDS = {"test", "tests", "unit", "junit", "report", "reports", "result", "results", "xml"}
_UUID = Pattern(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # its digits would match a shard's number


class _Candidates(NamedTuple):
    running: Jobs  # when the file was written
    latest: Jobs  # what is written after the jobs have ended belongs to the latest attempt of each


class Authors:
    """The jobs of a run that ran. Each log is read at most once, and only if it is needed."""

    def __init__(self, jobs: Sequence[Job], artifact_ids: Set[int]) -> None:
        self.jobs = jobs
        # A job whose log lists its uploads made no others. If those are gone, they may live on under another id.
        self.known_uploaders = {job.pk for job in jobs if not artifact_ids.isdisjoint(job.notes.artifact_ids)}
        self.uploaders: dict[int | None, Job] = {}
        for job in jobs:
            for artifact_id in job.notes.artifact_ids:
                self.uploaders.setdefault(artifact_id, job)

        self.unread_ids = {job.pk for job in jobs if job.tests_run and job.has_log}
        self.outlines = Outlines()
        self.job_ids_by_outline: dict[Outline, set[int]] = defaultdict(set)
        self.candidates = cache(self._candidates)  # the files of an artifact share theirs
        self._started = cache(self._started_by)

    def of(self, file: SourceFile) -> Job | None:
        if uploader := self.uploaders.get(file.artifact_id):
            return self._behind(uploader, file)

        running, latest = self.candidates(file.written_at, bool(file.artifact_id))
        if len(running | latest) <= 1:
            return next(iter(latest.values()), None)

        reading = read_stored(file)
        if not (reading.stamp.at or reading.stamp.host):
            return self._best(file, reading, running, latest)
        return self._best_by_stamp(file, reading, running, latest)

    def _best(self, file: SourceFile, reading: Reading, running: Jobs, latest: Jobs) -> Job | None:
        candidates = running or latest
        agreement = self._agreement(reading, running | latest)
        by_tests = _only_best(candidates, agreement) or _only_best(latest, agreement)
        return by_tests or _only(candidates) or _by_name_or_upload(file, candidates)

    def _best_by_stamp(self, file: SourceFile, reading: Reading, running: Jobs, latest: Jobs) -> Job | None:
        stamp = reading.stamp
        in_time = stamps.possibly_running(stamp, self._started(file.written_at, bool(file.artifact_id)))
        # One that was just ending is not among them: it may only be the run's last.
        at_work = {job_id: job for job_id, job in running.items() if _was_at_work(file, job)}
        if not in_time:  # the clock is wrong, the report came from a cache, or its job is not among these
            by_tests = _only_best(latest, self._agreement(reading, latest))
            return by_tests or _only(at_work) or _only(stamps.on_host(stamp, latest))

        if not stamp.at:
            in_time = running | latest
        return self._best_of(file, reading, in_time, at_work)

    def _best_of(self, file: SourceFile, reading: Reading, in_time: Jobs, at_work: Jobs) -> Job | None:
        """Of the jobs that the report's own time allows."""
        stamp = reading.stamp
        on_host = stamps.on_host(stamp, in_time)
        possible = stamps.by_the_second(stamp, on_host) or on_host or stamps.not_on_other_hosts(stamp, in_time)
        if len(possible) <= 1:
            return _only(possible)
        if by_tests := _only_best(possible, self._agreement(reading, possible)):
            return by_tests

        likely = {job_id: job for job_id, job in at_work.items() if job_id in possible} or possible
        likely = stamps.running_in_utc(stamp, likely) or likely
        return _only(likely) or _by_name_or_upload(file, likely) or (_by_own_name(file, likely) if stamp.at else None)

    def _behind(self, uploader: Job, file: SourceFile) -> Job | None:
        """A job that ran no tests may only have gathered the reports of others."""
        if uploader.notes.test_steps:
            return uploader

        reading = read_stored(file)
        in_time = stamps.running_in_utc(reading.stamp, self._started(file.written_at, False))
        if not in_time or stamps.possibly_running(reading.stamp, {uploader.pk: uploader}):
            return uploader
        return self._best_of(file, reading, in_time, at_work={})

    def _started_by(self, at: datetime, is_in_artifact: bool) -> Jobs:
        possible = {job.pk: job for job in self.jobs if not (is_in_artifact and job.pk in self.known_uploaders)}
        last = at + CLOCK_SLACK
        return {job.pk: job for job in possible.values() if job.started_at and job.started_at <= last} or possible

    def _candidates(self, at: datetime, is_in_artifact: bool) -> _Candidates:
        started = self._started(at, is_in_artifact).values()
        earliest = at - CLOCK_SLACK
        running = {job.pk: job for job in started if job.completed_at and earliest <= job.completed_at}
        by_name = {job.name: job for job in sorted(started, key=lambda job: job.attempt)}
        return _Candidates(running, latest={job.pk: job for job in by_name.values()})

    def _agreement(self, reading: Reading, jobs: Jobs) -> dict[int, float]:
        """How well the tests in each job's log agree with those in the file. A job that is left out shares none."""
        if reading.sessions:
            self._read_logs(jobs)

        agreement: dict[int, float] = {}
        for report in reading.sessions:
            for outline, score in self.outlines.like(self.outlines.outline(report)).items():
                for job_id in self.job_ids_by_outline[outline]:
                    agreement[job_id] = max(score, agreement.get(job_id, 0))
        return agreement

    def _read_logs(self, jobs: Jobs) -> None:
        for job_id in sorted(self.unread_ids & jobs.keys()):
            self.unread_ids.remove(job_id)
            for session in read_job_log(jobs[job_id]).sessions:
                self.job_ids_by_outline[self.outlines.add(session)].add(job_id)


def _only(jobs: Jobs) -> Job | None:
    return next(iter(jobs.values())) if len(jobs) == 1 else None


def _by_name_or_upload(file: SourceFile, jobs: Jobs) -> Job | None:
    outer_words = _words(file.artifact.name if file.artifact else file.name)
    for score in (partial(_shared_words, outer_words), partial(_was_uploading, file)):
        if job := _only_best(jobs, _scores(jobs, score)):
            return job
    return None


def _by_own_name(file: SourceFile, jobs: Jobs) -> Job | None:
    """Weak evidence, which may decide between the few jobs that ran at the report's time."""
    words = frozenset(word for word in _words(file.name) - _ANY_REPORTS_WORDS if word.isalpha() and len(word) > 2)
    return _only_best(jobs, _scores(jobs, partial(_shared_words, words)))


def _scores(jobs: Jobs, score: Callable[[Job], float]) -> dict[int, float]:
    return {job_id: score(job) for job_id, job in jobs.items()}


def _only_best(jobs: Jobs, scores: dict[int, float]) -> Job | None:
    eligible = {job_id: score for job_id, score in scores.items() if score > 0 and job_id in jobs}
    best = max(eligible.values(), default=0)
    winners = [job_id for job_id, score in eligible.items() if score == best]
    return jobs[winners[0]] if len(winners) == 1 else None


def _shared_words(words: frozenset[str], job: Job) -> int:
    return len(words & _words(job.name))


@lru_cache(maxsize=2000)  # every file is compared with every job
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(_UUID.sub("", text.lower())))


def _was_at_work(file: SourceFile, job: Job) -> bool:
    return bool(job.completed_at and file.written_at < job.completed_at) or _was_uploading(file, job)


def _was_uploading(file: SourceFile, job: Job) -> bool:
    for step in job.steps:
        is_upload = step.conclusion == "success" and "upload" in step.name.lower()
        if is_upload and step.started_at and step.completed_at:
            if step.started_at - CLOCK_SLACK <= file.written_at <= step.completed_at + CLOCK_SLACK:
                return True
    return False
