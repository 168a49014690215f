"""One typed report for each question. The page, the API, `ciwatch report` and the digest all render it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Final, Literal, NamedTuple, Self, TypeVar

from django.db.models import F, QuerySet
from pydantic import BaseModel, ConfigDict, Field

from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text, zh_figure
from dashboards.kit.scope import Scope
from ingest.errors import UserError

T = TypeVar("T")
Rank = Callable[[Any], Any]  # what a row sorts by

# As aria-sort words them.
ASCENDING: Final = "ascending"
DESCENDING: Final = "descending"


class Report(BaseModel):
    since: date = Field(description="The first UTC day covered")
    until: date | None = Field(default=None, description="The last, if the report is of a window that is over")
    total: int = Field(description="Rows before paging")

    def headline(self) -> str:
        """Its answer in a sentence, if it has one. That stands even with no rows."""
        return ""

    def remarks(self) -> list[str]:
        """What a reader must know to trust the rows."""
        return []


class Filters(BaseModel):
    """What narrows one report. Each field is a query parameter of its page and its API route, and is empty for all."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def of(cls, scope: Scope) -> Self:
        return cls(**{name: scope.get(name) for name in cls.model_fields})


@dataclass(frozen=True)
class Paging:
    """Which rows a reader asked for, and in what order."""

    sort: str = ""  # a field's name, with a minus for descending
    limit: int | None = None
    offset: int = 0
    search: str = ""
    rank: Rank | None = None  # of the sorted column, if that has one
    is_default_order: bool = False  # the sort is the one that its page opens with

    @property
    def is_opening(self) -> bool:
        """Whether these are the first rows in the default order, which a chart of the worst ones shows."""
        return not self.offset and (self.is_default_order or not self.sort)

    @property
    def sort_key(self) -> str:
        return self.sort.removeprefix("-")

    @property
    def descending(self) -> bool:
        return self.sort.startswith("-")

    @property
    def _page(self) -> slice:
        if self.limit is None:
            return slice(self.offset, None)
        return slice(self.offset, self.offset + self.limit)

    def check_sort(self, keys: Sequence[str]) -> None:
        if self.sort_key and self.sort_key not in keys:
            raise UserError(f"Rows cannot be sorted by {self.sort[:40]!r}; use one of {', '.join(keys)}.")

    def finds(self, *texts: str) -> bool:
        """Whether each word that was searched for is in one of the texts."""
        if not self.search:
            return True

        joined = " ".join(texts).lower()
        return all(word in joined for word in self.search.lower().split())

    def rank_of(self, row: object) -> Any:
        return self.rank(row) if self.rank else value_of(row, self.sort_key)

    def of_list(self, rows: Sequence[T]) -> list[T]:
        """`rows` are in their default order. Unknown values sort last either way."""
        if self.sort_key:
            known = [row for row in rows if self.rank_of(row) is not None]
            unknown = [row for row in rows if self.rank_of(row) is None]
            known.sort(key=self.rank_of, reverse=self.descending)
            rows = known + unknown
        return list(rows[self._page])

    def of_query(self, rows: QuerySet[Any, T], renamed: Mapping[str, str] | None = None) -> list[T]:
        """`renamed` gives the query's own name for each sort key that it knows by another."""
        # A query that is in this order already may have an index for it, which a word on nulls would rule out.
        is_in_order = self.is_default_order and self.sort in rows.query.order_by[:1]
        if (key := self.sort_key) and not is_in_order:
            field = F(renamed.get(key, key) if renamed else key)
            order = field.desc(nulls_last=True) if self.descending else field.asc(nulls_last=True)
            rows = rows.order_by(order, *rows.query.order_by)
        return list(rows[self._page])


EVERY_ROW = Paging()


def value_of(row: object, name: str) -> Any:
    return row[name] if isinstance(row, dict) else getattr(row, name)


def ranked_as(name: str, values: Iterable[object]) -> Rank:
    """Sorts by a field in the order of these values, and any other after them."""
    places = {value: place for place, value in enumerate(values)}
    return lambda row: places.get(value_of(row, name), len(places))


class CsvField(NamedTuple):
    """One whose name ends in `url` is given with the site's address."""

    name: str
    value: Callable[[Any], object] | None = None  # of the whole row, in place of its field of that name


@dataclass(frozen=True)
class Column:
    """One column of a table: on its page, in its CSV, and in `ciwatch report`."""

    name: str  # the row's field, which CSV gives as it is
    title: str
    show: Callable[[Any], str] = words.plain
    numeric: bool = False
    link: Callable[[Any], str] | None = None
    html: Callable[[Any], str] | None = None  # of the whole row, in place of `show`; must escape what it shows
    note: Callable[[Any], str] | None = None  # a quieter second line
    sortable: bool = True
    term: str = ""  # its heading in docs/figures.md
    text: Callable[[Any], str] | None = None  # of the whole row, in place of `show`, in the terminal too
    rank: Rank | None = None  # what a page sorts by, in place of the field: a state's urgency, or the words shown
    default_order: Literal["", "ascending", "descending"] = ""  # one column of each page's table has it
    csv: tuple[str | CsvField, ...] = ()  # what its note or its link tells, which CSV adds after the columns
    csv_last: bool = False  # it is newer than its table's CSV, whose other columns keep their places

    def words_for(self, row: object) -> str:
        return self.text(row) if self.text else self.show(value_of(row, self.name))


def sort_keys(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns if column.sortable]


@dataclass(frozen=True)
class Headline:
    """An area's figure for the last seven days, on the home page and in the digest."""

    title: Text
    value: float | None
    before: float | None
    show: Callable[[Any], str]
    meaning: str
    url: str
    higher_is_better: bool = False
    note: Text = NOTHING  # what the figure alone would hide

    @property
    def text(self) -> str:
        return self.show(self.value)

    @property
    def rose(self) -> bool | None:
        """None if there is nothing to compare, or if both weeks' figures read the same."""
        if self.value is None or self.before is None:
            return None
        if self.show(self.before) == self.text:
            return None
        return self.value > self.before

    @property
    def trend(self) -> str:
        """Its class in the style sheet."""
        if self.rose is None:
            return ""
        return "better" if self.rose == self.higher_is_better else "worse"

    @property
    def change(self) -> Text:
        if self.value is None or self.before is None:
            return Text("nothing to compare with last week", "无法与上周比较")
        if self.rose is None:
            return Text("the same as last week", "与上周持平")

        before = self.show(self.before)
        if self.rose:
            return Text(f"up from {before} last week", f"高于上周的 {zh_figure(before)}")
        return Text(f"down from {before} last week", f"低于上周的 {zh_figure(before)}")

    @property
    def sentence(self) -> Text:
        return Text(
            f"{self.title.en}: {self.text}, {self.change.en}",
            f"{self.title.zh}：{zh_figure(self.text)}，{self.change.zh}",
        )
