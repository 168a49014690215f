"""What a job's log is read against, besides the rules: its passing logs, and what people have said of it."""

from django.db import models

from ingest.models.repositories import Repository
from ingest.models.runs import Job


class Sketch(models.Model):
    """The forms of the lines of a few passing logs. It outlives them, and the failures that follow them share it."""

    id = models.BigIntegerField(primary_key=True)  # a content id of the passing jobs
    repository = models.ForeignKey(Repository, models.CASCADE)
    hashes = models.BinaryField()  # as `Baseline.to_bytes` gives them


class Comparison(models.Model):
    """The passes that a failed job is read against. They are chosen once, so that its cause stays as it is."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True)
    passed_job_ids = models.JSONField(default=list)  # newest first; empty if there were none
    sketch = models.ForeignKey(Sketch, models.SET_NULL, null=True)  # null until the job is read


class Correction(models.Model):
    """Someone's word that a line is the cause, in every failed job of the repository that prints one like it."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    form = models.TextField()  # as `novelty.line_form` gives it
    category = models.TextField()
    # Where it was marked. It outlives that job, so this is a plain id.
    job_id = models.BigIntegerField()
    line = models.IntegerField()
    text = models.TextField()

    made_by = models.TextField(default="")  # empty where no login is needed
    made_at = models.DateTimeField()
    undone_by = models.TextField(default="")
    undone_at = models.DateTimeField(null=True)
