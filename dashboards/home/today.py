"""Which findings the home page shows."""

from collections.abc import Sequence
from itertools import groupby, islice
from typing import NamedTuple

from dashboards.findings.models import Finding
from dashboards.findings.publish import ranked, unmuted
from dashboards.kit.scope import Scope

SHOWN = 5  # what fits above the headline figures
SHOWN_OF_EACH_KIND = 2
MAX_SHOWN = 200  # when the reader asks for all


class Selection(NamedTuple):
    shown: list[Finding]
    left_out: int


class _Candidate(NamedTuple):
    key: str
    kind: str
    weight: float
    title: str


def _varied(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """The first few of each kind go first, so that ten broken tests do not hide the one benchmark regression."""
    chosen: list[_Candidate] = []
    for _kind, alike in groupby(candidates, key=lambda candidate: candidate.kind):
        chosen.extend(islice(alike, SHOWN_OF_EACH_KIND))

    others = [candidate for candidate in candidates[:SHOWN] if candidate not in chosen]
    return (chosen + others)[:SHOWN]


def select_findings(scope: Scope, show_all: bool) -> Selection:
    rows = unmuted(scope).values_list(*_Candidate._fields)
    candidates = ranked([_Candidate(*row) for row in rows])
    chosen = candidates[:MAX_SHOWN] if show_all else _varied(candidates)

    keys = [candidate.key for candidate in chosen]
    shown = ranked(list(unmuted(scope).filter(key__in=keys)))
    return Selection(shown, left_out=len(candidates) - len(shown))
