import json
import math
import random
from io import BytesIO

import pytest

from ingest.parsers.benchmarks import series_file
from ingest.parsers.files import read_file
from ingest.parsers.logs.rules import Rules
from tests.support import printed

RULES = Rules(metric=[{"pattern": r"^latency is (?P<value>\S+)", "metric": "latency", "unit": "ms"}])


def action(value, name="a", unit="ms"):
    return [{"name": name, "unit": unit, "value": value}]


def history(value):
    return {"lastUpdate": 0, "entries": {"a": [{"commit": {"id": "a"}, "date": 1e12, "benches": action(value)}]}}


WRITERS = {
    "pytest-benchmark.json": lambda value: {"benchmarks": [{"name": "a", "stats": {"median": value}}]},
    "google.json": lambda value: {"context": {}, "benchmarks": [{"name": "a", "real_time": value}]},
    "hyperfine.json": lambda value: {"results": [{"command": "a", "mean": value}]},
    "action.json": action,
    "data.js": history,
    "bencher.json": lambda value: {"a": {"throughput": {"value": value}}},
    "torch.json": lambda value: [
        {"benchmark": {"name": "a"}, "metric": {"name": "speedup", "benchmark_values": [value]}}
    ],
    "trainer.json": lambda value: {"train_runtime": value},
    "wandb.json": lambda value: {"_wandb": {}, "tokens_per_second": value},
    "vllm.json": lambda value: {"avg_latency": value, "latencies": []},
    "wide.csv": lambda value: f"name,latency (ms)\na,{value}\n",
    "long.csv": lambda value: f"name,metric,unit,value\na,speed,tok/min,{value}\n",
    "rule.log": lambda value: f"latency is {value}\n",
    "paddle.log": lambda value: f"result: ips={value}\n",
    "trainer.log": lambda value: f"{{'train_runtime': {value}}}\n",
}


def read(content, name="a.json"):
    text = content if isinstance(content, str) else json.dumps(content)
    return read_file(BytesIO(text.encode()), name, rules=RULES, trusted_table=True)


@pytest.mark.parametrize("name", WRITERS)
def test_no_reader_takes_a_time_or_a_speed_that_is_not_above_zero(name):
    dice = random.Random(name)
    for value in (0, 0.0, -1, -999, -dice.random(), 1.7976931348623157e308 / 1e9):
        reading = read(WRITERS[name](value), name)
        assert (reading.metrics, reading.problems, len(reading.notices)) == ([], [], 1), value
    for _ in range(20):
        reading = read(WRITERS[name](10 ** dice.uniform(-9, 9)), name)
        assert (len(reading.metrics), reading.notices) == (1, [])


@pytest.mark.parametrize(
    ("name", "unit", "value", "stays"),
    [
        *[(name, "", 0, True) for name in ("errors", "accuracy", "loss", "error_rate", "request_goodput", "std_ttft")],
        ("leaked", "bytes", 0, True),
        ("Scan", "B/op", 0, True),
        ("Scan", "allocs/op", 0, True),
        ("load", "errors/s", 0, True),
        ("gc_pause", "ms", 0, True),
        ("queue_time", "s", 0, True),
        ("preemptions", "/s", 0, True),
        ("tls_handshaking", "ms", 0, True),
        ("exposed_comm_time", "ms", 0, True),
        ("latency_diff", "ms", -3, True),
        ("reward", "", -1, True),
        ("decompose", "MB", -0.009, True),
        ("metric1", "", -1, True),
        ("latency", "ms", math.nan, True),
        ("queue_push", "ns", 0, False),
        ("queue_throughput", "", 0, False),
        ("gc_pause", "ms", -1, False),
        ("peak_memory", "MB", 0, False),
        ("perplexity", "", 0, False),
        ("accuracy", "", -1, False),
        ("decompose", "MB", -1, False),
    ],
)
def test_real_zeros_and_signed_values_stay(name, unit, value, stays):
    assert bool(read(action(value, name, unit)).metrics) == stays


def google(**fields):
    return {"context": {}, "benchmarks": [{"name": "a", "real_time": 5} | fields]}


@pytest.mark.parametrize(
    ("content", "name", "why"),
    [
        (google(skipped=True, skip_message="one device"), "a.json", "it was skipped (“one device”): a."),
        (google(error_occurred=True, error_message="no GPU"), "a.json", "it reported an error (“no GPU”)"),
        ({"benchmarks": [{"name": "a", "states": [{"is_skipped": True, "skip_reason": "big"}]}]}, "a.json", "“big”"),
        ({"results": [{"command": "a", "mean": 0.01, "exit_codes": [127, 127]}]}, "a.json", "could not be run"),
        ({"results": [{"command": "a", "mean": 0.01, "exit_codes": [0, 1]}]}, "a.json", "some of its runs"),
        ({"completed": 0, "request_throughput": 0, "output_throughput": 0}, "a.json", "no request completed"),
        (action(None), "a.json", "not a number"),
        ("name,time (s),status\na,0.2,FAILED\n", "a.csv", "status=FAILED"),
    ],
)
def test_a_skip_or_a_failure_is_left_out_in_the_tools_own_words(content, name, why):
    reading = read(content, name)
    assert (reading.metrics, reading.problems) == ([], [])
    assert why in reading.notices[0]


def test_a_skipped_row_names_the_series_that_it_misses():
    measured, skipped = read("name,time (s),size,status\na,0.2,big,ok\na,0.01,big,skipped\n", "a.csv").as_written
    assert skipped.unmeasured
    assert skipped.parameters == measured.parameters


def test_a_command_that_always_exits_with_one_has_run():
    assert read({"results": [{"command": "lint", "mean": 2, "exit_codes": [1, 1]}]}).metrics


def test_a_failed_repetition_does_not_halve_the_median():
    record = {"benchmark": {"name": "a"}, "metric": {"name": "latency", "benchmark_values": [0, 8]}}
    assert read([record]).metrics[0].value == 8


@pytest.mark.parametrize(
    "text", ["latency (s)\n5\n0\nOOM\n6\n", '{"id": "latency (s)", "values": [5, 0, -1, 6]}'], ids=["csv", "lines"]
)
def test_detect_keeps_the_places_of_what_it_leaves_out(text):
    found = series_file.read(text.encode(), "a")
    assert (found.series, found.problems) == ([("latency (s)", [5, None, None, 6])], [])
    assert "not measured" in found.notices[0]


@pytest.mark.parametrize("counts_failures", [True, False])
@pytest.mark.parametrize(
    ("completed", "tokens", "why"),
    [(200, 9, ""), (180, 9, ""), (179, 9, "only 179 of 200"), (0, 0, "no request"), (200, 0, "no token")],
)
def test_a_serving_run_is_judged_alike_saved_and_printed(completed, tokens, why, counts_failures):
    saved = {"num_prompts": 200, "completed": completed, "total_output_tokens": tokens, "output_throughput": tokens}
    saved["request_throughput"] = 4
    block = [line.replace("25600", str(tokens)) for line in printed.serving(tokens, completed)]
    if counts_failures:
        saved["failed"] = 200 - completed
        block.insert(2, f"Failed requests:    {200 - completed}")
    log = printed.step("vllm bench serve --dataset-name random --num-prompts 200", block)

    for reading in (read(saved), printed.read(log)):
        assert bool(reading.metrics) == (not why)
        assert why in " ".join(reading.problems + reading.notices)


@pytest.mark.parametrize(("loss", "seconds", "stays"), [(0, 0.02, False), (0, 300, True), (1.5, 0.5, True)])
def test_a_training_that_took_no_step_has_no_speed(loss, seconds, stays):
    values = {"train_runtime": seconds, "train_steps_per_second": 400 / seconds, "train_loss": loss}
    for reading in (read(values), read(f"{values}\n", "a.log")):
        assert (len(reading.metrics), len(reading.notices)) == ((3, 0) if stays else (0, 1))


def test_a_printed_counter_of_misses_is_better_when_lower():
    lines = ["-" * 60, "Benchmark   Time   CPU   Iterations UserCounters...", "-" * 60]
    lines.append("Scan   651 ns   234 ns   5000 tlb_misses=3.5k/s rows=4.5M/s\n")
    found = {each.metric: each.better for each in read("\n".join(lines), "a.log").metrics}
    assert (found["tlb_misses"], found["rows"]) == ("lower", "higher")
