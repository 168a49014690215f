"""Which runs one push started. GitHub does not say, nor what else started a run on the same commit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from dashboards.turnaround.terms import TARGET_EVENT, PushRun

TOGETHER = timedelta(minutes=10)  # a push's runs, and those of the labels that it is given at once
AT_ONCE = timedelta(seconds=15)  # for a run that may report the commit of its base
# For runs of which each reports a commit of its own, as in an export that keeps no commits.
ALONE_WITHIN = timedelta(minutes=30)
RERUN_ALONE_WITHIN = timedelta(days=1)  # it may be dated by its last attempt
RETRIED_WITHIN = timedelta(days=7)

_NEEDS_NO_RETRY = ("success", "skipped", "neutral")


@dataclass
class Round:
    """The runs that began together, and those that were started later to try one of them again."""

    runs: list[PushRun]  # oldest first
    is_later: bool = False  # its commit was tested before, so no push started it
    later: list["Round"] = field(default_factory=list)  # of a push: the rounds that followed on its commit

    @property
    def every_run(self) -> list[PushRun]:
        return [run for each in (self, *self.later) for run in each.runs]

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
        return next((run.pull_request for run in self.every_run if run.pull_request), None)


def rounds_of(runs: Iterable[PushRun], chores: Collection[int]) -> list[Round]:
    """`chores` are the ids of the workflows that test nothing."""
    by_head = defaultdict(list)
    for run in sorted(_of_pull_requests(list(runs)), key=lambda run: (run.created_at, run.id)):
        by_head[run.head_repository_id, run.branch].append(run)  # a fork's run names no pull request

    rounds = []
    for of_head in by_head.values():
        rounds += _rounds_of_head(of_head, chores)
    return rounds


def _of_pull_requests(runs: Sequence[PushRun]) -> list[PushRun]:
    """A `push` run names no pull request before that is opened, or once it is closed. Its commit ties it to one."""
    proposed = {run.head for run in runs if run.event != "push" or run.pull_request}
    return [run for run in runs if run.head in proposed]


def _rounds_of_head(runs: Sequence[PushRun], chores: Collection[int]) -> list[Round]:
    rounds: list[Round] = []
    by_commit: dict[str, list[Round]] = defaultdict(list)
    sharing = Counter(run.sha for run in runs)
    for run in runs:
        earlier = [each for each in by_commit[run.sha] if _is_on_commit_of(run, each)]
        if earlier:
            joined = earlier[-1] if _began_with(run, earlier[-1]) else _retried_by(run, earlier, chores)
        else:
            joined = rounds[-1] if rounds and _is_lacked_by(run, rounds[-1], sharing) else None
        if joined:
            joined.runs.append(run)
        else:
            joined = Round([run], is_later=bool(earlier))
            rounds.append(joined)
            if earlier:
                earlier[0].later.append(joined)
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


def _is_lacked_by(run: PushRun, last: Round, sharing: Mapping[str, int]) -> bool:
    """Where commits do not tie a push's runs together, times do: another push would start the same workflows again.

    `sharing` is how many runs report each commit.
    """
    if last.is_later or any(other.trigger == run.trigger for other in last.runs):
        return False
    if run.pull_request and last.number and run.pull_request != last.number:
        return False

    gap = run.created_at - last.at
    if run.event == TARGET_EVENT or all(other.event == TARGET_EVENT for other in last.runs):
        return gap <= AT_ONCE
    are_alone = all(sharing[each.sha] == 1 for each in (run, *last.runs))
    return are_alone and gap <= (RERUN_ALONE_WITHIN if run.attempt > 1 else ALONE_WITHIN)


def _retried_by(run: PushRun, on_commit: Sequence[Round], chores: Collection[int]) -> Round | None:
    """People also close and reopen a pull request, or mend its title, to have a red workflow run again."""
    if not may_test(run, chores):
        return None
    for earlier in reversed(on_commit):
        alike = [other for other in earlier.runs if other.trigger == run.trigger and other.conclusion != "skipped"]
        if alike:
            return None if alike[-1].conclusion in _NEEDS_NO_RETRY else earlier
    return None
