"""What pages call a series. Its name holds every parameter; its title, those that tell it from its siblings."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from dashboards.benchmarks.facets import HARDWARE, Facets, facets_of, number_in, telling
from ingest.models import Series
from ingest.models.base import batches

# Up to these, a title has all the parameters, and so reads as the name does.
MAX_DETAILS = 48  # characters
MAX_PARAMETERS = 3

MAX_VALUE = 40
MAX_RELATIVES = 2000  # read for one page. Beyond them, a title keeps all its parameters
SHORTEST_WORD = 3

_MEANINGLESS_ALONE = {"true", "false", "yes", "none", "null", "off", "auto", "default", "all", "enabled", "disabled"}

_FamilyKey = tuple[int, str, str]


class Title(NamedTuple):
    text: str
    rest: str = ""  # the parameters that the text leaves out


class Family:
    """The series of one benchmark and metric."""

    def __init__(self, members: Sequence[Facets]) -> None:
        self.telling = telling(members)
        self._values = {name: {each[name].value for each in members if name in each} for name in self.telling}
        self._wordy = {name for name in self.telling if self._speaks_for_itself(name)}
        self._cuttable = {name for name, values in self._values.items() if len(set(map(_cut, values))) == len(values)}
        # For all alike, or a list would spell one parameter in two ways.
        self._is_long = any(len(self._spelled(each, bare=())) > MAX_DETAILS for each in members)

    def title(self, subject: str, facets: Facets) -> Title:
        rest = [name for name in facets if name not in self.telling]
        return Title(_joined(subject, self.details(facets)), listed(facets, rest))

    def details(self, facets: Facets) -> str:
        return self._spelled(facets, bare=self._wordy if self._is_long else ())

    def _spelled(self, facets: Facets, bare: Container[str]) -> str:
        values = {name: facet.value for name, facet in facets.items() if name in self.telling}
        values |= {name: _cut(value) for name, value in values.items() if name in self._cuttable}
        return ", ".join(value if name in bare else pair(name, value) for name, value in values.items())

    def _speaks_for_itself(self, name: str) -> bool:
        """As `backward` does, and `2048` does not. Nor does a word that another parameter may have too."""
        own = self._values[name]
        is_shared = any(own & values for other, values in self._values.items() if other != name)
        return not is_shared and all(_is_word(value) for value in own)


def _is_word(value: str) -> bool:
    is_number = number_in(value) is not None
    return len(value) >= SHORTEST_WORD and value[0].isalpha() and not (is_number or value.lower() in _MEANINGLESS_ALONE)


def _cut(value: str) -> str:
    """In the middle, since paths and models' names differ at either end."""
    half = MAX_VALUE // 2
    return value if len(value) <= MAX_VALUE else f"{value[: half - 1]}…{value[-half:]}"


def pair(name: str, value: str) -> str:
    return value if name == HARDWARE else f"{name}={value}"


def listed(facets: Facets, names: Iterable[str]) -> str:
    return ", ".join(pair(name, facets[name].value) for name in names)


def _joined(subject: str, details: str) -> str:
    return f"{subject} ({details})" if details else subject


def subject_of(benchmark: str, metric: str) -> str:
    """How the titles of a family begin."""
    return benchmark if metric == "value" else f"{benchmark} {metric}"


def _subject(series: Series) -> str:
    return subject_of(series.benchmark, series.metric)


def title_of(series: Series) -> Title:
    return titles_of([series])[series.pk]


def titles_of(shown: Iterable[Series]) -> dict[int, Title]:
    """By the series' id. Siblings are looked up only for those whose parameters are too much to read."""
    titles = {}
    too_long = []
    for series in shown:
        facets = facets_of(series.parameters, series.hardware)
        details = listed(facets, facets)
        titles[series.pk] = Title(_joined(_subject(series), details))
        if len(details) > MAX_DETAILS or len(facets) > MAX_PARAMETERS:
            too_long.append((series, facets))

    families = _families([series for series, _facets in too_long])
    for series, facets in too_long:
        if family := families.get((series.repository_id, series.benchmark, series.metric)):
            titles[series.pk] = family.title(_subject(series), facets)
    return titles


def _families(shown: Sequence[Series]) -> dict[_FamilyKey, Family]:
    """Only those that were read whole, since an unread sibling may differ in anything."""
    keys = sorted({(series.repository_id, series.benchmark, series.metric) for series in shown})
    most = MAX_RELATIVES + len(shown)

    families = {}
    for batch in batches(keys):
        repository_ids, benchmarks, metrics = map(set, zip(*batch, strict=True))
        related = Series.objects.filter(
            repository_id__in=repository_ids, benchmark__in=benchmarks, metric__in=metrics, continued_in=None
        )
        fields = ("repository_id", "benchmark", "metric")
        rows = list(related.order_by(*fields).values_list(*fields, "parameters", "hardware")[:most])

        members = defaultdict(list)
        for repository_id, benchmark, metric, parameters, hardware in rows:
            members[repository_id, benchmark, metric].append((parameters, hardware))
        if len(rows) == most:
            members.popitem()
        for key in members.keys() & set(batch):
            families[key] = Family([facets_of(*member) for member in members[key]])
    return families
