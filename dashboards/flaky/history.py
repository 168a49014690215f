"""Stored sessions and failures, in the terms that judging uses."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from django.db.models import F

from dashboards.flaky.evidence import DEFAULT, EVIDENCE, Judgement, Miss, Reason, Sitting, judge
from dashboards.flaky.models import TestState
from dashboards.flaky.patterns import Patterns
from dashboards.queue.health import SuspectDays
from ingest.models import Session, TestFailure
from ingest.models.base import batches, content_id
from ingest.parsers.types import FAILING, MACHINE_FAULTS
from ingest.results.passes import load_sets

DAY = np.dtype([(name, "<i4") for name in ("day", "executions", "failures", "reruns", "seconds")])
MAX_REASONS = 100
_SESSION = ("id", "at", "variant_id", "run_id", "position", "complete", "stopped_early", "unnamed_passes", "failed")
_JOINED = {
    "attempt": "job__attempt",
    "last_attempt": "run__attempt",
    "job_name": "job__name",
    "runner": "job__runner",
    "pool": "job__pool",
    "seconds": "job__duration_s",
    "created_at": "job__created_at",
    "completed_at": "job__completed_at",
    "packages": "job__environment__packages_digest",
    "job_cause": "job__failure__signature__category",
    "workflow": "run__workflow__name",
    "event": "run__event",
    "sha": "run__sha",
    "branch": "run__branch",
    "head": "run__head_repository_id",
    "on_default": "run__on_default",
    "pull": "run__pull_request",
    "file_sha": "file__sha",
    "file_pull": "file__pull_request",
}


def _sitting(row: Any) -> Sitting:
    if not row.run_id:  # an upload
        line, code = f"#{row.file_pull}" if row.file_pull else DEFAULT, row.file_sha or row.id
    else:
        line = (
            DEFAULT if row.on_default else f"#{row.pull}" if row.pull and not row.head else f"{row.head}:{row.branch}"
        )
        if row.event == "issue_comment":
            line = f"#{row.pull or row.run_id}"
        # A pull request's run tests a merge with a moving base, so only its own attempts surely test the same code.
        code = row.sha if row.on_default or row.event in ("push", "workflow_dispatch", "merge_group") else row.run_id
    quiet = bool(row.complete and row.unnamed_passes and not row.stopped_early)
    run, attempt, place = row.run_id or -row.id, row.attempt or row.last_attempt or 1, (row.job_name, row.position)
    return Sitting(
        row.id,
        row.at.timestamp(),
        row.variant_id,
        run,
        attempt,
        line,
        code,
        row.packages,
        row.failed,
        row.executed,
        place,
        quiet,
    )


class History:
    """Everything needed to judge the tests that ever failed in some variants, wherever else they also failed."""

    def __init__(self, repository_id: int, variants: Collection[int]) -> None:
        self.repository_id, self.suspects = repository_id, SuspectDays()
        joined = {"category": "signature__category", "generic": "signature__generic", "variant": "session__variant"}
        joined |= {"runner": "session__job__runner", "at": "session__at"}
        stored = TestFailure.objects.filter(session__repository_id=repository_id)
        fields = ("id", "test_id", "session_id", "outcome", "position", "interrupted", "signature_id", "text", *joined)
        rows = list(
            stored.annotate(**{name: F(path) for name, path in joined.items()}).values_list(*fields, named=True)
        )
        self.patterns, by_test = Patterns(rows), defaultdict(list)
        for row in rows:
            by_test[row.test_id].append(row)
        # A failure of another test can change what this one's mean.
        known = dict(TestState.objects.filter(repository_id=repository_id).values_list("pk", "patterns"))
        self.failures = {
            test: own
            for test, own in by_test.items()
            if any(row.variant in variants for row in own) or known.get(test) != self._patterns_digest(own)
        }
        self._load_sessions({row.variant for rows in self.failures.values() for row in rows})

    def _patterns_digest(self, failures: Sequence[Any]) -> int:
        return content_id(sorted(Counter(map(self.patterns.of, failures)).items()))

    def _load_sessions(self, variants: set[int]) -> None:
        with_failures = {row.session_id for rows in self.failures.values() for row in rows}
        self.rows: dict[int, Any] = {}
        self.sittings: dict[int, Sitting] = {}
        self.by_set: dict[int, dict[int, list[Sitting]]] = defaultdict(lambda: defaultdict(list))
        self.quiet: dict[int, list[Sitting]] = defaultdict(list)
        for batch in batches(list(variants)):
            sessions = Session.objects.filter(variant__in=batch).annotate(**{k: F(path) for k, path in _JOINED.items()})
            for row in sessions.values_list(*_SESSION, "executed", "passed_id", *_JOINED, named=True).iterator():
                sitting = self.sittings[row.id] = _sitting(row)
                self.by_set[row.variant_id][row.passed_id].append(sitting)
                if sitting.quiet:
                    self.quiet[row.variant_id].append(sitting)
                if row.id in with_failures:
                    self.rows[row.id] = row
        self.sets = load_sets(key for sets in self.by_set.values() for key in sets)

    def judge(self, test: int) -> tuple[TestState, Judgement]:
        rows = {row.id: row for row in self.failures[test] if row.session_id in self.rows}
        misses = [self._miss(row) for row in rows.values()]
        variants = {miss.sitting.variant for miss in misses}
        passes = [
            s for v in variants for key, sittings in self.by_set[v].items() if test in self.sets[key] for s in sittings
        ]
        judgement = judge(misses, passes, [sitting for variant in variants for sitting in self.quiet[variant]])
        state = TestState(test_id=test, repository_id=self.repository_id, state=judgement.state or "")
        state.patterns = self._patterns_digest(self.failures[test])
        misses.sort(key=lambda miss: (-miss.sitting.at, miss.sitting.variant))
        state.reasons = [
            [m.id, m.reason, m.witness.id if m.witness else None, m.inferred] for m in misses[:MAX_REASONS]
        ]
        if judgement.state:
            self._summarise(state, judgement, [rows[miss.id] for miss in judgement.counted])
        return state, judgement

    def _miss(self, row: Any) -> Miss:
        session, (shared, machine_bound) = self.rows[row.session_id], self.patterns.of(row)
        miss = Miss(self.sittings[row.session_id], row.signature_id, row.generic, row.outcome not in FAILING, id=row.id)
        miss.follows, miss.own_error = row.position > 0, not shared
        miss.same_error_as_first = self.patterns.error_of(row.text) == self.patterns.first_errors.get(row.session_id)
        faulty = machine_bound or {row.category, session.job_cause} & MACHINE_FAULTS
        if row.interrupted:
            miss.reason = Reason.INTERRUPTED
        elif faulty or self.suspects.cover(session.runner, session.created_at):
            miss.reason = Reason.MACHINE
        return miss

    def _summarise(self, state: TestState, judgement: Judgement, rows: Sequence[Any]) -> None:
        counted, sessions = judgement.counted, [self.rows[row.session_id] for row in rows]
        state.failures = len(counted)
        state.first_seen, state.last_seen = (datetime.fromtimestamp(counted[n].sitting.at, UTC) for n in (0, -1))
        state.evidence = next((reason for reason in EVIDENCE if any(miss.reason == reason for miss in counted)), "")
        commonest = Counter(row.signature_id for row in rows).most_common(1)[0][0]
        state.cause, state.error = next(
            (row.category, row.text) for row in reversed(rows) if row.signature_id == commonest
        )
        state.flake_signatures = sorted({miss.signature for miss in judgement.flakes})
        state.workflows = sorted({session.workflow for session in sessions if session.workflow})
        state.pools = [pool for pool, _ in Counter(session.pool or "" for session in sessions).most_common()]
        days: dict[int, list[int]] = defaultdict(lambda: [0] * 4)
        for day, executions in Counter(int(sitting.at // 86400) for sitting in judgement.executions).items():
            days[day][0] = executions
        for miss, session in zip(counted, sessions, strict=True):
            totals = days[int(miss.sitting.at // 86400)]
            totals[1] += 1
            if not miss.passed_on_retry and miss.reason != Reason.RETRY:
                totals[2] += (session.last_attempt or 1) > miss.sitting.attempt
                totals[3] += (session.seconds or 0) // max(1, session.failed)  # shared with the job's other failures
        state.days = np.array([(day, *totals) for day, totals in sorted(days.items())], DAY).tobytes()
