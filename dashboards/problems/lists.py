"""The lists of problems. Each is a condition in SQL, so that counting and paging cost little among thousands."""

import json
from collections.abc import Collection
from enum import StrEnum

from django.db.models import Count, Q, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from dashboards.findings.models import Concern, Hold, Problem, ProblemQuerySet, Silence, is_silenced
from dashboards.kit.scope import Scope
from ingest.errors import UserError

NOBODY = "nobody"  # as an owner to filter by
MAX_SEARCH_WORDS = 20


class Listing(StrEnum):
    OPEN = "open"
    MINE = "mine"
    ACKNOWLEDGED = "acknowledged"
    MUTED = "muted"
    RESOLVED = "resolved"
    QUARANTINED = "quarantined"
    INTENDED = "intended"
    IGNORED = "ignored"
    ALL = "all"

    @classmethod
    def named(cls, name: str) -> "Listing":
        try:
            return cls(name.lower() or cls.OPEN)
        except ValueError:
            raise UserError(f"{name[:40]!r} is no state of a problem; use one of {', '.join(cls)}.") from None


class Lists:
    """Of the problems that match a search and an owner. `me` has the names under which the reader owns things."""

    def __init__(self, scope: Scope, search: str = "", owner: str = "", me: Collection[str] = ()) -> None:
        self.conditions = _conditions(scope, me)
        problems = Problem.objects.filter(self.conditions[Listing.ALL], repository_id__in=scope.ids)
        problems = problems.alias(owners_text=Cast("owners", TextField()), error_text=KT("diagnosis__error"))
        self.problems = problems.filter(_found_by(search), _of_owner(owner.strip()))

    def of(self, listing: Listing) -> ProblemQuerySet:
        problems = self.problems.filter(self.conditions[listing])
        if listing == Listing.RESOLVED:
            return problems.order_by("-changed_at", "id")
        return problems.order_by("-is_open", "-harm", "title", "id")

    def counts(self) -> dict[Listing, int]:
        counted = self.problems.aggregate(
            **{f"in_{listing}": Count("pk", filter=condition) for listing, condition in self.conditions.items()}
        )
        return {listing: counted[f"in_{listing}"] for listing in Listing}

    def owners(self) -> list[str]:
        names = set()
        for assignee, owners in self.problems.values_list("assignee", "owners").distinct():
            names.update([assignee, *owners])
        return sorted(names - {""}, key=str.lower)


def _conditions(scope: Scope, me: Collection[str]) -> dict[Listing, Q]:
    is_open = Q(is_open=True)
    is_free = is_open & Q(hold="") & ~is_silenced()
    is_ignored = Q(concern=Concern.IGNORE)
    is_silent = is_silenced() & Q(joined=None)  # also once it is over, since the silence still holds if it returns
    is_resolved = Q(is_open=False, **scope.during("changed_at"))
    return {
        Listing.OPEN: is_free & ~is_ignored,
        Listing.MINE: is_open & ~is_ignored & _owned_by(me),
        Listing.ACKNOWLEDGED: is_silent & Q(silence=Silence.ACKNOWLEDGED),
        Listing.MUTED: is_silent & Q(silence=Silence.MUTED),
        Listing.RESOLVED: is_resolved & Q(joined=None),
        Listing.QUARANTINED: is_open & Q(hold=Hold.QUARANTINED),
        Listing.INTENDED: Q(hold=Hold.INTENDED),
        Listing.IGNORED: is_free & is_ignored,
        Listing.ALL: is_open | is_silent | is_resolved | Q(hold=Hold.INTENDED),
    }


def _found_by(search: str) -> Q:
    found = Q()
    for word in search.split()[:MAX_SEARCH_WORDS]:
        found &= Q(title__icontains=word) | Q(subject__icontains=word) | Q(error_text__icontains=word)
    return found


def _of_owner(owner: str) -> Q:
    if owner == NOBODY:
        return Q(assignee="", owners_text="[]")
    return _owned_by([owner]) if owner else Q()


def _owned_by(names: Collection[str]) -> Q:
    """A handle is the same with or without its @, and in any case."""
    owned = Q(pk__in=[])
    for name in names:
        bare = name.removeprefix("@")
        for spelling in (bare, f"@{bare}") if bare else ():
            owned |= Q(assignee__iexact=spelling)
            # SQLite cannot look into a JSON list. Its text escapes what is not ASCII, and PostgreSQL's does not.
            for quoted in {json.dumps(spelling), json.dumps(spelling, ensure_ascii=False)}:
                owned |= Q(owners_text__icontains=quoted)
    return owned
