from django.db import models

from ingest.models.runs import Job, Run


class OneRunLabel(models.Model):
    """A job's label that could be random, in a pool that no other run has asked for. See ingest/pools/folding.py."""

    job = models.ForeignKey(Job, models.CASCADE)
    run = models.ForeignKey(Run, models.CASCADE)
    pool = models.TextField()  # as the job asked for it
    folded_pool = models.TextField()
    kin = models.BigIntegerField()  # a content id of the jobs by whose labels it is judged
    namesakes = models.BigIntegerField()  # the kin of a job like it that has no machine yet
    is_telling = models.BooleanField()  # it looks made by a program
    is_folded = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["pool"], name="labels_by_pool"),
            models.Index(fields=["kin", "is_folded"], name="labels_by_kin"),
            models.Index(fields=["kin", "pool", "run"], condition=models.Q(is_telling=True), name="telling_kin"),
            models.Index(
                fields=["namesakes", "pool", "run"], condition=models.Q(is_telling=True), name="telling_namesakes"
            ),
        ]
