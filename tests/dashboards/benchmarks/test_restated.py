"""What an earlier release stored, under today's rules for zeros, units and directions."""

import json
from contextlib import contextmanager
from importlib import import_module
from unittest.mock import patch

import pytest
from django.apps import apps

from dashboards.benchmarks.models import IntendedChange, LevelChange
from dashboards.notify.models import Alert
from ingest.events import ReadersChanged
from ingest.models import Measurement, Repository, Series, SourceFile
from ingest.parsers.conversions import Conversion
from ingest.parsers.types import Better
from ingest.results.stored_series import restate_series
from ingest.results.uploads import accept
from ingest.work.wiring import emit
from tests.support.benchmarks import titles
from tests.support.building import NOW, ago, report


@contextmanager
def older_reader(unit=None, factor=1, better=Better.LOWER):
    with (
        patch("ingest.parsers.units.conversion", lambda _name, written: Conversion(unit or written, factor)),
        patch("ingest.parsers.units.direction", return_value=better),
        patch("ingest.parsers.unmeasured.why_unmeasured", return_value=""),
        patch("ingest.results.measurement_rows.is_measured", return_value=True),
        patch("ingest.parsers.benchmarks.table.unpacked", dict),
    ):
        yield


def history(values, unit, last_day=0):
    runs = []
    for day, value in enumerate(reversed(values), last_day):
        benches = [{"name": "allocate", "unit": unit, "value": value}]
        runs.append(
            {"commit": {"id": f"{day + 9:040x}"}, "date": ago(day, hours=1).timestamp() * 1000, "benches": benches}
        )
    return json.dumps({"lastUpdate": 0, "entries": {"a": runs}}).encode()


@pytest.fixture
def repository(project, slack):
    project.sync(at=ago(30))
    project.clock.move_to(NOW)
    return Repository.objects.get()


def upgrade(project, files_are_gone=True):
    if files_are_gone:
        SourceFile.objects.all().delete()
    import_module("ingest.migrations.0023_stated_directions").mark_stated(apps, None)
    emit(ReadersChanged())
    project.sync()


def listed():
    return [(each["status"], each["points"], each["unit"]) for each in report("benchmarks")["series"]]


@pytest.mark.parametrize("files_are_gone", [True, False])
def test_stored_zeros_are_no_improvement_and_a_rate_turns_round_without_an_alert(project, repository, files_are_gone):
    with older_reader():
        accept(repository, "data.js", history([50] * 8 + [40] * 4 + [0] * 3, "ops/ms"))
        project.sync()
    series_id = Series.objects.get().pk
    assert listed() == [("improvement", 15, "ops/ms")]
    told = Alert.objects.count()

    upgrade(project, files_are_gone)
    assert listed() == [("regression", 12, "ops/ms")]
    assert Alert.objects.count() == told > 0
    assert Measurement.stored.filter(value=0).count() == (3 if files_are_gone else 0)
    assert restate_series(repository.pk) == set()

    accept(repository, "data.js", history([2.4e6], "ops/min"))
    newest = Measurement.objects.latest("at")
    assert (newest.series_id, newest.value) == (series_id, pytest.approx(40))


def test_a_rate_that_was_stored_in_two_units_is_joined_with_its_mark(project, repository, client):
    with older_reader(better=Better.HIGHER):
        accept(repository, "data.js", history([50] * 8 + [40] * 4, "ops/ms", last_day=13))
        accept(repository, "data.js", history([40_000] * 13, "ops/s"))
        project.sync()
    (finding,) = report("findings")["findings"]
    client.post("/mute", {"key": finding["key"], "action": "acknowledge", "note": "intended"})
    assert IntendedChange.objects.count() == 1

    upgrade(project)
    assert [each[1:] for each in listed()] == [(25, "ops/s")]
    assert LevelChange.objects.get().kind == "regression"
    assert titles() == []


def test_a_table_that_is_read_differently_keeps_its_series(repository):
    table = b'name,x_name,x_value,config,ops_per_ms\nnorm,H,8,"{""M"": 2}",50\n'
    with older_reader("s", 1e-3):
        accept(repository, "a.csv", table, commit="a" * 7)
        accept(repository, "a.csv", table, commit="b" * 7)
    series = Series.objects.get()

    restate_series(repository.pk)
    accept(repository, "a.csv", table, commit="b" * 7)
    accept(repository, "a.csv", table, commit="c" * 7)
    series.refresh_from_db()
    assert (str(series), series.better, series.unit) == ("norm ops_per_ms (H=8, M=2)", "higher", "")
    assert [each.value for each in series.measurements.all()] == pytest.approx([50] * 3)
    assert Measurement.stored.count() == 3


def test_a_stated_direction_outlasts_the_upgrade_and_a_new_statement_replaces_it(repository):
    with older_reader("s", 1e-3, Better.HIGHER):
        accept(repository, "a.csv", b"name,unit,value\na,ms,5\n", commit="a" * 7)
    import_module("ingest.migrations.0023_stated_directions").mark_stated(apps, None)
    restate_series(repository.pk)
    accept(repository, "a.csv", b"name,unit,value\na,ms,5\n", commit="b" * 7)
    assert Series.objects.get().better == "higher"

    accept(repository, "a.csv", b"name,unit,value,better\na,ms,5,lower\n", commit="c" * 7)
    assert Series.objects.get().better == "lower"


def test_a_history_whose_last_row_measured_nothing_gives_its_run_no_older_value(project):
    project.push(ago(1), files={"r": {"bench.csv": b"date,name,latency (ms)\n2026-03-01,a,5\n2026-03-02,a,0\n"}})
    project.sync()
    assert not Measurement.stored.exists()
    assert "a time of zero" in SourceFile.objects.get().notices[0]
