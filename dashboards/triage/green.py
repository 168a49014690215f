"""The answer where nothing failed. That is not yet a pass, and a pass may have tested nothing."""

from collections.abc import Sequence

from dashboards.kit import words
from dashboards.triage.answer import Answer, Standing
from dashboards.triage.changes import COMMENT_EVENT, Change
from dashboards.verdicts.runs import marker, verdicts_of
from dashboards.verdicts.types import Verdict
from ingest.models import Job, Run, TestFailure
from ingest.models.results import QUARANTINED
from ingest.parsers.types import MarkerKind

HOUSEKEEPING_S = 45  # a job that adds a label or cancels runs takes less, and one that builds or tests more


def answer_without_failures(change: Change, jobs: Sequence[Job]) -> Answer:
    passed = [job for job in jobs if job.conclusion == "success"]
    return _unfinished(change.judged) or _untested(change, passed) or _passed(passed)


def _named(runs: Sequence[Run]) -> str:
    return words.listing(dict.fromkeys(f"“{run.workflow.name}”" for run in runs))


def _unfinished(runs: Sequence[Run]) -> Answer | None:
    if held := [run for run in runs if run.conclusion == "action_required"]:
        return Answer(Standing.UNTESTED, f"{_named(held)} will not start until a maintainer approves.")
    if going := [run for run in runs if not run.has_jobs]:
        return Answer(Standing.RUNNING, f"Nothing has failed so far. Still to finish: {_named(going)}.")
    if stopped := [run for run in runs if run.conclusion == "cancelled"]:
        return Answer(Standing.CANCELLED, f"Nothing failed, but it has not passed. Cancelled: {_named(stopped)}.")
    if odd := [run for run in runs if run.conclusion not in ("success", "neutral")]:
        return Answer(Standing.UNCLEAR, f"No job failed, but GitHub does not count {_named(odd)} as passed.")
    return None


def _untested(change: Change, passed: Sequence[Job]) -> Answer | None:
    runs = change.judged
    if not passed:
        return Answer(Standing.UNTESTED, "No job has run for it.")
    if left_red := _left_red(change):
        return Answer(Standing.UNTESTED, f"It is green, but {_named(left_red)} failed before and has not run again.")

    verdicts = verdicts_of(runs)
    if hollow := [run for run in runs if verdicts[run.pk].verdict == Verdict.UNTESTED]:
        return Answer(Standing.UNTESTED, f"It is green, but {_named(hollow)} did not run the usual tests.")
    if all(not job.tests_run and (job.duration_s or 0) < HOUSEKEEPING_S for job in passed):
        return Answer(Standing.UNTESTED, f"It is green, but all that is known to have run is {_named(runs)}, briefly.")
    return None


def _left_red(change: Change) -> list[Run]:
    """Workflows whose last run failed, on an earlier commit."""
    ran = [run for run in change.every if run.conclusion != "skipped" and run.event != COMMENT_EVENT]
    last_runs = {run.workflow_id: run for run in reversed(ran)}
    current = {run.workflow_id for run in change.current}
    return [run for run in last_runs.values() if run.workflow_id not in current and run.conclusion == "failure"]


def _passed(jobs: Sequence[Job]) -> Answer:
    text = f"It passed: {words.count(len(jobs), 'job')}"
    if tests := sum(job.tests_run or 0 for job in jobs):
        text += f" and {words.count(tests, 'test')}"
    if reruns := sum(job.attempt > 1 for job in jobs):
        text += f", with {words.count(reruns, 'job')} run again"

    sentences = [f"{text}."]
    if forgiven := sum(job.tests_failed or 0 for job in jobs):
        sentences.append(f"But {words.count(forgiven, 'test')} failed without failing a job.")
    in_quarantine = TestFailure.objects.filter(session__run__in={job.run_id for job in jobs}, outcome=QUARANTINED)
    job_ids = {job.pk for job in jobs}
    if quarantined := sum(job_id in job_ids for job_id in in_quarantine.values_list("session__job_id", flat=True)):
        sentences.append(f"{words.count(quarantined, 'test')} failed in quarantine.")
    if any(marker(job, MarkerKind.SUBMITTED) for job in jobs):
        sentences.append("Some work was only handed to another scheduler.")
    return Answer(Standing.PASSED, " ".join(sentences))
