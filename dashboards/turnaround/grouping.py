"""Which runs one push started. GitHub does not say, nor what else started a run on the same commit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dashboards.turnaround.terms import TARGET_EVENT, PushRun

TOGETHER = timedelta(minutes=10)  # a push's runs, and those of the labels that it is given at once
# For a run whose commit no other run reports, as in an export that keeps no commits.
ALONE_WITHIN = timedelta(minutes=30)
RERUN_ALONE_WITHIN = timedelta(days=1)  # it may be dated by its last attempt
RETRIED_WITHIN = timedelta(days=7)

_NEEDS_NO_RETRY = ("success", "skipped", "neutral")


@dataclass
class Round:
    """The runs that began together, and those that were started later to try one of them again."""

    runs: list[PushRun]  # oldest first
    is_later: bool = False  # its commit was tested before, so no push started it

    @property
    def at(self) -> datetime:
        return self.runs[0].created_at

    @property
    def commits(self) -> set[str]:
        """A `pull_request_target` run may report the commit of its base."""
        of_code = {run.sha for run in self.runs if run.event != TARGET_EVENT}
        return of_code or {run.sha for run in self.runs}

    @property
    def number(self) -> int | None:
        return next((run.pull_request for run in self.runs if run.pull_request), None)


def rounds_of(runs: Iterable[PushRun], chores: Collection[int]) -> list[Round]:
    """`chores` are the ids of the workflows that test nothing."""
    by_head = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.created_at, run.id)):
        by_head[run.head_repository_id, run.branch].append(run)  # a fork's run names no pull request

    rounds = []
    for of_head in by_head.values():
        rounds += _rounds_of_head(of_head, chores)
    return rounds


def _rounds_of_head(runs: Sequence[PushRun], chores: Collection[int]) -> list[Round]:
    rounds: list[Round] = []
    by_commit: dict[str, list[Round]] = defaultdict(list)
    sharing = Counter(run.sha for run in runs)
    for run in runs:
        earlier = [each for each in by_commit[run.sha] if _is_on_commit_of(run, each)]
        if earlier:
            joined = earlier[-1] if _began_with(run, earlier[-1]) else _retried_by(run, earlier, chores)
        else:
            joined = _lacking(run, rounds, is_alone=sharing[run.sha] == 1)
        if joined:
            joined.runs.append(run)
        else:
            joined = Round([run], is_later=bool(earlier))
            rounds.append(joined)
        if not any(each is joined for each in by_commit[run.sha]):
            by_commit[run.sha].append(joined)

    # Closing or labelling a pull request starts chores, and runs that are skipped whole.
    return [each for each in rounds if not each.is_later or any(may_test(run, chores) for run in each.runs)]


def may_test(run: PushRun, chores: Collection[int]) -> bool:
    return run.workflow_id not in chores and run.conclusion != "skipped"


def _is_on_commit_of(run: PushRun, earlier: Round) -> bool:
    return run.sha in earlier.commits and run.created_at - earlier.at <= RETRIED_WITHIN


def _began_with(run: PushRun, earlier: Round) -> bool:
    return run.created_at - earlier.at <= TOGETHER


def _lacking(run: PushRun, of_head: Sequence[Round], is_alone: bool) -> Round | None:
    """Where commits do not tie a push's runs together, times do: another push would start the same workflows again.

    `is_alone` if no other run reports its commit.
    """
    within = RERUN_ALONE_WITHIN if run.attempt > 1 else ALONE_WITHIN
    if not of_head or of_head[-1].is_later or run.created_at - of_head[-1].at > (within if is_alone else TOGETHER):
        return None

    last = of_head[-1]
    has_own_commit = not is_alone and run.event != TARGET_EVENT
    if has_own_commit and any(other.event != TARGET_EVENT for other in last.runs):
        return None
    if run.pull_request and last.number and run.pull_request != last.number:
        return None
    return None if any(other.trigger == run.trigger for other in last.runs) else last


def _retried_by(run: PushRun, on_commit: Sequence[Round], chores: Collection[int]) -> Round | None:
    """People also close and reopen a pull request, or mend its title, to have a red workflow run again."""
    if not may_test(run, chores):
        return None
    for earlier in reversed(on_commit):
        alike = [other for other in earlier.runs if other.trigger == run.trigger and other.conclusion != "skipped"]
        if alike:
            return None if alike[-1].conclusion in _NEEDS_NO_RETRY else earlier
    return None
