"""A schedule's past, laid out as nights: one for each time that it was due, with a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, takewhile

from django.db.models import Sum

from dashboards.kit.languages import Text
from dashboards.nightly.crons import CronHistory, cron_history
from dashboards.nightly.firings import firings
from dashboards.nightly.stored import CronSource
from dashboards.verdicts.final_jobs import JobsByRun, final_jobs
from dashboards.verdicts.runs import judge_all
from dashboards.verdicts.streaks import current_streak
from dashboards.verdicts.types import Judgement, Verdict
from ingest.models import Job, Run, Workflow

# Every analysis reads a schedule's history whole, so a wide matrix gets a shorter one, as do many failing tests.
MAX_RUNS = 400  # over a year of nights
MIN_RUNS = 60  # two months
MAX_JOBS = 8000
MAX_FAILED_TESTS = 100_000
MAX_MISSED_IN_A_ROW = MAX_RUNS // 2

# GitHub's `disabled_inactivity` is not among these: nobody chose it, so its nights count as missed.
_TURNED_OFF = ("disabled_manually", "deleted")


@dataclass
class JudgedNight:
    due: datetime
    run: Run | None  # None if it was missed
    judgement: Judgement

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict


@dataclass
class History:
    workflow: Workflow
    runs: list[Run]  # oldest first
    jobs: JobsByRun
    crons: CronHistory
    nights: list[JudgedNight]  # oldest first
    streak: list[JudgedNight]  # the red nights since the last pass
    missed: list[JudgedNight]  # the latest nights, if they were; also those that `nights` leaves out
    is_cut_short: bool  # the schedule has older runs than these

    @property
    def is_retired(self) -> bool:
        """Someone ended the schedule on purpose, so nothing about it needs a person."""
        return self.workflow.state in _TURNED_OFF or self.crons.source == CronSource.REMOVED

    @property
    def streak_runs(self) -> list[Run]:
        return [night.run for night in self.streak if night.run]

    def jobs_of(self, night: JudgedNight) -> list[Job]:
        return self.jobs[night.run.pk] if night.run else []


def can_miss_nights(workflow: Workflow) -> bool:
    """From now on. It takes a workflow that is on, and a listing that would have shown its run."""
    return workflow.state not in _TURNED_OFF and workflow.repository.listed_until is not None


def read_history(workflow: Workflow) -> History | None:
    """None if the workflow has no scheduled run."""
    runs, is_cut_short = _scheduled_runs(workflow)
    if not runs:
        return None

    jobs = final_jobs(runs)
    crons = cron_history(workflow, runs)
    every_night = _nights(workflow, runs, jobs, crons)
    nights = _without_long_silences(every_night)
    missed = list(takewhile(lambda night: night.verdict == Verdict.MISSED, reversed(every_night)))[::-1]

    verdicts = [night.verdict for night in nights]
    streak = [nights[index] for index in current_streak(verdicts)]
    return History(
        workflow=workflow,
        runs=runs,
        jobs=jobs,
        crons=crons,
        nights=nights,
        streak=streak,
        missed=missed,
        is_cut_short=is_cut_short,
    )


def _scheduled_runs(workflow: Workflow) -> tuple[list[Run], bool]:
    """The latest, oldest first, and whether there are more."""
    scheduled = Run.objects.filter(workflow=workflow, event="schedule")
    newest_first = scheduled.select_related("workflow").order_by("-created_at")
    latest = newest_first.first()
    if not latest:
        return [], False

    affordable_runs = MAX_JOBS // max(1, latest.jobs.count())
    depth = min(max(affordable_runs, MIN_RUNS), MAX_RUNS)
    runs = list(newest_first[: depth + 1])
    if len(runs) > MIN_RUNS:
        depth = min(depth, max(_runs_with_affordable_tests(runs), MIN_RUNS))
    return runs[:depth][::-1], len(runs) > depth


def _runs_with_affordable_tests(newest_first: Sequence[Run]) -> int:
    jobs = Job.objects.filter(run__in=newest_first, tests_failed__gt=0)
    failed = dict(jobs.values_list("run_id").annotate(Sum("tests_failed")).order_by())
    totals = accumulate(failed.get(run.pk, 0) for run in newest_first)
    return sum(total <= MAX_FAILED_TESTS for total in totals)


def _nights(workflow: Workflow, runs: Sequence[Run], jobs: JobsByRun, crons: CronHistory) -> list[JudgedNight]:
    repository = workflow.repository
    judgements = judge_all(runs, jobs)
    starts = [run.created_at for run in runs]
    crons_now = crons.now if can_miss_nights(workflow) else ()
    known_until = repository.listed_until or starts[-1]

    nights = []
    for firing in firings(starts, crons.at_runs, crons_now, known_until):
        if firing.run_index is not None:
            run = runs[firing.run_index]
            nights.append(JudgedNight(firing.due, run, judgements[run.pk]))
        elif repository.listed_from and firing.due >= repository.listed_from:
            missed = Judgement(Verdict.MISSED, Text("No run was started.", "没有启动任何运行。"))
            nights.append(JudgedNight(firing.due, None, missed))
    return nights


def _without_long_silences(nights: Sequence[JudgedNight]) -> list[JudgedNight]:
    """A frequent schedule that stops would otherwise push its own history out."""
    newest_first = []
    missed_in_a_row = 0
    for night in reversed(nights):
        missed_in_a_row = 0 if night.run else missed_in_a_row + 1
        if missed_in_a_row <= MAX_MISSED_IN_A_ROW:
            newest_first.append(night)
    return newest_first[::-1]
