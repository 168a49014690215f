"""The flaky and broken tests of a window, ranked by harm. There may be thousands, so the rows are light."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from django.db.models import F
from pydantic import Field

from dashboards.flaky.days import Packed, within
from dashboards.flaky.models import TestState
from dashboards.flaky.rules.terms import State
from dashboards.kit.reports import Filters, Paging
from dashboards.kit.scope import Scope
from dashboards.queue.pools import Pools

StateName = Literal["flaky", "recovered", "broken", "fixed"]  # State, as the API gives it
URGENCY: tuple[str, ...] = (State.BROKEN, State.FLAKY, State.RECOVERED, State.FIXED)

_ALWAYS_LOADED = ("test_id", "repository_id", "state", "pools", "days")
_LOADED_TO_SORT = ("evidence", "first_seen", "last_seen", "cause", "error")


class FlakyFilters(Filters):
    workflow: str = Field(default="", description="A workflow's name")
    pool: str = Field(default="", description="A pool's name")
    state: str = Field(default="", description="flaky, recovered, broken or fixed")


@dataclass(slots=True)
class Candidate:
    """Its fields have the names of the report's, so that it can be sorted by them."""

    id: str
    test_id: int
    repository_id: int
    state: StateName
    pools: list[str]
    days: Packed

    # Loaded only where a filter, the search or the sort needs them.
    workflows: list[str] = field(default_factory=list)
    evidence: str = ""
    cause: str = ""
    error: str = ""
    first_seen: datetime | None = None
    last_seen: datetime | None = None

    # Worked out for the window.
    repository: str = ""
    executions: int = 0
    failures: int = 0
    reruns: int = 0
    lost_s: int = 0
    gpu_lost_s: float = 0
    gpus_assumed: bool = False

    @property
    def rate(self) -> float | None:
        return self.failures / self.executions if self.executions else None


def ranked(scope: Scope, paging: Paging, filters: FlakyFilters) -> list[Candidate]:
    """Applies the search, and leaves sorting by a column and cutting out a page to the caller."""
    pools = Pools(scope)
    candidates = _load(scope, paging, filters)

    if filters.workflow:
        candidates = [test for test in candidates if filters.workflow in test.workflows]
    if filters.pool and (raw_pools := set(pools.raw_names(filters.pool))):
        candidates = [test for test in candidates if raw_pools.intersection(test.pools)]
    if paging.search:
        candidates = [test for test in candidates if paging.finds(test.id, test.error)]

    _weigh(candidates, scope, pools)
    if scope.is_past:  # that a test was last seen after the window began then says nothing
        candidates = [test for test in candidates if test.failures]
    return sorted(candidates, key=_most_harmful_first)


def _load(scope: Scope, paging: Paging, filters: FlakyFilters) -> list[Candidate]:
    states = TestState.objects.filter(repository_id__in=scope.ids, last_seen__gte=scope.start).exclude(state="")
    if filters.state:
        states = states.filter(state=filters.state)

    fields = set(_ALWAYS_LOADED)
    if filters.workflow:
        fields.add("workflows")
    if paging.search:
        fields.add("error")
    if paging.sort_key in _LOADED_TO_SORT:
        fields.add(paging.sort_key)

    return [Candidate(**values) for values in states.values(*fields, id=F("test__name"))]


def _weigh(candidates: list[Candidate], scope: Scope, pools: Pools) -> None:
    all_totals = within([test.days for test in candidates], scope.since, scope.until)
    for test, totals in zip(candidates, all_totals, strict=True):
        test.repository = scope.name(test.repository_id)
        test.executions = totals.executions
        test.failures = totals.failures
        test.reruns = totals.reruns
        test.lost_s = totals.seconds
        test.gpu_lost_s = pools.gpu_seconds(test.pools[0], totals.seconds)
        test.gpus_assumed = bool(totals.seconds) and pools.are_gpus_assumed(test.pools[0])


def _most_harmful_first(test: Candidate) -> tuple[int, float, int, int, int, str]:
    return URGENCY.index(test.state), -test.gpu_lost_s, -test.lost_s, -test.reruns, -test.failures, test.id
