"""A Decision for each red attempt, and what came of the attempt after it."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Max

from dashboards.reruns.models import Decision, Outcome, Progress, RerunBasis
from ingest.models import RED, Attempt, Job
from ingest.models.base import batches

_OUTCOMES = {"success": Outcome.PASSED, "failure": Outcome.FAILED, "timed_out": Outcome.FAILED}


def note_attempts(basis: RerunBasis, run_ids: Sequence[int]) -> None:
    for batch in batches(run_ids):
        attempts = {
            (row.run_id, row.number): row for row in Attempt.objects.filter(run__in=batch).select_related("run")
        }
        known = {(row.run_id, row.attempt): row for row in Decision.objects.filter(run__in=batch)}
        fresh = [row for key, row in attempts.items() if key not in known and row.conclusion in RED]
        new = _new_decisions(basis, [row for row in fresh if row.run.has_jobs])

        runs = {row.run_id: row.run for row in attempts.values()}
        for decision in [*known.values(), *new]:
            before = (decision.outcome, decision.waited_s)
            if decision.run_id in runs and decision.attempt < runs[decision.run_id].attempt:
                _note_outcome(decision, attempts.get((decision.run_id, decision.attempt + 1)))
            if decision.pk and (decision.outcome, decision.waited_s) != before:
                decision.save(update_fields=["outcome", "waited_s"])
        Decision.objects.bulk_create(new, ignore_conflicts=True)


def _new_decisions(basis: RerunBasis, attempts: Sequence[Attempt]) -> list[Decision]:
    jobs = Job.objects.filter(run__in={attempt.run_id for attempt in attempts}, is_copy=False)
    last_ends = jobs.values_list("run_id", "attempt").annotate(Max("completed_at")).order_by()
    ends = {(run_id, number): end for run_id, number, end in last_ends}

    decisions = []
    for attempt in sorted(attempts, key=lambda attempt: (attempt.run_id, attempt.number)):
        ended_at = ends.get((attempt.run_id, attempt.number)) or attempt.started_at or attempt.run.created_at
        is_live = _is_from(ended_at, basis.on_since)
        if is_live or _is_from(ended_at, basis.looked_from):
            decisions.append(
                Decision(
                    repository_id=basis.pk,
                    run_id=attempt.run_id,
                    attempt=attempt.number,
                    ended_at=ended_at,
                    is_live=is_live,
                    is_open=is_live,
                    progress=Progress.DONE if is_live else Progress.STALE,
                )
            )
    return decisions


def _is_from(time: datetime, start: datetime | None) -> bool:
    return start is not None and time >= start


def _note_outcome(decision: Decision, following: Attempt | None) -> None:
    """GitHub may no longer give the attempt that followed."""
    if not following:
        decision.outcome = Outcome.OTHER
        return
    decision.outcome = _OUTCOMES.get(following.conclusion, Outcome.OTHER) if following.finished else Outcome.GOING
    if following.started_at and following.started_at >= decision.ended_at:
        decision.waited_s = (following.started_at - decision.ended_at).total_seconds()
