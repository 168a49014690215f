"""The exchange formats of other benchmark trackers."""

from collections.abc import Collection
from datetime import UTC, datetime
from statistics import median

from ingest.parsers.documents import Json, as_list, has_keys
from ingest.parsers.limits import is_enough
from ingest.parsers.types import Better, Metric
from ingest.parsers.units import number
from ingest.parsers.unmeasured import is_measured

_ACTION_TOOLS = {"customBiggerIsBetter": Better.HIGHER, "customSmallerIsBetter": Better.LOWER}
_BENCHER_UNITS = {"latency": "ns", "throughput": "ops/s", "file-size": "B", "build-time": "s"}
_BENCHER_FIELDS = {"value", "lower_value", "upper_value"}


def _all_have(entries: Collection[Json], *keys: str) -> bool:
    return bool(entries) and all(has_keys(entry, *keys) for entry in entries)


def action_benchmark(document: Json) -> list[Metric] | None:
    if not isinstance(document, list) or not _all_have(document, "name", "unit", "value"):
        return None

    metrics = []
    for entry in document:
        value = number(entry["value"])
        unmeasured = "the value is not a number" if value is None else ""
        metrics.append(Metric(str(entry["name"]), "value", value or 0.0, str(entry["unit"]), unmeasured=unmeasured))
        if is_enough(metrics):
            break
    return metrics


def action_benchmark_history(document: Json) -> list[Metric] | None:
    """github-action-benchmark's data.js."""
    if not has_keys(document, "lastUpdate", "entries"):
        return None
    suites = document["entries"]
    if not isinstance(suites, dict):
        return None

    metrics = []
    for suite, runs in suites.items():
        parameters = {"suite": suite} if len(suites) > 1 else {}
        for run in runs:
            metrics.extend(_past_run(run, parameters))
            if is_enough(metrics):
                return metrics
    return metrics


def _past_run(run: Json, parameters: dict[str, str]) -> list[Metric]:
    metrics = action_benchmark(run["benches"])
    if not metrics:
        return []

    measured_at = datetime.fromtimestamp(run["date"] / 1000, UTC)
    commit = run["commit"]["id"]
    better = _ACTION_TOOLS.get(run.get("tool"))
    for metric in metrics:
        metric.measured_at = measured_at
        metric.commit = commit
        metric.better = better
        metric.parameters = parameters
    return metrics


def bencher(document: Json) -> list[Metric] | None:
    """The format has no mark of its own, so every entry has to fit."""
    if not isinstance(document, dict):
        return None

    metrics = []
    for benchmark, measures in document.items():
        if not isinstance(measures, dict):
            return None
        for measure, entry in measures.items():
            if not _is_bencher_entry(entry):
                return None
            unit = _BENCHER_UNITS.get(measure.lower(), "")
            metrics.append(Metric(benchmark, measure, float(entry["value"]), unit))
            if is_enough(metrics):
                return metrics
    return metrics or None


def _is_bencher_entry(entry: Json) -> bool:
    if not has_keys(entry, "value"):
        return False
    return entry.keys() <= _BENCHER_FIELDS and isinstance(entry["value"], int | float)


def pytorch_v3(document: Json) -> list[Metric] | None:
    records = as_list(document)
    if not _all_have(records, "benchmark", "metric"):
        return None
    if not all(has_keys(record["metric"], "name") for record in records):
        return None

    metrics = []
    for record in records:
        values = map(number, record["metric"].get("benchmark_values", ()))
        written = [value for value in values if value is not None]
        if written:
            metric = _pytorch_metric(record, written[0])
            measured = [value for value in written if is_measured(metric, value)]  # a failed repetition gives 0
            metric.value = median(measured or written)
            metrics.append(metric)
        if is_enough(metrics):
            break
    return metrics


def _pytorch_metric(record: Json, value: float) -> Metric:
    benchmark = record["benchmark"]
    metric = record["metric"]
    model = record.get("model") or {}
    runners = record.get("runners") or [{}]
    benchmark_details = benchmark.get("extra_info") or {}
    metric_details = metric.get("extra_info") or {}

    names = (benchmark["name"], model.get("name"))
    settings = {
        "mode": benchmark.get("mode"),
        "dtype": benchmark.get("dtype"),
        "backend": model.get("backend"),
        "device": benchmark_details.get("device"),
        "method": metric_details.get("method"),
    }
    hardware = runners[0].get("name") or benchmark_details.get("arch") or ""

    return Metric(
        benchmark="/".join(filter(None, names)),
        metric=str(metric["name"]),
        value=value,
        parameters={key: str(setting) for key, setting in settings.items() if setting},
        hardware=str(hardware),
    )
