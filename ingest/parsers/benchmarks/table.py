"""A table of results: a column for each metric, or a row for each with `value` and `unit` columns."""

import csv
from collections import Counter
from pathlib import PurePosixPath

from ingest.parsers.benchmarks import spreadsheet
from ingest.parsers.benchmarks.cells import fault_of_cell, fault_of_row, is_empty, is_failure
from ingest.parsers.benchmarks.columns import Column, Role, Table, sort_columns
from ingest.parsers.benchmarks.decimal_marks import MAX_QUOTED_CHARACTERS
from ingest.parsers.benchmarks.parameters import unpacked
from ingest.parsers.conversions import conversion
from ingest.parsers.limits import MAX_CELLS, MAX_COLUMNS, MAX_SPELLED_DATES, is_enough
from ingest.parsers.types import Better, Metric, Reading
from ingest.parsers.units import VALUE, direction
from ingest.parsers.unmeasured import why_unmeasured

MAX_PROBLEMS = 10  # one mistake tends to repeat in every row
FIRST_DATA_ROW = 2  # as a spreadsheet numbers it

_FITTED_CURVES = ("_BigO", "_RMS")  # rows that Google Benchmark works out from the others
_YES = ("true", "yes", "1")
_NO = ("false", "no", "0")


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

    table = sort_columns(_columns(header, rows), sheet.separator)
    if not table.measurements:
        return None
    if not trusted and not _holds_results(table, name):
        return None

    reading = Reading("csv", table.problems, notices=table.notices)
    default_benchmark = PurePosixPath(name).name.partition(".")[0] or "table"
    when_sound = _statuses_when_sound(table)
    for index, row in enumerate(rows):
        row_number = index + FIRST_DATA_ROW
        if any(row[len(header) :]):
            reading.problems.append(f"Row {row_number} has more cells than the header; quote cells that hold commas.")
        elif table.times and not table.times[index]:
            reading.problems.append(f"Row {row_number} has no date that can be read; write it as 2026-01-31.")
        else:
            _add_row(reading, table, index, default_benchmark, when_sound)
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


def _holds_results(table: Table, file_name: str) -> bool:
    if VALUE in table.measurements and Role.UNIT in table.labels:
        return True
    if table.times and Role.COMMIT in table.labels:
        return True

    names_a_metric = any(direction(title, "") for title in table.measurements)
    names_a_benchmark = Role.BENCHMARK in table.labels or "bench" in file_name.lower()
    return names_a_metric and names_a_benchmark


def _statuses_when_sound(table: Table) -> dict[str, str]:
    """The usual cell of each setting that marks some rows as failed. With it, such a row names the series it misses."""
    usual = {}
    for title, cells in table.settings.items():
        counts = Counter(cells)
        sound = [cell for cell, _ in counts.most_common() if not fault_of_row({title: cell})]
        if sound and len(sound) < len(counts):
            usual[title] = sound[0]
    return usual


def _add_row(reading: Reading, table: Table, row: int, default_benchmark: str, when_sound: dict[str, str]) -> None:
    settings = {key: cells[row] for key, cells in table.settings.items() if cells[row]}
    labels = {role: cells[row] for role, cells in table.labels.items()}
    if "cpu_time" in table.measurements and labels.get(Role.BENCHMARK, "").endswith(_FITTED_CURVES):
        return

    verdicts = {key: cells[row] for key, cells in table.verdicts.items()}
    fault = fault_of_row(settings | verdicts) or _fault_of_value(table, row)
    if fault:
        settings = {key: cell for key, cell in (settings | when_sound).items() if cell}
    parameters = unpacked(settings)
    metrics = []

    for title, measurements in table.measurements.items():
        value = measurements.values[row]
        cell = measurements.cells[row]
        unmeasured = fault
        if value is None and not fault:
            if is_empty(cell):
                continue
            if not is_failure(cell):
                quoted = cell[:MAX_QUOTED_CHARACTERS]
                reading.problems.append(f"Row {row + FIRST_DATA_ROW}: {quoted!r} under {title!r} is not a number.")
                continue
            unmeasured = fault_of_cell(cell)

        name = title
        if title == VALUE:
            name = labels.get(Role.METRIC) or VALUE

        is_directed = title == VALUE or VALUE not in table.measurements
        metric = Metric(
            benchmark=labels.get(Role.BENCHMARK) or default_benchmark,
            metric=name,
            value=0 if value is None else value,
            unit=labels.get(Role.UNIT, "") if measurements.is_described else "",
            better=_stated(table.direction_title, labels.get(Role.DIRECTION, "")) if is_directed else None,
            parameters=parameters,
            hardware=labels.get(Role.HARDWARE, ""),
            commit=labels.get(Role.COMMIT, ""),
            measured_at=table.times[row] if table.times else None,
            unmeasured=unmeasured,
        )
        metrics.append(metric)

    _mark_row_of_zeros(metrics)
    reading.metrics += metrics


def _fault_of_value(table: Table, row: int) -> str:
    """What stands beside a value that failed is of the same failed run."""
    main = table.measurements.get(VALUE)
    if main and main.values[row] is None and is_failure(main.cells[row]):
        return fault_of_cell(main.cells[row])
    return ""


def _mark_row_of_zeros(metrics: list[Metric]) -> None:
    """If one of them cannot be zero, the row was filled in for a run that failed, and its zero errors mean nothing."""
    if len(metrics) < 2 or any(metric.value or metric.unmeasured for metric in metrics):
        return
    if any(why_unmeasured(each.benchmark, each.metric, _unit_of(each), each.better, 0) for each in metrics):
        for metric in metrics:
            metric.unmeasured = "the row holds only zeros, also where none can be"


def _unit_of(metric: Metric) -> str:
    return conversion(metric.metric, metric.unit).unit


def _stated(title: str, cell: str) -> Better | None:
    """By a column such as `better` or `higher_is_better`."""
    cell = cell.lower()
    if title == "better":
        return Better(cell) if cell in ("higher", "lower") else None
    if cell not in _YES + _NO:
        return None
    asks_for_lower = title.startswith(("lower", "smaller"))
    return Better.LOWER if asks_for_lower == (cell in _YES) else Better.HIGHER
