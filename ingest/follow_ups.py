"""Which pieces of work an event calls for. ingest/pipeline.py ties each of these to its event and its kind."""

from collections.abc import Iterator
from datetime import timedelta

from ingest import config, events, names
from ingest.collect.buckets import buckets_of
from ingest.github.permissions import Feature
from ingest.github.time_limits import may_have_timed_out, those_that_may_have_timed_out
from ingest.github.wanted import file_priority, has_something_to_fetch, log_priority
from ingest.models import RED, Artifact, FileState, Job, LogMode, LogState, Repository, Run, Work
from ingest.models.files import COLLECTED_FOR_RUN, FileOrigin
from ingest.results.attribution import LOG_KINDS
from ingest.results.progress import taken_in_until
from ingest.storage import links
from ingest.work import kinds
from ingest.work.events import WorkSetAside
from ingest.work.keys import (
    ArtifactKey,
    CorrectionKey,
    Everything,
    FileKey,
    JobKey,
    PageKey,
    RepositoryKey,
    RunKey,
    StoredUntilKey,
)
from ingest.work.queue import is_on_its_way
from ingest.work.types import Lane, Piece, Priority


def _for_reading(fetch_priority: int) -> Priority:
    """Reading costs no request, so history that has arrived is read before more is fetched."""
    return min(Priority(fetch_priority), Priority.READ)


def runs_to_refresh(event: events.Polled) -> Iterator[Piece[RunKey]]:
    for look in event.looks:
        if look.at_run_itself:
            yield Piece(RunKey(look.run_id), event.repository.pk, Priority.ROUTINE)


def runs_whose_jobs_are_going(event: events.Polled) -> Iterator[Piece[RunKey]]:
    for look in event.looks:
        if not look.at_run_itself:
            yield Piece(RunKey(look.run_id), event.repository.pk, Priority.ROUTINE)


def its_repository(
    event: events.Polled | events.ScanBegan | events.PermissionGranted,
) -> Iterator[Piece[RepositoryKey]]:
    yield Piece(RepositoryKey(event.repository.pk), event.repository.pk)


def newest_page(event: events.Polled | events.PermissionGranted) -> Iterator[Piece[PageKey]]:
    repository = event.repository
    if repository.logs != LogMode.NONE:
        yield Piece(PageKey(repository.pk), repository.pk)


def repository_missing_permissions(event: events.ScanBegan) -> Iterator[Piece[RepositoryKey]]:
    if event.repository.missing_permissions:
        yield from its_repository(event)


def repository_granted_annotations(event: events.PermissionGranted) -> Iterator[Piece[RepositoryKey]]:
    if event.feature == Feature.ANNOTATIONS:
        yield from its_repository(event)


def repository_granted_lookups(event: events.PermissionGranted) -> Iterator[Piece[RepositoryKey]]:
    if event.feature in (Feature.CONTENTS, Feature.PULLS):
        yield from its_repository(event)


def job_without_annotations(event: events.AnnotationsWanted) -> Iterator[Piece[JobKey]]:
    job = event.job
    yield Piece(JobKey(job.pk), job.repository_id, Priority.FAILED_LOG, at=job.created_at)


def run_without_jobs(event: events.RunStored) -> Iterator[Piece[RunKey]]:
    """While a run goes, the polls decide how often its jobs are asked for."""
    run = event.run
    if run.has_jobs or not (run.finished or event.is_new_stage):
        return

    if not run.finished:
        priority = Priority.ROUTINE
    elif not run.repository.is_news(run.updated_at):
        priority = Priority.RUN
    elif run.conclusion == "success" and run.event != "schedule":
        priority = Priority.ROUTINE
    else:
        priority = Priority.NEW_RUN
    yield Piece(RunKey(run.pk), run.repository_id, priority, at=run.created_at)


def job_with_something_to_fetch(event: events.JobFinished) -> Iterator[Piece[JobKey]]:
    job = event.job
    if has_something_to_fetch(job):
        yield Piece(JobKey(job.pk), job.repository_id, log_priority(job), at=job.created_at)


def red_job_with_nothing_to_fetch(event: events.JobFinished) -> Iterator[Piece[JobKey]]:
    """Its conclusion and its steps still give it a cause."""
    job = event.job
    cancelled_in_the_queue = job.conclusion == "cancelled" and not job.ran
    if job.conclusion in RED and not cancelled_in_the_queue and not has_something_to_fetch(job):
        yield Piece(JobKey(job.pk), job.repository_id, _for_reading(log_priority(job)), at=job.created_at)


def labels_of_run(event: events.JobsStored) -> Iterator[Piece[Everything]]:
    yield Piece(Everything(), parts=[event.run.pk])


def run_of_numbered_job(event: events.JobRead) -> Iterator[Piece[RunKey]]:
    run = event.run
    if names.is_numbered(event.job.name):
        yield Piece(RunKey(run.pk), run.repository_id, event.priority, at=run.created_at)


def run_with_numbered_jobs(event: events.RunFinished) -> Iterator[Piece[RunKey]]:
    """Their names show something even if no log is ever read."""
    run = event.run
    if any(map(names.is_numbered, run.jobs.values_list("name", flat=True))):
        yield Piece(RunKey(run.pk), run.repository_id, at=run.created_at)


def runs_to_file_again(event: events.LegsChanged) -> Iterator[Piece[RunKey]]:
    for run_id, created_at in event.runs.items():
        yield Piece(RunKey(run_id), event.repository_id, at=created_at)


def copied_job(event: events.JobProvedCopy) -> Iterator[Piece[JobKey]]:
    """Reading a copy removes what was read for it."""
    yield Piece(JobKey(event.job.pk), event.job.repository_id)


def artifacts_of_run(event: events.RunFinished | events.FilesListed) -> Iterator[Piece[ArtifactKey]]:
    run = event.run
    if run.repository.logs == LogMode.NONE:
        return
    waiting = Artifact.objects.filter(run_id=run.pk, state=FileState.OWED)
    for artifact_id in waiting.values_list("id", flat=True):
        yield Piece(ArtifactKey(artifact_id), run.repository_id, file_priority(run), at=run.created_at)


def run_with_buckets(event: events.RunFinished | events.FilesListed) -> Iterator[Piece[RunKey]]:
    run = event.run
    if run.repository.logs != LogMode.NONE and buckets_of(run):
        yield Piece(RunKey(run.pk), run.repository_id, file_priority(run), at=run.created_at)


def job_with_new_bytes(event: events.JobBytesStored) -> Iterator[Piece[JobKey]]:
    job = event.job
    yield Piece(JobKey(job.pk), job.repository_id, _for_reading(event.priority), at=job.created_at)


def job_being_compared(event: events.PassesAwaited | events.PassesChosen) -> Iterator[Piece[JobKey]]:
    job = event.job
    yield Piece(JobKey(job.pk), job.repository_id, _for_reading(event.priority), at=job.created_at)


def passing_logs_out_of_turn(event: events.PassingLogsWanted) -> Iterator[Piece[JobKey]]:
    """They are owed anyway, and only move up. Each is moved once, or one that fails would never back off."""
    priority = Priority.NEW_RUN if Lane.LIVE.holds(event.priority) else Priority.READ
    moved = Work.objects.filter(kind=kinds.FETCH_LOG.name, priority__lte=priority)
    for job in event.jobs:
        key = JobKey(job.pk)
        if not moved.filter(key=str(key)).exists():
            yield Piece(key, job.repository_id, priority, at=job.created_at)


def run_with_new_files(event: events.RunFilesStored) -> Iterator[Piece[RunKey]]:
    for run in Run.objects.filter(pk=event.run_id):
        yield from _files_of(run, event.priority)


def jobs_whose_files_moved(event: events.FilesAttributed) -> Iterator[Piece[JobKey]]:
    for job_id in event.job_ids:
        yield Piece(JobKey(job_id), event.repository_id, event.priority)


def loose_files(event: events.FilesAttributed) -> Iterator[Piece[FileKey]]:
    for file_id in event.loose_file_ids:
        yield Piece(FileKey(file_id), event.repository_id, event.priority)


def run_whose_files_it_may_explain(event: events.JobRead) -> Iterator[Piece[RunKey]]:
    """A log that is read for the first time may show which job wrote a report."""
    run = event.run
    if event.job.log_state != LogState.STORED or not event.run_has_files:
        return
    is_being_rerun = event.job.attempt >= run.attempt and not run.has_jobs  # then its end will see to it
    if not is_being_rerun:
        yield from _files_of(run, max(event.priority, file_priority(run)))


def rerun_with_files(event: events.RunFinished) -> Iterator[Piece[RunKey]]:
    """The files are those of its earlier attempts."""
    if event.run.attempt > 1:
        yield from _files_of(event.run, file_priority(event.run))


def run_that_waits_for_a_lost_log(event: events.JobRead) -> Iterator[Piece[RunKey]]:
    key = RunKey(event.run.pk)
    is_lost = event.job.log_state in (LogState.EXPIRED, LogState.MISSING)
    if is_lost and event.run_has_files and is_on_its_way(kinds.ATTRIBUTE_FILES, [key]):
        yield Piece(key, event.run.repository_id, file_priority(event.run))


def _files_of(run: Run, priority: Priority) -> Iterator[Piece[RunKey]]:
    if run.files.filter(origin__in=COLLECTED_FOR_RUN).exists():
        # Just behind the run's logs and artifacts, which it would only wait for.
        yield Piece(RunKey(run.pk), run.repository_id, priority, at=run.created_at - timedelta(seconds=1))


def runs_whose_files_may_be_waiting(event: WorkSetAside) -> Iterator[Piece[RunKey]]:
    if event.kind in (*LOG_KINDS, kinds.FETCH_ARTIFACT):
        waiting = Work.objects.filter(kind=kinds.ATTRIBUTE_FILES.name, repository_id=event.repository_id, waits__gt=0)
        for key in waiting.values_list("key", flat=True):
            yield Piece(RunKey.parse(key), event.repository_id)


def job_with_allowed_links(event: events.JobRead) -> Iterator[Piece[JobKey]]:
    job = event.job
    if any(links.is_allowed(link.url) for link in event.links):
        if not job.files.filter(origin=FileOrigin.LINK).exists():
            yield Piece(JobKey(job.pk), job.repository_id, event.priority)


def job_cancelled_without_a_word(event: events.JobRead) -> Iterator[Piece[JobKey]]:
    """Reading again makes no request."""
    job = event.job
    if event.priority != Priority.REPARSE and may_have_timed_out(job):
        yield Piece(JobKey(job.pk), job.repository_id, log_priority(job), at=job.created_at)


def nights_cancelled_without_a_word(_event: object) -> Iterator[Piece[JobKey]]:
    """Their workflow files are mostly stored already, for the crons."""
    jobs = those_that_may_have_timed_out(Job.objects.filter(run__event="schedule"))
    for job in jobs.values_list("id", "repository_id", "created_at", named=True):
        yield Piece(JobKey(job.id), job.repository_id, Priority.REPARSE, at=job.created_at)


def jobs_whose_limits_can_now_be_read(event: events.PermissionGranted) -> Iterator[Piece[JobKey]]:
    if event.feature == Feature.CONTENTS:
        jobs = those_that_may_have_timed_out(event.repository.job_set.all())
        for job in jobs.values_list("id", "created_at", named=True):
            yield Piece(JobKey(job.id), event.repository.pk, Priority.REPARSE, at=job.created_at)


def job_whose_log_does_not_come(event: WorkSetAside) -> Iterator[Piece[JobKey]]:
    """It is read without its own, or those of its passes, and again if they do come."""
    if event.kind in (kinds.FETCH_LOG, kinds.AWAIT_PASSES):
        yield Piece(JobKey.parse(event.key), event.repository_id, _for_reading(event.priority))


def job_that_was_corrected(event: events.CorrectionChanged) -> Iterator[Piece[JobKey]]:
    """Someone is looking at it."""
    correction = event.correction
    yield Piece(JobKey(correction.job_id), correction.repository_id, Priority.URGENT)


def changed_correction(event: events.CorrectionChanged) -> Iterator[Piece[CorrectionKey]]:
    yield Piece(CorrectionKey(event.correction.pk), event.correction.repository_id)


def everything_if_any_is_stored(event: object) -> Iterator[Piece[Everything]]:
    if any(all_that_is_stored(event)):
        yield Piece(Everything())


def all_that_is_stored(_event: object) -> Iterator[Piece[StoredUntilKey]]:
    for repository in Repository.objects.all():
        if repository.listed_until or repository.listed_from or repository.sourcefile_set.exists():
            yield Piece(StoredUntilKey(repository.pk, taken_in_until(repository)), repository.pk)


def all_if_rules_changed(event: events.SettingsChanged) -> Iterator[Piece[StoredUntilKey]]:
    if config.RULES.name in event.sections:
        yield from all_that_is_stored(event)


def all_if_sources_changed(event: events.SettingsChanged) -> Iterator[Piece[StoredUntilKey]]:
    if {config.ARTIFACTS.name, config.BUCKETS.name, config.LINKS.name} & set(event.sections):
        yield from all_that_is_stored(event)
