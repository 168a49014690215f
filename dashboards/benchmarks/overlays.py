"""The series that one can be drawn with: those in its unit, grouped by the one thing in which they differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import F, Q

from dashboards.benchmarks.facets import Facets, facets_of, natural_order, value_in
from dashboards.benchmarks.titles import Family, listed, pair
from dashboards.kit import words
from ingest.models import Series

MAX_OVERLAYS = 5  # more lines than these cannot be told apart
MAX_CHOICES = 24  # in one group: those nearest to the series' own value
MAX_RELATIVES = 1000  # that are read for one page
MAX_ALSO = 60  # characters

METRIC = "metric"
UNSET = "not set"


class Choice(NamedTuple):
    series_id: int
    label: str  # within its group
    legend: str  # in the chart
    latest: float | None
    also: str = ""  # what differs along with it
    is_own: bool = False


class Group(NamedTuple):
    name: str
    choices: list[Choice]  # in order of size, with the series itself in its place
    left_out: int

    @property
    def nearest_ids(self) -> list[int]:
        """As many as can be drawn at once."""
        return [choice.series_id for choice in _around_own(self.choices, MAX_OVERLAYS + 1) if not choice.is_own]


@dataclass(frozen=True)
class Overlays:
    groups: list[Group] = field(default_factory=list)
    others: Group | None = None  # those that differ in more than one thing
    drawn: list[Choice] = field(default_factory=list)
    own_legend: str = ""
    refused: int = 0  # asked for, but too many or not alike

    @property
    def drawn_ids(self) -> list[int]:
        return [choice.series_id for choice in self.drawn]

    @property
    def is_full(self) -> bool:
        return len(self.drawn) == MAX_OVERLAYS

    @property
    def draws_others(self) -> bool:
        return bool(self.others and set(self.others.choices) & set(self.drawn))


class _Relative(NamedTuple):
    series_id: int
    metric: str
    facets: Facets
    latest: float | None


def overlays_of(series: Series, latest: float | None, asked_ids: Sequence[str]) -> Overlays:
    own = _Relative(series.pk, series.metric, facets_of(series.parameters, series.hardware), latest)
    relatives = _relatives(series)
    siblings = [each for each in relatives if each.metric == own.metric]
    family = Family([own.facets, *(each.facets for each in siblings)])

    by_name = defaultdict(list)
    others = []
    for sibling in siblings:
        differing = [name for name in family.telling if value_in(sibling.facets, name) != value_in(own.facets, name)]
        if len(differing) == 1:
            by_name[differing[0]].append(_by_parameter(sibling, differing[0], own))
        else:
            details = family.details(sibling.facets) or "no parameters"
            others.append(Choice(sibling.series_id, details, details, sibling.latest))

    whole = [(name, [_by_parameter(own, name, own), *choices]) for name, choices in sorted(by_name.items())]
    if metrics := [each for each in relatives if each.metric != own.metric]:
        whole.append((METRIC, [_by_metric(each, own) for each in (own, *metrics)]))

    asked = set(asked_ids) - {str(series.pk)}
    drawn = []
    for choices in (*(choices for _name, choices in whole), others):
        drawn += _in_order([choice for choice in choices if str(choice.series_id) in asked])
    del drawn[MAX_OVERLAYS:]
    return Overlays(
        groups=[_group(name, choices, drawn) for name, choices in whole],
        others=_group("", others, drawn) if others else None,
        drawn=drawn,
        own_legend=_own_legend(whole, drawn) or family.details(own.facets) or series.metric,
        refused=len(asked) - len(drawn),
    )


def _relatives(series: Series) -> list[_Relative]:
    """Another metric is alike only with the same parameters, and with a unit to show that it is."""
    is_alike = Q(metric=series.metric)
    if series.unit:
        is_alike |= Q(parameters=series.parameters, hardware=series.hardware)

    alike = Series.objects.filter(
        is_alike, repository_id=series.repository_id, benchmark=series.benchmark, unit=series.unit, trend__isnull=False
    )
    others = alike.exclude(pk=series.pk).annotate(latest=F("trend__last_value")).order_by("pk")
    rows = others.values_list("pk", "metric", "parameters", "hardware", "latest")[:MAX_RELATIVES]
    return [
        _Relative(series_id, metric, facets_of(parameters, hardware), latest)
        for series_id, metric, parameters, hardware, latest in rows
    ]


def _by_parameter(relative: _Relative, name: str, own: _Relative) -> Choice:
    value = value_in(relative.facets, name)
    along = [each for each, facet in relative.facets.items() if each != name and facet != own.facets.get(each)]
    return Choice(
        series_id=relative.series_id,
        label=value or UNSET,
        legend=pair(name, value) if value else f"{name} {UNSET}",
        latest=relative.latest,
        also=words.shortened(listed(relative.facets, along), MAX_ALSO),
        is_own=relative is own,
    )


def _by_metric(relative: _Relative, own: _Relative) -> Choice:
    return Choice(relative.series_id, relative.metric, relative.metric, relative.latest, is_own=relative is own)


def _in_order(choices: Sequence[Choice]) -> list[Choice]:
    return sorted(choices, key=lambda choice: (natural_order(choice.label), choice.series_id))


def _around_own(choices: Sequence[Choice], most: int) -> Sequence[Choice]:
    place = next((place for place, choice in enumerate(choices) if choice.is_own), 0)
    first = max(0, min(place - most // 2, len(choices) - most))
    return choices[first : first + most]


def _group(name: str, choices: Sequence[Choice], drawn: Sequence[Choice]) -> Group:
    """What is drawn is always offered, so that it can be taken away."""
    near = _around_own(_in_order(choices), MAX_CHOICES)
    offered = _in_order([choice for choice in choices if choice in near or choice in drawn])
    return Group(name, offered, left_out=len(choices) - len(offered))


def _own_legend(groups: Sequence[tuple[str, list[Choice]]], drawn: Sequence[Choice]) -> str:
    """Its own value of what the drawn ones differ in. Empty if any of them differs in several things."""
    grouped = {choice for _name, choices in groups for choice in choices}
    if not grouped.issuperset(drawn):
        return ""
    return ", ".join(choices[0].legend for _name, choices in groups if set(choices) & set(drawn))
