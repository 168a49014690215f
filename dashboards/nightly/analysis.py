"""The nightlies' work: judging a schedule, and looking for the results of submitted runs."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from dashboards.findings.models import Finding
from dashboards.nightly import findings
from dashboards.nightly.evidence import Evidence
from dashboards.nightly.history import History, read_history
from dashboards.nightly.models import Schedule
from dashboards.nightly.summary import schedule_of
from dashboards.suspects.models import Inquiry
from dashboards.verdicts.submissions import RESULTS_WITHIN, submissions
from ingest.models import Artifact, FileState, LogState, Run, Workflow
from ingest.work import kinds
from ingest.work.keys import ArtifactKey, JobKey, RepositoryKey, RunKey, WorkflowKey
from ingest.work.queue import is_on_its_way, pending
from ingest.work.types import Task

LATEST_RUNS = 3  # findings wait for the logs of these, and not for all of history
WAIT_FOR_ARTIFACTS = timedelta(hours=1)  # one that never comes must not hold back an alert
LONGEST_SUBMITTING_RUN = timedelta(days=1)  # the wait for results starts when the run ends
MAX_CHANGED_RUNS = 500  # the newest; a backfill can bring thousands at once


def judge_schedule(task: Task[WorkflowKey]) -> None:
    workflow_id = task.key.workflow_id
    workflow = Workflow.objects.select_related("repository").filter(pk=workflow_id).first()
    history = read_history(workflow) if workflow else None
    if not history:
        Schedule.objects.filter(pk=workflow_id).delete()
        Inquiry.objects.filter(group=Schedule(pk=workflow_id).finding_group).delete()
        return

    evidence = Evidence.of(history)
    schedule = schedule_of(evidence)
    with transaction.atomic():
        schedule.save()
        if not history.crons.awaited and not _is_arriving(history) and not _may_be_misread(evidence):
            findings.publish_for(schedule, evidence)
            is_open = Finding.objects.filter(group=schedule.finding_group, is_open=True).exists()
            evidence.comparisons.inquiries.save(is_open)


def _is_arriving(history: History) -> bool:
    """A green night may yet prove untested, and a red one has no diagnosis, until its logs and reports are read."""
    deciding_runs = history.streak_runs[:1] + history.runs[-LATEST_RUNS:]
    finished = [run for run in deciding_runs if run.finished]
    run_keys = [RunKey(run.pk) for run in finished if not run.has_jobs]

    job_keys = []
    for run in finished:
        for job in history.jobs[run.pk]:
            if job.log_state in (LogState.OWED, LogState.STORED):
                job_keys.append(JobKey(job.pk))

    new_artifacts = Artifact.objects.filter(
        run_id__in=[run.pk for run in finished],
        state=FileState.OWED,
        created_at__gte=timezone.now() - WAIT_FOR_ARTIFACTS,
    )
    artifact_keys = map(ArtifactKey, new_artifacts.values_list("id", flat=True))

    # What keeps failing is not waited for, or one log that never comes would hide the night.
    return (
        is_on_its_way(kinds.FETCH_JOBS, run_keys)
        or is_on_its_way(kinds.FETCH_LOG, job_keys)
        or is_on_its_way(kinds.AWAIT_PASSES, job_keys)
        or is_on_its_way(kinds.READ_JOB, job_keys)
        or is_on_its_way(kinds.FETCH_ARTIFACT, artifact_keys)
    )


def _may_be_misread(evidence: Evidence) -> bool:
    """Read by today's rules, an error may seem to differ from itself in a log that is yet to be read again."""
    job_keys: list[JobKey] = []
    for leg in evidence.past.legs.values():
        if leg.streak and leg.onset is not leg.streak[0]:
            job_keys.extend(JobKey(fault.job_id) for result in leg.streak for fault in result.faults)
    if not job_keys:
        return False

    repository = evidence.history.workflow.repository
    to_start = pending().filter(kind=kinds.READ_AGAIN.name, repository_id=repository.pk)
    return to_start.exists() or is_on_its_way(kinds.READ_JOB, job_keys)


def look_for_results(task: Task[RepositoryKey]) -> None:
    """Asks GitHub for the comments on pull requests whose submitted work has shown no results yet."""
    requested = Run.objects.filter(repository_id=task.key.repository_id, event="issue_comment", conclusion="success")
    recent = requested.filter(created_at__gte=timezone.now() - RESULTS_WITHIN - LONGEST_SUBMITTING_RUN)
    changed = requested.filter(pk__in=task.ids()[-MAX_CHANGED_RUNS:])

    known = submissions(list(recent | changed))
    unanswered = [submission.run for submission in known if not submission.comment_url]
    submissions(unanswered, ask=True)
