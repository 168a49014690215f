"""What a schedule's nights mean for its maintainers."""

from collections.abc import Sequence
from datetime import datetime

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.nightly.firings import GRACE
from dashboards.nightly.history import History, JudgedNight
from dashboards.nightly.models import Schedule
from dashboards.nightly.stored import StreakNight, Turnover
from dashboards.verdicts.runs import short_error, short_test_name
from dashboards.verdicts.types import DECISIVE, Verdict
from ingest.models import Job, LogState
from ingest.parsers.types import Category

NAMED_TESTS = 3  # as many as fit on a line of an alert

_WHAT_HAPPENED = {
    Verdict.FAILED: "failed",
    Verdict.HUNG: "hung",
    Verdict.STARVED: "got no runner",
}
_NEXT_STEPS = {
    Verdict.FAILED: "Open the log at the cause.",
    Verdict.HUNG: "Open the log where it stopped.",
    Verdict.STARVED: "Check that its runners are online.",
}
_LOG_NOT_HERE = (LogState.UNWANTED, LogState.OWED, LogState.EXPIRED, LogState.MISSING)


def publish_for(schedule: Schedule, history: History) -> None:
    if history.is_retired:
        publish(schedule.finding_group, [])
        return

    broken = _broken(schedule, history)
    if broken:
        broken.fingerprint_at = _fingerprint_at(schedule, history)

    candidates = [
        broken,
        _untested(schedule, history.nights),
        _missed(schedule, history.nights),
    ]
    found = [finding for finding in candidates if finding]
    updates = [night.run.updated_at for night in history.nights if night.run]
    publish(schedule.finding_group, found, max(updates, default=None))


def _finding(
    schedule: Schedule,
    kind: FindingKind,
    nights: Sequence[JudgedNight],
    *,
    what_happened: str,
    details: list[str],
    next_step: str,
    fingerprint: str = "",
) -> Finding:
    name = schedule.workflow.name
    title = f"{name} {what_happened}"
    if len(nights) > 1:
        title += f", {len(nights)} times in a row"

    last = nights[-1]
    return Finding(
        key=f"{kind}:{schedule.pk}",
        kind=kind,
        repository=schedule.repository,
        workflow=name,
        subject=name,
        title=title,
        details=details,
        next_step=next_step,
        path=link("schedule", schedule.pk),
        weight=1 / len(nights),  # a fresh break needs a person more than one that everybody knows
        fingerprint=fingerprint,
        began_at=nights[0].due,
        evidence_at=last.run.updated_at if last.run else last.due + GRACE,
    )


def _broken(schedule: Schedule, history: History) -> Finding | None:
    if not history.streak:
        return None

    summary = schedule.summary
    last_red = history.streak[-1]
    tonight = schedule.streak_nights[-1]
    changes = summary.differences

    job = _telling_job(last_red, history.jobs_of(last_red), tonight)
    details = [_why_red(last_red, job)]
    if failing_tests := _several_failing_tests(tonight.tests):
        details.append(failing_tests)
    if changes and last_red.verdict != Verdict.STARVED:
        details.append(f"Since the last pass: {changes.sentence}.")
    if summary.siblings:
        workflows = [sibling.workflow for sibling in summary.siblings]
        details.append(f"The same error broke {words.listing(workflows)}.")

    if summary.fixed_in_run_id:
        next_step = "A later manual run passed, so the next night should too."
    elif changes and changes.pin:
        next_step = f"Pin {changes.pin}."
    elif job and job.log_state in _LOG_NOT_HERE and last_red.verdict != Verdict.STARVED:
        next_step = "Open the job on GitHub; ciwatch does not have its log."
    elif not job and last_red.verdict != Verdict.STARVED:
        next_step = "Open the run on GitHub."
    else:
        next_step = _NEXT_STEPS[last_red.verdict]

    return _finding(
        schedule,
        FindingKind.NIGHTLY,
        history.streak,
        what_happened=_WHAT_HAPPENED[last_red.verdict],
        details=details,
        next_step=next_step,
        fingerprint=_fingerprint(history.streak[0], schedule.streak_nights),
    )


def _fingerprint(first_red: JudgedNight, streak_nights: Sequence[StreakNight]) -> str:
    """The streak's start, and its latest run that failed in a new way.

    Channels are told again whenever this differs from the stored one, so a change of its form would replay alerts.
    """
    run_id = _latest_new_way(streak_nights) or ""
    return f"{first_red.due:%F %R} {run_id}"


def _fingerprint_at(schedule: Schedule, history: History) -> datetime:
    """When the later of the runs in the fingerprint ended."""
    runs = {run.pk: run for run in history.streak_runs}
    run_id = _latest_new_way(schedule.streak_nights) or history.streak_runs[0].pk
    return runs[run_id].updated_at


def _latest_new_way(streak_nights: Sequence[StreakNight]) -> int | None:
    """The id of the latest run, after the first, that failed as none before it had."""
    for night in reversed(streak_nights[1:]):
        if night.new_failure_job_id:
            return night.run_id
    return None


def _telling_job(night: JudgedNight, jobs: Sequence[Job], tonight: StreakNight) -> Job | None:
    """A job that fails in a new way comes before the one that gave the night its verdict."""
    jobs_by_id = {job.pk: job for job in jobs}
    return jobs_by_id.get(tonight.new_failure_job_id or night.judgement.job_id or 0)


def _why_red(night: JudgedNight, job: Job | None) -> str:
    judgement = night.judgement
    if not job:
        return judgement.reason.en

    reason = judgement.reason.en
    if job.pk != judgement.job_id:
        reason = f"{job.name}: {short_error(job)}"

    if not job.cause or night.verdict != Verdict.FAILED:
        return reason

    category = job.cause.signature.category
    if category == Category.UNKNOWN and job.log_state in _LOG_NOT_HERE:
        return f"{job.name} failed, and without its log the cause is unknown."
    return f"Cause ({category}): {reason}"


def _several_failing_tests(tests: Turnover) -> str | None:
    """Nothing for a single test, which the cause has named."""
    total = tests.new.count + tests.continuing.count
    if total <= 1:
        return None

    first = tests.new.first + tests.continuing.first
    shown = [short_test_name(name) for name in first[:NAMED_TESTS]]
    if total > NAMED_TESTS:
        shown.append("…")
    return f"{total:,} tests fail: {', '.join(shown)}"


def _last_in_a_row(nights: Sequence[JudgedNight], verdict: Verdict) -> Sequence[JudgedNight]:
    start = len(nights)
    while start > 0 and nights[start - 1].verdict == verdict:
        start -= 1
    return nights[start:]


def _untested(schedule: Schedule, nights: Sequence[JudgedNight]) -> Finding | None:
    decisive = [night for night in nights if night.verdict in DECISIVE]
    untested = _last_in_a_row(decisive, Verdict.UNTESTED)
    if not untested:
        return None

    return _finding(
        schedule,
        FindingKind.UNTESTED,
        untested,
        what_happened="is green but did not test",
        details=[untested[-1].judgement.reason.en],
        next_step="Find out why its tests did not run.",
    )


def _missed(schedule: Schedule, nights: Sequence[JudgedNight]) -> Finding | None:
    missed = _last_in_a_row(nights, Verdict.MISSED)
    if not missed:
        return None

    details = [f"It was due on {words.moment(missed[0].due)}."]
    if missed[-1].run:
        details.append(missed[-1].judgement.reason.en)
    if schedule.summary.note:
        details.append(schedule.summary.note)

    return _finding(
        schedule,
        FindingKind.MISSED,
        missed,
        what_happened="did not start",
        details=details,
        next_step="Start it by hand. GitHub drops schedules most often on the hour.",
    )
