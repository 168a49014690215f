from django.db import models

from dashboards.kit.rollups import DailyRollUp
from ingest.models import Signature, Workflow


class FailureDay(DailyRollUp):
    """A workflow's jobs that failed with one signature."""

    signature = models.ForeignKey(Signature, models.PROTECT, db_index=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, db_index=False)
    jobs = models.IntegerField(default=0)
    on_default = models.IntegerField(default=0)  # of those jobs
    seconds = models.BigIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["repository", "day"]), models.Index(fields=["signature", "day"])]


class FlakyJobDay(DailyRollUp):
    """Jobs that failed with no test to blame, and passed when they were run again."""

    signature = models.ForeignKey(Signature, models.PROTECT, db_index=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, db_index=False)
    job = models.TextField()  # without shard numbers
    jobs = models.IntegerField(default=0)
    seconds = models.BigIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["repository", "day"])]
