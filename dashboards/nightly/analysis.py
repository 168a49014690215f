from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from statistics import median
from typing import Any

from django.db import transaction
from django.utils import timezone

from dashboards.nightly import findings, firings, streaks
from dashboards.nightly.models import Schedule
from dashboards.verdicts import workflow_file
from dashboards.verdicts.differences import compare
from dashboards.verdicts.final_jobs import final_jobs
from dashboards.verdicts.rules import Judged, Verdict, past_streaks, streak
from dashboards.verdicts.runs import RESULTS_WITHIN, Night, judge_all, submissions, verdicts_of
from dashboards.verdicts.workflow_file import Cron
from ingest.github.lookups import file_question, file_texts
from ingest.models import Artifact, FileState, Job, LogState, Run, Workflow
from ingest.work import kinds
from ingest.work.keys import ArtifactKey, Asker, JobKey, RepositoryKey, RunKey, WorkflowKey
from ingest.work.queue import is_on_its_way
from ingest.work.types import Task

MAX_NIGHTS, MAX_JOBS, GRID_NIGHTS, STREAK_NIGHTS = 400, 8000, 30, 60
_crons_in = lru_cache(256)(workflow_file.crons)
_STOPPED = {
    "disabled_inactivity": "GitHub disabled this schedule after 60 idle days; enable it on the Actions tab.",
    "disabled_manually": "Someone disabled this workflow.",
    "deleted": "This workflow was deleted.",
}


def look_for_results(task: Task[RepositoryKey]) -> None:
    started = Run.objects.filter(repository_id=task.repository_id or 0, event="issue_comment", conclusion="success")
    recent = started.filter(created_at__gte=timezone.now() - RESULTS_WITHIN - timedelta(days=1))
    runs = list(recent | started.filter(pk__in=task.ids()[-500:]))
    submissions([each.run for each in submissions(runs) if not each.comment_url], ask=True)


def _crons(workflow: Workflow, runs: Sequence[Run]) -> tuple[list[Sequence[Cron]], Sequence[Cron], str] | None:
    """The cron at each run, the cron now, and how they are known. None while GitHub is still being asked."""
    repository = workflow.repository
    asker = Asker(workflow_id=workflow.pk)
    daily = {run.created_at.date(): run.sha for run in runs}  # a frequent schedule's file is read once a day
    texts = file_texts(repository.pk, workflow.path, daily.values(), asker)
    texts |= file_texts(repository.pk, workflow.path, [repository.default_branch], asker, timedelta(hours=5))
    unanswered = {*daily.values(), repository.default_branch} - texts.keys()
    questions = [file_question(repository.pk, workflow.path, ref, asker) for ref in unanswered]
    if is_on_its_way(kinds.ASK_GITHUB, questions):
        return None
    texts |= dict.fromkeys(unanswered)  # GitHub keeps failing to say
    read = {ref: None if text is None else _crons_in(text) for ref, text in texts.items()}
    at_runs = [read[daily[run.created_at.date()]] for run in runs]
    if not any(at_runs):
        rhythm = firings.inferred([run.created_at for run in runs])
        return [rhythm] * len(runs), rhythm, "inferred" if rhythm else "unknown"
    # If the file could be read at the last run and cannot be now, it is gone.
    now = read[repository.default_branch] or ()
    return [crons or () for crons in at_runs], now, "file" if now else "removed"


def judge_schedule(task: Task[WorkflowKey]) -> None:
    workflow = Workflow.objects.select_related("repository").filter(pk=task.key.workflow_id).first()
    scheduled = (
        Run.objects.filter(workflow_id=task.key.workflow_id, event="schedule")
        .select_related("workflow")
        .order_by("-created_at")
    )
    if not workflow or not (latest := scheduled.first()):
        Schedule.objects.filter(pk=task.key.workflow_id).delete()
        return
    depth = min(MAX_NIGHTS, max(STREAK_NIGHTS, MAX_JOBS // max(1, latest.jobs.count())))
    repository, runs = workflow.repository, list(scheduled[:depth])[::-1]
    jobs = final_jobs(runs)
    judged = dict(zip((run.pk for run in runs), judge_all(runs, jobs), strict=True))
    known = _crons(workflow, runs)
    at_runs, cron_now, source = known or ([()] * len(runs), (), "unknown")
    stopped = workflow.state in ("disabled_manually", "deleted") or not repository.listed_until
    until = repository.listed_until or runs[-1].created_at
    nights = [
        Night(each.due, run, judged[run.pk] if run else Judged(Verdict.MISSED, "No run was started."))
        for each in firings.firings([run.created_at for run in runs], at_runs, () if stopped else cron_now, until)
        for run in [None if each.run is None else runs[each.run]]
        if run or (repository.listed_from and each.due >= repository.listed_from)
    ]
    nights = _without_long_silences(nights)
    red = [run for index in streak([night.judged.verdict for night in nights]) if (run := nights[index].run)]
    schedule = Schedule(workflow=workflow, repository=repository, legs=_legs(nights))
    schedule.nights = [[n.due.isoformat(), n.run and n.run.pk, n.judged.verdict, n.judged.reason] for n in nights]
    schedule.streak_nights = streaks.night_by_night(red[-STREAK_NIGHTS:], jobs, judged)
    schedule.summary = _summary(nights, red, jobs) | {
        "cron": [" ".join(cron) for cron in cron_now],
        "cron_source": source,
    }
    schedule.summary["note"] = _STOPPED.get(workflow.state, "The schedule was removed." if source == "removed" else "")
    upcoming = firings.due_times(cron_now, max(nights[-1].due, until - firings.GRACE), until + timedelta(days=400), 1)
    schedule.next_check = upcoming[0] + firings.GRACE if upcoming and not stopped else None
    retired = workflow.state in ("disabled_manually", "deleted") or source == "removed"
    with transaction.atomic():
        schedule.save()
        if known and not _is_arriving([*red[:1], *runs[-3:]], jobs):
            findings.publish_for(schedule, [] if retired else nights, jobs)


def _without_long_silences(nights: list[Night]) -> list[Night]:
    """A frequent schedule that stops would otherwise push its own history out."""
    kept, in_a_row = [], 0
    for night in reversed(nights):
        in_a_row = 0 if night.run else in_a_row + 1
        if in_a_row <= MAX_NIGHTS // 2:
            kept.append(night)
    return kept[::-1]


def _is_arriving(runs: Sequence[Run], jobs: dict[int, list[Job]]) -> bool:
    """A green night may yet prove untested, and a red one has no diagnosis, until its logs and reports are read."""
    finished = [run for run in runs if run.finished]
    run_keys = [RunKey(run.pk) for run in finished if not run.has_jobs]
    job_keys: list[JobKey] = []
    for run in finished:
        job_keys.extend(JobKey(job.pk) for job in jobs[run.pk] if job.log_state in (LogState.OWED, LogState.STORED))
    new_artifacts = Artifact.objects.filter(
        run_id__in=[run.pk for run in finished],
        state=FileState.OWED,
        created_at__gte=timezone.now() - timedelta(hours=1),
    )
    artifact_keys = map(ArtifactKey, new_artifacts.values_list("id", flat=True))
    # What keeps failing is not waited for, or one log that never comes would hide the night.
    return (
        is_on_its_way(kinds.FETCH_JOBS, run_keys)
        or is_on_its_way(kinds.FETCH_LOG, job_keys)
        or is_on_its_way(kinds.READ_JOB, job_keys)
        or is_on_its_way(kinds.FETCH_ARTIFACT, artifact_keys)
    )


def _legs(nights: Sequence[Night]) -> dict[str, list[list[Any] | None]]:
    latest = nights[-GRID_NIGHTS:]
    families = sorted({family for night in latest for family in night.judged.legs})
    return {
        family: [
            [leg.verdict, leg.job_id, leg.reason] if (leg := night.judged.legs.get(family)) else None
            for night in latest
        ]
        for family in families
    }


def _summary(nights: Sequence[Night], red: Sequence[Run], jobs: dict[int, list[Job]]) -> dict[str, Any]:
    verdicts = [night.judged.verdict for night in nights]
    passes = [night for night in nights if night.judged.verdict == Verdict.PASSED]
    tested = [night for night in nights if night.run and any(job.tests_run for job in jobs[night.run.pk])]
    ended = past_streaks(verdicts)
    recoveries = [(nights[end].due - nights[start].due).total_seconds() for start, end, _ in ended]
    summary: dict[str, Any] = {
        "streak": len(red),
        "longest_streak": max([len(red), *(length for *_, length in ended)]),
        "time_to_recover_s": median(recoveries) if recoveries else None,
        "last_pass": passes[-1].due.isoformat() if passes else None,
        "tests_last_ran": tested[-1].due.isoformat() if tested else None,
        "changes": None,
    }
    if red:
        first = next(night for night in nights if night.run is red[0])
        if passes and (good := passes[-1].run):
            asker = Asker(workflow_id=good.workflow_id)
            summary["changes"] = compare(good, red[0], first.judged.job_id, asker).model_dump(mode="json")
        summary["siblings"] = streaks.siblings(red[0], jobs[red[0].pk])
        later = streaks.later_passes(red[-1])
        fixes = [run.pk for run in later if verdicts_of([run])[run.pk].verdict == Verdict.PASSED]
        summary["fixed_in_run_id"] = next(iter(fixes), None)
    return summary
