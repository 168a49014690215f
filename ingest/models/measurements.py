from django.db import models

from ingest.models.repositories import Repository


class Series(models.Model):
    id = models.BigIntegerField(primary_key=True)  # a content id of the fields that tell series apart
    repository = models.ForeignKey(Repository, models.CASCADE)
    benchmark = models.TextField()
    metric = models.TextField()
    parameters = models.JSONField(default=dict)
    hardware = models.TextField(default="")
    unit = models.TextField(default="")
    better = models.TextField(default="")
    is_better_stated = models.BooleanField(default=False, db_default=False)  # by a file or a rule, and not inferred
    # The series that takes this one's measurements: the same one, from before its hardware, job or unit was read so.
    continued_in = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        title = self.benchmark if self.metric == "value" else f"{self.benchmark} {self.metric}"
        details = [f"{name}={value}" for name, value in sorted(self.parameters.items())]
        if self.hardware:
            details.append(self.hardware)
        return f"{title} ({', '.join(details)})" if details else title


class MeasuredOnly(models.Manager["Measurement"]):
    def get_queryset(self) -> models.QuerySet["Measurement"]:
        return super().get_queryset().filter(is_measured=True)


class Measurement(models.Model):
    """It outlives its run, so it holds plain ids and all that a chart needs."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="measurements", db_index=False)
    at = models.DateTimeField()
    value = models.FloatField(null=True)  # null for NaN or infinity
    is_measured = models.BooleanField(default=True, db_default=True)  # not so a skip, or a zero for a failure
    baseline = models.FloatField(null=True)
    on_default = models.BooleanField()
    sha = models.TextField(default="")
    run_id = models.BigIntegerField(null=True)
    attempt = models.IntegerField(default=1)
    job_id = models.BigIntegerField(null=True)
    pull_request = models.IntegerField(null=True)
    owner = models.BigIntegerField(db_index=True)  # the job or file whose next reading replaces it
    # What measured it, as far as that is known. The runner may be a pod that is never seen again.
    runner = models.TextField(default="", db_default="")
    processor = models.TextField(default="", db_default="")  # the models of its CPU and its GPU

    objects = MeasuredOnly()
    stored = models.Manager()

    class Meta:
        indexes = [
            models.Index(fields=["series", "at"]),
            models.Index(fields=["sha"]),
            models.Index(fields=["pull_request"], condition=models.Q(on_default=False), name="measured_on_branches"),
        ]
