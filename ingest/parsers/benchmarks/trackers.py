"""The exchange formats of other benchmark trackers."""

from datetime import UTC, datetime
from statistics import median
from typing import Any

from ingest.parsers.types import Better, Metric
from ingest.parsers.units import number

_TOOLS = {"customBiggerIsBetter": Better.HIGHER, "customSmallerIsBetter": Better.LOWER}
_BENCHER_UNITS = {"latency": "ns", "throughput": "ops/s", "file-size": "B", "build-time": "s"}


def _all_have(entries: Any, *keys: str) -> bool:
    return bool(entries) and all(isinstance(entry, dict) and all(key in entry for key in keys) for entry in entries)


def action_benchmark(document: Any) -> list[Metric] | None:
    if not (isinstance(document, list) and _all_have(document, "name", "unit", "value")):
        return None
    return [
        Metric(str(entry["name"]), "value", value, str(entry["unit"]))
        for entry in document
        if (value := number(entry["value"])) is not None
    ]


def action_benchmark_history(document: Any) -> list[Metric] | None:
    """github-action-benchmark's data.js."""
    if not (isinstance(document, dict) and "lastUpdate" in document and isinstance(document.get("entries"), dict)):
        return None
    metrics = []
    for suite, runs in document["entries"].items():
        for run in runs:
            for metric in action_benchmark(run["benches"]) or ():
                metric.measured_at, metric.commit = datetime.fromtimestamp(run["date"] / 1000, UTC), run["commit"]["id"]
                metric.better = _TOOLS.get(run.get("tool"))
                metric.parameters = {"suite": suite} if len(document["entries"]) > 1 else {}
                metrics.append(metric)
    return metrics


def bencher(document: Any) -> list[Metric] | None:
    if not (isinstance(document, dict) and _all_have(document.values())):
        return None
    measures = [(name, measure, entry) for name, each in document.items() for measure, entry in each.items()]
    allowed = {"value", "lower_value", "upper_value"}
    if not _all_have([entry for *_, entry in measures], "value") or any(
        entry.keys() - allowed or not isinstance(entry["value"], int | float) for *_, entry in measures
    ):
        return None
    return [
        Metric(name, measure, float(entry["value"]), _BENCHER_UNITS.get(measure.lower(), ""))
        for name, measure, entry in measures
    ]


def pytorch_v3(document: Any) -> list[Metric] | None:
    records = document if isinstance(document, list) else [document]
    if not (_all_have(records, "benchmark", "metric") and _all_have([r["metric"] for r in records], "name")):
        return None
    metrics = []
    for record in records:
        benchmark, model, metric = record["benchmark"], record.get("model") or {}, record["metric"]
        values = [value for each in metric.get("benchmark_values", ()) if (value := number(each)) is not None]
        extra = benchmark.get("extra_info") or {}
        details = {"mode": benchmark.get("mode"), "dtype": benchmark.get("dtype"), "backend": model.get("backend")}
        details |= {"device": extra.get("device"), "method": (metric.get("extra_info") or {}).get("method")}
        if values:
            name = "/".join(part for part in (benchmark["name"], model.get("name")) if part)
            parameters = {key: str(value) for key, value in details.items() if value}
            hardware = str((record.get("runners") or [{}])[0].get("name") or extra.get("arch") or "")
            metrics.append(Metric(name, metric["name"], median(values), parameters=parameters, hardware=hardware))
    return metrics
