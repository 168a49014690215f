"""Which pieces of work a study of the machines, or a change to the rules for nodes, calls for."""

from collections.abc import Iterator
from datetime import UTC, datetime

from dashboards.config import NODES
from dashboards.events import MachinesStudied
from dashboards.kinds import VariantChange
from dashboards.queue.models import NodeJob, RepositoryDay
from ingest.events import SettingsChanged
from ingest.models import Repository, Variant
from ingest.work.keys import Everything, RepositoryKey
from ingest.work.types import Piece

_BEFORE_ANY_FACT = datetime(1990, 1, 1, tzinfo=UTC)


def fleets_last(_event: MachinesStudied) -> Iterator[Piece[Everything]]:
    """Dated long ago, it follows all else of its priority. Otherwise it would be taken again and again, to give way."""
    yield Piece(Everything(), at=_BEFORE_ANY_FACT)


def _repositories_with_other_nodes(event: SettingsChanged) -> list[int]:
    """A section counts as changed when a store first meets it, even if it is empty."""
    if NODES.name not in event.sections or not (NODES.get() or NodeJob.objects.exists()):
        return []
    return list(Repository.objects.values_list("id", flat=True))


def days_with_other_nodes(event: SettingsChanged) -> Iterator[Piece[RepositoryKey]]:
    for repository_id in _repositories_with_other_nodes(event):
        if days := list(RepositoryDay.objects.filter(repository_id=repository_id).values_list("day", flat=True)):
            yield Piece(RepositoryKey(repository_id), repository_id, parts=days)


def variants_with_other_nodes(event: SettingsChanged) -> Iterator[Piece[RepositoryKey]]:
    """A failure that keeps to one machine is no flake."""
    for repository_id in _repositories_with_other_nodes(event):
        variant_ids = Variant.objects.filter(repository_id=repository_id).values_list("id", flat=True)
        if parts := [VariantChange.part(variant_id, since=None) for variant_id in variant_ids]:
            yield Piece(RepositoryKey(repository_id), repository_id, parts=parts)
