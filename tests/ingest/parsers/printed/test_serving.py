"""The benchmarks need a served model, so their blocks are laid out here with the tools' column widths."""

from io import BytesIO

import pytest

from ciwatch.management.inspection.as_text import summary
from ingest.parsers.logs import read_log
from tests.support.printed import figures, read, rows, serve_arguments, serving, step


def block(head, successes=50, prefix="", rate="2.50"):
    rows = head | {
        "Successful requests": successes,
        "Benchmark duration (s)": "20.00",
        "Total input tokens": 9000,
        "Request throughput (req/s)": rate,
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
        ("mean_e2e_latency_ms", 1.5, "s", "lower"),
        ("p99.9_ttft_ms", 0.25, "s", "lower"),
    ]
    assert all(metric.parameters == settings for metric in found)


def test_blocks_with_the_same_settings_stay_apart():
    found = metrics(block(VLLM) + block({}, rate="2.60") + block(VLLM, rate="2.70"))
    blocks = [metric.parameters.get("block") for metric in found if metric.metric == "request_throughput"]
    assert blocks == [None, None, "2"]


def test_a_benchmark_whose_requests_all_failed_measured_nothing():
    assert metrics(block(VLLM, successes=0)) == []


SETTINGS = {
    "model": "Qwen/Qwen3-8B",
    "dataset": "random",
    "num_prompts": "200",
    "input_len": "1024",
    "output_len": "128",
}


def throughputs(lines):
    return figures(lines, "output_throughput")


def test_every_section_is_read_and_no_count_is():
    head = {"Failed requests": 0, "Request goodput (req/s)": "0.00", "Peak concurrent requests": "64.00"}
    tail = {"Mean TPOT (ms)": "0.00", "Median ITL (ms)": "9.50", "P90 E2EL (ms)": "900.00", "Drafts": 38158}
    tail |= {"Acceptance rate (%)": "35.82", "Acceptance length": "1.72", "  Position 0": "44.70"}
    found = {each.metric: round(each.value, 6) for each in read(serving(head=head, tail=tail)).metrics}
    assert found == {
        "request_goodput": 0,  # measured, unlike the time per token of answers that are one token long
        "request_throughput": 4.82,
        "output_throughput": 1234.5,
        "mean_ttft_ms": 0.08825,
        "p99_ttft_ms": 0.2105,
        "median_itl_ms": 0.0095,
        "p90_e2el_ms": 0.9,
        "spec_decode_acceptance_rate": 35.82,
        "spec_decode_acceptance_length": 1.72,
    }


def test_sglangs_further_rows_and_a_servers_lines_change_nothing():
    tail = {"Total generated tokens (retokenized)": 25590, "Concurrency": "49.12", "Accept length": "2.50"}
    lines = serving(head={"Backend": "sglang"}, tail=tail)
    lines.insert(4, "INFO Finished Task: 4711")
    assert throughputs(lines) == [(1234.5, {"backend": "sglang"})]
    assert figures(lines, "accept_length") == [(2.5, {"backend": "sglang"})]


def test_a_rate_of_one_digit_is_worked_out():
    assert figures(serving(completed=2), "request_throughput") == [(round(2 / 41.5, 9), {})]


def test_the_arguments_name_the_series_however_long_their_line_is():
    long_line = (
        serve_arguments().replace("(", "(" + "unknown_option=None, " * 300, 1).replace("e=None)", "x" * 2000 + ")")
    )
    assert throughputs([long_line, *serving()]) == [(1234.5, SETTINGS)]


@pytest.mark.parametrize(
    ("one_night", "another"),
    [
        ({"port": 8123, "seed": 1, "result_filename": "a-20260301.json"}, {"new_option": 3, "sonnet_input_len": 9}),
        ({"model": "/tmp/tmpa8x_k2lq"}, {"model": "/tmp/tmpzzqwerty"}),
        ({"model": "/runs/4711/llama-2026-03-01"}, {"model": "/runs/4712/llama-2026-03-02/"}),
        ({"model": "/root/.cache/hub/models--Qwen--Qwen3-8B/snapshots/9c925d64d7"}, {}),
    ],
)
def test_what_changes_by_night_names_no_series(one_night, another):
    assert throughputs([serve_arguments(**one_night), *serving()]) == throughputs(
        [serve_arguments(**another), *serving()]
    )


@pytest.mark.parametrize(
    "change",
    [{"model": "Qwen/Qwen3-32B"}, {"random_input_len": 8}, {"request_rate": 0.5}, {"dataset_name": "sonnet"}],
)
def test_other_settings_are_another_series_in_any_order(change):
    usual = [serve_arguments(), *serving(100)]
    other = [serve_arguments(**change), *serving(200)]
    assert throughputs(usual + other) == throughputs(other + usual)[::-1]


def test_the_load_is_read_from_above_an_old_block_and_is_not_the_next_ones():
    above = ["Traffic request rate: 4.0", "Burstiness factor: 1.0 (Poisson process)", "Maximum request concurrency: 8"]
    assert throughputs(above + serving(100) + serving(200)) == [
        (100, {"request_rate": "4", "max_concurrency": "8"}),
        (200, {}),
    ]


def test_sglang_prints_its_arguments_twice():
    first = "benchmark_args=" + serve_arguments(backend="sglang", model=None, disable_ignore_eos=False)
    second = serve_arguments(backend="sglang", disable_ignore_eos=False)
    reading = read([first, second, *serving(head={"Backend": "sglang", "Max reqeuest concurrency": "not set"})])
    assert {each.benchmark for each in reading.metrics} == {"sglang serving"}
    assert reading.metrics[0].parameters == SETTINGS | {"backend": "sglang"}


def test_a_command_gives_the_settings_where_no_arguments_are_printed():
    script = "vllm bench serve --model a/b \\\n  --random-input-len=64 --port $PORT --num-prompts $N | tee out\n"
    script += "vllm bench serve --model c/d > out 2>&1"
    assert throughputs(step(script, serving(100) + serving(200) + serving(300))) == [
        (100, {"model": "a/b", "input_len": "64"}),
        (200, {"model": "c/d"}),
        (300, {}),
    ]
    assert throughputs(["+ vllm bench serve --model a/b --seed 3", *serving()]) == [(1234.5, {"model": "a/b"})]


@pytest.mark.parametrize("first", [[], serving(completed=0), serving()[:4]])
def test_a_run_without_a_result_keeps_its_number(first):
    lines = [serve_arguments(), *first, serve_arguments(), *serving(200)]
    assert throughputs(lines) == [(200, SETTINGS | {"block": "2"})]


def test_tests_tell_their_blocks_apart_whether_output_is_live_or_captured():
    start = "=== test session starts ==="
    live = [start, "tests/test_a.py::TestA::test_tp[2] " + serve_arguments(), *serving(), "PASSED"]
    captured = [start, "=== FAILURES ===", "___ TestA.test_tp[2] ___", serve_arguments(), *serving()]
    assert throughputs(live) == throughputs(captured) == [(1234.5, SETTINGS | {"test": "TestA.test_tp[2]"})]
    assert throughputs(["[CI Test Method] Bench.test_a", *serving()]) == [(1234.5, {"test": "Bench.test_a"})]


def test_a_block_that_is_printed_again_is_one_result():
    assert throughputs([serve_arguments(), *serving(), "Summary:", *serving()]) == [(1234.5, SETTINGS)]


def test_two_processes_blocks_are_read_apart_or_not_at_all():
    pairs = list(
        zip([serve_arguments(model="a"), *serving(100)], [serve_arguments(model="b"), *serving(200)], strict=True)
    )
    marked = [line for one, other in pairs for line in (f"(Bench pid=1) {one}", f"(Bench pid=2) {other}")]
    assert [(value, settings["model"]) for value, settings in throughputs(marked)] == [(100, "a"), (200, "b")]
    assert throughputs([line for pair in pairs for line in pair]) == []


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        (serving(completed=0), "no request completed"),
        (serving(completed=20, head={"Failed requests": 180}), "only 20 of 200 requests completed"),
        ([serve_arguments(), *serving(completed=120)], "only 120 of 200 requests completed"),
        ([line.replace("25600", "0") for line in serving(0)], "no token was generated"),
        ([*serving()[:5], *rows({"Output token throughput (tok/s)": 12})], "its results are cut short"),
    ],
)
def test_what_was_not_measured_says_why(lines, why):
    reading = read(lines)
    assert reading.metrics == []
    (notice,) = reading.notices
    assert notice.endswith(f"was not measured: {why}.")


def test_a_few_failed_requests_spoil_nothing():
    assert throughputs(serving(completed=195, head={"Failed requests": 5})) == [(1234.5, {})]


def test_the_progress_bar_or_the_command_says_how_many_requests_were_sent():
    bar = "100%|██████████| 500/500 [00:02<00:00, 34.85it/s]"
    command = "vllm bench serve --port $PORT --num-prompts 500"
    for lines in ([bar, *serving(), *serving()], step(command, serving()), [f"+ {command}", *serving()]):
        assert read(lines).metrics == []
        assert "only 200 of 500 requests completed" in read(lines).notices[0]

    assert throughputs([f"Loading shards: {bar}", *serving()]) == [(1234.5, {})]
    assert throughputs(step(command, serving(completed=500))) == [(1234.5, {"num_prompts": "500"})]
    assert throughputs(step(f"{command} --dataset-name $DATA", serving())) == [(1234.5, {"num_prompts": "500"})]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/models/llama-8b/hf", "llama-8b/hf"),
        ("/out/qwen/run-4711/fp8/checkpoint-500/", "qwen/fp8/checkpoint-500"),
        ("/out/qwen/2026-03-01/final", "qwen/final"),
        ("/tmp/tmpa8x_k2lq/model", "model"),
        ("/mnt/a/Qwen3-8B-FP8", "Qwen3-8B-FP8"),
    ],
)
def test_a_folder_that_could_be_any_models_is_named_with_the_one_above(path, name):
    assert throughputs([serve_arguments(model=path), *serving()])[0][1]["model"] == name


def test_the_rows_of_other_releases_and_forks_are_read():
    tail = {"Total throughput (tok/s)": "1448.66", "Audio throughput (frames/s)": "3.50", "Mean AUDIO_TTFP (ms)": "20"}
    found = {each.metric: (each.value, each.better) for each in read(serving(tail=tail)).metrics}
    assert found["total_token_throughput"] == (1448.66, "higher")
    assert found["audio_throughput"] == (3.5, "higher")
    assert found["mean_audio_ttfp_ms"] == (0.02, "lower")


def test_inspect_shows_a_time_in_the_unit_that_its_name_ends_in():
    text = summary("job.log", read(serving(tail={"Mean E2EL (ms)": "9626.00"})))
    assert "mean_e2el_ms = 9,626 ms" in text
    assert "mean_ttft_ms = 88.25 ms" in text
