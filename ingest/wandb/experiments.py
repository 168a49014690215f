"""Which runs are seeds of one experiment, and which way its figures should go."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ingest.models import TrainingRun
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Metric
from ingest.parsers.units import normalise

MAX_NAMED_SETTINGS = 4
PROJECT_PARAMETER = "wandb"  # of a series

# A reward's spread, or a rejected answer's reward, is not better for being higher.
_NO_DIRECTION = Pattern(r"(?i)(?:^|[./_])(?:std|stddev|var|variance|rejected|chosen|hist|dist|coef)(?:$|[./_])")


class Experiment(NamedTuple):
    name: str
    variant: dict[str, str]  # the settings that tell it from others of that name
    runs: list[TrainingRun]  # one for each seed

    @property
    def title(self) -> str:
        named = [f"{key.rpartition('.')[2]}={value}" for key, value in self.variant.items()]
        return ", ".join([self.name, *named[:MAX_NAMED_SETTINGS]])

    @property
    def results(self) -> list[TrainingRun]:
        return [run for run in self.runs if run.is_result]

    @property
    def is_going(self) -> bool:
        return any(run.is_going for run in self.runs)


def differing(settings: Sequence[Mapping[str, str]]) -> list[str]:
    """A key that some lack is no difference: a trainer adds to its config as it goes, and new code adds keys."""
    values = defaultdict(set)
    for each in settings:
        for key, value in each.items():
            values[key].add(value)
    return sorted(key for key, seen in values.items() if len(seen) > 1)


def experiments_of(runs: Iterable[TrainingRun]) -> list[Experiment]:
    by_name = defaultdict(list)
    for run in runs:
        by_name[run.experiment].append(run)

    experiments = []
    for name, own in sorted(by_name.items()):
        keys = differing([run.settings for run in own])
        by_variant = defaultdict(list)
        for run in own:
            by_variant[tuple((key, run.settings[key]) for key in keys if key in run.settings)].append(run)
        for variant in sorted(by_variant):
            experiments.append(Experiment(name, dict(variant), one_a_seed(by_variant[variant])))
    return experiments


def one_a_seed(runs: Iterable[TrainingRun]) -> list[TrainingRun]:
    """A seed that ran twice is one sample: its newest result, or else its newest try."""
    by_seed = {}
    for run in sorted(runs, key=lambda run: (run.is_result, run.created_at, run.name)):
        by_seed[run.seed or run.name] = run
    return sorted(by_seed.values(), key=lambda run: (len(run.seed), run.seed, run.name))


def metric_of(experiment: Experiment, path: str, key: str, value: float) -> Metric:
    unit = "s" if key.endswith("runtime") else ""
    metric = Metric(experiment.title, key, value, unit, parameters={PROJECT_PARAMETER: path})
    normalise(metric)
    if _NO_DIRECTION.search(key):
        metric.better = None
    return metric
