from django.db import models

from dashboards.branch.terms import Break, Carried, Cell, CommitState, Light
from ingest.models import Repository, Run, Workflow
from ingest.models.fields import typed_json


class BranchRun(models.Model):
    """A run that tests a commit of one of the repository's own branches."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="on_branch")
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, db_index=False)
    branch = models.TextField()
    sha = models.TextField()
    position = models.BigIntegerField()  # of its commit
    event = models.TextField()
    created_at = models.DateTimeField()
    is_finished = models.BooleanField()
    cells: list[Cell] = typed_json(list[Cell], empty=list)

    class Meta:
        indexes = [
            models.Index(fields=["repository", "branch", "position"]),
            models.Index(fields=["workflow", "branch", "position"]),
            models.Index(fields=["sha"]),
        ]


class BranchCommit(models.Model):
    """A commit is known by its runs, so one that started none is missing."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    branch = models.TextField()
    sha = models.TextField()
    at = models.DateTimeField()  # when its first run was created, or that of a new push of it
    position = models.BigIntegerField()  # orders by that, and then by the run's id
    title = models.TextField(default="")
    pusher = models.TextField(default="")

    state = models.TextField(default=CommitState.UNTESTED)
    light = models.TextField(default=Light.UNKNOWN)
    is_turn = models.BooleanField(default=False)  # its light or its day is not that of the commit before
    carried: Carried = typed_json(Carried, empty=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "branch", "sha"], name="one_branch_commit")]
        indexes = [
            models.Index(fields=["repository", "branch", "position"]),
            models.Index(fields=["repository", "branch", "state", "position"]),
            models.Index(fields=["repository", "branch", "position"], condition=models.Q(is_turn=True), name="turns"),
        ]


class Branch(models.Model):
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    name = models.TextField()
    at = models.DateTimeField()  # of its newest commit
    breaks: list[Break] = typed_json(list[Break], empty=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "name"], name="one_branch")]
        indexes = [models.Index(fields=["repository", "at"])]


class BranchBasis(models.Model):
    """What a repository's commits were judged by, so that a change to it is noticed."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="branch_basis")
    is_filled = models.BooleanField(default=False)  # the runs that an earlier release stored are in
    began_at = models.DateTimeField()  # what failed before this is no news
    left_out: list[int] = typed_json(list[int], empty=list)  # the workflows that do not test
    retired: list[int] = typed_json(list[int], empty=list)  # those that are disabled or deleted
