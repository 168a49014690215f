"""The tests that failed in some jobs."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from pyroaring import FrozenBitMap

from dashboards.findings.diagnosis import is_symptom
from dashboards.flaky.models import TestState
from dashboards.flaky.rules.terms import State
from dashboards.nightly.legs import FailedTest, Reach
from ingest.models import Job, Session, Signature, TestFailure
from ingest.models.base import batches
from ingest.models.results import QUARANTINED
from ingest.parsers.types import FAILING, PASSING, Outcome
from ingest.results.passes import load_sets

_EXCUSED = (Outcome.SKIPPED, Outcome.XFAILED, "deselected")


def failed_tests(job_ids: Sequence[int]) -> dict[int, dict[str, FailedTest]]:
    """For each job, by name and in the order in which they failed. One that was interrupted did not fail."""
    found: dict[int, dict[str, FailedTest]] = {job_id: {} for job_id in job_ids}
    for batch in batches(job_ids):
        failures = TestFailure.objects.filter(session__job__in=batch, outcome__in=FAILING, interrupted=False)
        flakes = TestState.objects.filter(test__in=failures.values("test_id"), state=State.FLAKY)
        flake_signatures = dict(flakes.values_list("test_id", "flake_signatures"))
        signatures = Signature.objects.filter(pk__in=failures.values("signature_id")).in_bulk()
        rows = failures.order_by("session__position", "position", "id").values_list(
            "id", "session__job_id", "session_id", "test__name", "test_id", "signature_id"
        )
        names_by_session: dict[int, list[str]] = defaultdict(list)
        for failure_id, job_id, session_id, name, test_id, signature_id in rows:
            failed_before = names_by_session[session_id]
            signature = signatures.get(signature_id) or Signature.objects.get(pk=signature_id)  # read meanwhile
            found[job_id][name] = FailedTest(
                id=test_id,
                signature_id=signature_id,
                is_specific=not signature.generic,
                is_symptom=is_symptom(signature.category, signature.text),
                is_known_flake=signature_id in flake_signatures.get(test_id, ()),
                job_id=job_id,
                failure_id=failure_id,
                position=len(failed_before),
                follows=failed_before[0] if failed_before else "",
            )
            failed_before.append(name)
    return found


def reaches(nights: Sequence[Sequence[Job]]) -> list[Reach]:
    """For each of these lists of a leg's jobs."""
    sessions: dict[int | None, list[Session]] = defaultdict(list)
    for batch in batches([job.pk for jobs in nights for job in jobs]):
        for session in Session.objects.filter(job__in=batch).defer("durations"):
            sessions[session.job_id].append(session)
    passes = load_sets({session.passed_id for of_job in sessions.values() for session in of_job})

    found = []
    for jobs in nights:
        own = [session for job in jobs for session in sessions[job.pk]]
        has_ended = all(
            job.conclusion == "success" or (job.conclusion == "failure" and sessions[job.pk]) for job in jobs
        )
        reach = Reach(
            sessions=len(own),
            executed=sum(session.executed for session in own),
            is_complete=has_ended and bool(own) and all(each.complete and not each.stopped_early for each in own),
            passed=FrozenBitMap().union(*(passes[each.passed_id] for each in own if each.passed_id in passes)),
            has_unnamed_passes=any(session.unnamed_passes for session in own),
            pass_count=sum(session.counts.get(outcome, 0) for session in own for outcome in PASSING),
            excused=sum(session.counts.get(outcome, 0) for session in own for outcome in _EXCUSED),
        )
        found.append(reach)
    return found


def has_excused(jobs: Sequence[Job], test_ids: Collection[int]) -> bool:
    """Whether one of these tests is named as failing in quarantine, or as expected to fail."""
    if TestFailure.objects.filter(session__job__in=jobs, test__in=test_ids, outcome=QUARANTINED).exists():
        return True

    with_xfails = Session.objects.filter(job__in=jobs, unexplained_xfails__isnull=False)
    xfails = load_sets(set(with_xfails.values_list("unexplained_xfails_id", flat=True)))
    return any(test_id in xfailed for xfailed in xfails.values() for test_id in test_ids)


def jobs_that_left_tests_failing(job_ids: Sequence[int]) -> set[int]:
    """Not those that ran their failures, or all their tests, again, and then passed."""
    sessions: dict[int | None, list[Session]] = defaultdict(list)
    for batch in batches(job_ids):
        for session in (
            Session.objects.filter(job__in=batch).only("job_id", "executed", "failed").order_by("position", "id")
        ):
            sessions[session.job_id].append(session)

    return {job_id for job_id in job_ids if _has_lasting_failure(sessions[job_id])}


def _has_lasting_failure(sessions: Sequence[Session]) -> bool:
    for position, session in enumerate(sessions):
        clean_sizes = {later.executed for later in sessions[position + 1 :] if not later.failed}
        if session.failed and not clean_sizes & {session.failed, session.executed}:
            return True
    return False
