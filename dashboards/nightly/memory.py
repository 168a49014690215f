"""Troubles that were told apart stay apart, also once the nights on which they began are no longer analysed."""

from collections.abc import Iterable, Sequence

from dashboards.nightly.history import History
from dashboards.nightly.legs import NO_ERROR, Leg, OldTrouble
from dashboards.nightly.models import Schedule
from dashboards.nightly.stored import StoredTrouble


def remembered(history: History, strands: Sequence[Leg]) -> list[StoredTrouble]:
    """Of one job, for its schedule to store."""
    if not any(result.tests for strand in strands for result in strand.streak):
        return []

    troubles = []
    for strand in strands:
        first_night = history.nights[strand.streak[0].night]
        first_start = first_night.run.created_at if first_night.run else first_night.due
        trouble = StoredTrouble(
            began_at=strand.earlier.began_at or first_start,
            is_later=strand.part.is_later,
            errors=_errors_of(strand),
        )
        troubles.append(trouble)
    return sorted(troubles, key=lambda trouble: trouble.began_at)


def _errors_of(strand: Leg) -> list[int]:
    errors = [strand.fault.way.signature_id or NO_ERROR]
    for result in strand.streak:
        errors.extend(fault.way.signature_id or NO_ERROR for fault in result.faults)
        errors.extend(test.signature_id for test in result.tests.values())
    return list(dict.fromkeys(errors))


def recall(history: History, legs: Iterable[Leg]) -> None:
    """Only for jobs that have been red on all these nights. Of any other, the nights themselves tell."""
    always_red = [leg for leg in legs if leg.streak and not leg.last_pass]
    schedule = Schedule.objects.only("job_table").filter(pk=history.workflow.pk).first() if always_red else None
    if not schedule:
        return

    stored = {job.name: job.troubles for job in schedule.job_table.jobs if job.troubles}
    for leg in always_red:
        troubles = next((stored[name] for name in reversed(leg.names) if name in stored), [])
        first_run = history.nights[leg.streak[0].night].run
        for trouble in troubles:
            is_old = first_run is not None and trouble.began_at <= first_run.created_at
            has_passed_since = leg.earlier.passed_at is not None and leg.earlier.passed_at > trouble.began_at
            if is_old and not has_passed_since:
                earlier = leg.earlier.since(trouble.began_at) if trouble.is_later else leg.earlier
                leg.old_troubles.append(OldTrouble(trouble.errors, trouble.is_later, earlier))
