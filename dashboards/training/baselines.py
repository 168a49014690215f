"""The default branch's runs that a pull request's experiment is compared with."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from dashboards.training.movement import MIN_BASELINE_SEEDS
from ingest.models import TrainingRun
from ingest.models.training import TrainingState
from ingest.wandb.experiments import Experiment, differing, experiments_of

RUNS_LOOKED_AT = 100  # the newest
MAX_PLACES = 5  # that may lend seeds
MAX_SEEDS = 30


def baseline_for(experiment: Experiment, at: datetime) -> list[TrainingRun]:
    """Newest first, and one for each seed. A commit from after `at` may hold the pull request itself."""
    earlier = TrainingRun.objects.filter(
        project_id=experiment.runs[0].project_id,
        experiment=experiment.name,
        on_default=True,
        commit_at__lte=at,
        state=TrainingState.FINISHED,
    )
    newest = earlier.order_by("-commit_at", "-at", "sha", "name").defer("summary", "curves")[:RUNS_LOOKED_AT]
    places = [list(runs) for _, runs in groupby(newest, key=lambda run: (run.at, run.sha))]
    chosen = _chosen(experiment, [each for runs in places for each in experiments_of(runs)])

    whole = TrainingRun.objects.defer("summary").in_bulk([run.pk for run in chosen])
    return [whole[run.pk] for run in chosen if run.pk in whole]


def _chosen(experiment: Experiment, newest_first: Sequence[Experiment]) -> list[TrainingRun]:
    # In a sweep, only the same point of it will do, on either side.
    own = experiment.runs[0].settings
    fitting = [each for each in newest_first if not {*experiment.variant, *each.variant} & _differences(own, each)]
    if not fitting:
        return []

    alike = [each for each in fitting if not _differences(own, each)]
    first = (alike or fitting)[0]
    lenders = [each for each in fitting if not _differences(first.runs[0].settings, each)]

    # The same seed on a later commit is nearly the same run, and would pass for a steadiness that is not there.
    by_seed: dict[str, TrainingRun] = {}
    for lender in lenders[:MAX_PLACES]:
        for run in lender.runs:
            by_seed.setdefault(run.seed or run.name, run)
        if len(by_seed) >= MIN_BASELINE_SEEDS:
            break
    return list(by_seed.values())[:MAX_SEEDS]


def _differences(settings: dict[str, str], other: Experiment) -> set[str]:
    return set(differing([settings, other.runs[0].settings]))
