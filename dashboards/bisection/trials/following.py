"""Following a trial's run until it has a verdict, and has ended."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from dashboards.bisection import endings
from dashboards.bisection.models import Bisection, State, Trial
from dashboards.bisection.planning.history import pools_of
from dashboards.bisection.search.noise import Verdict
from dashboards.bisection.spending import Spent
from dashboards.bisection.terms import SeenJob, short
from dashboards.bisection.trials import branches, closing, reading, runs, searching
from dashboards.bisection.trials.judging import JobReading, Judgement, judge, silent
from dashboards.bisection.waiting import Wait, pause_after
from dashboards.kit import words
from dashboards.kit.languages import Text
from ingest.github import client
from ingest.github.odd_jobs import JOBS_LAG
from ingest.github.payloads import RunPayload, parsed
from ingest.github.writing import ReadOnly
from ingest.models import RED, Dispatch, Job, Run
from ingest.results.legs import Legs

APPEARS_WITHIN = timedelta(minutes=1)  # until then, a 404 does not mean that it was deleted
STARTS_WITHIN = timedelta(hours=12)  # for which nothing of it may run
STOPS_WITHIN = timedelta(minutes=30)  # of being cancelled; some runs never say that they have
STRAYS_WITHIN = timedelta(minutes=10)
LONGEST_RUN = timedelta(days=5)  # as GitHub allows a job
SHORT_RUN_S = 600
PAUSE_IF_SHORT = timedelta(seconds=10)


def follow(bisection: Bisection, trial: Trial) -> None:
    """Returns when the trial has ended, or its bisection has just been stopped."""
    dispatch = Dispatch.objects.get(pk=trial.dispatch_id or 0)
    run = runs.unstored(bisection.workflow, trial.run_id or 0)
    run.created_at = dispatch.sent_at
    age = timezone.now() - dispatch.sent_at
    is_going = bisection.state == State.GOING

    if not _look(trial, run, dispatch):
        if age < APPEARS_WITHIN:
            raise Wait("", pause_after(age))
        return closing.end(trial, "Its run was deleted on GitHub.")
    if trial.branch and age < STRAYS_WITHIN and trial.may_have_branch:
        branches.cancel_strays(bisection, trial)

    if is_going and not trial.verdict and _is_ready(bisection, trial):
        _judge(bisection, trial, run)
    if trial.verdict and trial.run_has_ended:
        return closing.end(trial)
    if not is_going and trial.run_has_ended:
        return closing.end(trial, "The bisection ended before this run was read.")
    if is_going and not trial.run_has_ended and _stopped_for_it(bisection, trial, age):
        return None

    if not trial.run_has_ended and (not is_going or (trial.verdict and bisection.way.cancels_rest)):
        cancel(bisection, trial)
    if trial.cancelled_at and timezone.now() - trial.cancelled_at > STOPS_WITHIN:
        return closing.end(trial, "The bisection ended before this run did.")
    raise Wait("", _pause(bisection, trial, age))


def cancel(bisection: Bisection, trial: Trial) -> None:
    if trial.run_id and not trial.cancelled_at:
        with suppress(client.Refused, ReadOnly):  # then it goes on by itself
            runs.cancel(bisection.repository, trial.run_id)
        trial.note(cancelled_at=timezone.now())


def _pause(bisection: Bisection, trial: Trial, age: timedelta) -> timedelta:
    if trial.cancelled_at:
        return pause_after(timezone.now() - trial.cancelled_at)
    is_short = (bisection.usage.run_s or SHORT_RUN_S) < SHORT_RUN_S and age.total_seconds() < 2 * SHORT_RUN_S
    return min(pause_after(age), PAUSE_IF_SHORT) if is_short else pause_after(age)


def _look(trial: Trial, run: Run, dispatch: Dispatch) -> bool:
    """False if there is no such run. What has not changed costs no quota."""
    now = timezone.now()
    try:
        reply = client.get(f"{run.repository.api_path}/actions/runs/{run.pk}", trial.run_etag)
    except client.Refused as refusal:
        if refusal.is_gone:
            return False
        raise
    pages = runs.job_pages(run, trial.job_pages if trial.job_pages.size else None)

    seen = {job.id: job for job in trial.jobs} | {job.pk: _seen(job) for job in runs.jobs_in(run, pages.payloads)}
    jobs = list(seen.values())
    has_ended = trial.run_has_ended
    for payload in [] if reply.unchanged else parsed([reply.data], RunPayload):
        has_ended = payload.status == "completed" or payload.run_attempt > 1
        dispatch.head_sha = payload.head_sha

    started = [job for job in jobs if job.started_at]
    is_running = not has_ended and any(not job.has_ended for job in started)
    has_moved = is_running or jobs != trial.jobs or has_ended != trial.run_has_ended
    pools = pools_of(run.repository)
    for job in sorted(started, key=lambda job: job.completed_at or now):
        dispatch.worked_at[job.pool] = job.completed_at or now
    with transaction.atomic():
        dispatch.save(update_fields=["head_sha", "worked_at"])
        trial.note(
            run_etag=trial.run_etag if reply.unchanged else reply.etag,
            run_has_ended=has_ended,
            job_pages=pages.seen,
            jobs=jobs,
            moved_at=now if has_moved else trial.moved_at,
            gpu_s=sum(pools.gpu_seconds(job.pool, _seconds(job, now)) for job in started),
        )
    return True


def _seen(job: Job) -> SeenJob:
    return SeenJob(
        id=job.pk,
        name=job.name,
        pool=job.pool,
        has_ended=job.status == "completed",
        started_at=job.started_at if job.runner else None,
        completed_at=job.completed_at,
    )


def _seconds(job: SeenJob, now: datetime) -> float:
    return max(0, ((job.completed_at or now) - (job.started_at or now)).total_seconds())


def _own_name(bisection: Bisection, trial: Trial, name: str, legs: Legs) -> str:
    """Its name in the workflow's own runs, if it is a job in question. A name may hold the ref that it tests."""
    plain = name.replace(trial.branch or trial.sha, bisection.repository.default_branch)
    return next((each for each in (name, plain) if legs.name(bisection.workflow_id, each) == bisection.target.job), "")


def _is_ready(bisection: Bisection, trial: Trial) -> bool:
    legs = Legs()
    own = [job for job in trial.jobs if _own_name(bisection, trial, job.name, legs)]
    have_ended = bool(own) and all(job.has_ended for job in own)
    if not trial.run_has_ended:
        return have_ended and not trial.awaits_whole_run
    # GitHub can say that a run has ended before its jobs do.
    has_settled = timezone.now() - (trial.moved_at or trial.created_at) > JOBS_LAG
    return have_ended or has_settled or (bool(trial.jobs) and all(job.has_ended for job in trial.jobs))


def _judge(bisection: Bisection, trial: Trial, run: Run) -> None:
    jobs = runs.jobs_in(run, runs.job_pages(run).payloads)
    legs = Legs()
    own = []
    for job in jobs:
        is_twin = job.status != "completed" and not job.has_started
        if (name := _own_name(bisection, trial, job.name, legs)) and not is_twin:
            job.name = name
            own.append(job)
    if not bisection.target.job:  # its file is the run's, and any log tells the commit
        own = sorted((job for job in jobs if job.ran), key=lambda job: job.conclusion != "success")[:1]
    others = [job for job in jobs if job not in own]

    readings = reading.read_jobs(bisection, run, own, others)
    if _tested_another(bisection, trial, readings):
        return
    first = judge(bisection.target, bisection.plan.levels, readings)
    judgement = searching.reconsidered(bisection, trial, run, readings, others, first)
    is_green = all(job.conclusion not in RED for job in own)
    if not judgement or (judgement.verdict == Verdict.SILENT and is_green and not trial.run_has_ended):
        trial.note(awaits_whole_run=True)  # a later job may hold its results, or have failed it
    elif any(job.conclusion != "skipped" for job in own) or (judgement != first and others):
        closing.note_verdict(trial, judgement)
    else:
        _note_not_run(bisection, trial, judgement, others)


def _note_not_run(bisection: Bisection, trial: Trial, judgement: Judgement, others: Sequence[Job]) -> None:
    failed = [job for job in others if job.conclusion in ("failure", "timed_out")]
    if failed:
        closing.note_verdict(trial, silent(f"The job did not run, and “{failed[0].name}” failed."))
    elif any(job.conclusion == "cancelled" for job in others):
        closing.note_mishap(trial, "The run was cancelled.")
    elif not others and not trial.jobs:
        closing.note_mishap(trial, "The run ended without a job; its page on GitHub says why.")
    else:
        with transaction.atomic():
            closing.note_verdict(trial, judgement)
            if trial.position == 0:  # it did run there once, so the dispatch is to blame
                name = bisection.target.shown_job
                reason = Text(
                    f"A dispatch does not run the job {name}; check its `if:`, and those of the jobs that it needs.",
                    f"手动触发时不会运行作业 {name}；请检查它及其依赖作业的 `if:` 条件。",
                )
                endings.stop(bisection, reason, can_go_on=False)


def _tested_another(bisection: Bisection, trial: Trial, readings: Sequence[JobReading]) -> bool:
    commits = {job.commit for job in readings if job.commit} if bisection.way.is_checkout_told else set()
    other = next((commit for commit in sorted(commits) if not trial.sha.startswith(commit)), "")
    trial.note(is_verified=bool(commits) and not other)
    if not other:
        return False

    name = bisection.way.input
    step = f"`ref: ${{{{ inputs.{name or 'commit'} }}}}`"
    reason = Text(
        f"The run was to test {short(trial.sha)}, but checked out {short(other)}. Give the job's checkout {step}"
        f"{'' if name else ', and name that input under [[bisect]] in ciwatch.toml'}.",
        f"这次运行本应测试 {short(trial.sha)}，实际检出的却是 {short(other)}。请在作业的 checkout 步骤中加上 {step}"
        f"{'' if name else '，并在 ciwatch.toml 的 [[bisect]] 中指定该输入'}。",
    )
    with transaction.atomic():
        closing.note_mishap(trial, f"It checked out {short(other)} instead.")
        endings.stop(bisection, reason, can_go_on=False)
    return True


def _stopped_for_it(bisection: Bisection, trial: Trial, age: timedelta) -> bool:
    """Whether the run has just used up the budget, or ciwatch's patience."""
    if trial.cancelled_at:
        return False
    idle = timezone.now() - (trial.moved_at or trial.created_at)
    is_over_budget = Spent.of(bisection).gpu_s > bisection.max_gpu_hours * words.HOUR_S
    is_stuck = idle > STARTS_WITHIN or age > LONGEST_RUN
    if trial.verdict and (is_over_budget or is_stuck):
        cancel(bisection, trial)  # the answer is in, and the next step will see what is left
    elif is_over_budget:
        closing.note_mishap(trial, "It was cancelled as it used up the budget.")
        endings.stop(bisection, endings.out_of_gpu_hours(bisection))
        return True
    elif is_stuck:
        closing.note_mishap(trial, f"It was cancelled after {words.duration(age.total_seconds())} without an answer.")
        endings.stop(bisection, endings.NO_RUNNER)
        return True
    return False
