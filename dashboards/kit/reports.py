"""One typed report for each question. The page, the API, `ciwatch report` and the digest all render it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeVar, get_type_hints

from django.db.models import F, QuerySet
from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.kit.scope import Scope
from ingest.errors import UserError

T = TypeVar("T")


class Report(BaseModel):
    since: date = Field(description="The first UTC day covered")
    total: int = Field(description="Rows before paging")


@dataclass(frozen=True)
class Paging:
    sort: str = ""  # a field's name, with a minus for descending
    limit: int | None = None
    offset: int = 0
    search: str = ""

    def finds(self, *texts: str) -> bool:
        return not self.search or all(word in " ".join(texts).lower() for word in self.search.lower().split())

    def _cut(self, rows: Any) -> Any:
        return rows[self.offset : None if self.limit is None else self.offset + self.limit]

    def _unknown_sort(self, known: Sequence[str]) -> UserError:
        return UserError(f"Rows cannot be sorted by {self.sort[:40]!r}; use one of {', '.join(known)}.")

    def of_list(self, rows: Sequence[T]) -> list[T]:
        """`rows` are in their default order. Unknown values sort last either way."""
        name = self.sort.removeprefix("-")
        if name and rows:
            fields = rows[0] if isinstance(rows[0], dict) else vars(rows[0])
            sortable = [key for key, value in fields.items() if not isinstance(value, list | dict | BaseModel)]
            if name not in sortable:
                raise self._unknown_sort(sortable)
            known = [row for row in rows if value_of(row, name) is not None]
            known.sort(key=lambda row: value_of(row, name), reverse=self.sort.startswith("-"))
            rows = [*known, *(row for row in rows if value_of(row, name) is None)]
        return list(self._cut(rows))

    def of_query(self, rows: QuerySet[Any, T], sorts: Mapping[str, str]) -> list[T]:
        if name := self.sort.removeprefix("-"):
            if name not in sorts:
                raise self._unknown_sort(list(sorts))
            order = F(sorts[name]).desc if self.sort.startswith("-") else F(sorts[name]).asc
            rows = rows.order_by(order(nulls_last=True), *rows.query.order_by)
        return list(self._cut(rows))


EVERY_ROW = Paging()


def value_of(row: Any, name: str) -> Any:
    return row[name] if isinstance(row, dict) else getattr(row, name)


@dataclass(frozen=True)
class Column:
    name: str  # the row's field, which CSV gives as it is
    title: str
    show: Callable[[Any], str] = words.plain
    numeric: bool = False
    link: Callable[[Any], str] | None = None
    html: Callable[[Any], str] | None = None  # of the whole row, in place of `show`; must escape what it shows
    note: Callable[[Any], str] | None = None  # a quieter second line
    sortable: bool = True
    term: str = ""  # its heading in docs/figures.md


@dataclass(frozen=True)
class Question:
    build: Callable[[Scope, Paging], Report]
    shape: type[Report]
    rows: str
    columns: Sequence[Column]


REPORTS: dict[str, Question] = {}
Builder = TypeVar("Builder", bound=Callable[..., Report])


def report(name: str, rows: str = "", columns: Sequence[Column] = ()) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        REPORTS[name] = Question(build, get_type_hints(build)["return"], rows, columns)
        return build

    return register


@dataclass(frozen=True)
class Headline:
    """An area's figure for the last seven days, on the home page and in the digest."""

    title: str
    value: float | None
    before: float | None
    show: Callable[[Any], str]
    meaning: str
    url: str
    higher_is_better: bool = False

    @property
    def text(self) -> str:
        return self.show(self.value)

    @property
    def trend(self) -> str:
        if self.value is None or self.before is None or self.show(self.before) == self.text:
            return ""
        return "better" if (self.value > self.before) == self.higher_is_better else "worse"

    @property
    def change(self) -> str:
        if self.value is None or self.before is None:
            return "nothing to compare with last week"
        if not self.trend:
            return "the same as last week"
        return f"{'up' if self.value > self.before else 'down'} from {self.show(self.before)} last week"
