"""Fetching an artifact, and keeping the files in it that hold results."""

from typing import IO

from django.db import transaction

from ingest.config import ARTIFACTS
from ingest.events import RunFilesStored
from ingest.github import client
from ingest.models import Artifact, FileState, Run, SourceFile
from ingest.models.base import content_id
from ingest.models.files import FileOrigin
from ingest.parsers.archives import members
from ingest.results.files import keep
from ingest.work.keys import ArtifactKey
from ingest.work.types import Task
from ingest.work.wiring import emit


def fetch_artifact(task: Task[ArtifactKey]) -> None:
    owed = Artifact.objects.filter(pk=task.key.artifact_id, state=FileState.OWED)
    artifact = owed.select_related("repository").first()
    if not artifact or not Run.objects.filter(pk=artifact.run_id).exists():
        return

    files = []
    artifact.problems = []
    path = f"{artifact.repository.api_path}/actions/artifacts/{artifact.pk}/zip"
    try:
        with client.download(path, ARTIFACTS.get().max_bytes) as download:
            if download.cut:
                artifact.state = FileState.SKIPPED
                artifact.problems = ["It is larger than artifacts.max_mb and was not read."]
            else:
                artifact.state = FileState.READ
                files = _useful_files(artifact, download.file)
    except client.Refused as refusal:
        if not refusal.is_gone:
            raise
        artifact.state = FileState.EXPIRED

    with transaction.atomic():
        artifact.save()
        SourceFile.objects.bulk_create(files, ignore_conflicts=True)
        # Even without files of its own, since those of other artifacts may have been waiting for it.
        emit(RunFilesStored(artifact.repository_id, artifact.run_id, task.priority))


def _useful_files(artifact: Artifact, archive: IO[bytes]) -> list[SourceFile]:
    files = []
    for name, data in members(archive, artifact.name, artifact.problems, ARTIFACTS.get().wanted):
        file = SourceFile(
            id=content_id("artifact", artifact.pk, name),
            repository_id=artifact.repository_id,
            run_id=artifact.run_id,
            artifact=artifact,
            origin=FileOrigin.ARTIFACT,
            name=name,
            written_at=artifact.created_at,
        )
        if keep(file, data, only_if_useful=True):
            files.append(file)
    return files
