"""CSV as spreadsheets save it: any separator, titles above the header, and the locale's numbers and dates."""

import csv
import io
import unicodedata
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from dateutil import parser as dates

from ingest.parsers.limits import MAX_CELLS, MAX_RESULTS, MAX_SPELLED_DATES
from ingest.parsers.numerals import numeral
from ingest.parsers.patterns import Pattern
from ingest.parsers.units import number

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 10  # the header is looked for among these
MAX_TITLE_CHARACTERS = 200_000
MAX_DATE_CHARACTERS = 100
SAMPLED_ROWS = 50  # enough to tell how many cells a row of data fills

_TOTALS = ("total", "sum", "average", "grand total")
_DECLARED_SEPARATOR = Pattern(r'(?i)"?sep=(.)"?')
_QUOTED = Pattern(r'"[^"]*"')
_SEPARATED_TITLES = Pattern(r"[^\d\s.-],|[;\t|]")

_DAY_FIRST = Pattern(r"\d\d?\.\d\d?\.\d{4}|(?:1[3-9]|[23]\d)[/-]\d\d?[/-]")
_MONTH_FIRST = Pattern(r"\d\d?[/-](?:1[3-9]|[23]\d)[/-]")
_EITHER_FIRST = Pattern(r"\d\d?[/-]\d\d?[/-]")
# No number and hardly any version looks like these.
_PLAINLY_A_DATE = Pattern(
    r"(?i)(?:(?:19|20)\d\d(?:[/-]\d\d?[/-]\d\d?|\.\d\d\.\d\d|[年년] ?\d\d?[月월] ?\d\d?[日일]|\d{4}[T_-]\d{6}Z?)"
    r"|\d\d?[./-]\d\d?[./-](?:19|20)\d\d|\d\d?/\d\d?/\d\d"
    r"|(?:[a-z]{3},? )?(?:\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -](?:19|20)\d\d)(?:,?[ T]+\d\d?:\d\d.*)?"
)
_TIME_OF_DAY = Pattern(r"(?i)\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?")
_AS_DIGITS_AND_SLASHES = str.maketrans("年년月월日일_", "////  T")
_UNIX_TIME = Pattern(r"(\d{10})(?:\d{3}|\.\d+)?")
_SERIAL_DAY = Pattern(r"[3-5]\d{4}(?:\.\d+)?")  # 1982 to 2064, in days since the epoch below
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class Sheet(NamedTuple):
    rows: list[list[str]]  # from the header on, without blank rows and totals
    separator: str
    is_cut: bool = False  # it has more cells than are read


def read_sheet(text: str) -> Sheet:
    """Raises csv.Error."""
    text = unicodedata.normalize("NFKC", text)  # full-width digits and brackets

    first_line, _, rest = text.partition("\n")
    declared = _DECLARED_SEPARATOR.fullmatch(first_line)
    if declared:
        text = rest
    text = text.lstrip("\n")
    separator = declared[1] if declared else _likeliest_separator(text)

    rows: list[list[str]] = []
    width = 1  # of the header, to which a short row is filled up later
    cells_read = 0
    is_cut = False
    for row in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True):
        if len(rows) < SAMPLED_ROWS:
            width = max(width, len(row))
        cells_read += max(width, len(row))
        is_cut = cells_read > MAX_CELLS or len(rows) > MAX_RESULTS + SAMPLED_ROWS
        if is_cut:
            break
        cells = list(map(str.strip, row))
        if any(cells):
            rows.append(cells)

    rows = [row for row in _from_header(rows) if row[0].lower() not in _TOTALS]
    return Sheet(rows, separator, is_cut)


def _likeliest_separator(text: str) -> str:
    top_lines = text[:MAX_TITLE_CHARACTERS].split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]
    unquoted = [_QUOTED.sub("", line) for line in top_lines]
    header = next(filter(_SEPARATED_TITLES.search, unquoted), unquoted[0])  # it may follow a title
    return max(SEPARATORS, key=header.count)


def _from_header(rows: list[list[str]]) -> list[list[str]]:
    """Titles and notes above the header fill fewer cells than the rows of data do."""
    if not rows:
        return rows

    widths = [len(row) - row.count("") for row in rows[:SAMPLED_ROWS]]
    frequency = Counter(widths)
    usual_width = max(frequency, key=lambda width: (frequency[width], width))
    first_full = next(index for index, width in enumerate(widths) if width >= usual_width)

    if any(map(is_number, rows[first_full])):  # that is data, so the header is a short row above it
        return rows
    return rows[first_full:]


def is_number(cell: str) -> bool:
    return numeral(cell).value() is not None


class Times(NamedTuple):
    values: list[datetime | None]
    is_cut: bool  # some were not even tried
    is_order_assumed: bool  # no date shows whether the day or the month comes first


def times(cells: list[str], may_be_serial_days: bool) -> Times:
    by_text: dict[str, datetime | None] = {}
    spelled = []
    for cell in dict.fromkeys(cells):
        if time := _iso_time(cell):
            by_text[cell] = time
        elif number(cell) is not None and not (len(cell) == len("20260131") and cell.isdecimal()):
            by_text[cell] = _time_from_number(cell, may_be_serial_days)
        elif len(cell) <= MAX_DATE_CHARACTERS:
            spelled.append(cell)

    day_first = any(map(_DAY_FIRST.match, spelled))
    for cell in spelled[:MAX_SPELLED_DATES]:
        with suppress(ValueError, OverflowError):
            by_text[cell] = _in_utc_unless_zoned(dates.parse(_respelled(cell), dayfirst=day_first))

    shows_order = day_first or any(map(_MONTH_FIRST.match, spelled))
    return Times(
        [by_text.get(cell) for cell in cells],
        is_cut=len(spelled) > MAX_SPELLED_DATES,
        is_order_assumed=not shows_order and any(map(_EITHER_FIRST.match, spelled)),
    )


def are_dates(cells: list[str]) -> bool:
    """Whatever their title says."""
    return _are_mostly(_PLAINLY_A_DATE, cells)


def are_times_of_day(cells: list[str]) -> bool:
    return _are_mostly(_TIME_OF_DAY, cells)


def _are_mostly(shape: Pattern[str], cells: list[str]) -> bool:
    sample = list(islice(filter(None, cells), SAMPLED_ROWS))
    fitting = sum(len(cell) <= MAX_DATE_CHARACTERS and bool(shape.fullmatch(cell)) for cell in sample)
    return fitting > len(sample) / 2


def _respelled(date: str) -> str:
    return date.translate(_AS_DIGITS_AND_SLASHES).replace("/ ", "/")


def _iso_time(cell: str) -> datetime | None:
    if cell[4:5] != "-":  # without hyphens it could be a number
        return None
    try:
        return _in_utc_unless_zoned(datetime.fromisoformat(cell))
    except ValueError:
        return None


def _in_utc_unless_zoned(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _time_from_number(cell: str, may_be_serial_days: bool) -> datetime | None:
    unix_time = _UNIX_TIME.fullmatch(cell)
    if unix_time:
        return datetime.fromtimestamp(int(unix_time[1]), UTC)
    if may_be_serial_days and _SERIAL_DAY.fullmatch(cell):
        return _SPREADSHEET_EPOCH + timedelta(days=float(cell))
    return None
