from django.db import models
from django.utils import timezone

from ingest.models import Repository

TEST_KEY = "test:"  # with its id, the key of a test's finding and of its mute


class FindingKind(models.TextChoices):
    """In the order in which they need attention."""

    SYNC = "sync", "Sync"
    WIDESPREAD = "widespread", "Pull requests"
    NIGHTLY = "nightly", "Nightly"
    POOL = "pool", "Queue"
    BROKEN = "broken", "Broken test"
    BENCHMARK = "benchmark", "Benchmark"
    RUNNER = "runner", "Runner"
    UNTESTED = "untested", "Untested"
    MISSED = "missed", "Missed"
    FLAKY = "flaky", "Flaky test"


class Finding(models.Model):
    """One subject that needs, or needed, a person. The row is used again when its trouble returns."""

    key = models.TextField(unique=True)
    group = models.TextField(db_index=True)  # findings that one analysis publishes together
    kind = models.TextField(choices=FindingKind.choices)
    repository = models.ForeignKey(Repository, models.CASCADE)
    workflow = models.TextField(default="")
    subject = models.TextField()
    title = models.TextField()
    details = models.JSONField(default=list)
    next_step = models.TextField(default="")
    path = models.TextField()
    weight = models.FloatField(default=0)  # its size, among findings of its kind
    fingerprint = models.TextField(default="")  # changes when there is something new to say
    began_at = models.DateTimeField()
    evidence_at = models.DateTimeField()  # of the newest fact behind its present state
    is_open = models.BooleanField(default=True, db_index=True)
    changed_at = models.DateTimeField()
    openings = models.JSONField(default=list)  # the last few times that it opened, to notice flapping

    # What the channels have been told.
    told_open = models.BooleanField(default=False)
    told_fingerprint = models.TextField(default="")
    told_at = models.DateTimeField(null=True)

    @property
    def look(self) -> str:
        """The state whose badge it wears."""
        if self.kind in (FindingKind.UNTESTED, FindingKind.MISSED, FindingKind.FLAKY):
            return self.kind
        return "failed"


class MuteQuerySet(models.QuerySet["Mute"]):
    def in_force(self) -> "MuteQuerySet":
        return self.filter(models.Q(until=None) | models.Q(until__gt=timezone.now()))


class Mute(models.Model):
    """Both kinds silence alerts. An acknowledgement ends with its finding; a muted test is also quarantined."""

    key = models.TextField(unique=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    acknowledged = models.BooleanField()
    note = models.TextField(default="")
    link = models.TextField(default="")
    made_at = models.DateTimeField(null=True)  # not known for the oldest
    until = models.DateTimeField(null=True)
    author = models.TextField(default="")

    objects = MuteQuerySet.as_manager()
