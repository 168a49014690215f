"""Simulated output of benchmarks that need an accelerator, laid out after the format strings in their source."""

from io import BytesIO

from ingest.parsers.logs import read_log
from ingest.parsers.types import JobContext

STAMP = "2026-03-02T04:00:00.0000000Z "
FAILED = "##[error]Process completed with exit code 1."


def read(lines, conclusion="success"):
    return read_log(BytesIO("".join(f"{STAMP}{line}\n" for line in lines).encode()), JobContext(conclusion))


def figures(lines, metric):
    """Each value of one metric, with its parameters."""
    return [(round(each.value, 9), each.parameters) for each in read(lines).metrics if each.metric == metric]


def step(script, lines):
    commands = script.split("\n")
    return [f"##[group]Run {commands[0]}", *commands, "shell: /usr/bin/bash -e {0}", "##[endgroup]", *lines]


def namespace(**arguments):
    return "Namespace(" + ", ".join(f"{name}={value!r}" for name, value in arguments.items()) + ")"


def serve_arguments(**changes):
    usual = {
        "seed": 0,
        "num_prompts": 200,
        "dataset_name": "random",
        "dataset_path": None,
        "sonnet_input_len": 550,
        "random_input_len": 1024,
        "random_output_len": 128,
        "random_range_ratio": 0.0,
        "random_mm_bucket_config": {(256, 256, 1): 0.5},
        "backend": "openai",
        "port": 8000,
        "max_concurrency": None,
        "model": "Qwen/Qwen3-8B",
        "request_rate": float("inf"),
        "burstiness": 1.0,
        "result_filename": None,
    }
    return namespace(**usual | changes)


def rows(values):
    return [f"{label + ':':<40} {value:<10}" for label, value in values.items()]


def serving(throughput=1234.5, completed=200, head=None, tail=None, title="Serving Benchmark Result"):
    totals = {
        "Benchmark duration (s)": "41.50",
        "Total generated tokens": 25600,
        "Request throughput (req/s)": f"{completed / 41.5:.2f}",
        "Output token throughput (tok/s)": f"{throughput:.2f}",
    }
    return [
        f" {title} ".center(50, "="),
        *rows({"Successful requests": completed} | (head or {}) | totals),
        "Time to First Token".center(50, "-"),
        *rows({"Mean TTFT (ms)": "88.25", "P99 TTFT (ms)": "210.50"} | (tail or {})),
        "=" * 50,
    ]


def megatron(iteration, ms, planned=20, batch_size=32):
    return (
        f" [2026-03-02 04:00:{iteration % 60:02}] iteration {iteration:8d}/{planned:8d} |"
        f" consumed samples: {iteration * batch_size:12d} | elapsed time per iteration (ms): {ms:.1f} |"
        f" throughput per GPU (TFLOP/s/GPU): {200000 / ms:.1f} | learning rate: 1.4E-05 |"
        f" global batch size: {batch_size:5d} | lm loss: 1.818812E+00 | number of skipped iterations:   0 |"
    )


def training(ms=500, planned=20, first=1, last=20, **options):
    """Its first iteration compiles, and its tenth saves a checkpoint."""
    slow = {first: 30, first + 1: 2, 10: 5}
    return [megatron(each, ms * slow.get(each, 1), planned, **options) for each in range(first, last + 1)]


def deepspeed(iteration, rate):
    return (
        f"[2026-03-02 04:00:00,188] [INFO] [timer.py:260:stop] epoch=0/micro_step={iteration}/global_step={iteration},"
        f" RunningAvgSamplesPerSec=11.5, CurrSamplesPerSec={rate}, MemAllocated=6.01GB, MaxMemAllocated=19.52GB"
    )


LM_EVAL = """\
vllm (pretrained=/models/Qwen3-8B,tensor_parallel_size=2,seed=7), gen_kwargs: (None), limit: 250.0, num_fewshot: None, batch_size: auto (64)
|     Tasks      |Version|     Filter     |n-shot|    Metric     |   | Value |   |Stderr|
|----------------|------:|----------------|-----:|---------------|---|------:|---|------|
|gsm8k           |      3|flexible-extract|     5|exact_match    |↑  | 0.7680|±  |0.0268|
|                |       |strict-match    |     5|exact_match    |↑  | 0.0000|±  |0.0000|
|mmlu            |      2|none            |      |acc            |↑  | 0.7421|±  |0.0035|
| - humanities   |      2|none            |      |acc            |↑  | 0.6801|±  |0.0065|
|  - formal_logic|      1|none            |     5|acc            |↑  | 0.5635|±  |0.0444|
|wikitext        |      2|none            |     0|bits_per_byte  |↓  | 0.6012|±  |   N/A|
|                |       |none            |     0|word_perplexity|↓  | 9.2810|±  |   N/A|

|   Groups    |Version|Filter|n-shot|Metric|   |Value |   |Stderr|
|-------------|------:|------|------|------|---|-----:|---|-----:|
|mmlu         |      2|none  |      |acc   |↑  |0.7421|±  |0.0035|
| - humanities|      2|none  |      |acc   |↑  |0.6801|±  |0.0065|
""".splitlines()  # noqa: E501

ONE_BATCH = """\
Warmup ...
Prefill. latency: 2.10000 s, throughput:    487.62 token/s
Decode 0. Batch size: 1, latency: 0.30000 s, throughput:      3.33 token/s
Decode.  median latency: 0.00900 s, median throughput:    111.11 token/s
Total. latency:  2.600 s, throughput:    406.15 token/s
Benchmark ...
Prefill. latency: 0.03200 s, throughput:  32000.00 token/s
Decode 0. Batch size: 1, latency: 0.00700 s, throughput:    142.86 token/s
Decode.  median latency: 0.00689 s, median throughput:    145.10 token/s
Total. latency:  0.140 s, throughput:   7428.57 token/s
Prefill. latency: 0.40000 s, throughput:  40960.00 token/s
Decode 0. Batch size: 16, latency: 0.00900 s, throughput:   1777.78 token/s
Decode.  median latency: 0.00800 s, median throughput:   2000.00 token/s
Total. latency:  0.520 s, throughput:  32000.00 token/s
""".splitlines()

LATENCY = [
    "Avg latency: 1.4752792 seconds",
    *(f"{percent}% percentile latency: {1.47 + percent / 10000:.4f} seconds" for percent in (10, 25, 50, 75, 90, 99)),
]
THROUGHPUT = "Throughput: 1.93 requests/s, 1429.95 total tokens/s, 714.98 output tokens/s"
