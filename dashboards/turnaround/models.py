from django.db import models

from dashboards.kit.rollups import DailyRollUp
from ingest.models import Repository, Run, Workflow


class TimedPush(models.Model):
    """One push to a pull request, with the runs that something started later on its commit."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")  # its first
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    day = models.DateField()
    at = models.DateTimeField()
    run_ids = models.JSONField()
    fingerprint = models.BigIntegerField()  # of what it was timed from, but for its jobs
    branch = models.TextField()
    sha = models.TextField()
    pull_request = models.IntegerField(null=True)
    is_staged = models.BooleanField(default=False)  # some of its tests were started later
    has_skipped = models.BooleanField(default=False)  # a workflow or a job
    state = models.TextField()
    work_s = models.IntegerField()

    green_s = models.FloatField(null=True)
    green_split = models.JSONField(null=True)
    failure_s = models.FloatField(null=True)
    failure_split = models.JSONField(null=True)
    failed_workflow_id = models.BigIntegerField(null=True)  # of the first failure
    failed_job = models.TextField(default="")
    # Of all green if it came, and otherwise of the first failure.
    verdict_s = models.FloatField(null=True)
    rank_s = models.FloatField(default=-1, db_index=True)  # the same with no null, which one index sorts everywhere
    decided_by = models.ForeignKey(Workflow, models.CASCADE, null=True, related_name="+", db_index=False)
    deciding_run_id = models.BigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["repository", "day"])]


class PushDay(DailyRollUp):
    # See packed.py for these four.
    pushes = models.BinaryField()
    greens = models.BinaryField()
    failures = models.BinaryField()
    first_failures = models.BinaryField(default=b"")
    may_fail = models.JSONField()  # the jobs that failed in that day's green runs: a workflow's id, and a name

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "day"], name="one_push_day")]
