"""Units that a table gives outside its titles: in each cell, or in a column of their own."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ingest.parsers.benchmarks.cells import is_word
from ingest.parsers.benchmarks.decimal_marks import NumberColumn
from ingest.parsers.conversions import conversion
from ingest.parsers.numerals import numeral
from ingest.parsers.patterns import Pattern
from ingest.parsers.quantities import Kind, kind_of, word_set, words_of
from ingest.parsers.units import direction

_NUMBER_AND_UNIT = Pattern(r"(-?[\d.,]+(?:[ '’]\d{3}[\d.,]*)*) ?([^\d\s.,%]\D*)")
_FINE_AMOUNT = Pattern(r"[1-9]\d+[.,]\d|[1-9][.,]\d\d")  # three digits with a fraction, unlike a chosen `1.5 MB`
_SUMMARY = Pattern(r"(?i)\b(?:score|mean|median|avg|average|[pq]\d\d\d?)\b")
_OFTEN_CHOSEN = word_set("memory mem ram heap bytes duration delay bandwidth rtt")


class Amounts(NamedTuple):
    title: str
    cells: list[str]
    scales: tuple[float, ...] = ()  # of each row, into the title's unit; empty if all are in it


def amounts(title: str, cells: list[str]) -> Amounts:
    """Of a column such as `950 ms`, `1.2 s`, with its commonest unit in the title. Any other stays as it is."""
    unchanged = Amounts(title, cells)
    counts = Counter(cells)
    by_text = {}
    unit_of = {}
    units: Counter[str] = Counter()
    for cell, count in counts.items():
        if match := _NUMBER_AND_UNIT.fullmatch(cell):
            by_text[cell], unit_of[cell] = match.groups()
            units[match[2]] += count
        elif cell[:1].isdecimal() or (is_word(cell) and not names_a_measurement(title)):
            return unchanged

    if len({conversion("", unit).unit for unit in units}) != 1:
        return unchanged
    unit = min(units, key=lambda each: (-units[each], conversion("", each).factor, each))
    if not direction("", unit) or (len(units) > 1 and not _were_measured(title, list(by_text.values()))):
        return unchanged

    factors = {cell: conversion("", own).factor / conversion("", unit).factor for cell, own in unit_of.items()}
    return Amounts(
        title if title.endswith(f"({unit})") else f"{title} ({unit})",
        [by_text.get(cell, cell) for cell in cells],
        tuple(factors.get(cell, 1) for cell in cells) if len(units) > 1 else (),
    )


def names_a_measurement(title: str) -> bool:
    """Beyond doubt, as `latency` does, but neither `precision` nor `memory` nor `runtime`."""
    words = words_of(title)
    is_timed = kind_of(" ".join(words), "") in (Kind.DURATION, Kind.SPEED)
    return is_timed and words != ("runtime",) and not _OFTEN_CHOSEN.intersection(words)


def _were_measured(title: str, written: list[str]) -> bool:
    """A sweep's `4 KB`, `1 MB` are settings."""
    if any(map(_FINE_AMOUNT.search, written)) or _SUMMARY.search(title):
        return True
    if not direction(title, ""):
        return False
    return not _OFTEN_CHOSEN.intersection(words_of(title)) or any(_has_fraction(each) for each in written)


def _has_fraction(text: str) -> bool:
    return bool((numeral(text).value() or 0) % 1)


def described_by_unit(columns: Mapping[str, NumberColumn], units: list[str]) -> set[str]:
    """The columns to which a `unit` column applies, where none is called the value."""
    written = set(units) - {""}
    kinds = {kind_of("", unit) for unit in written}
    fitting = {title for title in columns if _SUMMARY.search(title) or kind_of(title, "") in kinds - {Kind.UNKNOWN}}

    described = set()
    for title, column in columns.items():
        if _has_another_unit(title, written):
            continue
        # Beside a column that fits the unit, another quantity or a column of whole numbers is something else.
        is_other = kind_of(title, "") != Kind.UNKNOWN or not any(map(_has_fraction, column.numerals))
        if title in fitting or not fitting or not is_other:
            described.add(title)
    return described


def _has_another_unit(title: str, units: set[str]) -> bool:
    own = conversion(title, "")
    if not own.unit:
        return False
    return not any(
        conversion("", unit).factor == own.factor and kind_of("", unit) == kind_of("", own.unit) for unit in units
    )
