from django.db import models

from dashboards.training.shapes import Judged, Plot
from ingest.models import Repository
from ingest.models.fields import typed_json


class TrainingVerdict(models.Model):
    """On one commit of a pull request."""

    id = models.BigIntegerField(primary_key=True)  # a content id of its repository, pull request and short commit
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    pull_request = models.IntegerField()
    sha = models.TextField()  # abbreviated or empty, if no more is known
    is_own_commit = models.BooleanField()  # it is whole, and not only a log says that it is the pull request's
    at = models.DateTimeField()  # of the last request to train it
    active_at = models.DateTimeField()  # the last sign of life
    outcome = models.TextField()
    judged: Judged = typed_json(Judged)
    plots: list[Plot] = typed_json(list[Plot], empty=list)

    class Meta:
        indexes = [models.Index(fields=["repository", "pull_request"]), models.Index(fields=["repository", "at"])]
