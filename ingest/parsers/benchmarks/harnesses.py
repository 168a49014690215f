"""Benchmark harnesses that write a list of timed cases."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from statistics import median
from typing import NamedTuple

from ingest.parsers.documents import Json, has_keys
from ingest.parsers.limits import is_enough
from ingest.parsers.types import Better, Metric
from ingest.parsers.units import VALUE, number
from ingest.parsers.unmeasured import with_message

FIRST_FATAL_EXIT_CODE = 126  # from here on, a shell could not run the command, or a signal ended it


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
            fault = _hyperfine_fault(entry.get("exit_codes") or ())
            metrics.append(Metric(entry["command"], "time", seconds, "s", Better.LOWER, unmeasured=fault))
        if is_enough(metrics):
            break
    return metrics or None


def _hyperfine_fault(exit_codes: Collection[int | None]) -> str:
    """Under --ignore-failure. A linter that exits with 1 every time has still done its work."""
    if any(code is None or code >= FIRST_FATAL_EXIT_CODE for code in exit_codes):
        return "the command was killed or could not be run"
    return "the command failed in some of its runs" if len(set(exit_codes)) > 1 else ""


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

    measured = {metric.benchmark for metric in metrics}
    for entry in _entries(document, "benchmarks", needed="name"):
        fault = _google_fault(entry)
        if fault and _google_name(entry) not in measured and not is_enough(metrics):
            metrics.append(Metric(_google_name(entry), VALUE, 0, unmeasured=fault))
    return metrics or None


def _google_measurements(document: Json) -> Iterator[Json]:
    """Each repetition, or the median of a benchmark for which only aggregates were written."""
    entries = [entry for entry in _entries(document, "benchmarks", needed="name") if not _google_fault(entry)]
    has_repetitions = {entry.get("run_name") for entry in entries if not _is_aggregate(entry)}

    for entry in entries:
        is_median = entry.get("aggregate_name") == "median"
        stands_in = is_median and _google_name(entry) not in has_repetitions
        if stands_in or not _is_aggregate(entry):
            yield entry


def _google_fault(entry: Json) -> str:
    """One that failed or was skipped is written with times of zero, or of the part that ran."""
    if entry.get("error_occurred"):
        return with_message("it reported an error", entry.get("error_message"))
    if entry.get("skipped"):
        return with_message("it was skipped", entry.get("skip_message"))
    return ""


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
    if state.get("is_skipped"):
        fault = with_message("it was skipped", state.get("skip_reason"))
        yield Metric(benchmark, VALUE, 0, parameters=axes, hardware=hardware, unmeasured=fault)
        return

    for summary in state.get("summaries") or ():
        quantity = _NVBENCH_SUMMARIES.get(summary.get("tag"))
        if quantity is None:
            continue
        fields = {field["name"]: field for field in summary["data"]}
        value = float(fields["value"]["value"])
        yield Metric(benchmark, quantity.name, value, quantity.unit, parameters=axes, hardware=hardware)
