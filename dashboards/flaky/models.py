from datetime import datetime
from typing import NamedTuple, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from dashboards.findings.models import TEST_KEY
from dashboards.flaky.records import Record, Recovery, Trouble
from dashboards.flaky.rules.terms import Reason
from ingest.models import Repository, Test, Variant
from ingest.models.fields import typed_json

MAX_REASONS = 100  # of a test's latest failures; its page lists no more
STALE = -1  # no digest is negative, so a test with this one is judged again


def finding_key(test_id: int) -> str:
    return f"{TEST_KEY}{test_id}"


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
    recovery: Recovery = typed_json(Recovery, empty=dict)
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


class Departure(models.TextChoices):
    """Why a test left quarantine. Each label is a sentence of its page."""

    RELEASED = "released", "A person released it"
    EXPIRED = "expired", "Its date came"
    RENEWED = "renewed", "A person renewed it"  # so it goes on in another row
    MERGED = "merged", "It was in quarantine under another spelling too"
    # The rest are the policy's.
    READY = "ready", "It has passed too often for that to be luck"
    BROKEN = "broken", "It is broken on the default branch"
    NOT_FLAKY = "not-flaky", "Nothing shows it to be flaky any more"
    GONE = "gone", "It no longer runs"
    SETTINGS = "settings", "The settings no longer leave it a place"


class StayQuerySet(models.QuerySet["Stay"]):
    def unended(self) -> Self:
        return self.filter(left_at=None)

    def in_force(self) -> Self:
        """True to the second, whether or not a worker has yet ended those that have expired."""
        return self.unended().filter(Q(until=None) | Q(until__gt=timezone.now()))

    def expired(self) -> Self:
        return self.unended().filter(until__lte=timezone.now())


class Stay(models.Model):
    """One stay of a test in quarantine. It is a person's word or the policy's, and is not derived."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    test = models.ForeignKey(Test, models.CASCADE, related_name="stays")
    entered_at = models.DateTimeField(null=True)  # the first releases did not note it
    decided_at = models.DateTimeField()  # later, for a renewal; a break that begins after it is news
    until = models.DateTimeField(null=True)
    by_policy = models.BooleanField(default=False)
    author = models.TextField(default="")
    note = models.TextField(default="")
    link = models.TextField(default="")

    left_at = models.DateTimeField(null=True)
    departure = models.TextField(choices=Departure.choices, default="")
    released_by = models.TextField(default="")

    objects = StayQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["test"], condition=Q(left_at=None), name="one_stay_at_a_time")]

    def covers(self, time: datetime) -> bool:
        end = self.left_at or self.until
        return (self.entered_at is None or self.entered_at <= time) and (end is None or time < end)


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
