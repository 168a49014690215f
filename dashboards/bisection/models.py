from django.db import models
from django.db.models import Q
from django.urls import reverse

from dashboards.bisection.terms import Plan, Result, SeenJob, Target, Usage, Way
from dashboards.findings.models import Problem
from ingest.models import Dispatch, Repository, Workflow
from ingest.models.fetching import SeenJobPages
from ingest.models.fields import typed_json


class State(models.TextChoices):
    PLANNING = "planning"
    PLANNED = "planned"  # it waits for a person's word
    REFUSED = "refused"  # its plan has obstacles
    QUEUED = "queued"  # behind another in its repository or pool
    GOING = "going"
    DONE = "done"
    STOPPED = "stopped"  # without an answer
    CANCELLED = "cancelled"


UNSTARTED = (State.PLANNING, State.PLANNED, State.REFUSED)
UNDER_WAY = (State.QUEUED, State.GOING)


class Bisection(models.Model):
    """It records what people asked for and what that cost, and is not derived."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    workflow = models.ForeignKey(Workflow, models.CASCADE)
    problem = models.ForeignKey(Problem, models.SET_NULL, null=True, related_name="bisections")
    key = models.BigIntegerField()  # a content id of what is asked
    target: Target = typed_json(Target)
    good_sha = models.TextField()
    bad_sha = models.TextField()
    plan: Plan = typed_json(Plan, empty=dict)
    settings_id = models.BigIntegerField(default=0)  # a content id of those that the plan was made under

    state = models.TextField(choices=State.choices, default=State.PLANNING)
    waiting = models.TextField(default="")  # for what, in a sentence
    troubled_since = models.DateTimeField(null=True)  # GitHub has not been answering
    result: Result = typed_json(Result, empty=dict)
    can_go_on = models.BooleanField(default=False)

    max_runs = models.IntegerField(default=0)
    max_gpu_hours = models.FloatField(default=0)
    waits_for_idle = models.BooleanField(default=False)

    asked_by = models.TextField(default="")  # for the plan; nobody, if no one had to sign in
    asked_at = models.DateTimeField()
    started_by = models.TextField(default="")
    started_at = models.DateTimeField(null=True)
    continued_by = models.TextField(default="")
    queued_at = models.DateTimeField(null=True)  # when it was started, or last continued
    going_since = models.DateTimeField(null=True)
    cancelled_by = models.TextField(default="")
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=Q(state__in=UNSTARTED + UNDER_WAY), name="one_bisection")
        ]

    @property
    def path(self) -> str:
        return reverse("bisection", args=[self.pk])

    @property
    def way(self) -> Way:
        return self.plan.way or Way()

    @property
    def usage(self) -> Usage:
        return self.plan.usage or Usage()

    def sha_at(self, position: int) -> str:
        return self.plan.commits[position - 1].sha if position else self.good_sha


class Phase(models.TextChoices):
    PREPARED = "prepared"  # GitHub has not been asked to run it
    SENT = "sent"  # it may have been; its run is not known
    FOLLOWED = "followed"
    ENDED = "ended"


class Trial(models.Model):
    """One run on one commit."""

    bisection = models.ForeignKey(Bisection, models.CASCADE, related_name="trials", db_index=False)
    number = models.IntegerField()
    position = models.IntegerField()
    sha = models.TextField()
    phase = models.TextField(choices=Phase.choices, default=Phase.PREPARED)
    created_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    branch = models.TextField(default="")  # the temporary one
    may_have_branch = models.BooleanField(default=False)  # from before it is made until it is seen to be gone
    dispatch = models.OneToOneField(Dispatch, models.SET_NULL, null=True, related_name="+")
    acknowledged_at = models.DateTimeField(null=True)  # GitHub said that it made a run
    run_id = models.BigIntegerField(null=True)
    has_run = models.BooleanField(default=False)  # so it counts against the budget
    cancelled_at = models.DateTimeField(null=True)  # ciwatch asked GitHub to

    # As last seen.
    run_etag = models.TextField(default="")
    run_has_ended = models.BooleanField(default=False)
    moved_at = models.DateTimeField(null=True)
    job_pages: SeenJobPages = typed_json(SeenJobPages, empty=dict)
    jobs: list[SeenJob] = typed_json(list[SeenJob], empty=list)
    strays_etag = models.TextField(default="")
    gpu_s = models.FloatField(default=0)

    awaits_whole_run = models.BooleanField(default=False)  # its own jobs were read, and left the question open
    verdict = models.TextField(default="")  # a Verdict, once it has one
    why = models.TextField(default="")
    value = models.FloatField(null=True)
    is_mishap = models.BooleanField(default=False)  # it is silent, and not through its commit
    is_verified = models.BooleanField(default=False)  # a log showed that its commit was checked out

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["bisection", "number"], name="one_trial")]

    def note(self, **values: object) -> None:
        """Only these fields, since another worker may be writing others."""
        for name, value in values.items():
            setattr(self, name, value)
        Trial.objects.filter(pk=self.pk).update(**values)
