"""Pruning deletes runs and keeps their days' totals, so a list can be shorter than the figure that opens it."""

from datetime import UTC, date, datetime

from django.db.models import Q

from dashboards.kit.scope import Scope
from dashboards.queue.models import RepositoryDay


def pruned_before(scope: Scope, start: datetime) -> date | None:
    """The UTC day before which runs were pruned, if a period that begins at `start` reaches back to it."""
    edges = {key: each.since.astimezone(UTC).date() for key, each in scope.repositories.items() if start <= each.since}
    earlier = Q(pk__in=[])
    for repository_id, edge in edges.items():
        earlier |= Q(repository_id=repository_id, day__lt=edge)

    pruned_ids = RepositoryDay.objects.filter(earlier, jobs__gt=0).values_list("repository_id", flat=True).distinct()
    return max((edges[repository_id] for repository_id in pruned_ids), default=None)
