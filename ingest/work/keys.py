"""What a piece of work is about. There is one row for each kind and key, however often the work is enqueued."""

from datetime import datetime
from typing import ClassVar, Self

import msgspec
from msgspec import Struct


class Key(Struct, frozen=True, array_like=True):
    """Stored as its fields with a separator between them. Stored keys outlive a release, so a spelling stays."""

    separator: ClassVar[str] = " "

    def __str__(self) -> str:
        values = msgspec.structs.astuple(self)
        return self.separator.join(str(value) for value in values if value is not None)

    @classmethod
    def parse(cls, text: str) -> Self:
        values = text.split(cls.separator, maxsplit=len(cls.__struct_fields__) - 1)
        return msgspec.convert(values, cls, strict=False)


class Everything(Key, frozen=True):
    """For work that spans the repositories."""

    name: str = "all"


class RepositoryKey(Key, frozen=True):
    repository_id: int


class WorkflowKey(Key, frozen=True):
    workflow_id: int


class RunKey(Key, frozen=True):
    run_id: int


class AttemptKey(Key, frozen=True):
    run_id: int
    attempt: int


class JobKey(Key, frozen=True):
    job_id: int


class ArtifactKey(Key, frozen=True):
    artifact_id: int


class FileKey(Key, frozen=True):
    file_id: int


class CorrectionKey(Key, frozen=True):
    correction_id: int


class NameKey(Key, frozen=True):
    name: str  # OWNER/REPO or OWNER/*, in lower case


class PullRequestKey(Key, frozen=True):
    separator: ClassVar[str] = "#"

    repository_id: int
    number: int


class ProjectKey(Key, frozen=True):
    """In Weights & Biases."""

    repository_id: int
    path: str  # ENTITY/PROJECT, in lower case


class ScanKey(Key, frozen=True):
    repository_id: int
    page: int = 1
    created_before: str | None = None  # once GitHub pages no further, the listing starts again from this time


class PageKey(Key, frozen=True):
    """Of a listing that has its newest rows first."""

    repository_id: int
    page: int = 1
    back_to: datetime | None = None  # the first page decides it, for those that follow


class SpanKey(Key, frozen=True):
    """The runs that were created within a span of time."""

    repository_id: int
    start_s: int  # since the epoch
    length_s: int


class StoredUntilKey(Key, frozen=True):
    """A repository's facts, as far as they had been pulled when something changed."""

    repository_id: int
    until: datetime


class Asker(Struct, frozen=True, array_like=True):
    """What is to be analysed again when a question has its answer."""

    workflow_id: int | None = None
    variant_id: int | None = None
    series_id: int | None = None
    pull_request: int | None = None  # its training


class QuestionKey(Key, frozen=True):
    """Stored as JSON, since a file's path may hold any separator."""

    repository_id: int
    question: tuple[str, ...]  # its topic, then its arguments
    asker: Asker

    def __str__(self) -> str:
        # Stored keys must keep their spelling, so an asker's pull request is left off where it has none.
        asker = msgspec.structs.astuple(self.asker)
        if self.asker.pull_request is None:
            asker = asker[:-1]
        return msgspec.json.encode([self.repository_id, self.question, asker]).decode()

    @classmethod
    def parse(cls, text: str) -> Self:
        return msgspec.json.decode(text, type=cls)
