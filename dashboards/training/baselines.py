"""The default branch's runs that a pull request's experiment is compared with."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from dashboards.training.movement import MIN_BASELINE_SEEDS
from ingest.github import lookups
from ingest.models import PullRequest, Run, TrainingRun
from ingest.models.training import TrainingState
from ingest.wandb import evidence
from ingest.wandb.experiments import Experiment, differing, experiments_of
from ingest.wandb.placing import FoundBy, is_same_commit
from ingest.work.keys import Asker

RUNS_LOOKED_AT = 100  # the newest
MAX_PLACES = 5  # that may lend seeds
MAX_SEEDS = 30
MAX_RIVALS = 4
NAMED_LASTS = timedelta(days=30)  # after which a job is taken to have stopped training the default branch

Seeds = list[TrainingRun]  # newest first, and one for each seed


class Baseline(NamedTuple):
    runs: Seeds
    rivals: Sequence[Seeds] = ()  # that may be the right one instead
    is_ancestor: bool | None = None  # of the commit that was trained; None if that is not known


def baseline_for(repository_id: int, experiment: Experiment, at: datetime) -> Baseline:
    """A commit from after `at` may hold the pull request itself."""
    candidates = _candidates(experiment, at)
    if not (candidates and experiment.results) or _trained_a_merge(experiment.results[0]):
        return Baseline(_whole(candidates[0]) if candidates else [])

    own = experiment.results[0]
    try:
        place = _newest_ancestor(repository_id, own, candidates)
    except _NotKnown as unknown:
        rivals = candidates[1:] if unknown.is_awaited else _since_it_began(repository_id, own, candidates)[1:]
        kept = [*rivals[:-1][: MAX_RIVALS - 1], *rivals[-1:]]
        return Baseline(_whole(candidates[0]), [_whole(rival) for rival in kept])

    if place == len(candidates):
        return Baseline(_whole(candidates[-1]), is_ancestor=False)
    # It forked somewhere between these two, and so may have what the default branch did there.
    rivals = [_whole(candidates[place - 1])] if place else []
    return Baseline(_whole(candidates[place]), rivals, is_ancestor=True)


def _candidates(experiment: Experiment, at: datetime) -> list[Seeds]:
    """One for each trained commit, newest first."""
    earlier = TrainingRun.objects.filter(
        project_id=experiment.runs[0].project_id,
        experiment=experiment.name,
        on_default=True,
        commit_at__lte=at,
        state=TrainingState.FINISHED,
    )
    newest_first = earlier.order_by("-commit_at", "-at", "sha", "name").defer("summary", "curves")
    found = _trained(experiment, newest_first[:RUNS_LOOKED_AT])

    # Anyone's laptop may train uncommitted changes at a commit of the default branch.
    named = _trained(experiment, newest_first.exclude(found_by=FoundBy.COMMIT)[:RUNS_LOOKED_AT])
    if named and not (found and _committed_at(found[0]) - _committed_at(named[0]) > NAMED_LASTS):
        return named
    return found


def _committed_at(seeds: Seeds) -> datetime:
    return seeds[0].commit_at or seeds[0].created_at


def _trained(experiment: Experiment, runs: Iterable[TrainingRun]) -> list[Seeds]:
    places = [list(own) for _, own in groupby(runs, key=lambda run: (run.at, run.sha))]
    lenders = _lenders(experiment, [each for own in places for each in experiments_of(own)])
    by_commit: dict[object, Seeds] = {}
    for place, lender in enumerate(lenders):
        first = lender.runs[0]
        by_commit.setdefault(first.sha or first.at, _seeds(lenders[place : place + MAX_PLACES]))
    return list(by_commit.values())


def _whole(seeds: Seeds) -> Seeds:
    whole = TrainingRun.objects.in_bulk([run.pk for run in seeds])
    return [whole[run.pk] for run in seeds if run.pk in whole]


def _trained_a_merge(run: TrainingRun) -> bool:
    """Which holds all that the default branch had by then."""
    if run.commit:
        return not is_same_commit(run.commit, run.sha)
    return Run.objects.filter(pk=run.ci_run_id or 0, event="pull_request").exists()


class _NotKnown(Exception):
    def __init__(self, is_awaited: bool) -> None:
        self.is_awaited = is_awaited


def _newest_ancestor(repository_id: int, own: TrainingRun, candidates: Sequence[Seeds]) -> int:
    """Its place, or their number if there is none. Each look is a request, and most end at the first."""
    sha = max(own.sha, own.commit, key=len)  # a tag abbreviates it

    def is_ancestor(seeds: Seeds) -> bool:
        if not (sha and seeds[0].sha):
            raise _NotKnown(is_awaited=False)
        found = lookups.descent(repository_id, seeds[0].sha, sha, Asker(pull_request=own.pull_request))
        if found is None or found.behind_by is None:
            raise _NotKnown(is_awaited=found is None)
        return found.behind_by == 0

    return 0 if is_ancestor(candidates[0]) else bisect_left(candidates, True, lo=1, key=is_ancestor)


def _since_it_began(repository_id: int, own: TrainingRun, candidates: Sequence[Seeds]) -> Sequence[Seeds]:
    """Back to the one that was the newest when the pull request or its commit was first seen."""
    pulls = PullRequest.objects.filter(repository_id=repository_id, number=own.pull_request or 0)
    times = [own.at or own.created_at, *pulls.values_list("created_at", flat=True)]
    if own.sha and (known := evidence.known_commit(repository_id, own.sha)):
        times.append(known.first_seen_at)
    later = sum(_committed_at(seeds) > min(times) for seeds in candidates)
    return candidates[: later + 1]


def _lenders(experiment: Experiment, newest_first: Sequence[Experiment]) -> list[Experiment]:
    # In a sweep, only the same point of it will do, on either side.
    own = experiment.runs[0].settings
    fitting = [each for each in newest_first if not {*experiment.variant, *each.variant} & _differences(own, each)]
    if not fitting:
        return []

    alike = [each for each in fitting if not _differences(own, each)]
    first = (alike or fitting)[0]
    return [each for each in fitting if not _differences(first.runs[0].settings, each)]


def _seeds(lenders: Sequence[Experiment]) -> Seeds:
    # The same seed on a later commit is nearly the same run, and would pass for a steadiness that is not there.
    by_seed: dict[str, TrainingRun] = {}
    for lender in lenders:
        for run in lender.runs:
            by_seed.setdefault(run.seed or run.name, run)
        if len(by_seed) >= MIN_BASELINE_SEEDS:
            break
    return list(by_seed.values())[:MAX_SEEDS]


def _differences(settings: dict[str, str], other: Experiment) -> set[str]:
    return set(differing([settings, other.runs[0].settings]))
