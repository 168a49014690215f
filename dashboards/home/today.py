"""Which findings the home page shows."""

from collections.abc import Sequence
from itertools import groupby, islice
from typing import NamedTuple

from dashboards.findings.models import Problem
from dashboards.kit.scope import Scope

SHOWN = 5  # what fits above the headline figures
SHOWN_OF_EACH_KIND = 2
MAX_SHOWN = 200  # when the reader asks for all


class Selection(NamedTuple):
    shown: list[Problem]
    left_out: int


class _Candidate(NamedTuple):
    id: int
    kind: str


def _varied(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """The first few of each kind go first, so that ten broken tests do not hide the one benchmark regression."""
    chosen: list[_Candidate] = []
    for _kind, alike in groupby(candidates, key=lambda candidate: candidate.kind):
        chosen.extend(islice(alike, SHOWN_OF_EACH_KIND))

    others = [candidate for candidate in candidates[:SHOWN] if candidate not in chosen]
    return (chosen + others)[:SHOWN]


def select_findings(scope: Scope, show_all: bool) -> Selection:
    problems = Problem.objects.needing_a_person().filter(repository_id__in=scope.ids).by_harm()
    candidates = [_Candidate(*row) for row in problems.values_list(*_Candidate._fields)]
    chosen = candidates[:MAX_SHOWN] if show_all else _varied(candidates)

    shown = list(problems.filter(pk__in=[candidate.id for candidate in chosen]).select_related("repository"))
    return Selection(shown, left_out=len(candidates) - len(shown))
