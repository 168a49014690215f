"""Whole series from one file, for `detect`: a CSV, or JSON lines of {"id", "values"}."""

import gzip
import re
import zlib
from collections import defaultdict
from io import BytesIO
from typing import Any

from ingest.parsers.files import MAX_DOCUMENT_BYTES, json_documents, read_file
from ingest.parsers.text import decode, size_in_words
from ingest.parsers.types import Metric

Series = tuple[Any, list[float | None]]
_BARE_LIST = re.compile(r"\[\s*(-?\d|null|NaN)")


def read(data: bytes, name: str) -> tuple[list[Series], list[str]]:
    """The series that could be read, and what is wrong with the rest."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data, name = gzip.GzipFile(fileobj=BytesIO(data)).read(MAX_DOCUMENT_BYTES + 1), name.removesuffix(".gz")
    except (EOFError, OSError, zlib.error):
        return [], ["The compressed file is cut short or damaged; make it again."]
    if len(data) > MAX_DOCUMENT_BYTES:
        return [], [f"A file may be {size_in_words(MAX_DOCUMENT_BYTES)} at most; split this one."]
    text = decode(data).lstrip("\ufeff \n\t")
    is_json = text.startswith(("{", "[", "window."))
    if is_json and ('"values"' in text[:2000].lower() or _BARE_LIST.match(text)):
        return _json_lines(text)
    reading = read_file(BytesIO(text.encode()), name if is_json else f"{name}.csv", trusted_table=True)
    if not reading.metrics:
        return [], ['It holds no series; give a CSV with a column of numbers, or lines of {"id": …, "values": […]}.']
    return _from_metrics(reading.metrics), reading.problems


def _json_lines(text: str) -> tuple[list[Series], list[str]]:
    series, (documents, problems) = list[Series](), json_documents(text)
    if _BARE_LIST.match(text):
        documents = [{"values": document} for document in documents]
    rows = [row for document in documents for row in (document if isinstance(document, list) else [document])]
    for number, row in enumerate(rows, 1):
        try:
            fields = {key.lower(): value for key, value in row.items()}
            if not isinstance(fields["values"], list):
                raise TypeError
            series.append((fields.get("id", str(number)), [None if v is None else float(v) for v in fields["values"]]))
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            problems.append(f'Series {number} was left out; give it "values", a list of numbers or nulls.')
    return series, problems


def _from_metrics(metrics: list[Metric]) -> list[Series]:
    if all(metric.measured_at for metric in metrics):
        metrics = sorted(metrics, key=lambda metric: metric.measured_at.timestamp() if metric.measured_at else 0)
    several = len({metric.benchmark for metric in metrics}) > 1
    by_name: dict[str, list[float | None]] = defaultdict(list)
    for metric in metrics:
        parts = [
            metric.benchmark if several or metric.metric == "value" else "",
            metric.metric * (metric.metric != "value"),
        ]
        parts += [*(f"{key}={value}" for key, value in metric.parameters.items()), metric.hardware]
        by_name[" ".join(filter(None, parts))].append(metric.value)
    return list(by_name.items())
