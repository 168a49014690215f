from typing import NamedTuple

from django.db import models

from dashboards.flaky.records import Record, Trouble
from dashboards.flaky.rules.terms import Reason
from ingest.models import Repository, Test, Variant
from ingest.models.fields import typed_json

MAX_REASONS = 100  # of a test's latest failures; its page lists no more
FINDING_PREFIX = "test:"
STALE = -1  # no digest is negative, so a test with this one is judged again


def finding_key(test_id: int) -> str:
    """Of the test's finding, and of its mute."""
    return f"{FINDING_PREFIX}{test_id}"


class FailureReason(NamedTuple):
    """What judging made of one TestFailure."""

    failure_id: int
    reason: Reason
    witness_id: int | None  # the session whose pass makes it evidence
    witness_is_inferred: bool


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
    cause = models.TextField(default="")  # the category of its commonest error
    error = models.TextField(default="")
    trouble: Trouble = typed_json(Trouble, empty=dict)  # while it is flaky or broken
    flake_signatures: list[int] = typed_json(list[int], empty=list)
    workflows: list[str] = typed_json(list[str], empty=list)
    pools: list[str] = typed_json(list[str], empty=list)  # where it failed most comes first
    days = models.BinaryField(default=b"")  # see days.py
    reasons: list[FailureReason] = typed_json(
        list[FailureReason], empty=list
    )  # newest first; TestRecord has older ones
    patterns = models.BigIntegerField(default=0)  # a digest of its recent failures, or 0 if it has none

    class Meta:
        indexes = [models.Index(fields=["repository", "last_seen"])]


class Chapter(models.Model):
    """A stretch of a variant's history that is settled. See chapters.py."""

    variant = models.ForeignKey(Variant, models.CASCADE, db_index=False)
    start = models.DateTimeField()
    end = models.DateTimeField()
    next_end = models.DateTimeField()  # of the chapter after it; a change up to then opens it again
    lead_in: list[int] = typed_json(list[int], empty=list)  # the last sessions of the default branch before it
    passes = models.BinaryField()  # see passes.py

    class Meta:
        constraints = [models.UniqueConstraint(fields=["variant", "start"], name="one_chapter")]


class TestRecord(models.Model):
    """Of a test that failed in a chapter, or stayed broken. Each adds to the one before, so only the last is read."""

    chapter = models.ForeignKey(Chapter, models.CASCADE)
    variant = models.ForeignKey(Variant, models.CASCADE, db_index=False)
    test = models.ForeignKey(Test, models.CASCADE, db_index=False)
    replaced_in = models.ForeignKey(Chapter, models.SET_NULL, null=True, related_name="+")
    record: Record = typed_json(Record, empty=dict)
    is_counted = models.BooleanField()  # it has flaked or been broken, so its passes count too
    reasons: list[FailureReason] = typed_json(list[FailureReason], empty=list)  # of this chapter, newest first

    class Meta:
        indexes = [models.Index(fields=["test", "replaced_in"]), models.Index(fields=["variant", "replaced_in"])]


class TestTiming(models.Model):
    """How long one of a variant's slowest or slowing tests takes, and took."""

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
    """How long a long test job takes, and took."""

    variant = models.OneToOneField(Variant, models.CASCADE, primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    seconds = models.FloatField()
    earlier_s = models.FloatField(null=True)
    limit_s = models.FloatField(null=True)
    days_left = models.FloatField(null=True)  # until it reaches the limit, at its present growth
    last_run = models.DateTimeField()
