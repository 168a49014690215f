"""Finds the signatures whose errors hold some words."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, datetime

from django.db.models import Max, Min

from dashboards.failures.hits import Hit, Selection, find_hits
from dashboards.failures.models import FailureDay
from dashboards.failures.terms import Terms, approximate_terms, exact_terms


@dataclass(frozen=True)
class Found:
    hits: dict[int, list[Hit]]  # in the window and newest first, by signature
    first_seen: dict[int, date]  # ever, for each signature that matches in the window
    earlier_from: date | None  # the first match, if it is before the window
    cut_at: datetime | None
    approximate: bool = False


def search(selection: Selection, text: str) -> Found:
    exact = _find(selection, exact_terms(text))
    if exact.first_seen:
        return exact

    approximate = _find(selection, approximate_terms(text))
    if approximate.first_seen or (approximate.earlier_from and not exact.earlier_from):
        return replace(approximate, approximate=True)
    return exact


def _find(selection: Selection, terms: Terms) -> Found:
    since = selection.scope.since
    hits = find_hits(selection, terms)

    in_window = defaultdict(list)
    first_seen = {}
    for hit in hits.newest_first:
        first_seen[hit.signature_id] = hit.day
        if hit.day >= since:
            in_window[hit.signature_id].append(hit)

    # The roll-ups outlive pruned jobs, and reach past the limits of the search, but know only signatures.
    matching = set(in_window)
    for signature_id, first_day, last_day in _days_by_signature(selection, terms):
        first_seen[signature_id] = min(first_day, first_seen.get(signature_id, first_day))
        if last_day >= since:
            matching.add(signature_id)

    earliest = min(first_seen.values(), default=since)
    return Found(
        hits=dict(in_window),
        first_seen={signature_id: first_seen[signature_id] for signature_id in matching},
        earlier_from=earliest if earliest < since else None,
        cut_at=hits.cut_at,
    )


def _days_by_signature(selection: Selection, terms: Terms) -> list[tuple[int, date, date]]:
    scope = selection.scope
    days = FailureDay.objects.filter(terms.condition(), repository_id__in=scope.ids, day__lt=scope.until)
    if selection.workflow:
        days = days.filter(workflow__name=selection.workflow)
    if selection.category:
        days = days.filter(signature__category=selection.category)
    return list(days.values_list("signature_id").annotate(Min("day"), Max("day")))
