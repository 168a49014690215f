"""What each column of a table says: a date, a name, a setting or a measurement."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, auto
from typing import NamedTuple

from ingest.parsers.benchmarks import spreadsheet
from ingest.parsers.benchmarks.decimal_marks import NumberColumn, read_numbers
from ingest.parsers.numerals import Numeral, numeral
from ingest.parsers.patterns import Pattern
from ingest.parsers.units import VALUE, direction

MEASURED_DIGITS = 5  # nobody chooses a setting with so many

EMPTY = ("", "n/a", "na", "#n/a", "-", "--", "–", "—", "null", "none")
FAILURE = Pattern(
    r"(?i)fail(?:ed|ure)?|fail_to_\w+|error(?:ed)?|skip(?:ped)?|oom|out of memory|timeout|timed[ _]out"
    r"|crash(?:ed)?|aborted|cancell?ed|killed|dnf|unsupported|not[ _]run"
)


class Role(IntEnum):
    TIME = auto()
    COMMIT = auto()
    BENCHMARK = auto()
    METRIC = auto()
    UNIT = auto()
    HARDWARE = auto()
    DIRECTION = auto()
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
    Role.DIRECTION: Pattern(r"better|(higher|bigger|greater|lower|smaller)_is_better"),
    Role.VALUE: Pattern(r"(y_)?value(_50)?|result|median"),
    Role.SETTING: Pattern(
        r"batch(_size)?|bs|seq_len(gth)?|world_size|n|threads|gpus|num_[\pL\pN_]+|(x|param|parameter)_value|shape"
    ),
    Role.IGNORED: Pattern(
        r"y_value_\d+|[\pL\pN_]*version|x_label|std(d?ev)?|min|max|notes?|comments?|remarks?"
        r"|url|branch|run(_id)?|step|epoch|index|"
    ),
}
# Beside a `metric` column and no `value`, the first of these is the value.
_CENTRES = ("metric_value", "measurement", "p50", "q50", "mean", "avg", "average", "score")
# Beside a value, these only say how it was spread.
_STATISTIC = Pattern(
    r"(?:(?:y|y_value|value|metric)_)?(?:[pq]\d\d?\d?|mean|avg|average|min|max|std_?(?:d?ev|err)?|sem|variance|iqr|mad"
    r"|(?:ci_?\d*_)?(?:low|high|lower|upper|lo|hi)(?:_bound)?|ci_?\d*)|value_\d\d|(?:lower|upper)_value"
)
_MONTH_ASSUMED_FIRST = (
    "Its dates were read with the month first, but could have the day first; write them as 2026-01-31."
)
_BETWEEN_WORDS = Pattern(r"[\s-]+")
_NUMBER_AND_UNIT = Pattern(r"(-?[\d.,]+(?:[ '’]\d{3}[\d.,]*)*) ?([^\d\s.,%]\D*)")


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
    direction_title: str = ""
    settings: dict[str, list[str]] = field(default_factory=dict)
    measurements: dict[str, Measurements] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def sort_columns(columns: list[Column], separator: str) -> Table:
    table = Table()
    numeric: dict[str, NumberColumn] = {}
    for column in columns:
        key = column.key
        role = _role(key)

        if role == Role.TIME and not table.times:
            times = spreadsheet.times(column.cells, may_be_serial_days=key != "time")
            if any(times.values):
                table.times = times.values
                table.has_unread_dates = times.is_cut
                if times.is_order_assumed:
                    table.notices.append(_MONTH_ASSUMED_FIRST)
            else:
                role = Role.UNKNOWN  # `time` may be what was measured

        if role == Role.VALUE:
            numbers = _as_numbers(column)
            if VALUE in numeric and not _are_mostly_numbers(numbers):  # a `result` that says "passed"
                table.settings[key] = column.cells
            else:
                numeric[VALUE] = numbers
        elif role == Role.UNKNOWN:
            numbers = _as_numbers(_with_unit_in_title(column))
            if _are_mostly_numbers(numbers):
                numeric[numbers.title.lower()] = numbers
            else:
                table.settings[key] = column.cells
        elif role == Role.SETTING or role in table.labels:
            table.settings[key] = column.cells
        elif role != Role.IGNORED:
            table.labels[role] = column.cells
            if role == Role.DIRECTION:
                table.direction_title = key

    if VALUE not in numeric and Role.METRIC in table.labels:
        _find_value(numeric)
    measured = _beside_value(numeric, table) if VALUE in numeric else numeric

    read = read_numbers(measured, list(numeric.values()), separator)
    table.measurements = {title: Measurements(measured[title].cells, values) for title, values in read.values.items()}
    table.problems = read.problems
    table.notices += read.notices
    return table


def _role(key: str) -> Role:
    for role, title in _TITLES.items():
        if title.fullmatch(key):
            return role
    return Role.UNKNOWN


def _as_numbers(column: Column) -> NumberColumn:
    return NumberColumn(column.title, column.cells, {cell: numeral(cell) for cell in set(column.cells)})


def _are_mostly_numbers(column: NumberColumn) -> bool:
    others = {cell for cell, each in column.numerals.items() if each == Numeral(None, None)}
    words = {cell for cell in others if cell.lower() not in EMPTY and not FAILURE.fullmatch(cell)}
    return sum(cell not in others for cell in column.cells) > sum(cell in words for cell in column.cells)


def _find_value(numeric: dict[str, NumberColumn]) -> None:
    titles = {_BETWEEN_WORDS.sub("_", title): title for title in numeric}
    for centre in _CENTRES:
        if centre in titles:
            numeric[VALUE] = numeric.pop(titles[centre])
            return


def _beside_value(numeric: dict[str, NumberColumn], table: Table) -> dict[str, NumberColumn]:
    """There, a column of numbers says how the value was measured, unless it was plainly measured itself."""
    measured = {}
    for title, column in numeric.items():
        if _STATISTIC.fullmatch(_BETWEEN_WORDS.sub("_", title)):
            continue
        if title == VALUE or _looks_measured(column):
            measured[title] = column
        else:
            table.settings[title] = column.cells
    return measured


def _looks_measured(column: NumberColumn) -> bool:
    values = (each.value() for each in column.numerals.values())
    fractional = [value for value in values if value is not None and value % 1]
    if fractional and direction(column.title, ""):
        return True
    return any(float(f"{value:.{MEASURED_DIGITS - 1}g}") != value for value in fractional)


def _with_unit_in_title(column: Column) -> Column:
    """A column such as `41.2 GB`, `40.1 GB`."""
    by_text = {}
    units = set()
    for cell in set(column.cells):
        match = _NUMBER_AND_UNIT.fullmatch(cell)
        if match:
            by_text[cell] = match[1]
            units.add(match[2])
        elif cell.lower() not in EMPTY and not FAILURE.fullmatch(cell):
            return column

    if len(units) != 1:
        return column
    unit = units.pop()
    if not direction("", unit):
        return column

    amounts = [by_text.get(cell, cell) for cell in column.cells]
    if column.title.endswith(f"({unit})"):
        return Column(column.title, amounts)
    return Column(f"{column.title} ({unit})", amounts)
