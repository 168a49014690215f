from django.db import models

from dashboards.kit.rollups import DailyRollUp
from ingest.models import Workflow


class RepositoryDay(DailyRollUp):
    jobs = models.IntegerField()  # all that are stored, copies too
    copies = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "day"], name="one_repository_day")]


class PoolDay(DailyRollUp):
    pool = models.TextField()
    jobs = models.IntegerField(default=0)  # picked up
    waits = models.BinaryField(default=b"")
    wait_s = models.BigIntegerField(default=0)
    worst_s = models.IntegerField(default=0)
    busy_s = models.BigIntegerField(default=0)
    abandoned = models.IntegerField(default=0)
    abandoned_waits = models.BinaryField(default=b"")
    half_hours = models.BinaryField(default=b"")  # for each of the 48: jobs, then seconds waited
    peak = models.IntegerField(default=0)  # the most that ran at once
    gpus_seen = models.IntegerField(default=0)  # by nvidia-smi
    gpu_named = models.IntegerField(default=0)  # jobs whose name, workflow or group names an accelerator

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
    kind = models.TextField()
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
    # For each kind of job: jobs, failures not seen elsewhere, machine faults, passes, and the seconds they took.
    by_job = models.JSONField(default=dict)
    causes = models.JSONField(default=dict)

    class Meta:
        indexes = [models.Index(fields=["repository", "day"]), models.Index(fields=["runner", "day"])]


class Runner(models.Model):
    """A long-lived machine."""

    name = models.TextField(primary_key=True)
    repository_ids = models.JSONField(default=list)
    speed = models.FloatField(null=True)  # its time for a job, as a multiple of its peers'
    failure_rate_of_peers = models.FloatField(null=True)
    causes = models.JSONField(default=dict)
    gpu_model = models.TextField(default="")
    driver = models.TextField(default="")
    suspect = models.BooleanField(default=False)
    # Its failures on these days are no evidence about tests, even once it is cleared.
    suspect_from = models.DateField(null=True)
    suspect_until = models.DateField(null=True)
    evidence = models.TextField(default="")


class Fleet(models.Model):
    id = models.BigIntegerField(primary_key=True)  # a digest of its first runner's name
    repository_ids = models.JSONField()
    pools = models.JSONField()
    summary = models.JSONField()  # a report.FleetRow
    timeline = models.JSONField()  # for each machine, its busy and unavailable spans in the last week
