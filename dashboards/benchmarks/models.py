from enum import StrEnum
from typing import Self

from django.db import models

from dashboards.benchmarks.machines.terms import Machines
from ingest.models import Repository, Series
from ingest.models.fields import typed_json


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
    STOPPED = "stopped", "stopped reporting"
    CHANGE = "change", "change"
    UNCONFIRMED = "unconfirmed", "unconfirmed"
    IMPROVEMENT = "improvement", "improvement"
    REPLACED = "replaced", "replaced"  # it stopped as a like series began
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
    machines: Machines = typed_json(Machines, empty=dict)
    # What measured its last point. An upload has none of them.
    workflow_id = models.BigIntegerField(null=True, db_index=True)
    last_run_id = models.BigIntegerField(null=True)
    last_job_id = models.BigIntegerField(null=True)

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
    doubt = models.TextField(default="", db_default="")  # a Doubt
    machine = models.TextField(default="", db_default="")  # that the doubt is about

    class Meta:
        indexes = [models.Index(fields=["repository", "at"])]

    @property
    def is_open_regression(self) -> bool:
        return self.is_open and self.kind == ChangeKind.REGRESSION


class Retraction(StrEnum):
    """What a regression proved to be."""

    NOISE = "noise"
    MACHINES = "machines"  # a difference between them
    SPELL = "spell"  # of the whole job's


class WithdrawnChange(models.Model):
    """A regression that was announced and then taken back. It records what was told, so it cannot be rebuilt."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="+")
    at = models.DateTimeField()
    sha = models.TextField()
    percent = models.FloatField(null=True)
    finding_key = models.TextField()
    why = models.TextField()  # a Retraction

    @classmethod
    def of(cls, change: LevelChange, why: Retraction) -> Self:
        return cls(
            series_id=change.series_id,
            at=change.at,
            sha=change.sha,
            percent=change.percent,
            finding_key=change.finding_key,
            why=why,
        )


class Stop(models.Model):
    """A series that reported regularly, and that its job now passes without. It holds until the next point."""

    series = models.OneToOneField(Series, models.CASCADE, primary_key=True, related_name="+")
    workflow_id = models.BigIntegerField(db_index=True)
    last_at = models.DateTimeField()
    last_run_id = models.BigIntegerField()
    run_id = models.BigIntegerField()  # the first without it
    job_id = models.BigIntegerField(null=True)
    misses = models.IntegerField()  # that it took to tell
    noticed_at = models.DateTimeField()
    successor = models.ForeignKey(Series, models.CASCADE, null=True, related_name="+")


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
