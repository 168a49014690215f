"""A file from a bucket or a link may be an archive of others."""

from io import BytesIO

from ingest.config import ARTIFACTS
from ingest.models import SourceFile
from ingest.models.base import content_id
from ingest.parsers.archives import members
from ingest.results.files import keep


def keep_with_members(whole: SourceFile, data: bytes) -> list[SourceFile]:
    """Returns the rows to save."""
    files = []
    for name, content in members(BytesIO(data), whole.name, whole.problems, ARTIFACTS.get().wanted):
        if name == whole.name:
            keep(whole, content)
            continue
        member = SourceFile(
            id=content_id(whole.pk, name),
            repository_id=whole.repository_id,
            run_id=whole.run_id,
            job_id=whole.job_id,
            origin=whole.origin,
            name=f"{whole.name}/{name}",
            written_at=whole.written_at,
        )
        keep(member, content)
        files.append(member)
    return [*files, whole]
