from enum import StrEnum

from django.db import models

from ingest.models.repositories import Repository
from ingest.models.runs import Job, Run


class FileState(models.TextChoices):
    OWED = "owed"
    READ = "read"
    SKIPPED = "skipped"
    EXPIRED = "expired"


class FileOrigin(StrEnum):
    ARTIFACT = "artifact"
    BUCKET = "bucket"
    LINK = "link"
    UPLOAD = "upload"


COLLECTED_FOR_RUN = (FileOrigin.ARTIFACT, FileOrigin.BUCKET)  # these do not say which job wrote them


class Artifact(models.Model):
    id = models.BigIntegerField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE)
    run_id = models.BigIntegerField(db_index=True)  # it may be listed before its run is
    name = models.TextField()
    size = models.BigIntegerField()
    created_at = models.DateTimeField()
    state = models.TextField(choices=FileState.choices, default=FileState.OWED)
    problems = models.JSONField(default=list)


class SourceFile(models.Model):
    """A file from an artifact, a bucket, a link or an upload. Its redacted bytes are in the raw store."""

    id = models.BigIntegerField(primary_key=True)  # a content id of where it came from
    repository = models.ForeignKey(Repository, models.CASCADE)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="files")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="files")
    artifact = models.ForeignKey(Artifact, models.CASCADE, null=True, related_name="files")
    origin = models.TextField()  # a FileOrigin
    name = models.TextField()
    version = models.TextField(default="")  # changes when the content does
    size = models.BigIntegerField(default=0)
    stored = models.BooleanField(default=False)
    written_at = models.DateTimeField()
    kind = models.TextField(default="")
    problems = models.JSONField(default=list)
    notices = models.JSONField(default=list)  # what was left out or assumed
    # An upload that belongs to no run says itself what it measured.
    sha = models.TextField(default="")
    pull_request = models.IntegerField(null=True)
    hardware = models.TextField(default="")

    @property
    def raw_key(self) -> str:
        return f"{self.repository_id}/files/{self.id}.zst"
