"""Whole series from one file, for `detect`: a CSV, or JSON lines of {"id", "values"}."""

import gzip
from collections import defaultdict
from io import BytesIO
from operator import attrgetter
from typing import NamedTuple

from ingest.parsers.documents import Json, parse_json, records
from ingest.parsers.files import MAX_DOCUMENT_BYTES, read_file
from ingest.parsers.patterns import Pattern
from ingest.parsers.text import GZIP_MARK, UNPACKING_ERRORS, decode, size_in_words
from ingest.parsers.types import Metric
from ingest.parsers.unmeasured import notice, why_unmeasured

HEAD_CHARACTERS = 2000  # the first series' keys stand within these

_NO_SERIES = 'It holds no series; give a CSV with a column of numbers, or lines of {"id": …, "values": […]}.'
_BARE_LIST = Pattern(r"\[\s*(?:-?\d|null|NaN)")


class Series(NamedTuple):
    id: Json  # given back as it came, be it text or a number
    values: list[float | None]


class SeriesFile(NamedTuple):
    """The series that could be read, and what is wrong with the rest."""

    series: list[Series]
    problems: list[str]
    notices: list[str]


def read(data: bytes, name: str) -> SeriesFile:
    if data.startswith(GZIP_MARK):
        name = name.removesuffix(".gz")
        try:
            data = gzip.GzipFile(fileobj=BytesIO(data)).read(MAX_DOCUMENT_BYTES + 1)
        except UNPACKING_ERRORS:
            return _refused("The compressed file is cut short or damaged; make it again.")
    if len(data) > MAX_DOCUMENT_BYTES:
        return _refused(f"A file may be {size_in_words(MAX_DOCUMENT_BYTES)} at most; split this one.")

    text = decode(data).lstrip("\ufeff \n\t")
    head = text[:HEAD_CHARACTERS]
    if not head.startswith(("{", "[", "window.")):
        return _from_results(data, f"{name}.csv")
    if _BARE_LIST.match(head):
        return _from_json_lines(text, are_bare_lists=True)
    if '"values"' in head.lower():
        return _from_json_lines(text, are_bare_lists=False)
    return _from_results(data, name)


def _refused(problem: str) -> SeriesFile:
    return SeriesFile([], [problem], [])


def _from_json_lines(text: str, are_bare_lists: bool) -> SeriesFile:
    documents, problems = parse_json(text)
    if are_bare_lists:
        documents = [{"values": document} for document in documents]

    series = []
    for position, record in enumerate(records(documents), start=1):
        try:
            series.append(_series(record, default_id=str(position)))
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            problems.append(f'Series {position} was left out; give it "values", a list of numbers or nulls.')
    return SeriesFile(series, problems, _blank_unmeasured(series))


def _blank_unmeasured(all_series: list[Series]) -> list[str]:
    """As far as their ids say what they are. Returns the notices."""
    names_by_reason: dict[str, dict[str, None]] = defaultdict(dict)
    for series in all_series:
        name = str(series.id)
        for index, value in enumerate(series.values):
            if value is not None and (reason := why_unmeasured("", name, "", None, value)):
                series.values[index] = None
                names_by_reason[reason][name] = None
    return [notice(list(names), reason) for reason, names in names_by_reason.items()]


def _series(record: Json, default_id: str) -> Series:
    fields = {key.lower(): value for key, value in record.items()}
    if not isinstance(fields["values"], list):
        raise TypeError("the values are no list")

    values = [None if value is None else float(value) for value in fields["values"]]
    return Series(fields.get("id", default_id), values)


def _from_results(data: bytes, name: str) -> SeriesFile:
    reading = read_file(BytesIO(data), name, trusted_table=True)
    metrics = reading.as_written  # so that an index still counts the file's rows
    if not metrics:
        causes = reading.problems if reading.kind != "unrelated" else []
        return SeriesFile([], [*causes, _NO_SERIES], [])

    if all(metric.measured_at for metric in metrics):
        metrics = sorted(metrics, key=attrgetter("measured_at"))
    has_several_benchmarks = len({metric.benchmark for metric in metrics}) > 1

    by_name: dict[str, list[float | None]] = defaultdict(list)
    for metric in metrics:
        by_name[_series_name(metric, has_several_benchmarks)].append(None if metric.unmeasured else metric.value)

    series = [Series(series_name, values) for series_name, values in by_name.items() if set(values) != {None}]
    return SeriesFile(series, reading.problems, reading.notices)


def _series_name(metric: Metric, has_several_benchmarks: bool) -> str:
    """Only the parts that tell it from the file's other series."""
    if metric.metric == "value":
        parts = [metric.benchmark]
    elif has_several_benchmarks:
        parts = [metric.benchmark, metric.metric]
    else:
        parts = [metric.metric]

    for key, value in metric.parameters.items():
        parts.append(f"{key}={value}")
    parts.append(metric.hardware)
    return " ".join(filter(None, parts))
