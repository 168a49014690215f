"""The "Serving Benchmark Result" block that `vllm bench serve` and SGLang's `bench_serving` print."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Better, Metric
from ingest.parsers.units import number

TITLE = "= Serving Benchmark Result ="
MAX_LINES = 200  # a block has about 40, and the server's own log may be mixed in

_LAST_LINE = "=" * 50
# A label is words and maybe a unit. Whatever stands before it is a logger's or a container's prefix.
_ROW = Pattern(r"(?:^|[^\w.-])([A-Z][\w.-]*(?: [\w-]+)*)(?: \(([^()]+)\))?: +(\S+|not set)$")
_LATENCY = Pattern(r"(?:mean|median|p[\d.]+)_\w+")
_SETTINGS = {
    "backend": "backend",
    "traffic_request_rate": "request_rate",
    "request_rate_configured": "request_rate",
    "max_request_concurrency": "max_concurrency",
    "maximum_request_concurrency": "max_concurrency",
}
_UNLIMITED = ("inf", "not set")  # SGLang prints these where vLLM leaves the row out


class Row(NamedTuple):
    name: str  # the label in snake case, since releases differ in their capitals
    unit: str
    text: str


def read(lines_after_title: Iterable[str]) -> list[Metric]:
    rows = list(_rows(lines_after_title))
    if Row("successful_requests", "", "0") in rows:  # the tools then print zeros for what they did not measure
        return []

    settings = _settings(rows)
    metrics = []
    for row in rows:
        value = number(row.text)
        better = _better(row)
        if value is not None and better:
            metrics.append(Metric("serving", row.name, value, row.unit, better, parameters=settings))
    return metrics


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    for line in lines:
        if line.endswith(_LAST_LINE) or TITLE in line:
            return

        match = _ROW.search(line)
        if match:
            label, unit, text = match.groups("")
            yield Row(label.lower().replace(" ", "_"), unit, text)


def _settings(rows: list[Row]) -> dict[str, str]:
    settings = {}
    for row in rows:
        if row.name not in _SETTINGS or row.text in _UNLIMITED:
            continue
        value = number(row.text)
        settings[_SETTINGS[row.name]] = row.text if value is None else f"{value:g}"
    return settings


def _better(row: Row) -> Better | None:
    """None for counts, which describe the load, and for peaks and maxima, which one request decides."""
    if row.name.endswith(("throughput", "goodput")) and not row.name.startswith("peak"):
        return Better.HIGHER
    if row.unit == "ms" and _LATENCY.fullmatch(row.name):
        return Better.LOWER
    return None
