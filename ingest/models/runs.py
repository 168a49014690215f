from datetime import UTC, date, timedelta
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from django.db import models
from msgspec import Struct

from ingest.models.fields import typed_json
from ingest.models.repositories import Repository, Workflow
from ingest.parsers import stop_words
from ingest.parsers.types import JobContext, MarkerKind, OtherError, Step

if TYPE_CHECKING:
    from ingest.models.results import Failure

RED = ("failure", "cancelled", "timed_out")
QUEUE_LIMIT = timedelta(days=1)  # GitHub cancels a job that has waited so long
QUEUE_SLACK = timedelta(minutes=10)


class Progress(IntEnum):
    """How far a run or a job has got."""

    WAITING = 0  # queued, pending, or any status that GitHub adds
    IN_PROGRESS = 1
    COMPLETED = 2

    @classmethod
    def of(cls, status: str) -> "Progress":
        return {"in_progress": cls.IN_PROGRESS, "completed": cls.COMPLETED}.get(status, cls.WAITING)


class Run(models.Model):
    """A run as its newest attempt left it."""

    id = models.BigIntegerField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, db_index=False)
    number = models.BigIntegerField(default=0)
    title = models.TextField(default="")
    event = models.TextField()
    branch = models.TextField(default="")
    sha = models.TextField()
    head_repository_id = models.BigIntegerField(null=True)
    on_default = models.BooleanField()
    pull_request = models.IntegerField(null=True)
    base_branch = models.TextField(default="", db_default="")  # of that pull request, if the run names it
    tested_sha = models.TextField(default="")  # for a run that reports one commit and tests another
    actor = models.TextField(default="")
    attempt = models.IntegerField()
    status = models.TextField()
    conclusion = models.TextField(default="")
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    has_jobs = models.BooleanField(default=False)  # those of its finished, newest attempt have arrived

    class Meta:
        indexes = [
            models.Index(fields=["repository", "created_at"]),
            models.Index(fields=["workflow", "event", "created_at"]),
            models.Index(fields=["workflow", "created_at"], name="runs_of_workflow"),
            models.Index(fields=["repository", "pull_request"]),
            models.Index(fields=["repository", "branch"]),
            models.Index(fields=["sha"]),
            models.Index(fields=["tested_sha"]),
            models.Index(fields=["repository"], condition=models.Q(has_jobs=False), name="runs_without_jobs"),
        ]

    @property
    def finished(self) -> bool:
        return self.status == "completed"

    @property
    def own_title(self) -> str:
        """A run with no title of its own is given its workflow's name."""
        return "" if self.title == self.workflow.name else self.title

    @property
    def html_url(self) -> str:
        return f"{self.repository.html_url}/actions/runs/{self.id}"


class ArchiveState(models.TextChoices):
    """Of the one file that holds an attempt's logs."""

    UNTRIED = ""
    TRIED = "tried"
    EXPIRED = "expired"


class Attempt(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts", db_index=False)
    number = models.IntegerField()
    conclusion = models.TextField(default="")
    started_at = models.DateTimeField(null=True)
    finished = models.BooleanField(default=False)
    archive = models.TextField(choices=ArchiveState.choices, default=ArchiveState.UNTRIED)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_attempt")]


class LogState(models.TextChoices):
    NONE = "none", "There is no log: the job did not run, or has not finished"
    UNWANTED = "unwanted", "The log was not pulled, because of the --logs setting"
    OWED = "owed", "The log has not arrived yet"
    STORED = "stored", "The log has arrived and is about to be read"
    READ = "read", "The log was read"
    EXPIRED = "expired", "GitHub had already deleted the log"
    MISSING = "missing", "GitHub has no log for this job"
    PRUNED = "pruned", "The log was read, and later deleted by the retention setting"


class NotedMarker(NamedTuple):
    kind: MarkerKind
    text: str
    line: int


class NotedLink(NamedTuple):
    name: str
    url: str


class NotedFixture(NamedTuple):
    test_key: int  # of the test that it is charged to, as results/fixtures.py makes it
    seconds: float


class JobNotes(Struct, omit_defaults=True):
    """What else a job's log said."""

    problems: list[str] = []  # why it could not all be read
    notices: list[str] = []  # which results it left out, and why
    markers: list[NotedMarker] = []
    links: list[NotedLink] = []
    artifact_ids: list[int] = []  # those that it uploaded
    test_steps: list[str] = []  # the names of the steps that ran tests
    fixtures: list[NotedFixture] = []  # slow ones that tests share
    sessions: int = 0  # that reached their summary
    unfinished_sessions: int = 0
    commit: str = ""  # that was really tested
    base_commit: str = ""  # that a pull request was merged into
    extra_commits: dict[str, str] = {}  # of other repositories, by their name
    node: str = ""  # the machine's own name
    other_errors: list[OtherError] = []  # beside its cause


class Job(models.Model):
    id = models.BigIntegerField(primary_key=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    attempt = models.IntegerField()
    name = models.TextField()
    status = models.TextField()
    conclusion = models.TextField(default="")
    created_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    completed_at = models.DateTimeField(null=True)
    pool = models.TextField(default="")
    runner = models.TextField(default="")
    runner_group = models.TextField(default="")
    steps: list[Step] = typed_json(list[Step], empty=list)
    is_copy = models.BooleanField(default=False)
    is_live = models.BooleanField(default=False)  # unfinished, in a run that is still going, and no phantom
    wait_s = models.IntegerField(null=True)  # only if picked up
    duration_s = models.IntegerField(null=True)
    setup_s = models.IntegerField(default=0)
    annotations = models.JSONField(null=True)  # null until asked for
    time_limit_s = models.IntegerField(null=True)  # the one that it ran into, where only its workflow's file tells

    log_state = models.TextField(choices=LogState.choices, default=LogState.NONE)
    log_lines = models.IntegerField(default=0)
    environment = models.ForeignKey("Environment", models.PROTECT, null=True)
    tests_run = models.IntegerField(null=True)  # passed or failed; null while nothing that could say has been read
    tests_failed = models.IntegerField(null=True)
    notes: JobNotes = typed_json(JobNotes, empty=dict)

    class Meta:
        indexes = [
            models.Index(fields=["repository", "created_at"]),
            models.Index(fields=["created_at"]),
            models.Index(fields=["pool", "created_at"]),
            models.Index(fields=["runner", "created_at"]),
            models.Index(fields=["repository"], condition=models.Q(is_live=True), name="live_jobs"),
        ]

    @property
    def ran(self) -> bool:
        return bool(self.runner or self.steps)

    @property
    def has_started(self) -> bool:
        """Whatever its status says."""
        return bool(self.runner) or any(step.started_at for step in self.steps)

    @property
    def created_on(self) -> date:
        """The UTC day, by which roll-ups are kept."""
        return self.created_at.astimezone(UTC).date()

    @property
    def abandoned(self) -> bool:
        return self.conclusion == "cancelled" and not self.runner and not self.is_copy

    @property
    def cause(self) -> "Failure | None":
        return getattr(self, "failure", None)

    @property
    def html_url(self) -> str:
        return f"{self.repository.html_url}/actions/runs/{self.run_id}/job/{self.id}"

    @property
    def raw_key(self) -> str:
        return f"{self.repository_id}/logs/{self.id}.zst"

    @property
    def has_log(self) -> bool:
        return self.log_state in (LogState.STORED, LogState.READ)

    @property
    def step_names(self) -> dict[int, str]:
        return {step.number: step.name for step in self.steps}

    @property
    def explanations(self) -> tuple[str, ...]:
        """Its annotations. Where it has none, its times may show what GitHub would have said."""
        if self.annotations:
            return tuple(self.annotations)
        if self.time_limit_s:
            return (stop_words.at_time_limit(self.time_limit_s),)
        waited = (self.completed_at or self.created_at) - self.created_at
        if self.abandoned and abs(waited - QUEUE_LIMIT) < QUEUE_SLACK:
            return (stop_words.QUEUE_EXPIRED,)
        return ()

    def context(self) -> JobContext:
        return JobContext(self.conclusion, self.repository.full_name, tuple(self.steps), self.explanations)
