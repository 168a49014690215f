"""Each limit, made small: it is silent when it is met, says so when it is passed, and stops the work there."""

import json
import zipfile
from datetime import UTC, datetime
from io import BytesIO

import pytest

from ciwatch.demo.output import Case, junit, pytest_step
from ingest.parsers import archives, documents, files, limits, logs, text, types
from ingest.parsers.benchmarks import spreadsheet, table
from ingest.parsers.logs import notices, scan, sessions
from ingest.parsers.reports import allowance

MOST = 3
WITH_LIMITS = (archives, documents, files, limits, logs, text, spreadsheet, table, notices, scan, sessions, allowance)


@pytest.fixture
def limit(monkeypatch):
    def lower(name, most=MOST):
        for module in WITH_LIMITS:
            if hasattr(module, name):
                monkeypatch.setattr(module, name, most)

    return lower


def read(content, name):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    return files.read_file(BytesIO(content.encode() if isinstance(content, str) else content), name)


def lines(each, count):
    return "".join(each.replace("#", str(number)) + "\n" for number in range(count))


def cases(count, error=""):
    return [Case(f"t.py::test_{number}", error=error) for number in range(count)]


def benches(count):
    return [{"name": f"b{number}", "unit": "ms", "value": 1} for number in range(count)]


NVBENCH_STATE = {"summaries": [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": 1}]}]}
PAST_RUN = {"date": 0, "commit": {"id": "a"}, "benches": benches(1)}
BENCHMARKS = {
    "csv": lambda n: "benchmark,latency (ms)\n" + lines("b#,1", n),
    "pytest-benchmark": lambda n: {"benchmarks": [{"name": "b", "stats": {"median": 1}}] * n},
    "nvbench": lambda n: {"benchmarks": [{"name": "b", "states": [NVBENCH_STATE] * n}]},
    "google-benchmark": lambda n: {"context": {}, "benchmarks": [{"name": f"b{i}", "cpu_time": 1} for i in range(n)]},
    "hyperfine": lambda n: {"results": [{"command": "ls", "mean": 1}] * n},
    "github-action-benchmark": benches,
    "github-action-benchmark-history": lambda n: {"lastUpdate": 0, "entries": {"s": [PAST_RUN] * n}},
    "pytorch-v3": lambda n: [{"benchmark": {"name": "b"}, "metric": {"name": "m", "benchmark_values": [1]}}] * n,
    "wandb": lambda n: {"_wandb": {}} | {f"m{i}": 1 for i in range(n)},
    "trainer": lambda n: {"train_runtime": 1} | {f"m{i}": 1 for i in range(n - 1)},
    "vllm": lambda n: [{"avg_latency": 1, "latencies": []}] * n,
    "bencher": lambda n: {f"b{i}": {"latency": {"value": 1}} for i in range(n)},
}
REPORTS = {
    "junit": lambda n: junit(cases(n, "KeyError: 'lr'")),
    "ctrf": lambda n: {"results": {"tool": {}, "tests": [{"name": f"t{i}", "status": "failed"} for i in range(n)]}},
    "pytest-json-report": lambda n: {
        "exitcode": 1,
        "summary": {},
        "created": 0,
        "tests": [{"nodeid": f"t{i}", "outcome": "failed"} for i in range(n)],
    },
    "pytest-reportlog": lambda n: (
        lines('{"$report_type": "TestReport", "nodeid": "t#", "outcome": "failed", "when": "call"}', n)
        + '{"$report_type": "SessionFinish"}'
    ),
}


@pytest.mark.parametrize("kind", ["csv", *files.BENCHMARK_READERS])
def test_a_benchmark_reader_stops_at_the_limit(limit, monkeypatch, kind):
    limit("MAX_RESULTS")
    name = "bench.csv" if kind == "csv" else "bench.json"
    full = read(BENCHMARKS[kind](MOST), name)
    assert (full.kind, len(full.metrics), full.problems) == (kind, MOST, [])

    made = []
    make = types.Metric.__init__
    monkeypatch.setattr(types.Metric, "__init__", lambda *some, **more: made.append(make(*some, **more)))
    over = read(BENCHMARKS[kind](100), name)
    assert (len(over.metrics), over.problems, len(made)) == (MOST, [limits.TOO_MANY_RESULTS], MOST + 1)


@pytest.mark.parametrize("kind", REPORTS)
def test_a_report_that_is_cut_is_not_complete(limit, kind):
    limit("MAX_RESULTS")
    for count, problems in ((MOST, []), (MOST + 1, [limits.TOO_MANY_RESULTS])):
        reading = read(REPORTS[kind](count), "report")
        assert (reading.kind, len(reading.tests), reading.problems) == (kind, MOST, problems)
        assert reading.sessions[0].complete == (not problems)


@pytest.mark.parametrize("kind", REPORTS)
def test_failures_past_the_limit_are_counted_without_their_errors(limit, kind):
    limit("MAX_EXPLAINED")
    reading = read(REPORTS[kind](5), "report")
    assert [bool(test.error) for test in reading.tests] == [True, True, True, False, False]
    assert reading.sessions[0].counts["failed"] == 5
    assert reading.problems == ["Only the first 3 failures have their errors; split the file."]


def pytest_log(count):
    return "\n".join(pytest_step(cases(count)).lines) + "\n"


@pytest.mark.parametrize(
    ("name", "most", "file_name", "content", "said"),
    [
        ("MAX_METRICS", 3, "a.log", lambda n: lines("{'train_runtime': #}", n), "first 3 metrics"),
        ("MAX_METRICS", 3, "a.log", lambda n: lines("result: loss=# ips=-1 mem=-1", n), "first 3 metrics"),
        ("MAX_LINKS", 3, "a.log", lambda n: lines("r#.xml: https://example.com/r#.xml", n), "first 3 links"),
        ("MAX_ARTIFACT_IDS", 3, "a.log", lambda n: lines("Artifact ID is 1#", n), "first 3 uploads"),
        ("MAX_SESSIONS", 3, "a.log", lambda n: pytest_log(1) * n, "first 3 test sessions"),
        ("MAX_TESTS", 3, "a.log", pytest_log, "over 3 tests"),
        ("MAX_LOG_BYTES", 6, "a.log", lambda n: lines("#", n), "first 6 bytes"),
        ("MAX_DOCUMENT_BYTES", 21, "a.xml", lambda n: "<testsuite      />" + " " * n, "21 bytes at most"),
        ("MAX_XML_TAGS", 5, "a.xml", lambda n: f"<testsuite>{'<testcase/>' * n}</testsuite>", "over 5 tags"),
        ("MAX_JSON_DOCUMENTS", 3, "a.json", lambda n: lines(json.dumps(benches(1)), n), "first 3 JSON documents"),
        ("MAX_CELLS", 8, "bench.csv", BENCHMARKS["csv"], "first 3 rows"),
        ("MAX_COLUMNS", 4, "bench.csv", lambda n: "name" + ",time (ms)" * n + "\nb" + ",1" * n, "4 columns"),
        ("MAX_SPELLED_DATES", 3, "bench.csv", lambda n: "date,loss\n" + lines("1# May 2026,1", n), "3 different dates"),
    ],
)
def test_a_limit_says_so_when_it_is_passed(limit, name, most, file_name, content, said):
    limit(name, most)
    assert read(content(3), file_name).problems == []
    assert said in read(content(4), file_name).problems[0]


def test_iso_dates_have_no_limit_of_their_own(limit):
    limit("MAX_SPELLED_DATES", 0)
    reading = read("date,loss\n2026-03-01,1\n2026-03-02T10:00+02:00,2\n", "bench.csv")
    dates = [metric.measured_at for metric in reading.metrics]
    assert dates == [datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 2, 8, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("name", "most", "said"),
    [("MAX_MEMBERS", 3, "first 3 of its 4"), ("MAX_MEMBER_BYTES", 3, "over 3 bytes"), ("MAX_TOTAL_BYTES", 6, "over 6")],
)
def test_an_archive_says_what_it_left_out(limit, name, most, said):
    limit(name, most)
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for size in (1, 2, 3, 4):
            archive.writestr(f"{size}.log", "x" * size)
    packed.seek(0)

    problems = []
    assert [member.name for member in archives.members(packed, "a.zip", problems)] == ["1.log", "2.log", "3.log"]
    assert said in problems[0]
