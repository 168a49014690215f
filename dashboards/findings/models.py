from datetime import datetime
from typing import Self

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from dashboards.findings.diagnosis import Diagnosis
from dashboards.findings.kinds import POLICIES, FindingKind, Policy
from ingest.models import Repository
from ingest.models.fields import typed_json

TEST_KEY = "test:"  # with its id, the key of a test's finding
GOES_ON_IN = "goes-on-in:"  # with another finding's key, the cause of a closed one whose trouble is now part of that
_ERROR = "error:"


class Hold(models.TextChoices):
    """Why its own area says that a finding needs nobody, though it is not over."""

    QUARANTINED = "quarantined"
    INTENDED = "intended"


class Silence(models.TextChoices):
    ACKNOWLEDGED = "acknowledged"  # until its date, the problem's end, or a new way of failing
    MUTED = "muted"  # until its date, even if the problem ends and returns


class Ending(models.TextChoices):
    RECOVERED = "recovered"
    WITHDRAWN = "withdrawn"  # it is no longer found, and was not seen to recover
    REREAD = "reread"  # likewise, since its logs were read again
    JOINED = "joined"  # it goes on as part of another problem


class Concern(models.TextChoices):
    """How far a problem's harm warrants disturbing people."""

    ALERT = "alert"
    LIST = "list"  # it is on the pages, and no channel is told
    IGNORE = "ignore"  # the team does not care for its workflow


class State(models.TextChoices):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    MUTED = "muted"
    QUARANTINED = "quarantined"
    INTENDED = "intended"
    IGNORED = "ignored"
    RESOLVED = "resolved"


class ProblemQuerySet(models.QuerySet["Problem"]):
    def silenced(self) -> Self:
        return self.filter(is_silenced())

    def needing_a_person(self) -> Self:
        """Those whose state is open."""
        return self.filter(is_open=True, hold="").exclude(concern=Concern.IGNORE).exclude(is_silenced())

    def by_harm(self) -> Self:
        return self.order_by("-harm", "title", "id")


def is_silenced() -> Q:
    return ~Q(silence="") & (Q(silent_until=None) | Q(silent_until__gt=timezone.now()))


class Problem(models.Model):
    """One cause, and everything that it breaks. The row is used again if the same trouble soon returns."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    cause = models.TextField(db_index=True)

    # From its findings, as they last stood. The leading one gives its key, kind, subject and path.
    key = models.TextField()
    kind = models.TextField(choices=FindingKind.choices)
    subject = models.TextField()
    title = models.TextField()  # the diagnosis's, to search and sort by
    diagnosis: Diagnosis = typed_json(Diagnosis, empty=dict)
    workflows: list[str] = typed_json(list[str], empty=list)
    area_path = models.TextField()  # the page of the nightly, test, pool or series
    weight = models.FloatField(default=0)
    hold = models.TextField(choices=Hold.choices, default="")
    began_at = models.DateTimeField()
    evidence_at = models.DateTimeField()
    fingerprint = models.TextField(default="")  # of the newest way of failing that was news, while that lasts
    ways: list[str] = typed_json(list[str], empty=list)  # the fingerprints that its findings have had since it opened

    harm = models.FloatField(default=0)
    harm_reason = models.TextField(default="")
    concern = models.TextField(choices=Concern.choices, default=Concern.ALERT)
    owners: list[str] = typed_json(list[str], empty=list)  # by the settings' rules or CODEOWNERS
    owners_reason = models.TextField(default="")

    # Its life.
    is_open = models.BooleanField(default=True, db_index=True)
    changed_at = models.DateTimeField()  # when it opened, closed or began to fail in a new way
    openings: list[datetime] = typed_json(list[datetime], empty=list)  # the last few, to notice flapping
    ending = models.TextField(choices=Ending.choices, default="")
    joined = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")

    # What people have done with it.
    silence = models.TextField(choices=Silence.choices, default="")
    silent_until = models.DateTimeField(null=True)
    assignee = models.TextField(default="")
    issue_url = models.TextField(default="")
    issue_asked_at = models.DateTimeField(null=True)  # when GitHub was last asked to open one, and may have

    # What the channels have been told.
    told_open = models.BooleanField(default=False)
    told_fingerprint = models.TextField(default="")
    told_responsible: list[str] = typed_json(list[str], empty=list)
    told_at = models.DateTimeField(null=True)
    heard_by: list[str] = typed_json(list[str], empty=list)  # the channels that are owed its closing

    objects = ProblemQuerySet.as_manager()

    @property
    def policy(self) -> Policy:
        return POLICIES[self.kind]

    @property
    def path(self) -> str:
        return reverse("problem", args=[self.pk])

    @property
    def is_silenced(self) -> bool:
        return bool(self.silence) and (self.silent_until is None or self.silent_until > timezone.now())

    @property
    def state(self) -> State:
        if not self.is_open:
            return State.RESOLVED
        if self.hold:
            return State(self.hold)
        if self.is_silenced:
            return State(self.silence)
        return State.IGNORED if self.concern == Concern.IGNORE else State.OPEN

    @property
    def responsible(self) -> list[str]:
        """Whoever was given it, or else its owners."""
        return [self.assignee] if self.assignee else self.owners


class Happening(models.TextChoices):
    OPENED = "opened"
    REOPENED = "reopened"
    CHANGED = "changed"  # it fails in a new way
    SPREAD = "spread"  # it breaks something more
    RECOVERED = "recovered"
    WITHDRAWN = "withdrawn"
    JOINED = "joined"
    ACKNOWLEDGED = "acknowledged"
    MUTED = "muted"
    INTENDED = "intended"
    NOT_INTENDED = "not intended"
    UNDONE = "undone"
    ASSIGNED = "assigned"
    NOTED = "noted"
    ISSUE_OPENED = "issue opened"
    BISECTING = "bisecting"
    NOT_BISECTING = "not bisecting"
    BISECTED = "bisected"


class HistoryEntry(models.Model):
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="history")
    at = models.DateTimeField()
    what = models.TextField(choices=Happening.choices)
    author = models.TextField(default="")  # nobody, if ciwatch itself saw it or no one had to sign in
    text = models.TextField(default="")
    link = models.TextField(default="")
    until = models.DateTimeField(null=True)


class Finding(models.Model):
    """What one analysis finds wrong with one subject. The row is used again when its trouble returns."""

    key = models.TextField(unique=True)
    group = models.TextField(db_index=True)  # findings that one analysis publishes together
    cause = models.TextField(default="")  # a repository's findings with the same are one problem; by default the key
    kind = models.TextField(choices=FindingKind.choices)
    repository = models.ForeignKey(Repository, models.CASCADE)
    workflow = models.TextField(default="")
    subject = models.TextField()
    diagnosis: Diagnosis = typed_json(Diagnosis, empty=dict)
    path = models.TextField()
    weight = models.FloatField(default=0)  # its size, among findings of its kind
    hold = models.TextField(choices=Hold.choices, default="")
    fingerprint = models.TextField(default="")  # changes when there is something new to say
    fingerprint_at = models.DateTimeField(null=True)  # of the fact that gave it, if that is not the newest
    began_at = models.DateTimeField()
    evidence_at = models.DateTimeField()  # of the newest fact behind its present state
    is_open = models.BooleanField(default=True, db_index=True)
    has_recovered = models.BooleanField(default=False)  # or else it closed for another reason
    changed_at = models.DateTimeField()
    problem = models.ForeignKey(Problem, models.SET_NULL, null=True, related_name="findings")

    # Not stored. The key of a finding of its group that has covered the same trouble until now.
    replaces = ""


def error_cause(signature_id: int) -> str:
    """The cause of every finding that one specific error explains."""
    return f"{_ERROR}{signature_id}"


def is_by_error(cause: str) -> bool:
    return cause.startswith(_ERROR)
