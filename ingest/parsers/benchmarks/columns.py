"""What each column of a table says: a date, a name, a setting or a measurement."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, auto
from typing import NamedTuple

from ingest.parsers.benchmarks import spreadsheet
from ingest.parsers.benchmarks.cells import is_failure, is_word
from ingest.parsers.benchmarks.column_units import amounts, described_by_unit, names_a_measurement
from ingest.parsers.benchmarks.decimal_marks import NumberColumn, read_numbers
from ingest.parsers.conversions import conversion
from ingest.parsers.numerals import Numeral, numeral
from ingest.parsers.patterns import Pattern
from ingest.parsers.units import VALUE, direction

MEASURED_DIGITS = 5  # nobody chooses a setting with so many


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
        r"|param:_.+"
    ),
    Role.IGNORED: Pattern(
        r"y_value_\d+|[\pL\pN_]*version|x_label|std(d?ev)?|min|max|notes?|comments?|remarks?"
        r"|url|branch|run(_id)?|step|epoch|index|score_error_\(.*%\)|"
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
# A date under such a title names what was measured, and not when.
_DATED_THING = Pattern(r"snapshot|release|cutoff|checkpoint|dataset|model|driver|compiler|toolchain|split")
_REPETITIONS = ("samples", "iterations", "rounds", "runs", "repetitions", "cnt")


class Column(NamedTuple):
    title: str
    cells: list[str]

    @property
    def key(self) -> str:
        return _BETWEEN_WORDS.sub("_", self.title.lower())


class Measurements(NamedTuple):
    cells: list[str]
    values: list[float | None]
    is_described: bool  # by the `unit` column


@dataclass
class Table:
    """The columns, sorted by what they say."""

    times: list[datetime | None] = field(default_factory=list)  # empty unless a column holds dates
    has_unread_dates: bool = False
    labels: dict[Role, list[str]] = field(default_factory=dict)
    direction_title: str = ""
    settings: dict[str, list[str]] = field(default_factory=dict)
    verdicts: dict[str, list[str]] = field(default_factory=dict)  # they say how a row went, and name no series
    measurements: dict[str, Measurements] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def sort_columns(columns: list[Column], separator: str) -> Table:
    table = Table()
    numeric: dict[str, NumberColumn] = {}
    for column in _without_dates(columns, table):
        key = column.key
        role = _role(key)

        if role == Role.VALUE:
            _add_value(column, numeric, table)
        elif role in (Role.UNKNOWN, Role.TIME):  # `time` may be what was measured
            numbers = _as_numbers(*amounts(*column))
            if _is_metric(numbers):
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
    measured = numeric
    described = set(numeric)
    if VALUE in numeric:
        measured = _beside_value(numeric, table)
        described = {VALUE}
    elif Role.UNIT in table.labels:
        measured = {title: column for title, column in numeric.items() if title not in _REPETITIONS} or numeric
        described = described_by_unit(measured, table.labels[Role.UNIT])

    read = read_numbers(measured, list(numeric.values()), separator)
    for title, values in read.values.items():
        table.measurements[title] = Measurements(measured[title].cells, values, title in described)
    table.problems = read.problems
    table.notices += read.notices
    return table


def _without_dates(columns: list[Column], table: Table) -> list[Column]:
    """The table gets its dates by a title, or else by the cells. As settings, others would leave each row a series."""
    titled = [column for column in columns if _is_titled_as_dates(column)]
    untitled = [column for column in columns if _holds_dates(column)]
    for column in titled + untitled:
        times = spreadsheet.times(column.cells, may_be_serial_days=column.key != "time")
        if any(times.values):
            break
    else:
        return columns

    table.times = times.values
    table.has_unread_dates = times.is_cut
    if times.is_order_assumed:
        table.notices.append(_MONTH_ASSUMED_FIRST)

    dated = titled[titled.index(column) :] if column in titled else []
    if not dated:
        dated = [each for each in columns if spreadsheet.are_times_of_day(each.cells)]
    left_out = set(map(id, dated + untitled))
    return [each for each in columns if id(each) not in left_out]


def _is_titled_as_dates(column: Column) -> bool:
    """A `time` of `1.2 s` would pass for a moment of today."""
    return _role(column.key) == Role.TIME and amounts(*column).title == column.title


def _holds_dates(column: Column) -> bool:
    is_free = _role(column.key) == Role.UNKNOWN and not _DATED_THING.search(column.key)
    return is_free and spreadsheet.are_dates(column.cells)


def _add_value(column: Column, numeric: dict[str, NumberColumn], table: Table) -> None:
    numbers = _as_numbers(*column)
    with_units = _as_numbers(*amounts(*column))
    if column.key == "median" and with_units.title != column.title:  # one of several times, as BenchmarkDotNet's
        numeric[with_units.title.lower()] = with_units
    elif _are_mostly_numbers(numbers):
        numeric[VALUE] = numbers
    elif VALUE in numeric:
        table.settings[column.key] = column.cells
    elif column.key == "result" and _are_verdicts(numbers):
        table.verdicts[column.key] = column.cells
    else:
        numeric[VALUE] = numbers


def _are_verdicts(column: NumberColumn) -> bool:
    """Such as "passed". Where all say "failed", they may stand for numbers."""
    return any(map(is_word, column.numerals)) and not any(cell[:1].isdecimal() for cell in column.numerals)


def _role(key: str) -> Role:
    for role, title in _TITLES.items():
        if title.fullmatch(key):
            return role
    return Role.UNKNOWN


def _as_numbers(title: str, cells: list[str], scales: tuple[float, ...] = ()) -> NumberColumn:
    return NumberColumn(title, cells, {cell: numeral(cell) for cell in set(cells)}, scales)


def _are_mostly_numbers(column: NumberColumn) -> bool:
    others = {cell for cell, each in column.numerals.items() if each == Numeral(None, None)}
    words = set(filter(is_word, others))
    return sum(cell not in others for cell in column.cells) > sum(cell in words for cell in column.cells)


def _is_metric(column: NumberColumn) -> bool:
    """It stays one on a night when most of its rows fail, whatever they then say."""
    if _are_mostly_numbers(column):
        return True

    has_unit = bool(conversion(column.title, "").unit)
    is_named_so = names_a_measurement(column.title)
    if has_unit and is_named_so:
        return True
    if not has_unit and not is_named_so:
        return False
    have_all_failed = any(map(is_failure, column.numerals)) and not any(map(is_word, column.numerals))
    return have_all_failed or any((each.value() or 0) % 1 for each in column.numerals.values())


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
