from django.db import models

from dashboards.nightly.stored import JobTable, LegGrid, StoredNight, StreakNight, Summary
from ingest.models import Repository, Workflow
from ingest.models.fields import typed_json


class Schedule(models.Model):
    """A scheduled workflow's nights, as judged."""

    workflow = models.OneToOneField(Workflow, models.CASCADE, primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    nights: list[StoredNight] = typed_json(list[StoredNight])  # oldest first
    summary: Summary = typed_json(Summary)
    legs: LegGrid = typed_json(LegGrid, empty=dict)
    job_table: JobTable = typed_json(JobTable, empty=dict)
    streak_nights: list[StreakNight] = typed_json(list[StreakNight], empty=list)  # oldest first
    next_check = models.DateTimeField(null=True)  # when the next night would count as missed

    @property
    def finding_group(self) -> str:
        return f"schedule:{self.pk}"
