"""pytest-benchmark and Google Benchmark really run here. Their tables must say what their JSON says."""

import os
import subprocess
import sys

import pytest

from ingest.parsers.files import read_file
from ingest.results.twins import untwinned
from tests.support.printed import read
from tests.support.programs import require, require_file
from tests.support.runners import PROJECTS

PYTEST = "-p pytest_benchmark.plugin -p no:cacheprovider --benchmark-max-time=0.002 --benchmark-json=out.json speed.py"
PREFIXES = ("", "3: ", "bench-1  | ", "#12 {}.5 ")


def output_of(command, folder):
    environment = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.stdout.decode().splitlines()


def compared(lines, folder):
    """What the table gives, and what of that is not in the JSON. Behind any prefix it gives the same."""
    printed, *others = [read(prefix.format(n) + line for n, line in enumerate(lines)).metrics for prefix in PREFIXES]
    assert all(each == printed for each in others)

    with (folder / "out.json").open("rb") as stream:
        filed = read_file(stream, "out.json").metrics
    metrics, twins = untwinned([*printed, *filed])
    assert len(twins) == len(filed)
    assert all((one.unit, one.better) == (other.unit, other.better) for one, other in twins)
    return printed, [each for each in metrics if each.is_printed]


def run_pytest(options, folder):
    (folder / "speed.py").write_bytes((PROJECTS / "pytest-benchmark" / "speed.py").read_bytes())
    return output_of([sys.executable, "-m", "pytest", *PYTEST.split(), *options.split()], folder)


def test_pytest_benchmarks_tables_agree_with_its_json(tmp_path):
    printed, unfiled = compared(run_pytest("--benchmark-autosave --color=yes", tmp_path), tmp_path)
    names = {"test_split[two words]", "test_split[a (b)]", "test_sleep", "test_range"}
    assert {each.benchmark for each in printed} == names
    assert not unfiled

    lines = run_pytest("--benchmark-compare --benchmark-columns=rounds,ops,median --benchmark-name=long", tmp_path)
    printed, unfiled = compared(lines, tmp_path)
    assert any("(NOW)" in line for line in lines)
    assert len(printed) == len(names)
    assert not unfiled


def test_without_a_median_another_column_is_named_for_what_it_is():
    table = [
        "---- benchmark: 3 tests ----",
        "Name (time in us)            Mean            OPS (Kops/s)",
        "-" * 60,
        "test_one               1,250.5000 (1.0)            0.7997 (1.0)",
        "test_twice             2,000.0000 (1.60)           0.5000 (0.63)",
        "test_twice         9,000,000.0000 (>1000.0)        0.0001 (0.00)",
        "-" * 60,
    ]
    reading = read(table)
    assert [(each.benchmark, each.metric, each.value) for each in reading.metrics] == [
        ("test_one", "mean_time", pytest.approx(0.0012505))
    ]
    assert "--benchmark-name=long" in reading.notices[0]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    require_file("/usr/include/benchmark/benchmark.h")
    path = tmp_path_factory.mktemp("build") / "cases"
    subprocess.run([require("g++"), PROJECTS / "google-benchmark" / "cases.cc", "-lbenchmark", "-o", path], check=True)
    return path


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--benchmark_color=true --benchmark_repetitions=4",
        "--benchmark_repetitions=3 --benchmark_display_aggregates_only=true --benchmark_counters_tabular=true",
    ],
)
def test_google_benchmarks_table_agrees_with_its_json(program, options, tmp_path):
    lines = output_of([program, "--benchmark_min_time=0.01", "--benchmark_out=out.json", *options.split()], tmp_path)
    printed, unfiled = compared(lines, tmp_path)

    assert {each.parameters["program"] for each in printed} == {"cases"}
    assert [(each.benchmark, each.metric, each.value, each.better) for each in unfiled] == [
        ("BM_Cast<unsigned int, float>/manual_time", "flops", pytest.approx(2e9), "higher"),
        ("BM_Cast<unsigned int, float>/manual_time", "per_row", pytest.approx(4e-5), "lower"),
    ]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Time CPU Iterations UserCounters...", "2000 ns 1500 ns 90 bytes_per_second=2Mi/s items_per_second=2.048k/s"),
        ("Time CPU Iterations", "2000 ns 1500 ns 90 2MB/s 2k items/s"),
        ("Time(us) CPU(us) Iterations", "2 1.5 90 2MB/s 2k items/s"),
    ],
)
def test_other_releases_of_google_benchmark_are_read(header, row):
    others = ["BM_Skipped SKIPPED: 'no GPU'", "BM_Gone 0.000 ns 0.000 ns 1000000000", "BM_Smoke 900 ns 800 ns 1"]
    found = read([f"Benchmark {header}", "-" * 40, f"BM_Copy/8 {row}", *others]).metrics
    assert [each.value for each in found] == pytest.approx([2e-6, 1.5e-6, 2 * 2**20, 2048])
