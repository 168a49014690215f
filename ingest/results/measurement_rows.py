"""Metrics into series and measurements."""

import math
from collections.abc import Sequence

from ingest import names
from ingest.models import LogState, Measurement, Series
from ingest.parsers.patterns import Pattern
from ingest.parsers.text import storable
from ingest.parsers.types import Metric
from ingest.results.origin import Origin
from ingest.results.series_continuity import continuations, continue_earlier, id_of
from ingest.results.shared_rows import ROWS_A_STATEMENT

# These name a tool rather than a benchmark, so the job tells their series apart.
_TOOL_NAMES = ("trainer", "wandb", "coverage", "log", "result", "vllm throughput", "vllm latency")
_MATRIX_VALUES = Pattern(r"\([^*]+\)$")  # at the end of a job's name, where they are not just a shard's number


def replace_measurements(origin: Origin, metrics: Sequence[Metric]) -> set[int]:
    """Returns the series that changed."""
    old = Measurement.objects.filter(owner=origin.owner)
    old_series_ids = set(old.values_list("series_id", flat=True))

    series_by_id = {}
    measurements = []
    for metric in metrics:
        series = _series(origin, metric)
        series_by_id[series.pk] = series
        measurements.append(_measurement(origin, metric, series.pk))

    in_order = [series_by_id[series_id] for series_id in sorted(series_by_id)]  # so that writers never deadlock
    Series.objects.bulk_create(in_order, ignore_conflicts=True, batch_size=ROWS_A_STATEMENT)

    # A job whose files came before its log also gains its hardware, but that says nothing of the series' past.
    changed = set(old_series_ids)
    if origin.job and origin.job.log_state == LogState.READ:
        changed |= continue_earlier(in_order, old_series_ids)

    continued_in = continuations(in_order)
    for measurement in measurements:
        measurement.series_id = continued_in.get(measurement.series_id, measurement.series_id)
        changed.add(measurement.series_id)

    if old_series_ids:
        old.delete()
    Measurement.objects.bulk_create(measurements, batch_size=ROWS_A_STATEMENT)
    return changed


def _series(origin: Origin, metric: Metric) -> Series:
    parameters = {}
    for key, value in sorted(metric.parameters.items()):
        parameters[storable(str(key), 100)] = storable(str(value), 200)
    family = names.family(origin.label)
    if origin.job and (metric.benchmark in _TOOL_NAMES or _MATRIX_VALUES.search(family)):
        parameters["job"] = family.rpartition(" / ")[2]

    series = Series(
        repository_id=origin.repository_id,
        benchmark=storable(metric.benchmark, 300),
        metric=storable(metric.metric, 300),
        parameters=parameters,
        hardware=storable(metric.hardware or origin.hardware, 300),
        unit=storable(metric.unit, 40),
        better=metric.better or "",
    )
    series.id = id_of(series, series.hardware)
    return series


def _measurement(origin: Origin, metric: Metric, series_id: int) -> Measurement:
    # A file's own dates count only when it was uploaded as a history. In a run, every row was measured by that run.
    if origin.run:
        at = origin.run.created_at
        sha = origin.sha
    else:
        at = metric.measured_at or origin.at
        sha = storable(metric.commit, 64) or origin.sha
    return Measurement(
        series_id=series_id,
        at=at,
        value=metric.value if math.isfinite(metric.value) else None,
        baseline=metric.baseline,
        on_default=origin.on_default,
        sha=sha,
        run_id=origin.run.pk if origin.run else None,
        attempt=origin.attempt,
        job_id=origin.job.pk if origin.job else None,
        pull_request=origin.pull_request,
        owner=origin.owner,
    )
