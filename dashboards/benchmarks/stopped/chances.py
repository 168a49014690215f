"""The runs in which a series could have reported: its job passed, and all that it left behind has been read."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from ingest import names
from ingest.models import Artifact, FileState, Job, LogState, Run, SourceFile
from ingest.models.base import batches
from ingest.models.files import FileOrigin
from ingest.parsers.patterns import Pattern
from ingest.results.legs import Legs
from ingest.work import kinds
from ingest.work.queue import names_of, pending

RUNS_BEFORE = 30
RUNS_AFTER = 60  # the first, so that the verdict stays as it is while more arrive
LATE_RESULTS = timedelta(days=1)  # that a bucket, a link or an upload is given

_VARYING = Pattern(r"[0-9a-f]{7,}|\d+")  # in an artifact's name
_FOR_RUN = (kinds.FETCH_JOBS, kinds.COLLECT_BUCKETS, kinds.ATTRIBUTE_FILES)
_FOR_JOB = (kinds.FETCH_LOG, kinds.AWAIT_PASSES, kinds.READ_JOB, kinds.COLLECT_LINKS)
_FOR_FILE = (kinds.FETCH_ARTIFACT, kinds.READ_LOOSE_FILE)


class Chance(NamedTuple):
    run: Run
    jobs: list[Job]  # more than one for shards, or where it is not known which job measures


class Chances:
    """Around the last run that measured some series, in that workflow's runs of the same event."""

    def __init__(self, last: Run, job_name: str) -> None:
        """Without a job's name, every job that passed in the last run has to."""
        self.last = last
        self._legs = Legs()
        self._leg = self._legs.name(last.workflow_id, job_name) if job_name else ""

        alike = Run.objects.filter(workflow_id=last.workflow_id, event=last.event, on_default=True, status="completed")
        earlier = list(alike.filter(created_at__lt=last.created_at).order_by("-created_at")[:RUNS_BEFORE])
        later = list(alike.filter(created_at__gt=last.created_at).order_by("created_at")[:RUNS_AFTER])
        self.runs = [*reversed(earlier), last, *later]
        self._jobs = self._final_jobs()
        self._artifacts: dict[int, list[Artifact]] = defaultdict(list)
        for artifact in Artifact.objects.filter(run_id__in=[run.pk for run in self.runs]):
            self._artifacts[artifact.run_id].append(artifact)

        files = SourceFile.objects.filter(run=last, stored=True)
        if job_name:
            files = files.filter(job__in=self._jobs[last.pk])
        sources = list(files.values_list("origin", "artifact__name").distinct())
        self._artifact_names = {_VARYING.sub("", name) for _, name in sources if name}
        self._may_come_late = any(origin != FileOrigin.ARTIFACT for origin, _ in sources)

        self.before = self._among(self.runs[: len(earlier) + 1])
        self.after = self._among(later)

    def is_more_coming(self) -> bool:
        """Whether anything of these runs is still to be fetched or read."""
        run_ids = [run.pk for run in self.runs]
        owed = pending().filter(repository_id=self.last.repository_id)
        if owed.filter(kind__in=names_of([kinds.LIST_ARTIFACTS, kinds.SCAN])).exists():
            return True

        ids = [*run_ids, *SourceFile.objects.filter(run__in=run_ids, job=None).values_list("pk", flat=True)]
        ids += [job.pk for jobs in self._jobs.values() for job in jobs]
        ids += [artifact.pk for artifacts in self._artifacts.values() for artifact in artifacts]
        owed = owed.filter(kind__in=names_of([*_FOR_RUN, *_FOR_JOB, *_FOR_FILE]))
        return any(owed.filter(key__in=list(map(str, batch))).exists() for batch in batches(ids))

    def _final_jobs(self) -> dict[int, list[Job]]:
        """By run: the last time that each of them really ran."""
        same_start = self._leg.partition("*")[0].partition(names.LEFT_OUT)[0]
        jobs = Job.objects.filter(run__in=self.runs, name__startswith=same_start, is_copy=False)
        last = {}
        for job in jobs.defer("steps", "annotations").order_by("attempt", "pk"):
            if not self._leg or self._legs.name(self.last.workflow_id, job.name) == self._leg:
                last[job.run_id, job.name] = job

        by_run = defaultdict(list)
        for job in last.values():
            by_run[job.run_id].append(job)
        return by_run

    def _among(self, runs: Sequence[Run]) -> list[Chance]:
        usual = {names.identity(job.name) for job in self._jobs[self.last.pk] if job.conclusion == "success"}
        chances = []
        for run in runs:
            jobs = [job for job in self._jobs[run.pk] if self._leg or names.identity(job.name) in usual]
            have_passed = len(jobs) >= max(1, len(usual)) and all(job.conclusion == "success" for job in jobs)
            if have_passed and self._is_all_read(run, jobs):
                chances.append(Chance(run, jobs))
        return chances

    def _is_all_read(self, run: Run, jobs: Sequence[Job]) -> bool:
        if self._may_come_late and timezone.now() - run.updated_at < LATE_RESULTS:
            return False
        if any(job.log_state not in (LogState.READ, LogState.PRUNED) or job.notes.problems for job in jobs):
            return False
        if not self._artifact_names:
            return True

        # One that a log names may have been deleted, or not be listed yet.
        artifacts = self._artifacts[run.pk]
        uploaded = {artifact_id for job in jobs for artifact_id in job.notes.artifact_ids}
        usual = [artifact for artifact in artifacts if _VARYING.sub("", artifact.name) in self._artifact_names]
        are_listed = uploaded <= {artifact.pk for artifact in artifacts}
        return are_listed and all(artifact.state == FileState.READ and not artifact.problems for artifact in usual)
