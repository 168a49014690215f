"""Series that an earlier release named `serving mean_ttft` and so on go on after the upgrade."""

import json
from contextlib import contextmanager

import pytest

from ciwatch.demo.world import Step
from dashboards.benchmarks.intended import Intentions, record_of
from dashboards.benchmarks.models import LevelChange
from dashboards.findings.models import Problem
from ingest import settings_watch
from ingest.events import SeriesChanged
from ingest.models import Job, LogState, Measurement, Series
from ingest.parsers.logs.benchmarks import BenchmarkReaders
from ingest.parsers.types import Metric
from ingest.work.wiring import emit
from tests.support.building import ago, report
from tests.support.printed import read, serve_arguments, serving

LOAD = {"Maximum request concurrency": 16, "Request rate configured (RPS)": "8.00"}


def bench(**throughputs):
    lines = []
    for model, throughput in throughputs.items():
        lines += [serve_arguments(model=model, request_rate=8, max_concurrency=16), *serving(throughput, head=LOAD)]
    return Step("Benchmark", 60, lines)


@contextmanager
def earlier_release(monkeypatch):
    finish = BenchmarkReaders.finish

    def as_it_read(readers):
        named = [(each, each.former_name) for each in finish(readers)]
        return [Metric(old.benchmark, old.metric, m.value, m.unit, m.better, old.parameters) for m, old in named]

    with monkeypatch.context() as patch:
        patch.setattr(BenchmarkReaders, "finish", as_it_read)
        patch.setattr(settings_watch, "READERS_VERSION", settings_watch.READERS_VERSION - 1)
        yield


def histories(metric="output_token_throughput"):
    found = {}
    for each in Measurement.objects.filter(series__metric=metric).order_by("at"):
        found.setdefault(each.series.parameters.get("block", "1"), []).append(each.value)
    return found


def test_former_names_are_those_that_were_released():
    sglang = {"Backend": "sglang", "Traffic request rate": "inf", "Max request concurrency": "not set"}
    lines = [*serving(completed=0, head=LOAD), *bench(a=1, b=2).lines, *serving(head=sglang)]
    found = [each.former_name for each in read(lines).metrics]
    load = {"max_concurrency": "16", "request_rate": "8"}
    assert {each.benchmark for each in found} == {"serving"}
    assert [each.metric for each in found[:4]] == [
        *("request_throughput", "output_token_throughput", "mean_ttft", "p99_ttft")
    ]
    assert [each.parameters for each in found[::4]] == [load, load | {"block": "2"}, {"backend": "sglang"}]


@pytest.mark.parametrize("pruned_days", [6, 14])
def test_a_released_series_goes_on_whole(project, slack, monkeypatch, pruned_days):
    levels = [(800 if day < 7 else 1000) + day % 3 for day in range(15, 0, -1)]
    for day, level in zip(range(15, 1, -1), levels, strict=False):
        project.push(ago(day), bench(a=level, b=50))
    with earlier_release(monkeypatch):
        project.sync()

    change = LevelChange.objects.get()
    record_of(change, [ago(day) for day in range(15, 1, -1)]).save()
    with earlier_release(monkeypatch):
        emit(SeriesChanged(change.repository_id, frozenset([change.series_id])))
        project.sync()
    Job.objects.filter(created_at__lt=ago(15.5 - pruned_days)).update(log_state=LogState.PRUNED)
    names = {series.pk: str(series) for series in Series.objects.all()}  # which settings match
    problems = set(Problem.objects.values_list("id", flat=True))  # which mutes hold
    told = len(slack.messages)

    project.push(ago(1), bench(a=levels[-1], b=50))
    project.sync()

    assert histories() == {"1": levels, "2": [50] * 15}
    assert {each.series_id: str(each.series) for each in Measurement.objects.all()} == names
    assert len(report("benchmarks")["series"]) == len(names)
    now = LevelChange.objects.get()
    assert now.finding_key == change.finding_key
    assert Intentions([now.repository_id]).cover(now)
    assert set(Problem.objects.values_list("id", flat=True)) == problems
    assert slack.messages[told:] == []

    project.push(ago(0, hours=2), bench(c=7))  # a model that it never held
    project.sync()
    assert histories() == {"1": levels, "2": [50] * 15}
    assert histories("output_throughput") == {"1": [7]}


@pytest.mark.parametrize("lone_day", [2, 4])
def test_a_night_without_one_block_does_not_join_two_models_and_a_file_ends_no_series(project, monkeypatch, lone_day):
    document = {"model_id": "a", "request_throughput": 4.8193, "output_throughput": 100.004}
    files = {"result.json": json.dumps(document).encode()}
    for day in (4, 3, 2):
        project.push(ago(day), bench(b=50) if day == lone_day else bench(a=100, b=50), files=files)
    with earlier_release(monkeypatch):
        project.sync()
    project.sync()
    project.push(ago(1), bench(a=100, b=51), files=files)
    project.sync()

    found = histories()
    assert (found["1"][-1], found["1"].count(100)) == (100, 3)
    assert found["2"][-2:] == [50, 51]
    assert histories("output_throughput") == {"1": [100.004] * 4}
