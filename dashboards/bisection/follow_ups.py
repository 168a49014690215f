"""Which pieces of work an event calls for. dashboards/pipeline.py ties each of these to its event and its kind."""

from collections.abc import Iterator

from dashboards.bisection.models import Bisection
from ingest.work.keys import Everything
from ingest.work.types import Piece


def everything_if_any_is_stored(_event: object) -> Iterator[Piece[Everything]]:
    if Bisection.objects.exists():
        yield Piece(Everything())
