"""Each day is that on which the run was created, for its jobs and re-runs too. `packing` has the binary layouts."""

from django.db import models
from msgspec import Struct

from dashboards.kit.rollups import DailyRollUp
from dashboards.workflows.shortcuts import Shape
from ingest.models import Repository, Workflow
from ingest.models.base import content_id
from ingest.models.fields import typed_json


class StepDay(Struct, array_like=True):
    name: str
    passed: int = 0
    failed: int = 0
    cancelled: int = 0
    busy_s: int = 0
    seconds: list[int] = []  # of its own passes
    in_passes: list[int] = []  # for each of those, its place among the job's passes, or -1 if the job did not pass


class WorkflowJob(models.Model):
    """The name of a job, as the roll-ups refer to it."""

    id = models.BigIntegerField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    workflow = models.ForeignKey(Workflow, models.CASCADE)
    name = models.TextField()
    shortcuts: list[int] = typed_json(list[int], empty=list)  # the shapes of the passes that skip the real work
    judged = models.BigIntegerField(default=0)  # stands for the durations in which slowdowns were last looked for

    @staticmethod
    def id_of(workflow_id: int, name: str) -> int:
        return content_id(workflow_id, name)


class WorkflowShortcuts(models.Model):
    """The shapes of the green runs that skip the real work."""

    workflow = models.OneToOneField(Workflow, models.CASCADE, primary_key=True, related_name="shortcuts")
    shapes: list[int] = typed_json(list[int], empty=list)


class OutcomeDay(DailyRollUp):
    workflow = models.ForeignKey(Workflow, models.CASCADE, db_index=False)
    passed = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)
    cancelled = models.IntegerField(default=0)
    hung = models.IntegerField(default=0, db_default=0)  # of the cancelled; it may also have lacked a runner
    only_cancelled = models.IntegerField(default=0, db_default=0)  # of the failed
    busy_s = models.BigIntegerField(null=True)  # null if no job's duration is known
    timings = models.BinaryField(default=b"")
    shapes: list[Shape] = typed_json(list[Shape], empty=list)

    class Meta:
        abstract = True


class WorkflowDay(OutcomeDay):
    not_run = models.IntegerField(default=0)
    triggers = models.BinaryField(default=b"")
    path_totals = models.BinaryField(default=b"")
    stretches = models.BinaryField(default=b"")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workflow", "day"], name="one_workflow_day")]
        indexes = [models.Index(fields=["repository", "day"])]


class JobDay(OutcomeDay):
    job = models.ForeignKey(WorkflowJob, models.CASCADE, db_index=False)
    waits = models.BinaryField(default=b"")
    passes = models.BinaryField(default=b"")  # one for each timing
    with_steps = models.IntegerField(default=0)  # executions of which GitHub listed the steps
    steps: list[StepDay] = typed_json(list[StepDay], empty=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "day"], name="one_job_day")]
        indexes = [models.Index(fields=["workflow", "day"])]


class Slowdown(models.Model):
    """A job or step became slower, and has stayed so."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    job = models.ForeignKey(WorkflowJob, models.CASCADE)
    step = models.TextField(default="")  # empty for the whole job
    before_s = models.FloatField()
    after_s = models.FloatField()
    last_quick_at = models.DateTimeField()
    first_slow_at = models.DateTimeField()
    on_default = models.BooleanField()
    before_sha = models.TextField(default="")  # only on the default branch
    after_sha = models.TextField(default="")
    is_gradual = models.BooleanField()
    moved = models.BooleanField()  # to another pool or other machines, at the same time


class Advice(models.Model):
    workflow = models.OneToOneField(Workflow, models.CASCADE, primary_key=True, related_name="advice")
    repository = models.ForeignKey(Repository, models.CASCADE)
    at = models.DateTimeField()  # when it was worked out
    summary = models.JSONField(null=True)  # an advice.shapes.WorkflowAdvice
    is_replayed = models.BooleanField(default=False)  # so it depends on the pools
    is_owed = models.BooleanField(default=False)  # it is to be worked out again
