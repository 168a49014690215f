"""Stored runs, in the terms that verdicts use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from dashboards.kit import words
from dashboards.verdicts.final_jobs import final_jobs
from dashboards.verdicts.rules import JobFacts, Judge, Judged
from ingest import names
from ingest.github.lookups import comments_on
from ingest.models import Job, LogState, Measurement, Run
from ingest.parsers.logs.causes import QUEUE_EXPIRY
from ingest.parsers.types import MarkerKind
from ingest.work.keys import Asker

HISTORY_RUNS, HISTORY_JOBS = 12, 300
RESULTS_WITHIN = timedelta(days=3)
_RESULT_COMMENT = re.compile(r"(?i)\bresults?\b.*(!\[|https?://|\|)|!\[.*\]\(", re.DOTALL)


@dataclass
class Night:
    due: datetime
    run: Run | None
    judged: Judged


def marker(job: Job, kind: MarkerKind) -> str:
    return next((each.text for each in job.notes.markers if each.kind == kind), "")


def facts(job: Job) -> JobFacts:
    cause = job.cause
    error = (
        f"{cause.test_name.rpartition('::')[2]}: {cause.text}"
        if cause and cause.test_name
        else cause.text
        if cause
        else ""
    )
    return JobFacts(
        id=job.pk,
        family=names.family(job.name),
        conclusion=job.conclusion,
        category=cause.signature.category if cause else "",
        error=words.shortened(error, 240),
        step=cause.step if cause else "",
        waited_s=(job.completed_at - job.created_at).total_seconds() if job.abandoned and job.completed_at else None,
        queue_expired=any(QUEUE_EXPIRY in text for text in job.annotations or ()),
        # A log that was cut may have lost its tests, which is not the same as having none.
        tests_run=None if job.notes.problems and not job.tests_run else job.tests_run,
        tests_failed=job.tests_failed or 0,
        tests_finished=not job.notes.unfinished_sessions,
        all_skipped=bool(job.notes.sessions) and not job.tests_run,
        marker=marker(job, MarkerKind.UNTESTED),
        test_steps=job.notes.test_steps,
        steps={step.name: step.conclusion for step in job.steps},
    )


def is_being_read(jobs: Sequence[Job]) -> bool:
    return any(job.log_state in (LogState.OWED, LogState.STORED) for job in jobs)


def judge_all(runs: Sequence[Run], jobs: dict[int, list[Job]]) -> list[Judged]:
    """`runs` are of one workflow, oldest first."""
    judge = Judge()
    return [judge.judge(run.conclusion, run.has_jobs, [facts(job) for job in jobs[run.pk]]) for run in runs]


def verdicts_of(runs: Sequence[Run]) -> dict[int, Judged]:
    """For any run. It is compared with runs of the same trigger, since a pull request may test less than a nightly."""
    jobs, verdicts = final_jobs(runs), {}
    for run in runs:
        depth = min(HISTORY_RUNS, max(3, HISTORY_JOBS // len(runs) // max(1, len(jobs[run.pk]))))
        earlier = Run.objects.filter(workflow_id=run.workflow_id, event=run.event, created_at__lt=run.created_at)
        history = (
            list(earlier.filter(conclusion="success").order_by("-created_at")[:depth])[::-1]
            if run.conclusion == "success"
            else []
        )
        verdicts[run.pk] = judge_all([*history, run], final_jobs(history) | jobs)[-1]
    return verdicts


@dataclass
class Submission:
    """A run that handed its work to another scheduler, so that green only means submitted."""

    run: Run
    comment_url: str = ""
    uploaded: bool = False


def _submitting(runs: Sequence[Run]) -> list[Run]:
    jobs = final_jobs([run for run in runs if run.pull_request])
    return [run for run in runs if any(marker(job, MarkerKind.SUBMITTED) for job in jobs.get(run.pk, ()))]


def submissions(runs: Sequence[Run], ask: bool = False) -> list[Submission]:
    found = []
    for run in _submitting(runs):
        waiting = timezone.now() - run.updated_at < RESULTS_WITHIN
        max_age = timedelta(minutes=10) if waiting else timezone.now() - run.updated_at - RESULTS_WITHIN
        comments = comments_on(run.repository_id, run.pull_request or 0, Asker() if ask else None, max_age)
        later = [comment for comment in comments if comment.at > run.created_at]
        # Comments from the next request on are answers to that one.
        until = next((n for n, each in enumerate(later) if each.text.startswith("/")), len(later))
        url = next((each.url for each in later[:until] if _RESULT_COMMENT.search(each.text)), "")
        uploads = Measurement.objects.filter(
            series__repository_id=run.repository_id, pull_request=run.pull_request, on_default=False
        )
        found.append(
            Submission(
                run, url if url.startswith("http") else "", uploads.filter(job_id=None, at__gte=run.created_at).exists()
            )
        )
    return found
