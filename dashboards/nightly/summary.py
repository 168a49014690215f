"""From a schedule's history to the row that its pages read."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from statistics import median

from dashboards.kit.languages import NOTHING, Text
from dashboards.nightly import streaks
from dashboards.nightly.evidence import Evidence
from dashboards.nightly.firings import GRACE, due_times
from dashboards.nightly.history import History, JudgedNight, can_miss_nights
from dashboards.nightly.job_table import job_table
from dashboards.nightly.models import Schedule
from dashboards.nightly.stored import CronSource, LegGrid, LegNight, StoredNight, Summary
from dashboards.suspects.models import Subject
from dashboards.verdicts.differences import compare
from dashboards.verdicts.forgotten import forgotten_at
from dashboards.verdicts.streaks import past_streaks
from dashboards.verdicts.types import Verdict
from ingest.work.keys import Asker

GRID_NIGHTS = 30  # as many as fit across the page
LOOK_AHEAD = timedelta(days=400)  # finds the next time of even a yearly cron

# By the workflow's state on GitHub.
_WHY_STOPPED = {
    "disabled_inactivity": Text(
        "GitHub disabled this schedule after 60 idle days; enable it on the Actions tab.",
        "仓库闲置 60 天后，GitHub 停用了该定时任务；请在 Actions 页面重新启用。",
    ),
    "disabled_manually": Text("Someone disabled this workflow.", "有人停用了该工作流。"),
    "deleted": Text("This workflow was deleted.", "该工作流已被删除。"),
}


def schedule_of(evidence: Evidence) -> Schedule:
    """Not yet saved."""
    history = evidence.history
    return Schedule(
        workflow=history.workflow,
        repository=history.workflow.repository,
        nights=[_stored(night) for night in history.nights],
        summary=_summary(evidence),
        job_table=job_table(evidence),
        legs=_leg_grid(history.nights[-GRID_NIGHTS:]),
        streak_nights=streaks.night_by_night(history),
        next_check=_next_check(history),
    )


def _stored(night: JudgedNight) -> StoredNight:
    return StoredNight(
        due_text=night.due.isoformat(),
        run_id=night.run.pk if night.run else None,
        verdict=night.verdict,
        reason=night.judgement.reason.en,
    )


def _leg_grid(nights: Sequence[JudgedNight]) -> LegGrid:
    families: set[str] = set()
    for night in nights:
        families.update(night.judgement.legs)

    grid = {}
    for family in sorted(families):
        grid[family] = [_leg_night(night, family) for night in nights]
    return grid


def _leg_night(night: JudgedNight, family: str) -> LegNight | None:
    leg = night.judgement.legs.get(family)
    if not leg:
        return None
    return LegNight(verdict=leg.verdict, job_id=leg.job_id, reason=leg.reason.en)


def _summary(evidence: Evidence) -> Summary:
    history = evidence.history
    streak = evidence.past.nightly.streak_length
    nights = history.nights
    passes = [night for night in nights if night.verdict == Verdict.PASSED]
    tested = [night for night in nights if _ran_tests(history, night)]

    lengths = [streak]
    recoveries_s = []
    for past in past_streaks([night.verdict for night in nights]):
        lengths.append(past.length)
        recovery = nights[past.ending_pass].due - nights[past.first_red].due
        recoveries_s.append(recovery.total_seconds())

    summary = Summary(
        streak=streak,
        longest_streak=max(lengths),
        time_to_recover_s=median(recoveries_s) if recoveries_s else None,
        last_pass=_last_due_text(passes),
        tests_last_ran=_last_due_text(tested),
        cron=[f"{cron.expression} {cron.zone}" for cron in history.crons.now],
        cron_source=history.crons.source,
        note=note_on(history).en,
    )

    if red_runs := history.streak_runs:
        first_red = red_runs[0]
        summary.siblings = streaks.siblings(first_red, history.jobs[first_red.pk])
        summary.fixed_in_run_id = streaks.fixing_run_id(last_red=red_runs[-1])
        if passes:
            summary.changes = _changes(evidence, last_pass=passes[-1], first_red=history.streak[0])
    return summary


def _changes(evidence: Evidence, last_pass: JudgedNight, first_red: JudgedNight) -> dict[str, object] | None:
    if not (last_pass.run and first_red.run):
        return None

    asker = Asker(workflow_id=first_red.run.workflow_id)
    changes = compare(last_pass.run, first_red.run, first_red.judgement.job_id, asker)
    subject = Subject(job_id=first_red.judgement.job_id)
    return evidence.comparisons.with_suspects(changes, subject).changes.model_dump(mode="json")


def _ran_tests(history: History, night: JudgedNight) -> bool:
    return any(job.tests_run for job in history.jobs_of(night))


def _last_due_text(nights: Sequence[JudgedNight]) -> str | None:
    return nights[-1].due.isoformat() if nights else None


def note_on(history: History) -> Text:
    if history.workflow.state in _WHY_STOPPED:
        return _WHY_STOPPED[history.workflow.state]
    if history.crons.source == CronSource.REMOVED:
        return Text("The schedule was removed.", "定时设置已被移除。")
    return NOTHING


def _next_check(history: History) -> datetime | None:
    listed_until = history.workflow.repository.listed_until
    if not listed_until or not can_miss_nights(history.workflow):
        return None

    judged_until = max(history.nights[-1].due, listed_until - GRACE)
    upcoming = due_times(history.crons.now, judged_until, listed_until + LOOK_AHEAD, most=1)
    checks = [due + GRACE for due in upcoming]
    for run in history.runs:
        forgotten = forgotten_at(run, history.jobs[run.pk])
        if forgotten and forgotten > listed_until:
            checks.append(forgotten)
    return min(checks, default=None)
