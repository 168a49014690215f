import gzip
import json
import zipfile
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciwatch.demo.output import Case, junit
from ingest.parsers.archives import MAX_MEMBER_BYTES, members
from ingest.parsers.files import read_file
from ingest.parsers.types import JobContext
from tests.support.building import suite

STATS = {"median": 0.002, "mean": 0.003}
GOOGLE = [
    {"name": "BM_a", "run_type": "iteration", "real_time": ms, "cpu_time": ms, "time_unit": "ms"} for ms in (1, 2, 9)
]
HISTORY = {
    "lastUpdate": 0,
    "entries": {
        "Suite": [
            {
                "commit": {"id": "a" * 40},
                "date": 1.7e12,
                "tool": "pytest",
                "benches": [{"name": "a", "value": 2, "unit": "ms"}],
            }
        ]
    },
}
TORCH = {
    "benchmark": {"name": "b"},
    "model": {"name": "m"},
    "metric": {"name": "latency (ms)", "benchmark_values": [1, 2, 9]},
}
BENCHMARKS = {
    "pytest-benchmark": {"machine_info": {}, "benchmarks": [{"name": "a", "fullname": "t.py::a", "stats": STATS}]},
    "google-benchmark": {"context": {}, "benchmarks": GOOGLE},
    "hyperfine": {"results": [{"command": "a", "times": [0.002]} | STATS]},
    "github-action-benchmark": [{"name": "a", "unit": "ms", "value": 2}],
    "github-action-benchmark-history": HISTORY,
    "bencher": {"a": {"latency": {"value": 2e6}}},
    "pytorch-v3": [TORCH],
    "trainer": {"train_runtime": 0.002, "train_samples_per_second": 4, "epoch": 1},
    "wandb": {"_runtime": 9, "_step": 3, "_timestamp": 1.7e9, "step_time_ms": 2},
    "vllm": {"avg_latency": 0.002, "latencies": [0.002], "percentiles": {"50": 0.002}},
}
REPORT = junit([Case("t.py::a"), Case("t.py::b", error="ValueError: no"), Case("t.py::c")])
TABLE = "benchmark,latency (ms)\nprefill,1234.5\ndécode,2\n"
SAMPLES = [REPORT, TABLE.encode(), "\n".join(suite({"test_b": "ValueError: no"}).lines).encode()]
SAMPLES += [json.dumps(document).encode() for document in BENCHMARKS.values()]


def read(data, name="file"):
    return read_file(BytesIO(data), name, JobContext("failure"))


@pytest.mark.parametrize("kind", BENCHMARKS)
def test_benchmark_formats_are_known_by_content_and_come_in_seconds(kind):
    reading = read(json.dumps(BENCHMARKS[kind]).encode())
    assert reading.kind == kind
    assert (pytest.approx(0.002), "s", "lower") in [(m.value, m.unit, m.better) for m in reading.metrics]


@pytest.mark.parametrize("document", [{"name": "app", "version": "1.0", "size": 3}, [1, 2], {"hidden_size": 4096}])
def test_unrelated_json_makes_no_series(document):
    reading = read(json.dumps(document).encode(), "config.json")
    assert (reading.kind, reading.metrics) == ("unrelated", [])


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.encode("utf-8-sig"),
        TABLE.replace("\n", "\r\n").encode("cp1252"),
        TABLE.replace(",", "\t").encode("utf-16"),
        TABLE.replace(",", ";").replace("1234.5", "1.234,5").encode(),
        ("sep=|\n" + TABLE.replace(",", "|")).encode(),
        TABLE.replace("benchmark,latency", "Benchmark, LATENCY").replace("1234.5", '"1,234.5"').encode(),
        gzip.compress(TABLE.encode(), mtime=0),
    ],
    ids=["bom", "windows", "utf-16", "german", "declared", "untidy", "gzip"],
)
def test_a_table_as_people_save_it(saved):
    assert [(m.benchmark, m.value, m.unit) for m in read(saved, "a.CSV").metrics] == [
        ("prefill", 1.2345, "s"),
        ("décode", 0.002, "s"),
    ]


def test_junit_dialects():
    xml = b"""<testsuites><testsuite name="outer"><testsuite name="inner">
      <testcase classname="A" name="retried"><flakyFailure message="Timeout"/></testcase>
      <testcase classname="A" name="disabled" status="notrun"/>
      <testcase classname="A" name="broke"><error message="No space left on device"/></testcase>
    </testsuite></testsuite></testsuites>"""
    tests = read(xml).sessions[0].tests
    assert [(test.outcome, test.retries) for test in tests] == [("passed", 1), ("skipped", 0), ("error", 0)]
    assert tests[2].error.category == "disk"


def test_ctrf_and_cobertura():
    ctrf = {
        "results": {
            "tool": {"name": "x"},
            "summary": {},
            "tests": [{"name": "a", "status": "passed", "duration": 5, "retries": 2}],
        }
    }
    assert [(t.outcome, t.retries) for t in read(json.dumps(ctrf).encode()).sessions[0].tests] == [("passed", 2)]
    assert [(m.value, m.unit) for m in read(b'<coverage line-rate="0.815"><packages/></coverage>').metrics] == [
        (81.5, "%")
    ]


def test_a_truncated_report_keeps_what_came_before():
    reading = read(REPORT[: REPORT.index(b'name="c"') + 4])
    assert "broken" in reading.problems[0]
    assert [test.outcome for test in reading.sessions[0].tests] == ["passed", "failed"]
    assert not reading.sessions[0].complete


@pytest.mark.parametrize(
    ("data", "name", "problem"),
    [
        (b'<!DOCTYPE a [<!ENTITY b "bb">]><testsuite><testcase name="&b;"/></testsuite>', "a.xml", "entities"),
        (bytes(range(256)) * 20, "a.log", "binary"),
        (b"[" * 100_000, "a.json", "nested too deeply"),
        (b"", "a.xml", "empty"),
        (gzip.compress(b"line\n" * 9999)[:30], "a.log.gz", "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_a_problem_on_that_file(data, name, problem):
    assert problem in read(data, name).problems[0]


def test_a_huge_line_does_not_hide_the_rest():
    reading = read(b"x" * 50 * 2**20 + b"\n" + SAMPLES[2], "a.log")
    assert "was cut" in reading.problems[0]
    assert reading.sessions[0].counts["failed"] == 1


def test_a_bomb_and_an_escape_do_not_stop_an_archive():
    packed, problems = BytesIO(), []
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in {"bomb.xml": bytes(MAX_MEMBER_BYTES + 1), "../out.xml": REPORT, "good.xml": REPORT}.items():
            archive.writestr(name, data)
    packed.seek(0)
    assert list(members(packed, "a.zip", problems)) == [("good.xml", REPORT)]
    assert ["unpacks to over" in problems[0], "points outside" in problems[1]] == [True, True]


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
@given(
    st.lists(
        st.tuples(
            st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4) | st.sampled_from([b"null", b"[]", b'"', b"NaN"])
        ),
        max_size=4,
    )
)
def test_no_damage_makes_a_reader_raise(sample, edits):
    for place, length, text in edits:
        at = int(place * len(sample))
        sample = sample[:at] + text + sample[at + length :]
    for name in ("file", "file.csv"):
        reading = read(sample, name)
        assert all(isinstance(metric.value, int | float) for metric in reading.metrics)
        assert reading.kind not in ("unknown", "unrelated") or reading.problems


@pytest.mark.parametrize(
    "text",
    [
        "Nightly results\n\ndate;memory (GB)\n2026-03-01;41,5\n2026-03-02;40\n",
        "Nightly results,\ndate,memory (GB)\n2026-03-01,41.5\n2026-03-02,40\nTotal,81.5\n",
        "date,memory （GB）\n46082,４１.５\n46083,40\n",
        "date,memory,remarks\n2026-03-01,41.5 GB,checked\n2026-03-02,40 GB,\n",
    ],
)
def test_a_table_with_a_spreadsheets_trimmings_reads_like_a_clean_one(text):
    reading = read_file(BytesIO(text.encode()), "r.csv", trusted_table=True)
    found = [(each.metric, each.measured_at.day, each.value, each.parameters) for each in reading.metrics]
    assert (found, reading.problems) == ([("memory (gb)", 1, 41.5e9, {}), ("memory (gb)", 2, 40e9, {})], [])


def test_a_row_without_a_date_does_not_join_a_history_as_todays():
    reading = read_file(BytesIO(b"date,ips\n2026-03-01,5\nsoon,6\n"), "r.csv", trusted_table=True)
    assert ([each.value for each in reading.metrics], reading.problems[0][:17]) == ([5], "Row 3 has no date")


@pytest.mark.parametrize(
    ("cells", "values"),
    [(("154.023", "980"), [154023, 980]), (("1.250", "0.750"), [1.25, 0.75]), (("1.5", "1.250"), [1.5, 1.25])],
)
def test_beside_decimal_commas_a_point_marks_thousands_unless_the_column_shows_otherwise(cells, values):
    text = f"tokens;loss\n{cells[0]};10,43\n{cells[1]};10,23\n"
    reading = read_file(BytesIO(text.encode()), "r.csv", trusted_table=True)
    assert [metric.value for metric in reading.metrics if metric.metric == "tokens"] == values


def test_a_skipped_google_benchmark_measured_nothing():
    skipped = {"name": "BM_b", "skipped": True, "real_time": 0, "cpu_time": 0}
    reading = read(json.dumps({"context": {}, "benchmarks": [*GOOGLE, skipped]}).encode())
    assert {metric.benchmark for metric in reading.metrics} == {"BM_a"}


@pytest.mark.parametrize(("unit", "better"), [("ops/us", "higher"), ("samples/min", "higher"), ("ms/op", "lower")])
def test_a_rate_over_any_period_is_better_when_higher(unit, better):
    reading = read(json.dumps([{"name": "allocate", "unit": unit, "value": 3}]).encode())
    assert reading.metrics[0].better == better
