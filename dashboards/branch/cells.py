"""From a run's stored jobs to its cells. Nothing outside the run bears on them."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from dashboards.branch.terms import DECIDED, GREEN, RED, WHOLE_RUN, Cell, JobState
from dashboards.kit import words
from dashboards.triage.faults import faults_of, got_no_runner, has_failed
from dashboards.triage.gates import assess_follower
from dashboards.triage.rules.infrastructure import is_plainly_external
from dashboards.verdicts.final_jobs import final_jobs
from dashboards.verdicts.legs import Habit, is_named_like_tests, judge_leg
from dashboards.verdicts.outside import may_be_outside
from dashboards.verdicts.runs import facts, has_specific_error, short_error
from dashboards.verdicts.types import Verdict
from ingest import names
from ingest.models import Job, LogState, Run, TestFailure
from ingest.models.base import content_id
from ingest.parsers.types import PASSING, Category
from ingest.results.legs import Legs

_FAILED_RUN = ("failure", "startup_failure", "timed_out")
_UNREAD = (LogState.OWED, LogState.STORED)
_NO_RESULT = (JobState.RUNNING, JobState.CANCELLED, JobState.UNKNOWN, JobState.SKIPPED)
_BY_CONCLUSION = {
    "skipped": JobState.SKIPPED,
    "neutral": JobState.SKIPPED,
    "cancelled": JobState.CANCELLED,
}


def cells_of(runs: Sequence[Run]) -> dict[int, list[Cell]]:
    """By the run's id, for a batch of runs."""
    jobs = final_jobs(runs)
    reader = _Reader(runs)
    return {run.pk: reader.cells(run, jobs[run.pk]) for run in runs}


class _Reader:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.legs = Legs()

        rerun = {run.pk: run for run in runs if run.attempt > 1}
        self.executions: dict[tuple[int, str], list[Job]] = defaultdict(list)
        of_reruns = Job.objects.filter(run__in=list(rerun), is_copy=False).select_related("failure__signature")
        for job in of_reruns.order_by("attempt", "id"):
            job.run = rerun[job.run_id]
            self.executions[job.run_id, job.name].append(job)

        retries = TestFailure.objects.filter(session__run__in=runs, outcome__in=PASSING, retries__gt=0)
        self.retried = dict(retries.order_by("-test__name").values_list("session__job_id", "test__name"))

    def cells(self, run: Run, jobs: Sequence[Job]) -> list[Cell]:
        cells = [self._after_attempts(job, jobs) for job in jobs]
        if whole := _of_whole_run(run, cells):
            cells.append(whole)

        # Jobs that differ only in a hash are one, at its worst.
        worst_first = sorted(cells, key=lambda cell: (list(JobState).index(cell.state), cell.id or 0))
        by_job = {cell.job: cell for cell in reversed(worst_first)}
        return [by_job[job] for job in sorted(by_job)]

    def _after_attempts(self, job: Job, jobs: Sequence[Job]) -> Cell:
        cell = self._cell(job, jobs)
        tries = [each for each in self.executions[job.run_id, job.name] if each.attempt < job.attempt]
        if not tries:
            return cell

        earlier = [self._cell(each, self._beside(each), was_last=False) for each in tries]
        failed = [each for each in earlier if each.state == JobState.FAILED]
        decided = [each for each in earlier if each.state in DECIDED]
        had_passed = any(each.state in GREEN for each in earlier)
        if cell.state in RED:
            failures = 1 + sum(each.state == cell.state for each in earlier)
            return replace(cell, failures=failures, had_passed=had_passed)
        if cell.state == JobState.FOLLOWS:
            return replace(cell, had_passed=had_passed)
        if cell.state in GREEN and failed:
            return replace(
                cell, state=JobState.FLAKY, note=f"It passed on a re-run, after a failure. {failed[-1].note}"
            )
        if decided and cell.state in _NO_RESULT:
            # A re-run that has no result has mended nothing.
            failures = sum(each.state == decided[-1].state for each in earlier if each.state in RED)
            last = replace(decided[-1], failures=failures, is_rerunning=cell.state == JobState.RUNNING)
            return replace(last, had_passed=had_passed and last.state in RED)
        return cell

    def _beside(self, job: Job) -> list[Job]:
        """The jobs of its own attempt."""
        of_run = (jobs for (run_id, _name), jobs in self.executions.items() if run_id == job.run_id)
        return [each for jobs in of_run for each in jobs if each.attempt == job.attempt] if has_failed(job) else []

    def _cell(self, job: Job, jobs: Sequence[Job], was_last: bool = True) -> Cell:
        identity = names.identity(job.name)
        cell = Cell(identity, JobState.UNKNOWN, job.pk, name="" if job.name == identity else job.name)
        if has_failed(job):
            return _red(cell, job, jobs, is_run_green=was_last and job.run.conclusion == "success")
        if job.conclusion == "success":
            return self._green(cell, job)
        if not job.conclusion and not job.run.has_jobs:
            return replace(cell, state=JobState.RUNNING, note="" if job.has_started else "It has not started yet.")
        return replace(cell, state=_BY_CONCLUSION.get(job.conclusion, JobState.UNKNOWN))

    def _green(self, cell: Cell, job: Job) -> Cell:
        if job.tests_failed:
            note = f"{words.count(job.tests_failed, 'test')} failed without failing the job."
            return replace(cell, state=JobState.ALLOWED, note=note)

        skipped = {_step_id(step.name) for step in job.steps if step.conclusion == "skipped"}
        skipped -= {_step_id(step.name) for step in job.steps if step.conclusion != "skipped"}
        cell = replace(cell, skipped_steps=tuple(sorted(skipped)))

        habit = Habit()
        habit.steps.append({step.name for step in job.steps if is_named_like_tests(step.name)})
        judgement = judge_leg(habit, [facts(job, self.legs)], run_is_green=True, run_finished=True)
        if judgement and judgement.verdict == Verdict.UNTESTED:
            return replace(cell, state=JobState.UNTESTED, note=judgement.reason.en)
        if test := self.retried.get(job.pk):
            return replace(cell, state=JobState.FLAKY, note=f"{test} passed only on a retry.")
        return replace(cell, state=JobState.PASSED)


def _red(cell: Cell, job: Job, jobs: Sequence[Job], is_run_green: bool) -> Cell:
    if follower := assess_follower(job, jobs):
        return replace(cell, state=JobState.FOLLOWS, note=follower.reason)

    cause = job.cause
    is_specific = cause is not None and has_specific_error(job) and not cause.signature.generic
    failed_steps = [step.name for step in job.steps if step.conclusion in ("failure", "cancelled")]
    state = JobState.INFRASTRUCTURE if _is_infrastructure(job) else JobState.FAILED
    is_outside = state == JobState.INFRASTRUCTURE or may_be_outside(job)
    return replace(
        cell,
        state=JobState.ALLOWED if is_run_green else state,
        note=_error(job),
        failures=1,
        signature_id=cause.signature_id if cause and is_specific else None,
        in_tests=bool(job.tests_failed) or any(map(is_named_like_tests, failed_steps)),
        tests_failed=job.tests_failed or 0,
        is_awaited=job.log_state in _UNREAD or not cause,
        is_outside=is_outside,
        failed_step=_step_id(failed_steps[0]) if failed_steps and state == JobState.FAILED else None,
    )


def _step_id(name: str) -> int:
    """Far shorter than the name, which every green job would repeat."""
    return content_id(name) % 10**7


def _error(job: Job) -> str:
    if got_no_runner(job):
        return "No runner took it."
    if has_specific_error(job):
        return short_error(job)

    where = f" in “{job.cause.step}”" if job.cause and job.cause.step else ""
    if job.log_state in (LogState.READ, LogState.PRUNED):
        return f"It failed{where}, and no line of its log stands out."
    why_unknown = f"{LogState(job.log_state).label}."
    return f"It failed{where}. {why_unknown}" if where else why_unknown


def _is_infrastructure(job: Job) -> bool:
    if got_no_runner(job):
        return True
    if not job.cause or job.cause.signature.category == Category.TEST or not has_specific_error(job):
        return False
    faults = faults_of([job])[job.pk]
    return bool(faults) and all(map(is_plainly_external, faults))


def _of_whole_run(run: Run, cells: Sequence[Cell]) -> Cell | None:
    """Where its jobs do not tell how it stands."""
    states = {cell.state for cell in cells}
    if not run.has_jobs:
        if JobState.RUNNING in states or any(cell.is_rerunning for cell in cells):
            return None
        if run.finished:
            return Cell(WHOLE_RUN, JobState.UNKNOWN, note="Its jobs have not all arrived yet.", is_awaited=True)
        return Cell(WHOLE_RUN, JobState.RUNNING, note="It is waiting for its next job.")

    if not cells and run.conclusion == "success":
        return Cell(WHOLE_RUN, JobState.PASSED, note="It succeeded, and GitHub lists no job of it.")

    is_explained = bool(states - GREEN - {JobState.SKIPPED, JobState.UNTESTED})
    if is_explained or run.conclusion in ("success", "skipped", "neutral"):
        return None
    if run.conclusion in _FAILED_RUN:
        how = "though none of its jobs did" if cells else "and GitHub lists no job of it"
        return Cell(WHOLE_RUN, JobState.FAILED, note=f"It failed, {how}; GitHub's page says why.", failures=1)
    return Cell(WHOLE_RUN, JobState.CANCELLED, note=f"GitHub marked the run {run.conclusion or 'completed'}.")
