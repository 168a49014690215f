from django.db import models

from ingest.models.repositories import Workflow
from ingest.models.runs import Run


class Matrix(models.Model):
    """A workflow's jobs whose names differ only in numbers that could count shards. See results/matrices.py."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the workflow and the pattern
    workflow = models.ForeignKey(Workflow, models.CASCADE)
    pattern = models.TextField()  # the name, with a star for those numbers
    are_shards = models.BooleanField()


class MatrixRun(models.Model):
    """What one run shows of a matrix."""

    class Ground(models.IntegerChoices):
        NONE = 0
        LOOKS = 1  # the legs' names, and how many tests each has
        TESTS = 2  # which tests they ran

    matrix = models.ForeignKey(Matrix, models.CASCADE, db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, db_index=False)
    at = models.DateTimeField()
    ground = models.IntegerField(choices=Ground.choices)
    are_shards = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "matrix"], name="one_matrix_run")]
        indexes = [models.Index(fields=["matrix", "ground", "at", "run"])]
