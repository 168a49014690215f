from enum import StrEnum

from django.db import models

from ingest.models import Repository, Series


class ChangeKind(StrEnum):
    """What a move means, given which way is better."""

    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    CHANGE = "change"  # which way is better is not known


class Status(models.TextChoices):
    """Most pressing first."""

    NAN = "nan", "not a number"
    LIMIT = "limit", "past its limit"
    REGRESSION = "regression", "regression"
    CHANGE = "change", "change"
    UNCONFIRMED = "unconfirmed", "unconfirmed"
    IMPROVEMENT = "improvement", "improvement"
    STEADY = "steady", "steady"


OUT_OF_BOUNDS = (Status.NAN, Status.LIMIT)  # the last value alone shows these, with no change of level


class Trend(models.Model):
    """A series on the default branch, as analysed."""

    series = models.OneToOneField(Series, models.CASCADE, primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    name = models.TextField()
    search = models.TextField()  # the name in lower case
    status = models.TextField(choices=Status.choices)
    rank = models.IntegerField()  # the status's place
    percent = models.FloatField(null=True)  # of the change behind the status
    points = models.IntegerField()
    last_at = models.DateTimeField()
    last_value = models.FloatField(null=True)
    level = models.FloatField(null=True)
    noise = models.FloatField(null=True)  # one standard deviation at the present level, in the series' unit
    spark = models.JSONField()  # the latest values, with null for NaN

    class Meta:
        indexes = [
            models.Index(fields=["rank", "name"]),
            models.Index(fields=["repository", "last_at"]),
        ]


class LevelChange(models.Model):
    """A shift that the detector found, with the runs on each side of it."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="changes")
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    kind = models.TextField()  # a ChangeKind
    drift = models.BooleanField(default=False)
    is_open = models.BooleanField()  # the level has not returned
    at = models.DateTimeField()
    confirmed_at = models.DateTimeField()
    run_id = models.BigIntegerField(null=True)
    job_id = models.BigIntegerField(null=True)
    sha = models.TextField()
    previous_run_id = models.BigIntegerField(null=True)
    previous_sha = models.TextField()
    before = models.FloatField()
    after = models.FloatField()
    percent = models.FloatField(null=True)
    margin = models.FloatField(null=True)
    finding_key = models.TextField()  # kept when later points move the change by a night or two

    class Meta:
        indexes = [models.Index(fields=["repository", "at"])]

    @property
    def is_open_regression(self) -> bool:
        return self.is_open and self.kind == ChangeKind.REGRESSION


class IntendedChange(models.Model):
    """A person's word that a regression was meant. It is not derived, and never lapses.

    Changes of level are found anew with every point, so it holds when and how far the series moved instead.
    """

    series = models.ForeignKey(Series, models.CASCADE, related_name="+")
    repository = models.ForeignKey(Repository, models.CASCADE)
    # The detector may later place the change anywhere between these times.
    earliest = models.DateTimeField()
    latest = models.DateTimeField()
    drift = models.BooleanField(default=False)
    before = models.FloatField()
    after = models.FloatField()

    made_at = models.DateTimeField(null=True)  # not known for the oldest
    author = models.TextField(default="")
    note = models.TextField(default="")
    link = models.TextField(default="")
