from django.db import models

from ingest.models import Repository, Workflow


class Schedule(models.Model):
    """A scheduled workflow's nights, as judged."""

    workflow = models.OneToOneField(Workflow, models.CASCADE, primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    nights = models.JSONField()  # [due, run, verdict, reason], oldest first
    summary = models.JSONField()  # the other fields of a report.Nightly
    legs = models.JSONField(default=dict)  # for each job, its verdict and id on the latest nights
    streak_nights = models.JSONField(default=list)  # what is new, continuing or fixed on each
    next_check = models.DateTimeField(null=True)  # when the next night would count as missed
