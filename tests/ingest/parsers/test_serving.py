"""The benchmarks need a served model, so their blocks are laid out here with the tools' column widths."""

from io import BytesIO

import pytest

from ingest.parsers.logs import read_log


def block(head, successes=50, prefix=""):
    rows = head | {
        "Successful requests": successes,
        "Benchmark duration (s)": "20.00",
        "Total input tokens": 9000,
        "Request throughput (req/s)": "2.50",
        "Peak output token throughput (tok/s)": "900.00",
        "Total Token throughput (tok/s)": "760.25",
        "Mean E2E Latency (ms)": "1500.00",
        "P99.9 TTFT (ms)": "250.00",
        "Max ITL (ms)": "70.00",
    }
    lines = [f"{label + ':':<40} {value:<10}" for label, value in rows.items()]
    lines.insert(-2, "Time to First Token".center(50, "-"))
    lines.insert(3, "INFO:     127.0.0.1:4711 - POST /v1/completions 200 OK")
    lines = [" Serving Benchmark Result ".center(50, "="), *lines, "=" * 50, "Disk throughput (MB/s):  12"]
    return "".join(f"{prefix}{line}\n" for line in lines)


VLLM = {"Maximum request concurrency": 16, "Request rate configured (RPS)": "8.00"}
SGLANG = {"Backend": "sglang", "Traffic request rate": 8.0, "Max request concurrency": "not set"}


def metrics(text):
    return read_log(BytesIO(text.encode())).metrics


@pytest.mark.parametrize("prefix", ["", "(Bench pid=7) ", "bench-1  | "])
@pytest.mark.parametrize(
    ("head", "settings"),
    [(VLLM, {"max_concurrency": "16", "request_rate": "8"}), (SGLANG, {"backend": "sglang", "request_rate": "8"})],
)
def test_results_are_kept_and_the_load_becomes_their_settings(head, settings, prefix):
    found = metrics(block(head, prefix=prefix))
    assert [(metric.metric, metric.value, metric.unit, metric.better) for metric in found] == [
        ("request_throughput", 2.5, "req/s", "higher"),
        ("total_token_throughput", 760.25, "tok/s", "higher"),
        ("mean_e2e_latency", 1.5, "s", "lower"),
        ("p99.9_ttft", 0.25, "s", "lower"),
    ]
    assert all(metric.parameters == settings for metric in found)


def test_blocks_with_the_same_settings_stay_apart():
    found = metrics(block(VLLM) + block({}) + block(VLLM))
    blocks = [metric.parameters.get("block") for metric in found if metric.metric == "request_throughput"]
    assert blocks == [None, None, "2"]


def test_a_benchmark_whose_requests_all_failed_measured_nothing():
    assert metrics(block(VLLM, successes=0)) == []
