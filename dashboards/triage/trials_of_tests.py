"""How some tests ended in some runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from dashboards.queue.nodes import machine_of
from dashboards.triage.nearby_runs import session_ended_by
from dashboards.triage.terms import Result, RunFacts, Symptom, TestCheck, Trial
from ingest import names
from ingest.models import Session, TestFailure
from ingest.models.base import batches
from ingest.parsers.types import PASSING
from ingest.results.passes import load_sets


class _SessionRow(NamedTuple):
    id: int
    variant_id: int
    run_id: int
    at: datetime
    passed_id: int
    complete: bool
    stopped_early: bool
    unnamed_passes: int
    # These are None for a report whose job is not known.
    job_id: int | None
    job__attempt: int | None
    job__name: str | None
    job__runner: str | None

    @property
    def attempt(self) -> int:
        return self.job__attempt or 1

    @property
    def shard(self) -> str:
        return names.identity(self.job__name or "")


class _FailureRow(NamedTuple):
    session_id: int
    test_id: int
    signature_id: int
    text: str
    outcome: str
    interrupted: bool


class _Attempt(NamedTuple):
    run_id: int
    number: int


class TestTrials:
    def __init__(
        self, checks: Collection[TestCheck], runs: Mapping[int, RunFacts], known_until: datetime | None = None
    ) -> None:
        self._runs = runs
        self._sessions: dict[int, dict[_Attempt, list[_SessionRow]]] = defaultdict(dict)  # by variant
        self._failures: dict[int, dict[int, _FailureRow]] = defaultdict(dict)  # by test, and then by session

        workflow_ids = {check.workflow_id for check in checks}
        passed_ids = set()
        for batch in batches([run.id for run in runs.values() if run.workflow_id in workflow_ids]):
            sessions = Session.objects.filter(run_id__in=batch, variant_id__in={check.variant_id for check in checks})
            sessions = sessions.filter(session_ended_by(known_until))
            for session in map(
                _SessionRow._make, sessions.order_by("at", "position").values_list(*_SessionRow._fields)
            ):
                attempt = _Attempt(session.run_id, session.attempt)
                self._sessions[session.variant_id].setdefault(attempt, []).append(session)
                passed_ids.add(session.passed_id)

            failures = TestFailure.objects.filter(session__in=sessions, test_id__in={check.test_id for check in checks})
            for failure in map(_FailureRow._make, failures.values_list(*_FailureRow._fields)):
                self._failures[failure.test_id][failure.session_id] = failure
        self._passed = load_sets(passed_ids)

    def has_run_on_default(self, variant_id: int) -> bool:
        return any(self._runs[attempt.run_id].on_default for attempt in self._sessions[variant_id])

    def of(self, check: TestCheck) -> list[Trial]:
        """Oldest first."""
        attempts = self._sessions[check.variant_id].values()
        failures = self._failures[check.test_id]
        shards = {session.shard for sessions in attempts for session in sessions if session.id in failures}

        trials = []
        for sessions in attempts:
            named = list(self._named(check, sessions))
            was_interrupted = any(session.id in failures for session in sessions)
            trials += named if named or was_interrupted else self._unnamed(check, sessions, shards)
        return sorted(trials, key=lambda trial: trial.at)

    def _named(self, check: TestCheck, sessions: Sequence[_SessionRow]) -> Iterator[Trial]:
        passing = [session for session in sessions if check.test_id in self._passed[session.passed_id]]
        for session in sessions:
            failure = self._failures[check.test_id].get(session.id)
            if failure and not failure.interrupted:
                was_retried = failure.outcome in PASSING or any(other.job_id == session.job_id for other in passing)
                symptom = Symptom(failure.signature_id, failure.text)
                yield self._trial(check, session, Result.FAILED)._replace(symptom=symptom, was_retried=was_retried)
            if session in passing:
                yield self._trial(check, session, Result.PASSED)

    def _unnamed(self, check: TestCheck, sessions: Sequence[_SessionRow], shards: set[str]) -> list[Trial]:
        """Quiet output names no passes. Only a shard in which the test has been seen can have passed it."""
        if not all(session.complete and not session.stopped_early for session in sessions):
            return []

        homes = [session for session in sessions if session.shard in shards]
        if quiet := [session for session in homes if session.unnamed_passes]:
            return [self._trial(check, quiet[-1], Result.PASSED)]
        if ran_others := [session for session in homes if self._passed[session.passed_id]]:
            return [self._trial(check, ran_others[-1], Result.ABSENT)]
        return []

    def _trial(self, check: TestCheck, session: _SessionRow, result: Result) -> Trial:
        return Trial(
            check=check,
            run=self._runs[session.run_id],
            attempt=session.attempt,
            at=session.at,
            job_id=session.job_id,
            runner=machine_of(session.job__runner),
            result=result,
        )
