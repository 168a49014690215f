"""What is left of tests' failures without the workflows that the settings ignore."""

from django.db.models import QuerySet

from dashboards.flaky.models import TestState
from dashboards.kit.rollups import Joined
from dashboards.kit.scope import Scope
from dashboards.roles.lookup import Roles


def heeded_days(states: QuerySet[TestState], scope: Scope) -> bytes:
    """Of all these flaky tests together. See days.py."""
    ignored = Roles.within(scope).ignored_names()
    unaffected = states.exclude(repository_id__in=list(ignored))
    parts = [bytes(unaffected.aggregate(days=Joined("days"))["days"] or b"")]

    for state in _affected(states, scope).only("repository_id", "workflows", "trouble", "days"):
        names = ignored[state.repository_id]
        if by_workflow := state.trouble.days_by_workflow:
            parts += [packed for name, packed in by_workflow.items() if name not in names]
        elif not _is_ignored(state, names):
            parts.append(bytes(state.days))
    return b"".join(parts)


def ignored_test_ids(scope: Scope) -> set[int]:
    """Of those that failed in the window, the ones that have only ever failed in ignored workflows."""
    ignored = Roles.within(scope).ignored_names()
    states = _affected(TestState.objects.filter(last_seen__gte=scope.start), scope)
    light = states.only("repository_id", "workflows", "trouble")
    return {state.pk for state in light if _is_ignored(state, ignored[state.repository_id])}


def _affected(states: QuerySet[TestState], scope: Scope) -> QuerySet[TestState]:
    return states.filter(repository_id__in=list(Roles.within(scope).ignored_names()))


def _is_ignored(state: TestState, ignored_names: set[str]) -> bool:
    names = state.trouble.days_by_workflow or state.workflows
    return bool(names) and ignored_names.issuperset(names)
