from django.db import models

from ingest.models import Repository, Test, Variant


class TestState(models.Model):
    """The judgement on a test that has failed. `state` is empty where nothing shows it to be flaky or broken."""

    test = models.OneToOneField(Test, models.CASCADE, primary_key=True, related_name="judged")
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    state = models.TextField(default="")
    evidence = models.TextField(default="")  # the strongest
    failures = models.IntegerField(default=0)
    first_seen = models.DateTimeField(null=True)
    last_seen = models.DateTimeField(null=True)
    broken_since = models.DateTimeField(null=True)
    in_nightly = models.BooleanField(default=False)  # its latest failures on the default branch were scheduled runs
    cause = models.TextField(default="")
    error = models.TextField(default="")
    flake_signatures = models.JSONField(default=list)
    workflows = models.JSONField(default=list)
    pools = models.JSONField(default=list)
    days = models.BinaryField(default=b"")  # rows of history.DAY
    reasons = models.JSONField(default=list)  # the latest: [failure, reason, the passing session, inferred]
    patterns = models.BigIntegerField(default=0)  # a digest of what other tests' failures said of its own

    class Meta:
        indexes = [models.Index(fields=["repository", "last_seen"])]


class TestTiming(models.Model):
    variant = models.ForeignKey(Variant, models.CASCADE)
    repository = models.ForeignKey(Repository, models.CASCADE)
    test = models.ForeignKey(Test, models.CASCADE)
    seconds = models.FloatField()
    earlier_s = models.FloatField(null=True)
    added_s = models.FloatField(default=0)  # 0 unless it is clearly slowing
    last_run = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["-seconds"]), models.Index(fields=["-added_s"])]


class JobTiming(models.Model):
    variant = models.OneToOneField(Variant, models.CASCADE, primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    seconds = models.FloatField()
    earlier_s = models.FloatField(null=True)
    limit_s = models.FloatField(null=True)
    days_left = models.FloatField(null=True)  # until it reaches the limit, at its present growth
    last_run = models.DateTimeField()
