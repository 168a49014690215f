from django.db import models
from django.db.models import Q

from dashboards.reruns.reasons import GRANTED, Reason, in_sentence
from ingest.models import Repository, Run


class RerunBasis(models.Model):
    """Where a repository stands. Its row is also the lock under which the budget is spent."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True)
    on_since = models.DateTimeField(null=True)
    looked_from = models.DateTimeField(null=True)  # runs that ended earlier have no Decision


class Progress(models.IntegerChoices):
    """Of a Decision in the look back."""

    STALE = 0
    JUDGING = 1  # a fact that comes meanwhile makes it stale again
    JUDGED = 2  # by itself; the limits are still to be applied
    DONE = 3


class Outcome(models.TextChoices):
    """Of the attempt that followed."""

    NONE = "none", "Not re-run"
    GOING = "going", "Running"
    PASSED = "passed", "Passed"
    FAILED = "failed", "Failed again"
    OTHER = "other", "Cancelled or unknown"


class Decision(models.Model):
    """On one red attempt. A live one is a record; the others are the look back's, and are derived."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, db_index=False)
    attempt = models.IntegerField()
    ended_at = models.DateTimeField()
    is_live = models.BooleanField()  # it ended while re-runs were on
    is_open = models.BooleanField(default=False)  # live, and not decided for good
    progress = models.IntegerField(choices=Progress.choices)

    ground = models.TextField(choices=Reason.choices, default=Reason.PENDING)  # before the limits
    reason = models.TextField(choices=Reason.choices, default=Reason.PENDING)
    detail = models.TextField(default="")
    signature_id = models.BigIntegerField(null=True)
    # The estimate, where the ground is good.
    estimate_gpu_s = models.FloatField(null=True)
    estimate_runner_s = models.FloatField(null=True)
    is_assumed = models.BooleanField(default=False)

    outcome = models.TextField(choices=Outcome.choices, default=Outcome.NONE)
    waited_s = models.FloatField(null=True)  # until the next attempt began

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "attempt"], name="one_decision")]
        indexes = [
            models.Index(fields=["repository", "ended_at"]),
            models.Index(
                fields=["repository", "progress"], condition=~Q(progress=Progress.DONE), name="decisions_to_make"
            ),
            models.Index(fields=["repository"], condition=Q(is_open=True), name="open_decisions"),
        ]

    @property
    def is_granted(self) -> bool:
        return self.reason in GRANTED

    @property
    def reason_in_sentence(self) -> str:
        return in_sentence(Reason(self.reason).label)


class Asker(models.TextChoices):
    BUTTON = "button"
    API = "api"
    COMMAND = "command"
    POLICY = "policy"


class State(models.TextChoices):
    SENT = "sent", "No answer yet"  # it is stored before the request goes out
    STARTED = "started", "Started"
    LOST = "lost", "Never started"
    REFUSED = "refused", "Refused"
    DUPLICATE = "duplicate", "Already asked for"


HOLDING = (State.SENT, State.STARTED)
CANCELLED_IT = "ciwatch cancelled it"  # the remark begins so, if GitHub obeyed


class Rerun(models.Model):
    """One request to run an attempt's failed jobs again. It is a record, and is not derived."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="reruns")
    attempt = models.IntegerField()  # the one that failed
    asker = models.TextField(choices=Asker.choices)
    name = models.TextField(default="")  # of the person or the token; empty where no login is needed
    asked_at = models.DateTimeField()
    state = models.TextField(choices=State.choices)
    remark = models.TextField(default="")

    # Only the policy reserves anything.
    reserved_gpu_s = models.FloatField(default=0)
    reserved_runner_s = models.FloatField(default=0)
    gpu_s = models.FloatField(null=True)  # so far
    is_assumed = models.BooleanField(default=False)
    is_followed = models.BooleanField(default=False)
    is_settled = models.BooleanField(default=False)  # its attempt has ended, so `gpu_s` is all of it
    stopped_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "attempt"], condition=Q(state__in=HOLDING), name="one_rerun")
        ]
        indexes = [
            models.Index(fields=["repository", "asked_at"]),
            models.Index(fields=["repository"], condition=Q(is_followed=True), name="followed_reruns"),
        ]

    @property
    def charged_gpu_s(self) -> float:
        """Until it is settled, what was reserved stays so."""
        spent = self.gpu_s or 0
        return spent if self.is_settled else max(spent, self.reserved_gpu_s)
