"""Runs that GitHub leaves queued for days. Left alone, their nights would be running for ever."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from dashboards.kit.languages import Text
from dashboards.verdicts.legs import severity
from dashboards.verdicts.types import RED, Judgement, Verdict
from ingest.models import Job, Run

FORGOTTEN_AFTER = timedelta(hours=25)  # by when GitHub has cancelled a job that really waited
NEVER_STARTED_AFTER = timedelta(hours=48)  # until then it may yet cancel the jobs, and the night is starved


def forgotten_at(run: Run, jobs: Sequence[Job]) -> datetime | None:
    """If nothing more happens. None while a job runs, or anything waits for an approval or for another run."""
    if run.status not in ("queued", "in_progress") or any(job.is_live and job.status != "queued" for job in jobs):
        return None
    last_sign = max([run.updated_at, *(job.completed_at or job.created_at for job in jobs)])
    is_waiting_to_start = bool(jobs) and not any(job.has_started for job in jobs)
    return last_sign + (NEVER_STARTED_AFTER if is_waiting_to_start else FORGOTTEN_AFTER)


def unless_forgotten(judgement: Judgement, run: Run, jobs: Sequence[Job]) -> Judgement:
    """`judgement` is that of a run that has not finished."""
    at = forgotten_at(run, jobs)
    known_until = at and run.repository.listed_until
    if not (at and known_until) or known_until < at:
        return judgement

    if red := [leg for leg in judgement.legs.values() if leg.verdict in RED]:
        worst = min(red, key=severity)
        return Judgement(worst.verdict, worst.reason, worst.job_id, worst.is_vague, judgement.legs)
    if any(job.has_started for job in jobs):
        # Jobs that need these may never have been created, so it cannot be called a pass.
        reason = Text("GitHub has left it unfinished for over a day.", "GitHub 超过一天仍未结束这次运行。")
        return Judgement(Verdict.RUNNING, reason, legs=judgement.legs)
    reason = Text("GitHub created its run, and left it queued for over a day.", "GitHub 已创建运行，但排队超过一天。")
    return Judgement(Verdict.MISSED, reason)
