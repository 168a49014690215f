"""CSV as spreadsheets save it: a column for each metric, or a row for each with `value` and `unit` columns."""

import csv
import io
import re
import unicodedata
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath

from dateutil import parser as dates

from ingest.parsers.types import Metric, Reading
from ingest.parsers.units import direction, normalised, number

_ROLES = {
    "time": r"time|date|timestamp|datetime|day",
    "commit": r"commit|sha|revision|commit_(id|sha|hash)",
    "benchmark": r"(benchmark|kernel|test|case|model)(_name)?|name|id|series",
    "metric": r"metric(_name)?|measure",
    "unit": r"(metric_)?units?",
    "hardware": r"(gpu|device)(_name|_model)?|hardware",
    "value": r"(y_)?value(_50)?|result|median",
    "setting": r"batch(_size)?|bs|seq_len(gth)?|world_size|n|threads|gpus|num_\w+|x_value",
    "ignored": r"y_value_\d+|\w*version|x_label|std(d?ev)?|min|max|notes?|comments?|remarks?"
    r"|url|branch|run(_id)?|step|epoch|index|",
}
_EMPTY = ("", "n/a", "na", "#n/a", "-", "null", "none")
_TOTALS = ("total", "sum", "average", "grand total")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def _rows(text: str) -> tuple[list[list[str]], str]:
    text = unicodedata.normalize("NFKC", text)  # full-width digits and brackets
    declared = re.match(r"\"?sep=(.)\"?\n", text, re.IGNORECASE)
    text = (text[declared.end() :] if declared else text).lstrip("\n")
    top = [re.sub(r'"[^"]*"', "", line) for line in text.split("\n", 10)[:10]]
    header = next((line for line in top if re.search(r"[^\d\s.-],|[;\t|]", line)), top[0])  # it may follow a title
    separator = declared[1] if declared else max(",;\t|", key=header.count)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in reader if any(cell.strip() for cell in row)]
    return [row for row in _from_header(rows) if row[0].lower() not in _TOTALS], separator


def _from_header(rows: list[list[str]]) -> list[list[str]]:
    """Titles and notes above the header fill fewer cells than the rows of data do."""
    filled = [sum(map(bool, row)) for row in rows[:50]]
    usual = max(Counter(filled).items(), key=lambda item: item[::-1], default=(0, 0))[0]
    first = next((index for index, count in enumerate(filled) if count >= usual), 0)
    return rows if any(_number(cell, False) is not None for cell in (rows[first] if rows else ())) else rows[first:]


def _with_unit_in_title(title: str, cells: list[str]) -> tuple[str, list[str]]:
    """A column such as `41.2 GB`, `40.1 GB`."""
    parts = [re.fullmatch(r"(-?[\d.,]+) ?([^\d\s.,%]\D*)", cell) for cell in cells]
    units = {part[2] for part in parts if part}
    if len(units) != 1 or not all(parts) or not direction("", normalised(Metric("", "", 0, unit := units.pop())).unit):
        return title, cells
    return title if title.endswith(f"({unit})") else f"{title} ({unit})", [part[1] for part in parts if part]


def _number(cell: str, decimal_comma: bool) -> float | None:
    cell = re.sub(r"[\s'’%]", "", cell).replace("−", "-")
    return number(cell.replace(".", "").replace(",", ".") if decimal_comma else cell.replace(",", ""))


def _has_decimal_comma(cells: list[str], separator: str) -> bool:
    """`1,234` alone could be either, and then the file's separator tells the locale."""
    with_comma = [cell for cell in cells if re.fullmatch(r"[-+−]?[\d.\s'’]+,[\d,.]+(?:[eE][-+]?\d+)? ?%?", cell)]
    if not with_comma or any(re.search(r",.*[.,]", cell) for cell in with_comma):
        return False
    return separator == ";" or any(not re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in with_comma)


def _times(cells: list[str], are_days: bool) -> list[datetime | None]:
    day_first = any(re.match(r"\d\d?\.\d\d?\.\d{4}|(1[3-9]|[23]\d)[/-]\d\d?[/-]", cell) for cell in cells)

    def read(cell: str) -> datetime | None:
        try:
            if re.fullmatch(r"\d{10}(\d{3}|\.\d+)?", cell):
                return datetime.fromtimestamp(float(cell[:10]), UTC)
            if are_days and re.fullmatch(r"[3-5]\d{4}(\.\d+)?", cell):
                return _SPREADSHEET_EPOCH + timedelta(days=float(cell))
            if number(cell) is not None and not re.fullmatch(r"\d{8}", cell):
                return None
            time = dates.parse(cell, dayfirst=day_first)
        except (ValueError, OverflowError):
            return None
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    return [read(cell) for cell in cells]


def read(text: str, name: str, trusted: bool) -> Reading | None:
    """Unless the file is `trusted` to hold results, its columns must say so: artifacts hold many other tables."""
    try:
        rows, separator = _rows(text)
    except csv.Error as error:
        return Reading("csv", [f"The CSV cannot be read ({error}); save it again from the spreadsheet."])
    if len(rows) < 2:
        return None
    header = rows[0] if any(_number(cell, False) is None for cell in rows[0]) else ["value"]
    body = rows[1:] if header is rows[0] else rows
    columns = [[row[index] if index < len(row) else "" for row in body] for index in range(len(header))]
    roles: dict[str, list[str]] = {}
    numeric: dict[str, tuple[list[float | None], list[str]]] = {}
    parameters: dict[str, list[str]] = {}
    times: list[datetime | None] = [None] * len(body)
    for title, cells in zip(header, columns, strict=True):
        key = re.sub(r"[\s-]+", "_", title.lower())
        role = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, key)), "")
        if role == "time" and not any(times):
            times = _times(cells, are_days=key != "time")
            role = role if any(times) else ""  # `time` may be what was measured
        if not role:
            title, cells = _with_unit_in_title(title, cells)
        decimal_comma = _has_decimal_comma(cells, separator)
        values = [_number(cell, decimal_comma) for cell in cells]
        filled = sum(cell.lower() not in _EMPTY for cell in cells)
        if role == "value" or (not role and sum(value is not None for value in values) > filled / 2):
            numeric["value" if role else title.lower()] = values, cells
        elif role in ("", "setting") or (role in roles and role != "ignored"):
            parameters[key] = cells
        else:
            roles[role] = cells
    if "value" in numeric:
        parameters |= {title: cells for title, (_, cells) in numeric.items() if title != "value"}
        numeric = {"value": numeric["value"]}
    named = any(direction(title, normalised(Metric("", title, 0)).unit) for title in numeric)
    described = ("value" in numeric and "unit" in roles) or (any(times) and "commit" in roles)
    if not numeric or not (trusted or described or (named and ("benchmark" in roles or "bench" in name.lower()))):
        return None
    reading, is_dated = Reading("csv"), any(times)
    stem = PurePosixPath(name).name.partition(".")[0] or "table"
    for index in range(len(body)):
        cell = {role: cells[index] for role, cells in roles.items()}
        settings = {key: cells[index] for key, cells in parameters.items() if cells[index]}
        if len(body[index]) > len(header) and any(body[index][len(header) :]):
            reading.problems.append(f"Row {index + 2} has more cells than the header; quote cells that hold commas.")
            continue
        if is_dated and not times[index]:
            reading.problems.append(f"Row {index + 2} has no date that can be read; write it as 2026-01-31.")
            continue
        for title, (values, cells) in numeric.items():
            if (value := values[index]) is not None:
                metric = cell.get("metric") or title if title == "value" else title
                result = Metric(cell.get("benchmark") or stem, metric, value, cell.get("unit", ""), parameters=settings)
                result.hardware, result.commit = cell.get("hardware", ""), cell.get("commit", "")
                result.measured_at = times[index]
                reading.metrics.append(result)
            elif cells[index].lower() not in _EMPTY:
                reading.problems.append(f"Row {index + 2}: {cells[index][:40]!r} under {title!r} is not a number.")
    del reading.problems[10:]
    return reading
