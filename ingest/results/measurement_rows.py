"""Metrics into series and measurements."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ingest import names
from ingest.models import LogState, Measurement, Series
from ingest.models.base import batches
from ingest.parsers.patterns import Pattern
from ingest.parsers.text import storable
from ingest.parsers.types import Metric
from ingest.parsers.unmeasured import is_measured
from ingest.results.legs import Legs
from ingest.results.origin import Origin
from ingest.results.renamed_series import Renaming, still_in_use
from ingest.results.series_continuity import (
    as_read_with,
    continuations,
    continue_earlier,
    continue_in,
    go_on_as_one,
    id_of,
)
from ingest.results.series_units import move, rescale, rescalings, state_directions
from ingest.results.shared_rows import ROWS_A_STATEMENT
from ingest.results.twins import untwinned

# These name a tool rather than a benchmark, so the job tells their series apart.
_TOOL_NAMES = ("trainer", "wandb", "coverage", "log", "result", "vllm throughput", "vllm latency")
_MATRIX_VALUES = Pattern(r"\([^*]+\)$")  # at the end of a job's name, where they are not just a shard's number
_HOSTED_HOSTS = ("fv-az", "runnervm", "pkrvm")  # many of GitHub's machines answer to one such name
MAX_MACHINE_NAME = 200


class Reported(NamedTuple):
    """A value, with what measured it."""

    value: float
    runner: str
    processor: str


def replace_measurements(origin: Origin, results: Sequence[Metric]) -> set[int]:
    """Returns the series that changed."""
    metrics: Sequence[Metric] = [metric for metric in results if not metric.unmeasured]
    old = Measurement.stored.filter(owner=origin.owner)
    old_series_ids = set(old.values_list("series_id", flat=True))

    leg_name = Legs().series_name(origin.job.run.workflow_id, origin.label) if origin.job else None
    renamings = _renamings(origin, metrics, leg_name, old_series_ids)
    metrics, twins = untwinned(metrics, kept=[each.metric for each in renamings])
    # So a night whose file is missing or has expired leaves no gap. A pull request has no say in it.
    pairs = [(_series(origin, printed, leg_name), _series(origin, filed, leg_name)) for printed, filed in twins]
    pairs += [(each.new, each.former) for each in renamings]
    pairs = pairs if origin.on_default else []

    series_by_id = {printed.pk: printed for printed, _filed in pairs}
    series_by_id |= {each.former.pk: each.former for each in renamings}
    measurements = []
    for metric in metrics:
        series = _series(origin, metric, leg_name)
        series_by_id[series.pk] = series
        measurements.append(_measurement(origin, metric, series.pk))

    in_order = [series_by_id[series_id] for series_id in sorted(series_by_id)]  # so that writers never deadlock
    Series.objects.bulk_create(in_order, ignore_conflicts=True, batch_size=ROWS_A_STATEMENT)

    # A job whose files came before its log also gains its hardware, but that says nothing of the series' past.
    changed = set(old_series_ids)
    if origin.job and origin.job.log_state == LogState.READ:
        changed |= continue_earlier(in_order, old_series_ids)
    changed |= continue_in(pairs)

    continued_in = continuations(in_order)
    factors = rescalings(in_order, continued_in)
    for measurement in measurements:
        rescale(measurement, factors.get(measurement.series_id, 1))
        measurement.series_id = continued_in.get(measurement.series_id, measurement.series_id)
        changed.add(measurement.series_id)
    if origin.on_default:  # a pull request has no say in it
        state_directions(in_order, continued_in)

    measurements += _misses(origin, [metric for metric in results if metric.unmeasured], leg_name)

    if old_series_ids:
        old.delete()
    Measurement.objects.bulk_create(measurements, batch_size=ROWS_A_STATEMENT)
    return changed


def _misses(origin: Origin, unmeasured: Sequence[Metric], leg_name: str | None) -> list[Measurement]:
    """Rows without a value, so that pages can say what was not measured. None of them begins a series."""
    named = [(metric, _series(origin, metric, leg_name).pk) for metric in unmeasured]
    taken_by = {}
    for batch in batches(sorted({series_id for _, series_id in named})):
        for series_id, continued_in in Series.objects.filter(pk__in=batch).values_list("id", "continued_in"):
            taken_by[series_id] = continued_in or series_id

    misses = [_measurement(origin, metric, taken_by[series_id]) for metric, series_id in named if series_id in taken_by]
    for miss in misses:
        miss.value = None
        miss.baseline = None
        miss.is_measured = False
    return misses


def values_of(series_id: int, origin: Origin, metrics: Sequence[Metric]) -> list[Reported]:
    """Those that the series would get if these were stored."""
    leg_name = Legs().series_name(origin.job.run.workflow_id, origin.label) if origin.job else None
    renamings = _renamings(origin, metrics, leg_name, held_ids=())
    metrics = untwinned(metrics, kept=[each.metric for each in renamings]).metrics
    found = [_series(origin, metric, leg_name) for metric in metrics]
    continued_in = continuations(found)
    factors = rescalings(found, continued_in)
    scales = [factors.get(series.pk, 1) for series in found]
    metrics = [replace(metric, value=metric.value * scale) for metric, scale in zip(metrics, scales, strict=True)]
    ids = [continued_in.get(series.pk, series.pk) for series in found]
    own = [metric for metric, own_id in zip(metrics, ids, strict=True) if own_id == series_id]
    return [Reported(metric.value, _runner(origin, metric), _processor(origin, metric)) for metric in own]


def refile_measurements(workflow_id: int, job_names: Mapping[int, str], legs: Legs) -> set[int]:
    """Moves those of these jobs that reading would now give another series. Returns the series that changed."""
    job_ids = [job_id for job_id, name in job_names.items() if names.looks_like_shard(name)]
    changed = set()
    for batch in batches(job_ids):
        for measurement in list(Measurement.stored.filter(owner__in=batch).select_related("series")):
            old = measurement.series
            name = job_names[measurement.owner]
            wanted = _job_parameter(old.benchmark, legs.series_name(workflow_id, name))
            possible = {_job_parameter(old.benchmark, each) for each in (names.family(name), names.identity(name))}
            if old.parameters.get("job") not in possible - {wanted}:
                continue

            new = _with_job(old, wanted)
            Series.objects.bulk_create([new], ignore_conflicts=True)
            new_id = continuations([new]).get(new.pk, new.pk)
            move(Measurement.stored.filter(pk=measurement.pk), new_id)
            changed |= {old.pk, new_id}
    return changed


def rename_series(repository_id: int) -> set[int]:
    """Joins the stored series that only a hash in their job's name told apart. Returns those that changed."""
    renamed = {}
    earlier = defaultdict(list)  # by the id that reading now gives
    for series in Series.objects.filter(repository_id=repository_id, parameters__has_key="job"):
        job = series.parameters["job"]
        if names.identity(job) != job and _job_parameter(series.benchmark, job):
            new = _with_job(series, names.identity(job))
            renamed[new.pk] = new
            earlier[new.pk].append(series.pk)

    changed = set()
    for new in renamed.values():
        changed |= go_on_as_one(new, earlier[new.pk])
    return changed


def _job_parameter(benchmark: str, leg_name: str) -> str | None:
    if benchmark in _TOOL_NAMES or _MATRIX_VALUES.search(leg_name):
        return leg_name.rpartition(" / ")[2]
    return None


def _with_job(series: Series, job: str | None) -> Series:
    """With its parameters in the order that reading gives them, on which the id depends."""
    parameters = {key: value for key, value in sorted(series.parameters.items()) if key != "job"}
    if job is not None:
        parameters["job"] = job

    return as_read_with(series, parameters)


def _renamings(
    origin: Origin, metrics: Sequence[Metric], leg_name: str | None, held_ids: Collection[int]
) -> list[Renaming]:
    """Of the results that go on in a series which an earlier release named otherwise."""
    found = []
    for metric in metrics:
        if name := metric.former_name:
            former = Metric(name.benchmark, name.metric, metric.value, metric.unit, parameters=name.parameters)
            found.append(Renaming(metric, _series(origin, metric, leg_name), _series(origin, former, leg_name)))
    return still_in_use(origin, found, held_ids)


def _of_printing_job(origin: Origin, metric: Metric) -> dict[str, str]:
    """A printed result says little of its build or its server, so two jobs' are never one series."""
    if not (metric.is_printed and origin.job):
        return {}
    # The parameter `job` of a numbered job is refiled when its matrix proves to be something else.
    return {"shard" if names.looks_like_shard(origin.label) else "job": names.identity(origin.label)}


def _series(origin: Origin, metric: Metric, leg_name: str | None) -> Series:
    parameters = {}
    for key, value in sorted((metric.parameters | _of_printing_job(origin, metric)).items()):
        parameters[storable(str(key), 100)] = storable(str(value), 200)
    has_its_job = metric.is_printed and "job" in parameters
    if leg_name and not has_its_job and (job := _job_parameter(metric.benchmark, leg_name)):
        parameters["job"] = job

    series = Series(
        repository_id=origin.repository_id,
        benchmark=storable(metric.benchmark, 300),
        metric=storable(metric.metric, 300),
        parameters=parameters,
        hardware=storable(metric.hardware or origin.hardware, 300),
        unit=storable(metric.unit, 40),
        better=metric.better or "",
        is_better_stated=bool(metric.better) and not metric.is_better_inferred,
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
        is_measured=is_measured(metric, metric.value),
        baseline=metric.baseline,
        on_default=origin.on_default,
        sha=sha,
        run_id=origin.run.pk if origin.run else None,
        attempt=origin.attempt,
        job_id=origin.job.pk if origin.job else None,
        pull_request=origin.pull_request,
        owner=origin.owner,
        runner=_runner(origin, metric),
        processor=_processor(origin, metric),
    )


def _runner(origin: Origin, metric: Metric) -> str:
    """Empty for GitHub's own, whose names say nothing of the machine."""
    if origin.job:
        return "" if names.is_hosted(origin.job.pool, origin.job.runner) else origin.job.runner
    return "" if metric.host.startswith(_HOSTED_HOSTS) else storable(metric.host, MAX_MACHINE_NAME)


def _processor(origin: Origin, metric: Metric) -> str:
    models = (metric.cpu or origin.cpu, origin.hardware)
    return storable(", ".join(filter(None, models)), MAX_MACHINE_NAME)
