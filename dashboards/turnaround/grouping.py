"""Which runs one push started. GitHub does not say, nor what else started a run on the same commit."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dashboards.turnaround.terms import TARGET_EVENT, PushRun

TOGETHER = timedelta(minutes=5)  # a push's runs, and those of the labels that a bot adds to it
AT_ONCE = timedelta(minutes=1)  # for runs that report different commits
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
    for run in runs:
        earlier = [each for each in by_commit[run.sha] if _is_on_commit_of(run, each)]
        joined = _begun_with(run, earlier, rounds) or _retried_by(run, earlier, chores)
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


def _begun_with(run: PushRun, on_commit: Sequence[Round], of_head: Sequence[Round]) -> Round | None:
    if on_commit:
        return on_commit[-1] if run.created_at - on_commit[-1].at <= TOGETHER else None
    if not of_head or run.created_at - of_head[-1].at > AT_ONCE:
        return None

    # Another push would start the same workflows again.
    last = of_head[-1]
    is_repeated = any(other.trigger == run.trigger for other in last.runs)
    is_of_other_pull_request = bool(run.pull_request and last.number and run.pull_request != last.number)
    return None if is_repeated or is_of_other_pull_request or last.is_later else last


def _retried_by(run: PushRun, on_commit: Sequence[Round], chores: Collection[int]) -> Round | None:
    """People also close and reopen a pull request, or mend its title, to have a red workflow run again."""
    if not may_test(run, chores):
        return None
    for earlier in reversed(on_commit):
        alike = [other for other in earlier.runs if other.trigger == run.trigger and other.conclusion != "skipped"]
        if alike:
            return None if alike[-1].conclusion in _NEEDS_NO_RETRY else earlier
    return None
