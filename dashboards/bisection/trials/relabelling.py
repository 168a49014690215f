"""A benchmark's earlier runs are called good or bad anew, once today's levels are known."""

from collections.abc import Sequence

from dashboards.bisection.models import Bisection, Trial
from dashboards.bisection.search.noise import Levels
from dashboards.bisection.trials.judging import of_value


def relabel(bisection: Bisection, trials: Sequence[Trial], levels: Levels) -> None:
    for trial in trials:
        if trial.value is not None:
            judgement = of_value(bisection.target, levels, trial.value)
            if (trial.verdict, trial.why) != (judgement.verdict, judgement.why):
                trial.note(verdict=judgement.verdict, why=judgement.why)
