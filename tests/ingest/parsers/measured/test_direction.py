import json
import random
from io import BytesIO

import pytest

from ingest.parsers.conversions import conversion
from ingest.parsers.files import read_file
from ingest.parsers.units import direction

# A name, or `name|unit`.
HIGHER = """allocate|ops/ms, decode_latency|tokens/min, x|it/s, x|requests per second, x|per second, memory|Hz, x|kHz,
    time|QPS, x|GFLOPS, x|TFLOP/s/GPU, memory copy|GB/s, x|MiB/sec, x|M px/s, x|tokens/s/GPU, x|samples/gpu/s, x|Mbps,
    test_error_path|iter/sec, x|Melem/s, x|IOPS, latency_speedup, latency_speedup|x, tokens_per_second, ops_per_ms,
    tokensPerSecond, output_tok_s, bandwidth_gb_s, images/sec, memory_bandwidth, throughput_at_p99_latency, reward,
    rewards/accuracies, eval_rouge1, cache_hit_rate|%, Test Pass Rate|percent, pass@1, exact_match, latency_reduction,
    bytes_per_second, instructions_per_cycle, loss (higher is better), fid ↑, throughput (tokens/min), eval/f1,
    QPS w/ client overhead, mAP@0.5, test_parse_errors|iter/sec, handle_oom|ops/s, memory growth|ops/s"""
LOWER = """throughput|s/it, speed|ms/token, speed|ms, x|ns/op, x|allocs/op, x|errors/s, x|tick time (ms), x|MB/sample,
    gc.alloc.rate|MB/sec, failed requests|req/s, page faults|1/s, x|$/h, error_rate, error_rate|%, errors_per_second,
    cache_miss_rate, time_to_first_token, time_to_accuracy, time_per_output_token, ms_per_token, perplexity, eval_wer,
    word_error_rate, reward_loss, kl_loss, loss/policy_avg, accuracy_drop, time/ppo/total, peak_memory, bits_per_byte,
    false_positive_rate, binary_size, score (lower is better), latency_per_sample_ms, instruction_count, p99Latency,
    timing_s/reward, preemptions|/s, context-switches|K/sec, packet drops|packets/s, OOM kills|per day,
    heap growth|MB/hour, gc.churn.Eden|MB/sec, load_saved_model|ms"""
UNKNOWN = """tokens_per_second_stddev, tokens_per_second_stddev|tokens/s, kl, objective/kl, learning_rate, lr,
    reward_std, std_reward, acc_stderr, loss_scale, kl_coef, batch_size, hidden_size, rewards/rejected, entropy,
    latency_ratio, mixed_precision, timestamp, memory_utilization, free memory|MB, x|ms/s, x|count, metric1,
    tokens_per_batch, request_rate, num_ops, time saved|s, uptime|hours, mean time between failures|h,
    attack success rate|%, batch_size_before_oom"""


@pytest.mark.parametrize(("cases", "better"), [(HIGHER, "higher"), (LOWER, "lower"), (UNKNOWN, None)], ids="hlu")
def test_which_way_is_better(cases, better):
    found = {case.strip(): direction(*case.strip().partition("|")[::2]) for case in cases.split(",")}
    assert {case: way for case, way in found.items() if way != better} == {}


def test_what_a_file_states_outranks_the_unit():
    run = {"commit": {"id": "a"}, "date": 1e12, "tool": "customBiggerIsBetter"}
    run["benches"] = [{"name": "uptime", "unit": "s", "value": 2}]
    history = json.dumps({"lastUpdate": 0, "entries": {"a": [run]}})
    table = "name,metric,unit,value,higher_is_better\na,uptime,s,2,true\na,garbage,MB/s,3,false\na,time,s,2,\n"

    assert read_file(BytesIO(history.encode()), "data.js").metrics[0].better == "higher"
    assert [each.better for each in read_file(BytesIO(table.encode()), "a.csv").metrics] == ["higher", "lower", "lower"]


@pytest.mark.parametrize("seed", range(5))
def test_one_rate_has_one_unit_and_one_value_however_it_is_written(seed):
    dice = random.Random(seed)
    periods = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "hour": 3600}
    prefixes = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "M ": 1e6, "G": 1e9}
    for _ in range(100):
        noun = dice.choice(["ops", "tokens", "tok", "items", "msgs", "it", "req"])
        period = dice.choice(list(periods))
        prefix = dice.choice(list(prefixes))
        written = prefix + noun + dice.choice(["/", " / ", " per "]) + period

        unit, factor = conversion("latency", written)
        assert (unit, factor) == (f"{noun}/s", pytest.approx(prefixes[prefix] / periods[period])), written
        assert conversion("latency", unit) == (unit, 1)
        assert direction("latency", written) == "higher"


@pytest.mark.parametrize(
    ("name", "written", "unit", "factor"),
    [
        ("x", "GFLOP/s", "TFLOPS", 1e-3),
        ("x", "GiB/sec", "B/s", 2**30),
        ("x", "us/token", "s/token", 1e-6),
        ("x", "ns/op\t 121 B/op\t 0 allocs/op", "s", 1e-9),
        ("x", "tps", "tps", 1),
        ("x", "MHz", "Hz", 1e6),
        ("ops_per_ms", "", "", 1),
        ("latency (min)", "", "", 1),
        ("time_per_step_ms", "", "s", 1e-3),
    ],
)
def test_standard_units(name, written, unit, factor):
    assert conversion(name, written) == (unit, pytest.approx(factor))
