"""The facts that lead to work. ingest/pipeline.py and dashboards/pipeline.py say which work."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from ingest.models import Correction, Job, Repository, Run
from ingest.parsers.types import Link
from ingest.work.keys import Asker
from ingest.work.types import Priority
from ingest.work.wiring import Event


class Look(NamedTuple):
    """A run that is going, and is due to be asked about."""

    run_id: int
    at_run_itself: bool  # besides its jobs


@dataclass(frozen=True)
class Polled(Event):
    """There may be nothing new, but GitHub has just been asked."""

    repository: Repository  # as it was before this poll
    looks: Sequence[Look] = ()


@dataclass(frozen=True)
class ScanBegan(Event):
    """An hour has passed, or `sync` was run."""

    repository: Repository


@dataclass(frozen=True)
class PermissionGranted(Event):
    """The token may now see what it was refused."""

    repository: Repository
    feature: str


@dataclass(frozen=True)
class AnnotationsWanted(Event):
    """A red job was read without them, and they could change its cause."""

    job: Job


@dataclass(frozen=True)
class TextsRedacted(Event):
    """Secrets were masked in its stored errors and names, of which analyses keep copies."""

    repository_id: int


@dataclass(frozen=True)
class HistoryChanged(Event):
    """The runs that are stored now begin at another time: a scan has reached the end, or old ones were pruned."""

    repository_id: int


@dataclass(frozen=True)
class WorkflowChanged(Event):
    """It was renamed, disabled or enabled."""

    repository_id: int
    workflow_id: int


@dataclass(frozen=True)
class RunStored(Event):
    """A run is new, or has moved on."""

    run: Run
    is_new_stage: bool = True  # it is new, has ended, or is being run again
    is_first_seen: bool = False


@dataclass(frozen=True)
class JobsStored(Event):
    run: Run
    days: Set[date]  # on which the jobs that changed were created


@dataclass(frozen=True)
class PoolsChanged(Event):
    """Stored jobs have moved to other pools, since their labels proved to be random, or not to be."""

    repository_id: int
    days: Set[date]  # on which they were created


@dataclass(frozen=True)
class LegsChanged(Event):
    """Some of a workflow's stored jobs have proved to be shards, or not to be."""

    repository_id: int
    workflow_id: int
    runs: Mapping[int, datetime]  # when each was created, by its id
    days: Set[date]  # on which their jobs were created


@dataclass(frozen=True)
class JobFinished(Event):
    job: Job


@dataclass(frozen=True)
class JobProvedCopy(Event):
    """What looked like a job of its own was carried over from an earlier attempt."""

    job: Job


@dataclass(frozen=True)
class RunFinished(Event):
    """It has ended, and all its jobs are stored."""

    run: Run


@dataclass(frozen=True)
class FilesListed(Event):
    """A finished run may have artifacts, or files in a bucket, that were not known or not wanted before."""

    run: Run


@dataclass(frozen=True)
class JobBytesStored(Event):
    """Its log, annotations or linked files have arrived, or are known not to exist."""

    job: Job
    priority: Priority  # of the work that fetched them


@dataclass(frozen=True)
class PassesAwaited(Event):
    """A failed job was not read yet, since the passes to compare it with are still on their way."""

    job: Job
    priority: Priority


@dataclass(frozen=True)
class PassingLogsWanted(Event):
    jobs: Sequence[Job]
    priority: Priority  # of the failed job that waits for them


@dataclass(frozen=True)
class PassesChosen(Event):
    job: Job  # the failed one
    priority: Priority


@dataclass(frozen=True)
class RunFilesStored(Event):
    """Files from an artifact or a bucket have arrived. Which job wrote them is not known yet."""

    repository_id: int
    run_id: int
    priority: Priority  # of the work that fetched them


@dataclass(frozen=True)
class FilesAttributed(Event):
    repository_id: int
    job_ids: Set[int]  # that gained or lost a file
    loose_file_ids: Set[int]  # that have no job, or have results from when they had none
    priority: Priority


@dataclass(frozen=True)
class JobRead(Event):
    job: Job  # as it was before this reading
    priority: Priority
    has_cause: bool  # now, or before this reading
    run_has_files: bool
    links: list[Link]

    @property
    def run(self) -> Run:
        return self.job.run


@dataclass(frozen=True)
class LooseFileRead(Event):
    """An upload, or a run's file whose job cannot be told."""

    repository_id: int
    run: Run | None
    pull_request: int | None


@dataclass(frozen=True)
class SessionsChanged(Event):
    """Test results were added or removed, or are to be weighed differently."""

    repository_id: int
    variant_ids: Set[int]
    since: datetime | None = None  # no earlier session is affected


@dataclass(frozen=True)
class TestsMerged(Event):
    """Each of these now has a `merged_into`."""

    repository_id: int
    test_ids: Set[int]


@dataclass(frozen=True)
class SeriesChanged(Event):
    repository_id: int
    series_ids: Set[int]


@dataclass(frozen=True)
class TrainingLaunched(Event):
    """A job's log speaks of Weights & Biases."""

    job: Job


@dataclass(frozen=True)
class TrainingWanted(Event):
    """Some runs of a W&B project have a place, and are due to be read."""

    repository_id: int
    path: str


@dataclass(frozen=True)
class TrainingChanged(Event):
    """Training runs came, moved on or changed their place, or have been looked for again."""

    repository_id: int
    pull_requests: Set[int]
    baseline_since: datetime | None = None  # the default branch's changed too, at no earlier commit


@dataclass(frozen=True)
class QuestionAnswered(Event):
    repository_id: int
    asker: Asker


@dataclass(frozen=True)
class CodeownersFetched(Event):
    """Or it proved that there is none, or that the token may not read it."""

    repository_id: int


@dataclass(frozen=True)
class CorrectionChanged(Event):
    """It was made, or undone."""

    correction: Correction


@dataclass(frozen=True)
class SettingsChanged(Event):
    sections: Set[str]  # by their names in ciwatch.toml


@dataclass(frozen=True)
class Started(Event):
    """A worker or a command has, perhaps with other variables than the last."""


@dataclass(frozen=True)
class ReadersChanged(Event):
    """This release reads logs and files differently from the one that read those that are stored."""
