"""A table of results: a column for each metric, or a row for each with `value` and `unit` columns."""

import csv
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, auto
from pathlib import PurePosixPath
from typing import NamedTuple

from ingest.parsers.benchmarks import spreadsheet
from ingest.parsers.limits import MAX_CELLS, MAX_COLUMNS, MAX_SPELLED_DATES, is_enough
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Metric, Reading
from ingest.parsers.units import conversion, direction

MAX_PROBLEMS = 10  # one mistake tends to repeat in every row
MAX_QUOTED_CHARACTERS = 40
FIRST_DATA_ROW = 2  # as a spreadsheet numbers it
VALUE = "value"  # the name of a metric that has no other


class Role(IntEnum):
    TIME = auto()
    COMMIT = auto()
    BENCHMARK = auto()
    METRIC = auto()
    UNIT = auto()
    HARDWARE = auto()
    VALUE = auto()
    SETTING = auto()
    IGNORED = auto()
    UNKNOWN = auto()  # a metric if it holds numbers, and otherwise a setting


_TITLES = {
    Role.TIME: Pattern(r"time|date|timestamp|datetime|day"),
    Role.COMMIT: Pattern(r"commit|sha|revision|commit_(id|sha|hash)"),
    Role.BENCHMARK: Pattern(r"(benchmark|kernel|test|case|model)(_name)?|name|id|series"),
    Role.METRIC: Pattern(r"metric(_name)?|measure"),
    Role.UNIT: Pattern(r"(metric_)?units?"),
    Role.HARDWARE: Pattern(r"(gpu|device)(_name|_model)?|hardware"),
    Role.VALUE: Pattern(r"(y_)?value(_50)?|result|median"),
    Role.SETTING: Pattern(r"batch(_size)?|bs|seq_len(gth)?|world_size|n|threads|gpus|num_[\pL\pN_]+|x_value"),
    Role.IGNORED: Pattern(
        r"y_value_\d+|[\pL\pN_]*version|x_label|std(d?ev)?|min|max|notes?|comments?|remarks?"
        r"|url|branch|run(_id)?|step|epoch|index|"
    ),
}
_BETWEEN_WORDS = Pattern(r"[\s-]+")
_NUMBER_AND_UNIT = Pattern(r"(-?[\d.,]+) ?([^\d\s.,%]\D*)")
_EMPTY = ("", "n/a", "na", "#n/a", "-", "null", "none")


class Column(NamedTuple):
    title: str
    cells: list[str]

    @property
    def key(self) -> str:
        return _BETWEEN_WORDS.sub("_", self.title.lower())


class Measurements(NamedTuple):
    cells: list[str]
    values: list[float | None]


@dataclass
class Table:
    """The columns, sorted by what they say."""

    times: list[datetime | None] = field(default_factory=list)  # empty unless a column holds dates
    has_unread_dates: bool = False
    labels: dict[Role, list[str]] = field(default_factory=dict)
    settings: dict[str, list[str]] = field(default_factory=dict)
    measurements: dict[str, Measurements] = field(default_factory=dict)


def read(text: str, name: str, trusted: bool) -> Reading | None:
    """Unless the file is `trusted` to hold results, its columns must say so: artifacts hold many other tables."""
    try:
        sheet = spreadsheet.read_sheet(text)
    except csv.Error as error:
        return Reading("csv", [f"The CSV cannot be read ({error}); save it again from the spreadsheet."])
    if any(len(row) > MAX_COLUMNS for row in sheet.rows[:1]) or (sheet.is_cut and len(sheet.rows) < 2):
        return Reading("csv", [f"A table may have {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells; split the file."])
    if len(sheet.rows) < 2:
        return None

    header, *rows = sheet.rows
    if all(map(spreadsheet.is_number, header)):  # a bare column of numbers
        header = [VALUE]
        rows = sheet.rows

    table = _sort_columns(_columns(header, rows), sheet.separator)
    if not table.measurements:
        return None
    if not trusted and not _holds_results(table, name):
        return None

    reading = Reading("csv")
    default_benchmark = PurePosixPath(name).name.partition(".")[0] or "table"
    for index, row in enumerate(rows):
        row_number = index + FIRST_DATA_ROW
        if any(row[len(header) :]):
            reading.problems.append(f"Row {row_number} has more cells than the header; quote cells that hold commas.")
        elif table.times and not table.times[index]:
            reading.problems.append(f"Row {row_number} has no date that can be read; write it as 2026-01-31.")
        else:
            _add_row(reading, table, index, default_benchmark)
        del reading.problems[MAX_PROBLEMS:]
        if is_enough(reading.metrics):
            break

    if table.has_unread_dates:
        problem = f"Only {MAX_SPELLED_DATES:,} different dates were read; write them as 2026-01-31T12:00."
        reading.problems.insert(0, problem)
    if sheet.is_cut and not is_enough(reading.metrics):
        reading.problems.insert(0, f"Only the first {len(rows):,} rows were read; split the file.")
    return reading


def _columns(header: list[str], rows: list[list[str]]) -> list[Column]:
    columns = []
    for index, title in enumerate(header):
        cells = [row[index] if index < len(row) else "" for row in rows]
        columns.append(Column(title, cells))
    return columns


def _role(key: str) -> Role:
    for role, title in _TITLES.items():
        if title.fullmatch(key):
            return role
    return Role.UNKNOWN


def _sort_columns(columns: list[Column], separator: str) -> Table:
    table = Table()
    # Spreadsheets save with semicolons where the comma is the decimal mark. There, `154.023` is in thousands.
    comma_locale = separator == ";" and any(_shows_comma_locale(column, separator) for column in columns)

    for column in columns:
        key = column.key
        role = _role(key)

        if role == Role.TIME and not table.times:
            times = spreadsheet.times(column.cells, may_be_serial_days=key != "time")
            if any(times.values):
                table.times = times.values
                table.has_unread_dates = times.is_cut
            else:
                role = Role.UNKNOWN  # `time` may be what was measured

        if role == Role.VALUE:
            table.measurements[VALUE] = _measurements(column, separator, comma_locale)
        elif role == Role.UNKNOWN:
            column = _with_unit_in_title(column)
            measurements = _measurements(column, separator, comma_locale)
            if _are_mostly_numbers(measurements):
                table.measurements[column.title.lower()] = measurements
            else:
                table.settings[key] = column.cells
        elif role == Role.SETTING or role in table.labels:
            table.settings[key] = column.cells
        elif role != Role.IGNORED:
            table.labels[role] = column.cells

    if VALUE in table.measurements:
        _make_other_numbers_settings(table)
    return table


def _shows_comma_locale(column: Column, separator: str) -> bool:
    may_be_measured = _role(column.key) in (Role.VALUE, Role.UNKNOWN)
    return may_be_measured and spreadsheet.has_decimal_comma(column.cells, separator)


def _measurements(column: Column, separator: str, comma_locale: bool) -> Measurements:
    cells = column.cells
    if any("," in cell for cell in cells):
        decimal_comma = spreadsheet.has_decimal_comma(cells, separator)
    else:
        decimal_comma = comma_locale and spreadsheet.could_have_thousands_points(cells)
    return Measurements(cells, spreadsheet.numbers(cells, decimal_comma))


def _are_mostly_numbers(measurements: Measurements) -> bool:
    filled = [cell for cell in measurements.cells if cell.lower() not in _EMPTY]
    numbers = len(measurements.values) - measurements.values.count(None)
    return numbers > len(filled) / 2


def _make_other_numbers_settings(table: Table) -> None:
    """Beside a `value` column, a column of numbers says how the value was measured."""
    values = table.measurements.pop(VALUE)
    for title, measurements in table.measurements.items():
        table.settings[title] = measurements.cells
    table.measurements = {VALUE: values}


def _with_unit_in_title(column: Column) -> Column:
    """A column such as `41.2 GB`, `40.1 GB`."""
    by_text = {}
    units = set()
    for cell in set(column.cells):
        match = _NUMBER_AND_UNIT.fullmatch(cell)
        if not match:
            return column
        by_text[cell] = match[1]
        units.add(match[2])

    if len(units) != 1:
        return column
    unit = units.pop()
    if not _has_direction("", unit):
        return column

    amounts = [by_text[cell] for cell in column.cells]
    if column.title.endswith(f"({unit})"):
        return Column(column.title, amounts)
    return Column(f"{column.title} ({unit})", amounts)


def _has_direction(name: str, unit: str) -> bool:
    return direction(name, conversion(name, unit).unit) is not None


def _holds_results(table: Table, file_name: str) -> bool:
    if VALUE in table.measurements and Role.UNIT in table.labels:
        return True
    if table.times and Role.COMMIT in table.labels:
        return True

    names_a_metric = any(_has_direction(title, "") for title in table.measurements)
    names_a_benchmark = Role.BENCHMARK in table.labels or "bench" in file_name.lower()
    return names_a_metric and names_a_benchmark


def _add_row(reading: Reading, table: Table, row: int, default_benchmark: str) -> None:
    settings = {key: cells[row] for key, cells in table.settings.items() if cells[row]}
    labels = {role: cells[row] for role, cells in table.labels.items()}

    for title, measurements in table.measurements.items():
        value = measurements.values[row]
        if value is None:
            cell = measurements.cells[row]
            if cell.lower() not in _EMPTY:
                quoted = cell[:MAX_QUOTED_CHARACTERS]
                reading.problems.append(f"Row {row + FIRST_DATA_ROW}: {quoted!r} under {title!r} is not a number.")
            continue

        name = title
        if title == VALUE:
            name = labels.get(Role.METRIC) or VALUE

        metric = Metric(
            benchmark=labels.get(Role.BENCHMARK) or default_benchmark,
            metric=name,
            value=value,
            unit=labels.get(Role.UNIT, ""),
            parameters=settings,
            hardware=labels.get(Role.HARDWARE, ""),
            commit=labels.get(Role.COMMIT, ""),
            measured_at=table.times[row] if table.times else None,
        )
        reading.metrics.append(metric)
