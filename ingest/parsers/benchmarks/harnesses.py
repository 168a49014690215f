"""Benchmark harnesses that write a list of timed cases."""

from collections import defaultdict
from statistics import median
from typing import Any

from ingest.parsers.types import Better, Metric
from ingest.parsers.units import number


def _entries(document: Any, key: str, needed: str) -> list[dict[str, Any]]:
    entries = document.get(key) if isinstance(document, dict) else None
    fits = isinstance(entries, list) and entries and isinstance(entries[0], dict) and needed in entries[0]
    return entries if fits and entries else []


def pytest_benchmark(document: Any) -> list[Metric] | None:
    return [
        Metric(entry.get("fullname") or entry["name"], "time", float(entry["stats"]["median"]), "s", Better.LOWER)
        for entry in _entries(document, "benchmarks", "stats")
    ] or None


def hyperfine(document: Any) -> list[Metric] | None:
    return [
        Metric(entry["command"], "time", float(entry.get("median", entry["mean"])), "s", Better.LOWER)
        for entry in _entries(document, "results", "command")
        if "mean" in entry
    ] or None


def google_benchmark(document: Any) -> list[Metric] | None:
    if not isinstance(document, dict) or "context" not in document:
        return None
    repeats: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    entries = [entry for entry in _entries(document, "benchmarks", "name") if not entry.get("error_occurred")]
    raw = {entry.get("run_name") for entry in entries if entry.get("run_type") != "aggregate"}
    for entry in entries:
        name = entry.get("run_name") or entry["name"]
        if entry.get("run_type") == "aggregate" and (name in raw or entry.get("aggregate_name") != "median"):
            continue
        time_unit = entry.get("time_unit", "ns")
        units = {
            "real_time": time_unit,
            "cpu_time": time_unit,
            "bytes_per_second": "B/s",
            "items_per_second": "items/s",
        }
        for metric, unit in units.items():
            if (value := number(entry.get(metric))) is not None:
                repeats[name, metric, unit].append(value)
    return [Metric(name, metric, median(values), unit) for (name, metric, unit), values in repeats.items()] or None


def nvbench(document: Any) -> list[Metric] | None:
    wanted = {"nv/cold/time/gpu/mean": ("gpu_time", "s"), "nv/batch/time/gpu/mean": ("batch_gpu_time", "s")}
    wanted |= {"nv/cold/bw/global/bytes_per_second": ("bandwidth", "B/s"), "nv/cold/bw/item_rate": ("rate", "items/s")}
    metrics = []
    for benchmark in _entries(document, "benchmarks", "states"):
        devices = {device["id"]: device["name"] for device in document.get("devices", ())}
        for state in benchmark["states"]:
            axes = {axis["name"]: str(axis["value"]) for axis in state.get("axis_values") or ()}
            hardware = devices.get(state.get("device"), "")
            for summary in state.get("summaries") or ():
                if summary.get("tag") in wanted:
                    name, unit = wanted[summary["tag"]]
                    value = next(float(item["value"]) for item in summary["data"] if item["name"] == "value")
                    metrics.append(Metric(benchmark["name"], name, value, unit, parameters=axes, hardware=hardware))
    return metrics or None
