"""Results that jobs print, from the simulated GitHub to their series."""

import json

from ciwatch.demo.world import Step
from ingest import settings_watch
from ingest.models import Measurement, Series
from ingest.parsers.logs.benchmarks import BenchmarkReaders
from tests.support.benchmarks import titles
from tests.support.building import ago, report
from tests.support.printed import serve_arguments, serving


def bench(throughput, day=0):
    return Step("Benchmark", 60, [serve_arguments(port=8000 + day), *serving(throughput)])


def level(day):
    return (800 if day < 5 else 1000) + day % 3


def points():
    by_series = {}
    for each in Measurement.objects.filter(series__metric="output_throughput").order_by("at"):
        by_series.setdefault(each.series_id, []).append(each.value)
    return list(by_series.values())


def test_a_result_that_is_printed_and_uploaded_is_one_series_even_where_the_file_is_missing(project):
    days = range(15, 0, -1)
    has_file = {day: day not in (15, 7, 1) for day in days}
    for day in days:
        document = {"model_id": "Qwen/Qwen3-8B", "request_throughput": 4.8193, "output_throughput": level(day) + 0.004}
        files = {"result.json": json.dumps(document).encode()} if has_file[day] else {}
        project.push(ago(day), bench(level(day), day), files=files)
    project.sync()

    assert points() == [[level(day) + (0.004 if has_file[day] else 0) for day in days]]
    assert len(titles()) == 1
    assert len(report("benchmarks")["series"]) == 4  # the file's two, and two latencies that were only printed


def test_two_jobs_never_share_a_series(project):
    names = ("eager / bench", "graph / bench", "bench 1/2", "bench 2/2")
    jobs = [project.job(ago(1), bench(100 + number), name=name) for number, name in enumerate(names)]
    project.remote.run(project.ci, "push", ago(1), jobs)
    project.sync()
    assert sorted(points()) == [[100], [101], [102], [103]]


def test_history_that_an_upgrade_finds_is_listed_and_not_announced(project, slack, monkeypatch):
    for day in range(15, 0, -1):
        project.push(ago(day), bench(level(day), day))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(BenchmarkReaders, "triggers", [])
        earlier_release.setattr(settings_watch, "READERS_VERSION", settings_watch.READERS_VERSION - 1)
        project.sync()
    assert not Series.objects.exists()
    told = len(slack.messages)

    project.sync()
    assert len(titles()) == 1
    assert len(slack.messages) == told
