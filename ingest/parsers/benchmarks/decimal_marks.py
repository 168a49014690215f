"""Whether a table's `154.023` is in thousands: by its column, then by the other columns, then by the separator."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ingest.parsers.numerals import COMMA, POINT, Numeral, marks_shown

MAX_DOUBTS = 3  # one cure serves for all columns
MAX_QUOTED_CHARACTERS = 40


class NumberColumn(NamedTuple):
    title: str
    cells: list[str]
    numerals: dict[str, Numeral]  # by the cell's text
    scales: tuple[float, ...] = ()  # of each row, if its cells are in several units


class Numbers(NamedTuple):
    values: dict[str, list[float | None]]
    problems: list[str]  # where it cannot be told
    notices: list[str]  # where one reading is much the likelier


def read_numbers(measured: Mapping[str, NumberColumn], numeric: Sequence[NumberColumn], separator: str) -> Numbers:
    """`numeric` are all the columns of numbers, those of settings too."""
    in_table = set().union(*(marks_shown(column.numerals.values()) for column in numeric))
    found = Numbers({}, [], [])

    for title, column in measured.items():
        mark = POINT
        example = next((cell for cell in column.cells if column.numerals[cell].is_ambiguous), "")
        if example:
            mark = _mark_of(column, example, in_table, separator, found)
        by_text = {cell: each.value(mark) for cell, each in column.numerals.items()}
        values = [by_text[cell] for cell in column.cells]
        if column.scales:
            values = [value and value * scale for value, scale in zip(values, column.scales, strict=True)]
        found.values[title] = values

    del found.problems[MAX_DOUBTS:]
    del found.notices[MAX_DOUBTS:]
    return found


def _mark_of(column: NumberColumn, example: str, in_table: set[str], separator: str, found: Numbers) -> str:
    own = marks_shown(column.numerals.values())
    if len(own) == 1:
        return own.pop()

    written = POINT if POINT in example else COMMA
    if len(in_table) == 1:
        (mark,) = in_table
        if mark == COMMA and written == POINT and separator == ",":  # the other column may hold pairs such as "32,64"
            found.notices.append(_doubt(column, example, mark))
        return mark

    # Spreadsheets save with semicolons where the comma is the decimal mark, and with commas where it is not.
    mark = COMMA if written == COMMA and separator == ";" else POINT
    if in_table or written != mark or (separator, written) == (";", POINT):
        found.problems.append(_doubt(column, example, mark))
    elif separator not in ",;":
        found.notices.append(_doubt(column, example, mark))
    return mark


def _doubt(column: NumberColumn, example: str, mark: str) -> str:
    numeral = column.numerals[example]
    chosen = numeral.value(mark)
    other = numeral.value(COMMA if mark == POINT else POINT)
    return (
        f"{example!r} under {column.title[:MAX_QUOTED_CHARACTERS]!r} was read as {chosen:.15g}, "
        f"but could be {other:.15g}: the table does not show its decimal mark for certain. "
        "Write its numbers with a decimal point and no mark between thousands, and put commas between cells."
    )
