"""Which of the series that regressed together gives their problem its title."""

from collections.abc import Sequence

from dashboards.benchmarks.models import LevelChange
from dashboards.findings.models import Finding

FROM_ZERO_RANK = 1000  # such a change leads all but a tenfold one
KEEPS_LEAD = 1 / 2  # of the largest; a series that was announced gives way only to a much larger regression


def told_subjects(group: str) -> dict[str, str]:
    """By the finding's key."""
    told = Finding.objects.filter(group=group, is_open=True, problem__told_at__isnull=False)
    return dict(told.values_list("key", "subject"))


def in_telling_order(changes: Sequence[LevelChange], told_subject: str | None) -> list[LevelChange]:
    """Largest first. But sizes waver with every point, and the title should go on matching the alert."""
    largest_first = sorted(changes, key=lambda change: -_size(change))
    large = [change for change in largest_first if _size(change) >= KEEPS_LEAD * _size(largest_first[0])]
    lead = next((change for change in large if str(change.series) == told_subject), largest_first[0])
    return [lead, *(change for change in largest_first if change is not lead)]


def _size(change: LevelChange) -> float:
    return abs(change.percent or FROM_ZERO_RANK)
