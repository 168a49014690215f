import csv
import random
from io import BytesIO, StringIO

import pytest

from ingest.parsers.benchmarks import series_file
from ingest.parsers.benchmarks.parameters import unpacked
from ingest.parsers.files import read_file
from ingest.parsers.logs.rules import Rules
from ingest.parsers.text import decode

STYLES = [(".", group) for group in ("", ",", " ", "'", "’")] + [(",", group) for group in ("", ".", " ", "\u202f")]


def read(text, encoding="utf-8"):
    return read_file(BytesIO(text.encode(encoding)), "a.csv", trusted_table=True)


def saved(rows, separator=","):
    text = StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(("mark", "group"), STYLES)
def test_numbers_are_read_rightly_or_the_reading_says_that_it_cannot_tell(mark, group):
    dice = random.Random(mark + group)
    for _ in range(40):
        places = [dice.choice([0, 2, 3]) for _ in range(2)]
        rows = [[round(10 ** dice.uniform(0, 7), each) for each in places] for _ in range(dice.randint(1, 4))]
        marks = str.maketrans({".": mark, ",": group})
        cells = [
            [f"{value:,.{each}f}".translate(marks) for value, each in zip(row, places, strict=True)] for row in rows
        ]
        text = saved([["a", "b"], *cells], dice.choice(";\t" if mark == "," else ",\t"))

        reading = read(text)
        values = [metric.value for metric in reading.metrics]
        doubts = reading.problems + reading.notices
        assert values == [value for row in rows for value in row] or doubts, text
        assert not (2 in places and doubts), text

        found = series_file.read(text.encode(), "a.csv")
        assert ([each.values for each in found.series], found.problems) == (
            [values[::2], values[1::2]],
            reading.problems,
        )


@pytest.mark.parametrize(
    ("text", "first", "is_certain"),
    [
        ("a\tb\n154.023\t10,43\n", 154023, True),
        ("a;b\n154,023;10.43\n", 154023, True),
        ("a;b\n154.023;1\n1.154.023;2\n", 154023, True),
        ("a;b\n154,023;1\n", 154.023, True),
        ("a,b\n154.023,1\n", 154.023, True),
        ("a;b\n154.023;1\n", 154.023, False),
        ('a,b\n"154,023",1\n', 154023, False),
        ("a;b;c\n154.023;1,5;2.5\n", 154.023, False),
    ],
)
def test_where_the_mark_cannot_be_told_the_problem_names_both_values_and_the_cure(text, first, is_certain):
    reading = read(text)
    assert (reading.metrics[0].value, not reading.problems) == (first, is_certain)
    assert is_certain or all(part in reading.problems[0] for part in ("154023", "154.023", "'a'", "Write"))


@pytest.mark.parametrize(("other", "is_assumed"), [("06/07/2026", True), ("13/07/2026", False), ("05/13/2026", False)])
def test_dates_that_could_have_the_day_first_get_a_notice(other, is_assumed):
    assert bool(read(f"date,loss\n05/07/2026,1\n{other},2\n").notices) == is_assumed


def test_a_rule_reads_a_decimal_comma():
    rules = Rules(metric=[{"pattern": r"took (?P<value>[\d.,]+)"}])
    reading = read_file(BytesIO(b"took 10,43\ntook 1,234.5\ntook 1,234, or so\n"), "a.log", rules=rules)
    assert [metric.value for metric in reading.metrics] == [10.43, 1234.5, 1234]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Übertragung", "Durée", "prefill – warm"]),
        ("cp1252", ["configuração"]),
        ("gbk", ["预填充", "解码"]),
        ("shift_jis", ["学習速度", "推論の処理時間"]),
        ("cp1251", ["обучение модели", "скорость"]),
        *[(each, ["预填充", "décode"]) for each in ("utf-8", "utf-8-sig", "utf-16")],
    ],
)
def test_a_table_in_any_common_encoding(encoding, names):
    reading = read(saved([["name", "latency (ms)"], *[[name, 5] for name in names]]), encoding)
    assert [metric.benchmark for metric in reading.metrics] == names
    assert bool(reading.notices) != encoding.startswith("utf")


def test_valid_utf8_is_always_read_as_utf8():
    dice = random.Random(1)
    pieces = ["a,1\n", "é", "µ", "模", "я", "😀", "\x1b[31m", "\x1b$B", "\0", "+AGE-", "~{", "a" * 300_000]
    starts = ["", "GIF89a", '<?xml version="1.0" encoding="windows-1251"?>', "# coding: gbk\n"]
    for _ in range(200):
        text = dice.choice(starts) + "".join(dice.choices(pieces, [20] * 11 + [1], k=dice.randint(0, 8)))
        assert decode(text.encode()) == text


def test_a_table_in_long_form():
    header = "kernel_name,provider,metric_name,metric_unit,x_name,x_label,x_value,y_value_50,y_value_20,config,gpu_name"
    row = [
        "norm",
        "triton",
        "speed",
        "ms",
        "H",
        "hidden size",
        1024,
        0.25,
        0.24,
        '{"M": 2048, "dtype": "bf16"}',
        "H100",
    ]
    (metric,) = read(saved([header.split(","), row])).metrics

    assert (metric.benchmark, metric.metric, metric.hardware) == ("norm", "speed", "H100")
    assert (metric.value, metric.unit, metric.better) == (0.00025, "s", "lower")
    assert metric.parameters == {"provider": "triton", "H": "1024", "M": "2048", "dtype": "bf16"}


@pytest.mark.parametrize("centre", ["value", "median", "mean", "p50", "metric_value"])
def test_neither_a_spread_nor_a_second_measurement_tells_series_apart(centre):
    text = f"name,metric,unit,dropout,{centre},p20,p80,ci_low,peak_mem_mb\na,step,ms,0.1,2.5,2.4,2.6,2.3,812.5\n"
    found = [(each.metric, each.value, each.unit, each.parameters) for each in read(text).metrics]
    assert sorted(found) == [
        ("peak_mem_mb", 812.5e6, "B", {"dropout": "0.1"}),
        ("step", 0.0025, "s", {"dropout": "0.1"}),
    ]


def test_unpacking_loses_no_setting_and_can_be_repeated():
    packed = {"x_name": "T", "x_value": "8", "config": '{"T": 4, "in": {"a": 1}}', "other": "{broken"}
    once = unpacked(packed)
    assert once == {"T": "8", "config.T": "4", "in": '"a": 1', "other": "{broken"}
    assert unpacked(once) == once
