"""What has happened to tests while they were in quarantine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import or_

from django.db.models import Count, Q

from dashboards.flaky.models import Stay
from dashboards.flaky.records import Recovery
from ingest.models import TestFailure
from ingest.models.base import batches
from ingest.models.results import QUARANTINED
from ingest.parsers.types import FAILING

STAYS_A_QUERY = 100


@dataclass
class Effect:
    failures: int = 0  # also those that passed on a retry
    not_absorbed: int = 0  # that were reported as failures all the same
    jobs_saved: int = 0
    saved_s: float = 0
    unmeasured: int = 0  # absorbed in a job that is unknown, or whose duration is

    def known_failures(self, stay: Stay, recovery: Recovery) -> int | None:
        """Zero only if the test was seen to run, and no failure may have gone unseen."""
        has_run = _is_during(stay, recovery.last_ran_at)
        return self.failures or (0 if has_run and not _is_during(stay, recovery.doubted_at) else None)

    def known_saving(self, stay: Stay, recovery: Recovery) -> float | None:
        if self.jobs_saved:
            return self.saved_s
        may_be_more = self.unmeasured or _is_during(stay, recovery.doubted_at)
        return None if may_be_more or self.known_failures(stay, recovery) is None else 0


def _is_during(stay: Stay, time: datetime | None) -> bool:
    return time is not None and time >= (stay.entered_at or stay.decided_at)


def effects_of(stays: Sequence[Stay]) -> dict[int, Effect]:
    """By test. A job that passed only thanks to quarantine is taken to have saved one more run of itself."""
    effects = {stay.test_id: Effect() for stay in stays}
    saved = {}  # the seconds, by test and job
    for batch in batches(stays, STAYS_A_QUERY):
        failures = TestFailure.objects.filter(reduce(or_, map(_during, batch)), interrupted=False)
        for test_id, outcome, job_id, conclusion, seconds in failures.values_list(
            "test_id", "outcome", "session__job_id", "session__job__conclusion", "session__job__duration_s"
        ):
            effect = effects[test_id]
            effect.failures += 1
            effect.not_absorbed += outcome in FAILING
            if outcome != QUARANTINED or (job_id and conclusion != "success"):
                continue
            if seconds is None:
                effect.unmeasured += 1
            else:
                saved[test_id, job_id] = seconds

    sharers = dict(_absorbed_tests([job_id for _test_id, job_id in saved]))
    for (test_id, job_id), seconds in saved.items():
        effects[test_id].jobs_saved += 1
        effects[test_id].saved_s += seconds / sharers.get(job_id, 1)
    return effects


def _during(stay: Stay) -> Q:
    if stay.entered_at:
        return Q(test_id=stay.test_id, session__at__gte=stay.entered_at)
    return Q(test_id=stay.test_id) & (Q(outcome=QUARANTINED) | Q(session__at__gte=stay.decided_at))


def _absorbed_tests(job_ids: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each job, with the number of tests that failed there in quarantine."""
    for batch in batches(sorted(set(job_ids))):
        absorbed = TestFailure.objects.filter(session__job__in=batch, outcome=QUARANTINED)
        yield from absorbed.values_list("session__job_id").annotate(Count("test", distinct=True))
