"""From the judgement on a test to the row that pages and findings read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from dashboards.flaky import days
from dashboards.flaky.models import MAX_REASONS, FailureReason, TestState
from dashboards.flaky.rows import FailureRow, SessionRow
from dashboards.flaky.rules.judgement import Judgement
from dashboards.flaky.rules.spells import BROKEN_AFTER
from dashboards.flaky.rules.terms import DAY_S, EVIDENCE, Execution, ExecutionFailure, Reason


class JudgedFailure(NamedTuple):
    """A failure as the rules see it, with the stored rows that it came from."""

    failure: ExecutionFailure
    row: FailureRow
    session: SessionRow


def state_of(
    *, test_id: int, repository_id: int, patterns: int, judgement: Judgement, judged: Sequence[JudgedFailure]
) -> TestState:
    reasons = _latest_reasons([item.failure for item in judged])
    if not judgement.state:
        return TestState(test_id=test_id, repository_id=repository_id, patterns=patterns, reasons=reasons)

    by_id = {item.failure.id: item for item in judged}
    counted = [by_id[failure.id] for failure in judgement.counted]
    typical = _latest_with_commonest_error(counted)

    return TestState(
        test_id=test_id,
        repository_id=repository_id,
        patterns=patterns,
        reasons=reasons,
        state=judgement.state,
        evidence=_strongest_evidence(judgement.counted),
        failures=len(counted),
        first_seen=_moment(judgement.counted[0].execution.at),
        last_seen=_moment(judgement.counted[-1].execution.at),
        broken_since=_moment(judgement.broken_since) if judgement.broken_since else None,
        in_nightly=_last_failed_in_nightlies(counted),
        cause=typical.category,
        error=typical.text,
        flake_signatures=sorted({flake.signature for flake in judgement.flakes}),
        workflows=sorted({item.session.workflow for item in counted if item.session.workflow}),
        pools=_pools_by_failures(counted),
        days=days.pack(_totals_by_day(judgement.executions, counted)),
    )


def _moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def _latest_reasons(failures: Sequence[ExecutionFailure]) -> list[FailureReason]:
    newest_first = sorted(failures, key=lambda failure: (-failure.execution.at, failure.execution.variant))
    return [
        FailureReason(
            failure_id=failure.id,
            reason=failure.reason or Reason.UNEXPLAINED,
            witness_id=failure.witness.session_id if failure.witness else None,
            witness_is_inferred=failure.witness_is_inferred,
        )
        for failure in newest_first[:MAX_REASONS]
    ]


def _strongest_evidence(failures: Sequence[ExecutionFailure]) -> str:
    reasons = {failure.reason for failure in failures}
    for reason in EVIDENCE:
        if reason in reasons:
            return reason
    return ""


def _latest_with_commonest_error(counted: Sequence[JudgedFailure]) -> FailureRow:
    by_signature = defaultdict(list)
    for item in counted:
        by_signature[item.row.signature_id].append(item.row)

    commonest = max(by_signature.values(), key=len)
    return commonest[-1]


def _last_failed_in_nightlies(counted: Sequence[JudgedFailure]) -> bool:
    events = [item.session.event for item in counted if item.failure.execution.on_default]
    return set(events[-BROKEN_AFTER:]) == {"schedule"}


def _pools_by_failures(counted: Sequence[JudgedFailure]) -> list[str]:
    failures_in = Counter(item.session.pool or "" for item in counted)
    return [pool for pool, _failures in failures_in.most_common()]


def _totals_by_day(executions: Sequence[Execution], counted: Sequence[JudgedFailure]) -> dict[int, days.Totals]:
    by_day: dict[int, days.Totals] = defaultdict(days.Totals)
    for execution in executions:
        by_day[_day_of(execution)].executions += 1

    for failure, _row, session in counted:
        totals = by_day[_day_of(failure.execution)]
        totals.failures += 1
        if failure.passed_on_retry or failure.reason == Reason.RETRY:
            continue  # the job got over it

        if (session.last_attempt or 1) > failure.execution.attempt:
            totals.reruns += 1
        # The job's time is shared with its other failures.
        totals.seconds += (session.job_seconds or 0) // max(1, session.failed)
    return by_day


def _day_of(execution: Execution) -> int:
    return int(execution.at // DAY_S)
