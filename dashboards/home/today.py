"""Which findings the home page shows."""

from typing import NamedTuple

from django.utils import timezone

from dashboards import kinds
from dashboards.findings.models import Concern, Problem
from dashboards.kit.scope import Scope
from dashboards.problems.selection import most_pressing
from ingest.work.queue import names_of, pending

SHOWN = 5  # what fits above the headline figures
MAX_SHOWN = 200  # when the reader asks for all

_FINDING_PROBLEMS = (kinds.JUDGE_SCHEDULE, kinds.JUDGE_TESTS, kinds.JUDGE_SERIES, kinds.GATHER_PROBLEMS)


class Selection(NamedTuple):
    shown: list[Problem]
    left_out: int  # that asking for all would add


class _Candidate(NamedTuple):
    id: int
    harm: float
    kind: str
    repository_id: int
    workflows: list[str]


def select_findings(scope: Scope, show_all: bool) -> Selection:
    problems = Problem.objects.needing_a_person().filter(repository_id__in=scope.ids).by_harm()
    candidates = [_Candidate(*row) for row in problems.values_list(*_Candidate._fields)]
    chosen = candidates[:MAX_SHOWN] if show_all else most_pressing(candidates, SHOWN)

    shown = list(problems.filter(pk__in=[candidate.id for candidate in chosen]).select_related("repository"))
    return Selection(shown, left_out=min(len(candidates), MAX_SHOWN) - len(shown))


def is_being_judged(scope: Scope) -> bool:
    """Facts have arrived whose problems may be still to come, as when another repository keeps the workers busy."""
    owed = pending().filter(repository_id__in=scope.ids, kind__in=names_of(_FINDING_PROBLEMS))
    return owed.filter(due_at__lte=timezone.now()).exists()


def worst_silenced(scope: Scope) -> list[Problem]:
    """For a day with nothing else to show, which must not look as if CI were green."""
    silenced = Problem.objects.silenced().filter(repository_id__in=scope.ids, is_open=True, hold="")
    return list(silenced.exclude(concern=Concern.IGNORE).by_harm()[:SHOWN])
