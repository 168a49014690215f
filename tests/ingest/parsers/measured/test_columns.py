"""What a column is taken for. The tables are made up."""

from datetime import UTC, datetime
from io import BytesIO

import pytest

from ingest.parsers.files import read_file


def read(*rows):
    return read_file(BytesIO("\n".join(rows).encode()), "a.csv", trusted_table=True)


def points(*rows):
    reading = read(*rows)
    assert reading.problems == []
    return [(each.metric, round(each.value, 9), each.unit, each.parameters) for each in reading.metrics]


@pytest.mark.parametrize("title", ["result", "status"])
@pytest.mark.parametrize(
    ("good", "bad"),
    [("PASS", "FAIL"), ("no errors", "Error: device lost"), ("ok (1 skipped)", "not supported"), ("done", "KeyError")],
)
def test_a_failed_row_gives_nothing_and_a_good_one_no_problem(title, good, bad):
    reading = read(f"name,{title},latency (s)", f"a,{good},7.5", f"b,{bad},0.1")
    assert ([each.value for each in reading.metrics], reading.problems) == ([7.5], [])
    assert bad in reading.notices[0]


@pytest.mark.parametrize(
    "rows",
    [
        ("name,value,latency (s)", "b,OOM,0.1"),
        ("name,result,latency (s)", "b,FAIL,0.1"),
        ("name,error,latency (s)", "b,CUDA out of memory,0.1"),
        ("name,speedup,compression_ratio,errors", "b,0,0,0"),
    ],
)
def test_what_stands_beside_a_failure_is_left_out_too(rows):
    reading = read(*rows)
    assert (reading.metrics, reading.problems, len(reading.notices)) == ([], [], 1)


@pytest.mark.parametrize("trouble", ["HIP out of memory", "ValueError", "#DIV/0!", "#ЗНАЧ!", "see the log"])
@pytest.mark.parametrize(("title", "cell"), [("latency (s)", "4"), ("latency", "4 s")])
def test_a_metric_stays_one_however_many_rows_fail(trouble, title, cell):
    reading = read(f"name,{title},accuracy", f"a,{cell},0.5", *[f"b,{trouble},0.5"] * 3)
    assert (reading.metrics[0].metric, reading.metrics[0].value) == ("latency (s)", 4)
    assert not any(each.parameters for each in reading.metrics)
    assert trouble in (reading.problems + reading.notices)[0]


def test_a_metric_that_failed_in_every_row_is_no_parameter():
    assert points("name,peak (MB),accuracy", "a,OOM,0.5") == [("accuracy", 0.5, "", {})]


def test_a_column_in_several_units_is_one_metric():
    assert points("name,time,Allocated", "a,800 ms,64 B", "b,1.5 s,2.25 KB") == [
        ("time (ms)", 0.8, "s", {}),
        ("allocated (b)", 64, "B", {}),
        ("time (ms)", 1.5, "s", {}),
        ("allocated (b)", 2250, "B", {}),
    ]


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("size", ["4 KB", "1.5 MB"]),
        ("memory", ["512 MB", "2 GB"]),
        ("precision", ["32", "bf16", "fp8"]),
        ("runtime", ["3.5", "onnx", "trt"]),
        ("cache_(gb)", ["4", "auto", "off"]),
        ("toolkit", ["2025.1.1", "2025.2.1"]),
        ("snapshot", ["2025-05-13", "2025-08-06"]),
    ],
)
def test_settings_that_look_like_measurements_or_dates_stay_settings(title, cells):
    found = points(f"name,{title},loss", *[f"a,{cell},2" for cell in cells])
    assert found == [("loss", 2, "", {title: cell}) for cell in cells]


def test_the_table_of_jmh():
    header = "Benchmark,Mode,Samples,Score,Score Error (99.9%),Unit,Param: keys"
    rows = ["Map.get,thrpt,5,20.5,0.3,ops/ms,10", "Map.get:gc.alloc.rate,thrpt,5,1.5,NaN,MB/sec,99"]
    assert points(header, *rows) == [
        ("score", 20500, "ops/s", {"mode": "thrpt", "keys": "10"}),
        ("score", 1.5e6, "B/s", {"mode": "thrpt", "keys": "99"}),
    ]
    assert [each.better for each in read(header, *rows).metrics] == ["higher", "lower"]


def test_a_unit_column_describes_only_the_columns_that_it_can():
    found = points("name,layers,latency,p99,accuracy,peak (MB),unit", "a,12,5,9,0.5,2.5,ms")
    assert [each[1:3] for each in found] == [(12, ""), (0.005, "s"), (0.009, "s"), (0.5, ""), (2.5e6, "B")]
    assert [each[2] for each in points("name,prefill,decode,unit", "a,5,9,ms")] == ["s", "s"]


def test_the_curves_that_google_benchmark_fits_are_no_series():
    reading = read("name,cpu_time", "Sort/8,5.5", "Sort_BigO,1.5", "Sort_RMS,0.1")
    assert [each.benchmark for each in reading.metrics] == ["Sort/8"]


@pytest.mark.parametrize("group", [" ", "\u202f", "'"])
def test_thousands_have_one_mark_so_the_other_is_decimal(group):
    assert [each[1] for each in points("name\tloss", f"a\t2{group}500,125", "b\t40,250")] == [2500.125, 40.25]


@pytest.mark.parametrize(
    "date",
    ["14.03.2026", "2026/3/14", "2026年3月14日", "2026-03-14T08:00:00Z", "3/14/26", "14 Mar 2026", "20260314-080000"],
)
def test_dates_are_known_by_their_values(date):
    (metric,) = read("Päivä;Klo;name;loss;Loppu", f"{date};08:00;a;2;{date}").metrics
    assert (metric.measured_at.replace(hour=0), metric.parameters) == (datetime(2026, 3, 14, tzinfo=UTC), {})


def test_a_titled_date_outranks_another():
    (metric,) = read("built,date,loss", "2026-01-01,2026-03-14,2").metrics
    assert (metric.measured_at.month, metric.parameters) == (3, {})
