"""A push whose tests start in stages, as when a label asks for more, or a draft is made ready.

Its verdict is that of them all. Each stage is timed from its own start, since nobody waits for what was not asked for.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from dashboards.turnaround.grouping import TOGETHER
from dashboards.turnaround.terms import LIGHT_SHARE, Ending, Reached, RunHistory, State, Timing
from dashboards.turnaround.timing import time_push
from ingest.names import identity

GUARD_S = 45  # a run that only refuses a draft takes less runner time, and one that builds or tests more

# The first of these that any stage is in.
_PRECEDENCE = (State.FAILED, State.UNAPPROVED, State.RUNNING, State.SUPERSEDED, State.UNKNOWN, State.PASSED)


class Stage(NamedTuple):
    at: datetime
    histories: Sequence[RunHistory]  # of its runs that may test, oldest first


class _Timed(NamedTuple):
    at: datetime
    timing: Timing


def time_stages(stages: Sequence[Stage]) -> Timing:
    """The first of `stages` is the push's own."""
    every = [history for stage in stages for history in stage.histories]
    parted = [part for stage in stages for part in _without_refusals(stage, every)]

    timed = []
    earlier: list[RunHistory] = []
    for stage in sorted(parted, key=lambda stage: stage.at):
        adding = [history for history in stage.histories if not _only_repeats(history, earlier)]
        timed.append(_Timed(stage.at, time_push(stage.at, adding)))
        earlier += adding

    states = {each.timing.state for each in timed}
    state = next((state for state in _PRECEDENCE if state in states), State.UNTESTED)
    greens = [each.timing.green for each in timed if each.timing.green]
    return Timing(
        state=state,
        green=max(greens, key=lambda green: green.split.whole) if state == State.PASSED else None,
        failure=_first_failure(timed),
        work_s=sum(each.timing.work_s for each in timed),
        is_staged=any(each.timing.state != State.UNTESTED for each in timed[1:]),
    )


def _without_refusals(stage: Stage, every: Sequence[RunHistory]) -> Iterator[Stage]:
    """A workflow that first refused to test starts a stage of its own when it does."""
    refusals = [history for history in stage.histories if _is_refusal(history, every)]
    refused = dict.fromkeys(history.run.trigger for history in refusals)
    yield Stage(stage.at, [history for history in stage.histories if history.run.trigger not in refused])

    for trigger in refused:
        rest = [history for history in stage.histories if history.run.trigger == trigger and history not in refusals]
        if rest:
            yield Stage(rest[0].run.created_at, rest)


def _is_refusal(history: RunHistory, every: Sequence[RunHistory]) -> bool:
    """It failed at once, and the real work came with a new run of it. A mishap would have been given a re-run."""
    run = history.run
    spent_s = _runner_s(history)
    if run.conclusion != "failure" or not 0 < spent_s < GUARD_S:
        return False

    alike = [other.run for other in every if other.run.trigger == run.trigger]
    starts = [other.created_at for other in alike if other.created_at > run.created_at]
    since = [other for other in every if other.run.created_at > run.created_at]
    for start in starts:
        work_s = sum(_runner_s(other) for other in since if abs(other.run.created_at - start) <= TOGETHER)
        if work_s >= GUARD_S and spent_s < LIGHT_SHARE * work_s:
            return True
    return False


def _runner_s(history: RunHistory) -> int:
    return sum(job.duration_s or 0 for job in history.jobs)


def _only_repeats(history: RunHistory, earlier: Sequence[RunHistory]) -> bool:
    """Any label may start a workflow again. A job that passed by skipping its steps has not done its work."""
    passed_s: dict[str, int] = {}
    for other in earlier:
        for job in other.jobs:
            if other.run.workflow_id == history.run.workflow_id and job.ending == Ending.GREEN:
                name = identity(job.name)
                passed_s[name] = max(passed_s.get(name, 0), job.duration_s or 0)

    for job in history.jobs:
        before_s = passed_s.get(identity(job.name))
        is_new = before_s is None or before_s < LIGHT_SHARE * (job.duration_s or 0)
        if is_new and job.ending != Ending.SKIPPED:
            return False
    return bool(passed_s)


def _first_failure(timed: Sequence[_Timed]) -> Reached | None:
    failures = [
        (each.at + timedelta(seconds=each.timing.failure.split.whole), each.timing.failure)
        for each in timed
        if each.timing.failure
    ]
    if not failures:
        return None

    failed_at, first = min(failures, key=lambda failure: failure[0])
    untimed = [each for each in timed if each.timing.state in (State.FAILED, State.UNKNOWN) and not each.timing.failure]
    return None if any(each.at < failed_at for each in untimed) else first


def has_skipped(stages: Sequence[Stage], skipped_workflow_ids: set[int]) -> bool:
    """Whether a workflow or a job was skipped, and ran in no stage."""
    every = [history for stage in stages for history in stage.histories]
    if skipped_workflow_ids - {history.run.workflow_id for history in every}:
        return True

    jobs = [(history.run.workflow_id, job) for history in every for job in history.jobs]
    skipped = {(workflow_id, job.name) for workflow_id, job in jobs if job.ending == Ending.SKIPPED}
    return bool(skipped - {(workflow_id, job.name) for workflow_id, job in jobs if job.ending != Ending.SKIPPED})
