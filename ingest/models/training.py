"""Training runs in Weights & Biases, and the jobs that started them."""

from datetime import datetime
from enum import StrEnum

from django.db import models
from msgspec import Struct

from ingest.models.fields import typed_json
from ingest.models.repositories import Repository
from ingest.models.runs import Job
from ingest.parsers.types import WandbMentions


class Launch(models.Model):
    """A job whose log speaks of W&B. It is kept whatever the settings allow, since they may change."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField()
    mentions: WandbMentions = typed_json(WandbMentions)

    class Meta:
        indexes = [models.Index(fields=["repository", "ended_at"])]


class UnfinishedListing(Struct):
    """Where a listing goes on. It is empty between two."""

    start: datetime | None = None  # of the runs that it asks for
    began_at: datetime | None = None
    cursor: str | None = None
    pages: int = 0


class WandbProject(models.Model):
    """A project, as far as it has been followed for one repository."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the next two
    repository = models.ForeignKey(Repository, models.CASCADE)
    path = models.TextField()  # ENTITY/PROJECT, in lower case
    # Every run created between these two times is known.
    listed_from = models.DateTimeField(null=True)
    listed_until = models.DateTimeField(null=True)
    listing: UnfinishedListing = typed_json(UnfinishedListing, empty=dict)
    next_listing_at = models.DateTimeField(null=True)
    blocked_until = models.DateTimeField(null=True)  # by the rate limit
    fingerprint = models.BigIntegerField(null=True)  # of the settings by which its runs were read
    error = models.TextField(default="")


class TrainingState(StrEnum):
    UNREAD = "unread"  # it is listed or linked, and its details are still to come
    PENDING = "pending"
    RUNNING = "running"
    FINISHED = "finished"  # the only one with results
    CRASHED = "crashed"
    FAILED = "failed"
    KILLED = "killed"
    PREEMPTED = "preempted"
    SILENT = "silent"  # W&B says that it is running, but its heartbeat has stopped
    OVERDUE = "overdue"  # it was still going when ciwatch stopped asking
    MISSING = "missing"
    UNREADABLE = "unreadable"


GOING = (TrainingState.UNREAD, TrainingState.PENDING, TrainingState.RUNNING)


class Curve(Struct):
    """Its finite values, by step."""

    steps: list[float]
    values: list[float]
    ends_in_nan: bool = False  # or in infinity
    overflowed: bool = False  # it is infinity
    has_late_nan: bool = False  # near its end, though that may be only a gap
    last_step: float | None = None  # that was sampled; `steps` are means of neighbours


class TrainingRun(models.Model):
    """Every run of the project has a row. Only those with a place are read in full."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the next two
    project = models.ForeignKey(WandbProject, models.CASCADE, related_name="runs", db_index=False)
    name = models.TextField()  # the id in its address
    title = models.TextField(default="")
    reported_state = models.TextField(default="")  # empty if only a link tells of it
    tags: list[str] = typed_json(list[str], empty=list)
    commit = models.TextField(default="")  # that the client found checked out
    short_sha = models.TextField(default="")  # of that, or else of the commit in its tags
    created_at = models.DateTimeField()
    heartbeat_at = models.DateTimeField(null=True)

    # Its place: see wandb/placing.py. Runs that share one are measured together.
    at = models.DateTimeField(null=True)  # null if it has none
    commit_at = models.DateTimeField(null=True)  # when the default branch was first seen at its commit
    on_default = models.BooleanField(default=False)
    pull_request = models.IntegerField(null=True)
    sha = models.TextField(default="")
    ci_run_id = models.BigIntegerField(null=True)  # it outlives that run
    found_by = models.TextField(default="")
    ran_other_code = models.BooleanField(default=False)

    state = models.TextField(default=TrainingState.UNREAD)
    next_fetch_at = models.DateTimeField(null=True)
    tries = models.IntegerField(default=0)  # that gave nothing, in a row
    problem = models.TextField(default="")
    experiment = models.TextField(default="")
    seed = models.TextField(default="")
    settings: dict[str, str] = typed_json(dict[str, str], empty=dict)
    summary: dict[str, float | None] = typed_json(dict[str, float | None], empty=dict)  # None for NaN or infinity
    curves: dict[str, Curve] = typed_json(dict[str, Curve], empty=dict)

    class Meta:
        indexes = [
            models.Index(fields=["project", "created_at"]),
            models.Index(fields=["project", "short_sha"]),
            models.Index(fields=["project", "at"]),
            models.Index(fields=["project", "pull_request"]),
            models.Index(fields=["project", "next_fetch_at"]),
            models.Index(
                fields=["project", "experiment", "commit_at"], condition=models.Q(on_default=True), name="baselines"
            ),
        ]

    @property
    def is_going(self) -> bool:
        return self.state in GOING

    @property
    def is_result(self) -> bool:
        return self.state == TrainingState.FINISHED and not self.ran_other_code
