"""Benchmark harnesses that write a list of timed cases."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from ingest.parsers.documents import Json, has_keys
from ingest.parsers.limits import is_enough
from ingest.parsers.types import Better, Metric
from ingest.parsers.units import number


class Quantity(NamedTuple):
    name: str
    unit: str


_NVBENCH_SUMMARIES = {
    "nv/cold/time/gpu/mean": Quantity("gpu_time", "s"),
    "nv/batch/time/gpu/mean": Quantity("batch_gpu_time", "s"),
    "nv/cold/bw/global/bytes_per_second": Quantity("bandwidth", "B/s"),
    "nv/cold/bw/item_rate": Quantity("rate", "items/s"),
}


def _entries(document: Json, key: str, needed: str) -> list[Json]:
    """The list under `key`, if its first entry has the field that marks the format."""
    if not has_keys(document, key):
        return []

    entries = document[key]
    if isinstance(entries, list) and entries and has_keys(entries[0], needed):
        return entries
    return []


def pytest_benchmark(document: Json) -> list[Metric] | None:
    metrics = []
    for entry in _entries(document, "benchmarks", needed="stats"):
        name = entry.get("fullname") or entry["name"]
        seconds = float(entry["stats"]["median"])
        metrics.append(Metric(name, "time", seconds, "s", Better.LOWER))
        if is_enough(metrics):
            break
    return metrics or None


def hyperfine(document: Json) -> list[Metric] | None:
    metrics = []
    for entry in _entries(document, "results", needed="command"):
        if "mean" in entry:
            seconds = float(entry.get("median", entry["mean"]))
            metrics.append(Metric(entry["command"], "time", seconds, "s", Better.LOWER))
        if is_enough(metrics):
            break
    return metrics or None


def google_benchmark(document: Json) -> list[Metric] | None:
    if not has_keys(document, "context"):
        return None

    repetitions: dict[tuple[str, Quantity], list[float]] = defaultdict(list)
    for entry in _google_measurements(document):
        benchmark = _google_name(entry)
        for quantity in _google_quantities(entry):
            value = number(entry.get(quantity.name))
            if value is not None:
                repetitions[benchmark, quantity].append(value)
        if is_enough(repetitions):
            break

    metrics = []
    for (benchmark, quantity), values in repetitions.items():
        metrics.append(Metric(benchmark, quantity.name, median(values), quantity.unit))
    return metrics or None


def _google_measurements(document: Json) -> Iterator[Json]:
    """Each repetition, or the median of a benchmark for which only aggregates were written."""
    entries = list(filter(_google_ran, _entries(document, "benchmarks", needed="name")))
    has_repetitions = {entry.get("run_name") for entry in entries if not _is_aggregate(entry)}

    for entry in entries:
        is_median = entry.get("aggregate_name") == "median"
        stands_in = is_median and _google_name(entry) not in has_repetitions
        if stands_in or not _is_aggregate(entry):
            yield entry


def _google_ran(entry: Json) -> bool:
    """One that failed or was skipped is written with times of zero."""
    return not entry.get("error_occurred") and not entry.get("skipped")


def _is_aggregate(entry: Json) -> bool:
    return entry.get("run_type") == "aggregate"


def _google_name(entry: Json) -> str:
    return entry.get("run_name") or entry["name"]


def _google_quantities(entry: Json) -> list[Quantity]:
    time_unit = entry.get("time_unit", "ns")
    return [
        Quantity("real_time", time_unit),
        Quantity("cpu_time", time_unit),
        Quantity("bytes_per_second", "B/s"),
        Quantity("items_per_second", "items/s"),
    ]


def nvbench(document: Json) -> list[Metric] | None:
    benchmarks = _entries(document, "benchmarks", needed="states")
    if not benchmarks:
        return None
    devices = {device["id"]: device["name"] for device in document.get("devices", ())}

    metrics: list[Metric] = []
    for benchmark in benchmarks:
        for state in benchmark["states"]:
            hardware = devices.get(state.get("device"), "")
            metrics.extend(_nvbench_state(benchmark["name"], state, hardware))
            if is_enough(metrics):
                return metrics
    return metrics or None


def _nvbench_state(benchmark: str, state: Json, hardware: str) -> Iterator[Metric]:
    axes = {axis["name"]: str(axis["value"]) for axis in state.get("axis_values") or ()}

    for summary in state.get("summaries") or ():
        quantity = _NVBENCH_SUMMARIES.get(summary.get("tag"))
        if quantity is None:
            continue
        fields = {field["name"]: field for field in summary["data"]}
        value = float(fields["value"]["value"])
        yield Metric(benchmark, quantity.name, value, quantity.unit, parameters=axes, hardware=hardware)
