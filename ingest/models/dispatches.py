"""Runs that ciwatch starts on old commits. They say nothing of any branch, so they are never stored as Runs."""

from datetime import datetime

from django.db import models

from ingest.models.fields import typed_json
from ingest.models.repositories import Repository, Workflow

TRIAL_BRANCHES = "ciwatch-bisect/"  # with a slash, which the filter `branches: ['*']` does not match


class Dispatch(models.Model):
    """It is stored before GitHub is asked, so its run can be known however early that is listed."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    workflow = models.ForeignKey(Workflow, models.CASCADE)
    branch = models.TextField()
    sha = models.TextField()  # that it is to test
    head_sha = models.TextField(default="")  # that its run reports, which may be the branch's tip
    after_run_id = models.BigIntegerField()  # the workflow's newest run until then
    sent_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    is_sought = models.BooleanField(default=True)  # its run's id is not known yet
    held_ids: list[int] = typed_json(list[int], empty=list)  # of runs that may be its own, and wait to be stored
    other_ids: list[int] = typed_json(list[int], empty=list)  # of those that proved not to be
    worked_at: dict[str, datetime] = typed_json(dict[str, datetime], empty=dict)  # when a job last ran, by its pool


class KeptOutRun(models.Model):
    """It outlasts pruning, or a longer history would bring the run in."""

    id = models.BigIntegerField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
