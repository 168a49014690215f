"""Where else some faults' signatures have shown, in any job or test of the repository."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models.functions import Coalesce

from dashboards.queue.nodes import machine_of
from dashboards.triage.nearby_runs import LOOK_BACK, facts_of, job_ended_by, session_ended_by
from dashboards.triage.terms import Fault, JobCheck, Result, RunFacts, Symptom, TestCheck, Trial
from ingest import names
from ingest.models import Failure, Run, TestFailure
from ingest.models.base import batches

LOOK_AHEAD = timedelta(days=3)
MAX_SIGHTINGS = 1000  # the newest, of causes and again of tests


class Sighting(NamedTuple):
    trial: Trial
    job: str


class _Row(NamedTuple):
    signature_id: int
    text: str
    run_id: int
    at: datetime
    # These are None for a report whose job is not known.
    job_id: int | None
    attempt: int | None
    job: str | None
    runner: str | None
    # And these for a job's cause.
    variant_id: int | None = None
    test_id: int | None = None


def find_sightings(repository_id: int, faults: Sequence[Fault], known_until: datetime | None = None) -> list[Sighting]:
    """Newest first. A test is found only under the tests of the faults, or as the cause of its job."""
    times = [fault.trial.at for fault in faults]
    around = (min(times) - LOOK_BACK, max(times) + LOOK_AHEAD)
    signature_ids = {fault.symptom.signature_id for fault in faults}
    test_ids = {fault.trial.check.test_id for fault in faults if isinstance(fault.trial.check, TestCheck)}

    causes = Failure.objects.filter(repository_id=repository_id, signature_id__in=signature_ids, at__range=around)
    causes = causes.filter(job_ended_by(known_until, "job__"))
    of_job = ("job_id", "job__attempt", "job__name", "job__runner")
    of_causes = causes.order_by("-at").values_list(
        "signature_id", "text", "job__run_id", Coalesce("job__started_at", "at"), *of_job
    )

    failures = TestFailure.objects.filter(test_id__in=test_ids, signature_id__in=signature_ids, interrupted=False)
    failures = failures.filter(session__at__range=around, session__run__isnull=False)
    failures = failures.filter(session_ended_by(known_until, "session__"))
    of_session = [f"session__{field}" for field in ("run_id", "at", *of_job, "variant_id")]
    of_tests = failures.order_by("-session__at").values_list("signature_id", "text", *of_session, "test_id")

    rows = [_Row(*row) for row in [*of_tests[:MAX_SIGHTINGS], *of_causes[:MAX_SIGHTINGS]]]
    runs: dict[int, RunFacts] = {}
    for batch in batches(list({row.run_id for row in rows})):
        runs.update((run.id, run) for run in facts_of(Run.objects.filter(pk__in=batch)))

    newest_first = sorted(rows, key=lambda row: row.at, reverse=True)
    return [_sighting(row, runs[row.run_id]) for row in newest_first if row.run_id in runs]


def _sighting(row: _Row, run: RunFacts) -> Sighting:
    job = row.job or ""
    of_test = row.variant_id and row.test_id and TestCheck(run.workflow_id, row.variant_id, row.test_id)
    trial = Trial(
        check=of_test or JobCheck(run.workflow_id, names.identity(job)),
        run=run,
        attempt=row.attempt or 1,
        at=row.at,
        job_id=row.job_id,
        runner=machine_of(row.runner),
        result=Result.FAILED,
        symptom=Symptom(row.signature_id, row.text),
    )
    return Sighting(trial, job)
