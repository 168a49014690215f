from enum import StrEnum

from django.db import models
from msgspec import Struct, convert

from dashboards.kit.rollups import DailyRollUp
from ingest.models import Workflow
from ingest.models.fields import typed_json


class WasteKind(StrEnum):
    """Why runner time bought nothing."""

    HANG = "hang"
    INFRASTRUCTURE = "infrastructure"
    RERUN = "rerun"
    SUPERSEDED = "superseded"
    SETUP = "setup"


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
    gpu_named = models.IntegerField(default=0)  # jobs whose name or workflow names an accelerator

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

    class Meta:
        indexes = [models.Index(fields=["repository", "day"])]


class RunnerDay(DailyRollUp):
    runner = models.TextField()
    jobs = models.IntegerField(default=0)
    failures = models.IntegerField(default=0)
    busy_s = models.BigIntegerField(default=0)
    by_job: dict[str, JobCounts] = typed_json(dict[str, JobCounts], empty=dict)  # by the content id of the job's kind
    causes = models.JSONField(default=dict)  # failures, by category

    class Meta:
        indexes = [models.Index(fields=["repository", "day"]), models.Index(fields=["runner", "day"])]


class Runner(models.Model):
    """A long-lived machine."""

    name = models.TextField(primary_key=True)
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


class Fleet(models.Model):
    """Machines that share pools, and so queue as one."""

    id = models.BigIntegerField(primary_key=True)  # a content id of its first runner's name
    repository_ids = models.JSONField()
    pools = models.JSONField()
    summary = models.JSONField()  # a shapes.FleetRow
    timeline = models.JSONField()  # a MachineTimeline of the last week, by the machine's name
    source = models.BigIntegerField(default=0)  # a digest of what it was worked out from

    @property
    def machine_timelines(self) -> dict[str, MachineTimeline]:
        return convert(self.timeline, dict[str, MachineTimeline])
