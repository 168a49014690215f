"""The facts and analyses that are still on their way. Nothing is announced that they might yet change."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dashboards.kinds import (
    ADVISE,
    BISECT,
    JUDGE_TRAINING,
    LOOK_BACK,
    NOTE_FAILED_RUNS,
    REDACT_BISECTIONS,
    REMOVE_LEFTOVER,
    REPLAY_FLEETS,
    ROLL_UP_WORKFLOW,
    STUDY_JOBS,
    SWITCH_RERUNS,
    TIME_PUSHES,
)
from ingest.work import kinds
from ingest.work.queue import pending
from ingest.work.types import Lane, Priority, Stage, WorkKind
from ingest.work.wiring import pipeline

# A poll is nearly always pending, and brings nothing by itself. The others change no finding.
_NOT_AWAITED = (
    kinds.POLL,
    ADVISE,
    REPLAY_FLEETS,
    ROLL_UP_WORKFLOW,
    STUDY_JOBS,
    TIME_PUSHES,
    BISECT,
    REDACT_BISECTIONS,
    REMOVE_LEFTOVER,
    LOOK_BACK,
    NOTE_FAILED_RUNS,
    SWITCH_RERUNS,
    JUDGE_TRAINING,
    # These may, but an outage of Weights & Biases must not hold up alerts.
    kinds.LIST_TRAINING,
    kinds.FETCH_TRAINING,
)


class _PendingWork(NamedTuple):
    repository_id: int | None  # None for work that spans them
    kind: WorkKind[Any]
    priority: int

    @property
    def is_history(self) -> bool:
        return Lane.HISTORY.holds(self.priority)


class Backlog:
    def __init__(self) -> None:
        self._pending = []
        for row in pending().values_list("repository_id", "kind", "priority", named=True).distinct():
            kind = pipeline().handlers_by_kind[row.kind].kind
            if kind.stage != Stage.NOTIFY and kind not in _NOT_AWAITED:
                self._pending.append(_PendingWork(row.repository_id, kind, row.priority))

    def has_current_work(self) -> bool:
        """Live facts or analyses, of any repository."""
        return any(not work.is_history for work in self._pending)

    def has_anything(self, repository_id: int) -> bool:
        return self._has(repository_id, lambda _work: True)

    def has_rereading_to_start(self, repository_id: int) -> bool:
        return self._has(repository_id, lambda work: work.kind is kinds.READ_AGAIN)

    def has_runs_to_list(self, repository_id: int) -> bool:
        return self._has(repository_id, lambda work: work.is_history and work.kind in (kinds.SCAN, kinds.FETCH_JOBS))

    def has_work_for_first_summary(self, repository_id: int) -> bool:
        """The passing logs of other branches come last, and take hours; the summary does not wait for them."""
        return self._has(repository_id, lambda work: work.priority < Priority.OTHER_LOG)

    def _has(self, repository_id: int, counts: Callable[[_PendingWork], bool]) -> bool:
        return any(counts(work) for work in self._pending if work.repository_id in (repository_id, None))
