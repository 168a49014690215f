"""The earlier pass that a run or a job is compared with: one that really tested, and is of its own line of work."""

from django.db.models import Q

from dashboards.verdicts.final_jobs import final_jobs
from dashboards.verdicts.legs import FORGET_AFTER, HABIT_RUNS, Habit, judge_leg
from dashboards.verdicts.runs import facts, judge_all
from dashboards.verdicts.types import Verdict
from ingest.models import Job, Run
from ingest.results.baselines import earlier_passes
from ingest.results.legs import Legs

GREEN_RUNS = FORGET_AFTER + HABIT_RUNS  # reaches what was usual before the longest spell without tests
MIN_GREEN_RUNS = 12
MAX_JOBS = 1500  # they are judged while the reader waits

_ON_DEFAULT = Q(on_default=True)


def last_green_run(run: Run) -> Run | None:
    """Of its own branch or pull request, or else of the default branch."""
    earlier = Run.objects.filter(workflow_id=run.workflow_id, created_at__lt=run.created_at, conclusion="success")
    affordable_runs = MAX_JOBS // max(1, run.jobs.count())
    depth = min(max(affordable_runs, MIN_GREEN_RUNS), GREEN_RUNS)

    lines = [_own_line(run) & Q(event=run.event)]
    if not run.on_default:
        lines.append(_ON_DEFAULT)

    for line in lines:
        green = list(earlier.filter(line).order_by("-created_at")[:depth])
        oldest_first = green[::-1]
        judgements = judge_all(oldest_first, final_jobs(oldest_first))
        for candidate in green:
            if judgements[candidate.pk].verdict == Verdict.PASSED:
                return candidate
    return None


def last_pass(job: Job) -> Job | None:
    """On its own branch or the default one. What changed since a pass on any other says nothing."""
    green_ids = [green.pk for green in earlier_passes(job, _own_line(job.run) | _ON_DEFAULT, wanted=GREEN_RUNS)]
    green = Job.objects.filter(pk__in=green_ids).select_related("run", "failure__signature")

    legs = Legs()
    habits: dict[str, Habit] = {}  # by trigger, since a pull request may test less than a night
    latest = None
    for candidate in green.order_by("created_at", "pk"):
        habit = habits.setdefault(candidate.run.event, Habit())
        judgement = judge_leg(habit, [facts(candidate, legs)], run_is_green=True, run_finished=True)
        if judgement and judgement.verdict == Verdict.PASSED:
            latest = candidate
    return latest


def _own_line(run: Run) -> Q:
    """Many forks have a `main` or a `patch-1`, and every run that a comment starts names the default branch."""
    if run.on_default:
        return _ON_DEFAULT

    same_branch = Q(on_default=False, branch=run.branch, head_repository_id=run.head_repository_id)
    if not run.pull_request:
        return same_branch & Q(pull_request=None)
    if run.event == "issue_comment":
        return Q(pull_request=run.pull_request)
    return Q(pull_request=run.pull_request) | (same_branch & Q(pull_request=None))
