"""Which of the runs at one commit of a pull request count."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from ingest.models import Launch, TrainingRun
from ingest.wandb.contents import UNNAMED
from ingest.wandb.experiments import differing


@dataclass
class Trained:
    """One commit."""

    runs: list[TrainingRun] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)  # that printed tags, and so promise runs
    left_out: list[TrainingRun] = field(default_factory=list)

    @property
    def at(self) -> datetime:
        return max([*(run.at for run in self.runs if run.at), *(each.job.run.created_at for each in self.launches)])

    @property
    def active_at(self) -> datetime:
        signs = [run.heartbeat_at or run.created_at for run in self.runs]
        return max([*signs, *(launch.ended_at for launch in self.launches)])

    def prefer_named(self) -> None:
        """Where a job trains this commit, a run that only shares the commit may be of anyone's uncommitted changes."""
        tag_sets = [set(tags) for launch in self.launches for tags in launch.mentions.tag_sets]
        named = [run for run in self.runs if run.ci_run_id or any(tags.issubset(run.tags) for tags in tag_sets)]
        if named or self.launches:
            self.left_out = [run for run in self.runs if run not in named]
            self.runs = named

    def current(self) -> list[TrainingRun]:
        """A run that died without a config cannot be matched with its retry, so any later request replaces it."""
        at = self.at
        return [run for run in self.runs if run.at == at or run.is_result or run.experiment not in ("", UNNAMED)]

    def later_tries(self, counted: Sequence[TrainingRun]) -> list[TrainingRun]:
        """A seed's newest try, where it has no result and an older one has."""
        current = self.current()
        others = [run for run in current if run not in counted and not run.is_result]
        newest = [run for run in others if not any(_follows(each, run) for each in current)]
        return sorted(newest, key=lambda run: (run.experiment, run.seed, run.name))


def _follows(later: TrainingRun, run: TrainingRun) -> bool:
    is_its_seed = (later.project_id, later.experiment, later.seed) == (run.project_id, run.experiment, run.seed)
    is_later = (later.created_at, later.name) > (run.created_at, run.name)
    return is_its_seed and is_later and not differing([later.settings, run.settings])
