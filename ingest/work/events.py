"""What the queue itself has to tell."""

from dataclasses import dataclass
from typing import Any

from ingest.work.types import WorkKind
from ingest.work.wiring import Event


@dataclass(frozen=True)
class WorkSetAside(Event):
    """Whatever was waiting for it should go on without."""

    kind: WorkKind[Any]
    key: str
    repository_id: int | None
    priority: int
