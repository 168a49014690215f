from enum import StrEnum

from django.db import models
from msgspec import Struct, convert

from dashboards.kit.rollups import DailyRollUp
from ingest.models import Job, Repository, Workflow
from ingest.models.fields import typed_json


class WasteKind(StrEnum):
    """Why runner time bought nothing."""

    HANG = "hang"
    INFRASTRUCTURE = "infrastructure"
    RERUN = "rerun"
    SUPERSEDED = "superseded"
    SETUP = "setup"


class Gap(StrEnum):
    """Why it is not known what a job wasted."""

    UNREAD = "unread"  # it failed, and its log may yet be read
    LOST_LOG = "lost-log"  # it failed, and GitHub has no log
    UNREAD_RERUN = "unread-rerun"  # either, but it passed on a re-run
    UNTOLD_STOP = "untold-stop"  # it was cancelled, and no annotation says why
    NO_STEPS = "no-steps"
    UNRECORDED = "unrecorded"  # its day was added up by a release that kept no gaps


class JobCounts(Struct, array_like=True, gc=False):
    """What one machine made of one kind of job. It is stored as an array, so the order of the fields must stay."""

    jobs: int = 0
    failures: int = 0  # that were not seen elsewhere
    faults: int = 0  # of the machine
    passes: int = 0
    passed_seconds: int = 0


class MachineTimeline(Struct):
    """Each span is a start and an end, in seconds since the epoch."""

    busy: list[tuple[int, int]]
    unavailable: list[tuple[int, int]]


class RepositoryDay(DailyRollUp):
    jobs = models.IntegerField()  # all that are stored, copies too
    copies = models.IntegerField()
    machines = models.BinaryField(null=True)  # packed by machine_days.py, when it is first needed

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "day"], name="one_repository_day")]


class PoolDay(DailyRollUp):
    pool = models.TextField()
    jobs = models.IntegerField(default=0)  # picked up
    waits = models.BinaryField(default=b"")  # packed by percentiles.py
    wait_s = models.BigIntegerField(default=0)
    worst_s = models.IntegerField(default=0)
    busy_s = models.BigIntegerField(default=0)
    abandoned = models.IntegerField(default=0)
    abandoned_waits = models.BinaryField(default=b"")
    half_hours = models.BinaryField(default=b"")  # packed by half_hours.py
    peak = models.IntegerField(default=0)  # the most that ran at once
    gpus_seen = models.IntegerField(default=0)  # accelerators of any make, as the vendor's tool listed them in a log
    gpus_listed = models.IntegerField(default=0)  # the same, but a runner group's name does not count as one
    gpu_named = models.IntegerField(default=0)  # jobs whose name or workflow names an accelerator
    lone_runners = models.IntegerField(default=0)  # self-hosted, on no node, and with one job that day
    lone_runner = models.TextField(default="")  # one of them

    class Meta:
        indexes = [models.Index(fields=["repository", "day"]), models.Index(fields=["pool", "day"])]


class UsageDay(DailyRollUp):
    pool = models.TextField()
    workflow = models.ForeignKey(Workflow, models.CASCADE, db_index=False)
    event = models.TextField()
    jobs = models.IntegerField(default=0)
    wait_s = models.BigIntegerField(default=0)
    busy_s = models.BigIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["repository", "day"]), models.Index(fields=["pool", "day"])]


class WasteDay(DailyRollUp):
    pool = models.TextField()
    kind = models.TextField()  # a WasteKind
    workflow = models.ForeignKey(Workflow, models.CASCADE, db_index=False)
    job = models.TextField()
    step = models.TextField()
    jobs = models.IntegerField(default=0)
    seconds = models.BigIntegerField(default=0)
    job_ids = models.BinaryField(default=b"")  # packed by job_ids.py

    class Meta:
        indexes = [models.Index(fields=["repository", "day"])]


class GapDay(DailyRollUp):
    pool = models.TextField()
    gap = models.TextField()  # a Gap
    jobs = models.IntegerField(default=0)
    seconds = models.BigIntegerField(default=0)  # all that those jobs ran
    job_ids = models.BinaryField(default=b"")  # packed by job_ids.py

    class Meta:
        indexes = [models.Index(fields=["repository", "day"])]


class MachineDay(DailyRollUp):
    runner = models.TextField()  # its name, or the node's
    jobs = models.IntegerField(default=0)
    failures = models.IntegerField(default=0)
    busy_s = models.BigIntegerField(default=0)
    by_job: dict[str, JobCounts] = typed_json(dict[str, JobCounts], empty=dict)  # by the content id of the job's kind
    causes = models.JSONField(default=dict)  # failures, by category

    class Meta:
        abstract = True


class RunnerDay(MachineDay):
    node = models.TextField(default="")  # if it is on one, that is judged in its place

    class Meta:
        indexes = [models.Index(fields=["repository", "day"]), models.Index(fields=["runner", "day"])]


class NodeDay(MachineDay):
    class Meta:
        indexes = [models.Index(fields=["repository", "day"]), models.Index(fields=["runner", "day"])]


class NodeJob(models.Model):
    """The node that a job ran on. A pattern cannot be looked up in an index, and this can."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="on_node")
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    node = models.TextField()
    at = models.DateTimeField()  # when the job was created

    class Meta:
        indexes = [models.Index(fields=["repository", "at"]), models.Index(fields=["node", "at"])]


class Runner(models.Model):
    """A long-lived runner, or a node. No job has a node for its runner, unless one runner bears its name."""

    name = models.TextField(primary_key=True)
    is_node = models.BooleanField(default=False)
    node = models.TextField(default="")  # of a runner that is on one, which is judged in its place
    repository_ids = models.JSONField(default=list)
    speed = models.FloatField(null=True)  # its time for a job, as a multiple of its peers'
    failure_rate_of_peers = models.FloatField(null=True)
    causes = models.JSONField(default=dict)  # failures, by category
    gpu_model = models.TextField(default="")
    driver = models.TextField(default="")
    suspect = models.BooleanField(default=False)
    # Its failures on these days are no evidence about tests, even once it is cleared.
    suspect_from = models.DateField(null=True)
    suspect_until = models.DateField(null=True)
    evidence = models.TextField(default="")
    left_at = models.DateTimeField(null=True)  # the end of its last job, if it was accused and has since left


class Fleet(models.Model):
    """Machines that share pools, and so queue as one; or a pool of one-job runners."""

    id = models.BigIntegerField(primary_key=True)  # a content id of its first runner's name, or of its pool's
    repository_ids = models.JSONField()
    pools = models.JSONField()
    summary = models.JSONField()  # a shapes.FleetRow
    timeline = models.JSONField()  # a MachineTimeline of the last week, by the machine's name
    is_shared = models.BooleanField(default=True)  # a job in one of its pools can keep those of another waiting
    capacity = models.JSONField(null=True)  # a capacity.Capacity
    source = models.BigIntegerField(default=0)  # a digest of what it was worked out from

    @property
    def machine_timelines(self) -> dict[str, MachineTimeline]:
        return convert(self.timeline, dict[str, MachineTimeline])
