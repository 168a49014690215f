"""Sortable, paged tables. exports.py makes their CSV."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.utils.html import conditional_escape, escape, format_html, format_html_join
from django.utils.safestring import SafeString

from dashboards.kit.reports import ASCENDING, DESCENDING, Column, Filters, Paging, sort_keys
from dashboards.kit.scope import whole_number

MAIN_TABLE = "rows"  # any other table on its page prefixes its parameters with its name
PAGE_ROWS = 50
SIDE_TABLE_ROWS = 12
MAX_PAGE = 10**6  # keeps the offset within the database's integer
MAX_CSV_ROWS = 100_000
MOST_COLUMNS_ON_A_PHONE = 3  # with more, each row is laid out in several lines


class Header(NamedTuple):
    column: Column
    order: str | None  # as aria-sort words it, if the table is sorted by this column
    url: str  # that sorts by it


class Footer(NamedTuple):
    range: str
    first: str
    previous: str
    next: str
    csv: str


@dataclass(frozen=True)
class Subject:
    """What all of a table's rows are about. A page says so in its heading, and a CSV file has to by itself."""

    fields: Mapping[str, object] = field(default_factory=dict)  # repeated in each row
    has_window: bool = True  # the window picks the rows


def _parameter(table: str, name: str) -> str:
    return name if table == MAIN_TABLE else f"{table}_{name}"


def _text(request: HttpRequest, table: str, name: str) -> str:
    return request.GET.get(_parameter(table, name), "").replace("\0", "")


def _page_number(request: HttpRequest, table: str) -> int:
    number = whole_number(request.GET.get(_parameter(table, "page"), "1"), "The page")
    return max(1, min(number, MAX_PAGE))


def _default_sort(columns: Sequence[Column]) -> str:
    for column in columns:
        if column.default_order:
            return f"-{column.name}" if column.default_order == DESCENDING else column.name
    return ""


def is_export(request: HttpRequest, table: str = MAIN_TABLE) -> bool:
    return request.GET.get("csv") == table


def paging(request: HttpRequest, columns: Sequence[Column], table: str = MAIN_TABLE, size: int = PAGE_ROWS) -> Paging:
    """What the address asks of one table. It may sort by any sortable column, and by nothing else."""
    if is_export(request, table):
        limit = MAX_CSV_ROWS
        offset = 0
    else:
        limit = size
        offset = size * (_page_number(request, table) - 1)

    default_sort = _default_sort(columns)
    sort = _text(request, table, "sort") or default_sort
    asked = Paging(sort, limit, offset, search=_text(request, table, "q"), is_default_order=sort == default_sort)
    asked.check_sort(sort_keys(columns))

    ranks = {column.name: column.rank for column in columns}
    return replace(asked, rank=ranks.get(asked.sort_key))


@dataclass
class Table:
    """One page of rows, as parts/table.html draws it."""

    request: HttpRequest
    paging: Paging
    columns: Sequence[Column]
    rows: Sequence[Any]
    total: int
    empty: str = "Nothing in this window."
    name: str = MAIN_TABLE
    filters: Filters | None = None  # that narrowed the rows, besides the words in `paging`
    subject: Subject = field(default_factory=Subject)
    title: str = ""  # of its rows, for a file's name, where the page's title does not tell

    @classmethod
    def of(
        cls, request: HttpRequest, name: str, columns: Sequence[Column], rows: Sequence[object], empty: str = "None."
    ) -> "Table":
        """For rows that are all in memory."""
        size = PAGE_ROWS if name == MAIN_TABLE else SIDE_TABLE_ROWS
        asked = paging(request, columns, name, size)
        return cls(request, asked, columns, asked.of_list(rows), len(rows), empty, name)

    def about(self, subject: Subject, title: str = "") -> "Table":
        return replace(self, subject=subject, title=title)

    @property
    def chosen(self) -> dict[str, str]:
        """The filters that are set, by a name for people."""
        words = {"words": self.paging.search} if self.paging.search.strip() else {}
        return words | {name.replace("_", " "): value for name, value in self._set_filters().items()}

    @property
    def is_wide(self) -> bool:
        """For a phone, which has no room for two columns of sentences either."""
        notes = [column for column in self.columns if column.note and not column.numeric]
        return len(self.columns) > MOST_COLUMNS_ON_A_PHONE or len(notes) > 1

    def unfiltered_url(self) -> str:
        query = self.request.GET.copy()
        for name in (_parameter(self.name, "q"), _parameter(self.name, "page"), *self._set_filters()):
            query.pop(name, None)
        return f"{self.request.path}?{query.urlencode()}"

    def headers(self) -> list[Header]:
        return [self._header(column) for column in self.columns]

    def body(self) -> str:
        """In Python, since a template takes several times as long for each cell."""
        rows = (_cells(self.columns, row) for row in self.rows)
        return format_html_join("\n", "<tr>{}</tr>", zip(rows))

    def footer(self) -> Footer:
        size = self.paging.limit or PAGE_ROWS
        page = self.paging.offset // size + 1
        first_row = self.paging.offset + 1
        last_row = self.paging.offset + len(self.rows)
        is_partial = self.total > len(self.rows)

        return Footer(
            range=f"{first_row:,}–{last_row:,} of {self.total:,}" if is_partial else "",
            first=self._url(page=1),
            previous=self._url(page=page - 1) if page > 1 else "",
            next=self._url(page=page + 1) if last_row < self.total else "",
            csv=self._csv_url(),
        )

    def _set_filters(self) -> dict[str, str]:
        return self.filters.model_dump(exclude_defaults=True) if self.filters else {}

    def _header(self, column: Column) -> Header:
        """The first click puts the largest numbers, or the start of the alphabet, on top. The next reverses that."""
        order: str | None = None
        next_descends = column.numeric
        if self.paging.sort_key == column.name:
            order = DESCENDING if self.paging.descending else ASCENDING
            next_descends = not self.paging.descending

        next_sort = f"-{column.name}" if next_descends else column.name
        url = self._url(sort=next_sort, page=1) if column.sortable else ""
        return Header(column, order, url)

    def _url(self, **changes: object) -> str:
        query = self.request.GET.copy()
        for name, value in changes.items():
            query[_parameter(self.name, name)] = str(value)
        return f"?{query.urlencode()}"

    def _csv_url(self) -> str:
        query = self.request.GET.copy()
        query["csv"] = self.name
        return f"?{query.urlencode()}"


def _cells(columns: Sequence[Column], row: object) -> str:
    return SafeString("".join(_cell(column, row) for column in columns))  # each has escaped its content


def _cell(column: Column, row: object) -> str:
    content = column.html(row) if column.html else column.words_for(row)

    url = column.link(row) if column.link else ""
    if url:
        content = format_html('<a href="{}">{}</a>', url, content)

    note = column.note(row) if column.note else ""
    if note:
        content = format_html("{}<small>{}</small>", content, note)

    style = "number" if column.numeric else ""
    if column.numeric and isinstance(getattr(row, column.name, None), datetime):
        style += " time"
    return f'<td class="{style}" data-title="{escape(column.title)}">{conditional_escape(content)}</td>'
