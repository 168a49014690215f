"""Loads what is known of a repository's failing tests, and hands it to the rules."""

from collections import defaultdict
from collections.abc import Collection

from dashboards.flaky.executions import execution_of
from dashboards.flaky.models import TestState
from dashboards.flaky.patterns import Patterns, group_by_test
from dashboards.flaky.rows import FailureRow, SessionRow, failures_of, sessions_of
from dashboards.flaky.rules.judgement import judge
from dashboards.flaky.rules.terms import Execution, ExecutionFailure, Reason
from dashboards.flaky.summary import JudgedFailure, state_of
from dashboards.queue.health import SuspectDays
from ingest.parsers.types import FAILING, MACHINE_FAULTS
from ingest.results.passes import load_sets


class VariantHistory:
    """A variant's executions, grouped by the set of tests that passed, since most of them share one."""

    def __init__(self) -> None:
        self.by_passed_set: dict[int, list[Execution]] = defaultdict(list)
        self.quiet: list[Execution] = []


class History:
    """Everything needed to judge the tests that ever failed in some variants, wherever else they also failed."""

    def __init__(self, repository_id: int, changed_variants: Collection[int]) -> None:
        self._repository_id = repository_id
        self._suspects = SuspectDays()

        failures = failures_of(repository_id)
        self._patterns = Patterns(failures)
        self._failures = self._due_for_judging(group_by_test(failures), changed_variants)

        self._variants: dict[int, VariantHistory] = defaultdict(VariantHistory)
        self._sessions: dict[int, SessionRow] = {}  # only those with a failure
        self._executions: dict[int, Execution] = {}  # of the same sessions
        passed_set_ids = self._load_sessions()
        self._passed_sets = load_sets(passed_set_ids)

    @property
    def test_ids(self) -> list[int]:
        return sorted(self._failures)

    def judge(self, test_id: int) -> TestState:
        judged = []
        for row in self._failures[test_id]:
            # Its session is missing if the job was read again between the two queries.
            if session := self._sessions.get(row.session_id):
                judged.append(JudgedFailure(self._failure_of(row, session), row, session))

        failures = [item.failure for item in judged]
        passes = []
        quiet = []
        for variant_id in {failure.execution.variant for failure in failures}:
            variant = self._variants[variant_id]
            passes += self._named_passes(test_id, variant)
            quiet += variant.quiet

        return state_of(
            test_id=test_id,
            repository_id=self._repository_id,
            patterns=self._patterns.content_id_of(self._failures[test_id]),
            judgement=judge(failures, passes, quiet),
            judged=judged,
        )

    def _due_for_judging(
        self, by_test: dict[int, list[FailureRow]], changed_variants: Collection[int]
    ) -> dict[int, list[FailureRow]]:
        states = TestState.objects.filter(repository_id=self._repository_id)
        stored_patterns = dict(states.values_list("pk", "patterns"))

        due = {}
        for test_id, failures in by_test.items():
            has_news = any(failure.variant_id in changed_variants for failure in failures)
            # A failure of another test can change what this one's mean.
            if has_news or stored_patterns.get(test_id) != self._patterns.content_id_of(failures):
                due[test_id] = failures
        return due

    def _load_sessions(self) -> set[int]:
        """Returns the ids of their sets of passed tests."""
        variant_ids = set()
        with_failures = set()
        for failures in self._failures.values():
            for failure in failures:
                variant_ids.add(failure.variant_id)
                with_failures.add(failure.session_id)

        passed_set_ids = set()
        for session in sessions_of(variant_ids):
            execution = execution_of(session)
            passed_set_ids.add(session.passed_id)

            variant = self._variants[session.variant_id]
            variant.by_passed_set[session.passed_id].append(execution)
            if execution.quiet:
                variant.quiet.append(execution)

            if session.id in with_failures:
                self._sessions[session.id] = session
                self._executions[session.id] = execution
        return passed_set_ids

    def _named_passes(self, test_id: int, variant: VariantHistory) -> list[Execution]:
        passes = []
        for set_id, executions in variant.by_passed_set.items():
            if test_id in self._passed_sets[set_id]:
                passes += executions
        return passes

    def _failure_of(self, row: FailureRow, session: SessionRow) -> ExecutionFailure:
        return ExecutionFailure(
            id=row.id,
            execution=self._executions[session.id],
            signature=row.signature_id,
            generic=row.generic,
            passed_on_retry=row.outcome not in FAILING,
            follows=row.position > 0,
            same_error_as_first=self._patterns.repeats_first_error(row),
            own_error=not self._patterns.is_shared(row),
            reason=self._outside_cause(row, session),
        )

    def _outside_cause(self, row: FailureRow, session: SessionRow) -> Reason | None:
        if row.interrupted:
            return Reason.INTERRUPTED

        if row.category in MACHINE_FAULTS or session.job_category in MACHINE_FAULTS:
            return Reason.MACHINE
        if self._patterns.is_machine_bound(row):
            return Reason.MACHINE
        if self._suspects.cover(session.runner, session.job_created_at):
            return Reason.MACHINE
        return None
