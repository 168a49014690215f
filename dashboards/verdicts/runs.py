"""Stored runs, in the terms that verdicts use."""

from collections.abc import Sequence
from copy import copy

from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.verdicts.cancellations import was_only_cancelled
from dashboards.verdicts.final_jobs import JobsByRun, final_jobs, jobs_after_attempt
from dashboards.verdicts.forgotten import unless_forgotten
from dashboards.verdicts.rules import Judge
from dashboards.verdicts.types import JobFacts, Judgement
from ingest.models import RED, Job, Run
from ingest.parsers.patterns import Pattern
from ingest.parsers.stop_words import say_no_runner
from ingest.parsers.types import MarkerKind
from ingest.results.legs import Legs

MAX_ERROR = 240  # characters: a reason is one line on a page
# A page judges its runs while the reader waits, so the history that it reads is bounded.
MAX_HISTORY_RUNS = 12
MIN_HISTORY_RUNS = 3  # the fewest whose median ignores an odd one
HISTORY_JOBS = 300  # shared among the page's runs

# GitHub's own words for a failure. They are all that there is for a job with no log and no telling annotation.
_BARE_FAILURE = Pattern(r"Failure$|Process completed with exit code")
_ONLY_CANCELLED = Text(
    "It was cancelled. GitHub shows it as failed, since a job that comes after the others then failed.",
    "运行被取消。随后一个收尾作业失败，因此 GitHub 将其显示为失败。",
)


def marker(job: Job, kind: MarkerKind) -> str:
    """The first line of this kind in the job's log, or nothing."""
    for noted in job.notes.markers:
        if noted.kind == kind:
            return noted.text
    return ""


def short_error(job: Job) -> str:
    cause = job.cause
    if not cause:
        return ""

    error = cause.text
    if cause.test_name:
        error = f"{short_test_name(cause.test_name)}: {error}"
    return words.shortened(error, MAX_ERROR)


def short_test_name(test_name: str) -> str:
    """Without its file and class."""
    return test_name.rpartition("::")[2]


def facts(job: Job, legs: Legs) -> JobFacts:
    cause = job.cause

    return JobFacts(
        id=job.pk,
        family=legs.name(job.run.workflow_id, job.name),
        conclusion=job.conclusion,
        category=cause.signature.category if cause else "",
        error=short_error(job),
        error_is_specific=has_specific_error(job),
        step=cause.step if cause else "",
        waited_s=_waited_in_vain_s(job),
        given_up_on=say_no_runner(job.explanations),
        tests_run=_tests_run(job),
        tests_failed=job.tests_failed or 0,
        tests_finished=not job.notes.unfinished_sessions,
        all_skipped=bool(job.notes.sessions) and not job.tests_run,
        untested_marker=marker(job, MarkerKind.UNTESTED),
        test_steps=job.notes.test_steps,
        steps={step.name: step.conclusion for step in job.steps},
    )


def has_specific_error(job: Job) -> bool:
    cause = job.cause
    if not cause or not cause.text:
        return False

    is_only_last_lines = bool(cause.evidence) and not cause.certain
    return not is_only_last_lines and not _BARE_FAILURE.match(short_error(job))


def _waited_in_vain_s(job: Job) -> float | None:
    if job.conclusion in RED and not (job.runner or job.is_copy) and job.completed_at:
        return (job.completed_at - job.created_at).total_seconds()
    return None


def _tests_run(job: Job) -> int | None:
    # A log that was cut may have lost its tests, which is not the same as having none.
    if job.notes.problems and not job.tests_run:
        return None
    return job.tests_run


def judge_all(runs: Sequence[Run], jobs: JobsByRun) -> dict[int, Judgement]:
    """By the run's id. `runs` are of one workflow, oldest first."""
    judge = Judge()
    legs = Legs()
    judgements = {}
    for run in runs:
        job_facts = [facts(job, legs) for job in jobs[run.pk]]
        if run.conclusion == "failure" and run.has_jobs and was_only_cancelled(jobs[run.pk]):
            judgements[run.pk] = _judge_as_cancelled(judge, job_facts)
        else:
            judgements[run.pk] = judge.judge(run.conclusion, finished=run.has_jobs, jobs=job_facts)
        if not run.finished:
            judgements[run.pk] = unless_forgotten(judgements[run.pk], run, jobs[run.pk])
    return judgements


def _judge_as_cancelled(judge: Judge, jobs: Sequence[JobFacts]) -> Judgement:
    without_gates = [job for job in jobs if job.conclusion != "failure"]
    judgement = judge.judge("cancelled", finished=True, jobs=without_gates)
    judgement.reason = _ONLY_CANCELLED
    return judgement


def verdicts_of(runs: Sequence[Run]) -> dict[int, Judgement]:
    """By the run's id, for runs of any workflows and triggers."""
    jobs = final_jobs(runs)
    judgements = {}
    for run in runs:
        job_count = max(1, len(jobs[run.pk]))
        history = _history(run, affordable_runs=HISTORY_JOBS // len(runs) // job_count)
        with_history = judge_all([*history, run], final_jobs(history) | jobs)
        judgements[run.pk] = with_history[run.pk]
    return judgements


def verdict_of_attempt(run: Run, attempt: int) -> Judgement | None:
    """None for an earlier attempt of which GitHub has not said how it ended."""
    if attempt == run.attempt:
        return verdicts_of([run])[run.pk]

    conclusion = run.attempts.filter(number=attempt).values_list("conclusion", flat=True).first()
    if not conclusion:
        return None

    as_it_was = copy(run)
    as_it_was.status = "completed"
    as_it_was.conclusion = conclusion
    as_it_was.has_jobs = True
    jobs = jobs_after_attempt(run, attempt)
    history = _history(as_it_was, affordable_runs=HISTORY_JOBS // max(1, len(jobs)))
    return judge_all([*history, as_it_was], final_jobs(history) | {run.pk: jobs})[run.pk]


def _history(run: Run, affordable_runs: int) -> list[Run]:
    """Earlier green runs, oldest first. They have the same trigger, since a pull request may test less than a night.

    A night also gets the last red one, whose red jobs it must test to pass.
    """
    if run.conclusion != "success":
        return []  # what is usual matters only to a green run

    depth = min(max(affordable_runs, MIN_HISTORY_RUNS), MAX_HISTORY_RUNS)
    earlier = Run.objects.filter(workflow_id=run.workflow_id, event=run.event, created_at__lt=run.created_at)
    newest_first = earlier.order_by("-created_at")
    history = list(newest_first.filter(conclusion="success")[:depth])
    if run.event == "schedule":
        red = newest_first.filter(conclusion__in=RED)
        if len(history) == depth:  # or else a pass that is left out may have mended it
            red = red.filter(created_at__gt=history[-1].created_at)
        history.extend(red[:1])
    return sorted(history, key=lambda each: each.created_at)
