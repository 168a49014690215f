"""Offline benchmarks, lm-evaluation-harness and trainings. Their output is simulated."""

import pytest

from tests.support import printed
from tests.support.printed import FAILED, LM_EVAL, deepspeed, figures, megatron, namespace, read, step, training


def values(lines):
    return {each.metric: round(each.value, 6) for each in read(lines).metrics}


def test_vllms_throughput_is_read_in_both_spellings():
    arguments = namespace(
        backend="vllm", dataset=None, input_len=128, model="a/b", num_prompts=9, tensor_parallel_size=2
    )
    assert figures(
        [arguments, printed.THROUGHPUT, "Throughput: 8.00 requests/s, 99.50 tokens/s"], "tokens_per_second"
    ) == [
        (1429.95, {"input_len": "128", "model": "a/b", "num_prompts": "9", "tensor_parallel_size": "2"}),
        (99.5, {}),
    ]


def test_a_rate_of_one_digit_is_left_to_the_tokens():
    assert values(["Throughput: 0.04 requests/s, 5058.22 tokens/s"]) == {"tokens_per_second": 5058.22}


def test_a_latency_is_vllms_only_with_its_percentiles_or_its_arguments():
    wanted = {"avg_latency": 1.475279, "p50_latency": 1.475, "p90_latency": 1.479, "p99_latency": 1.4799}
    assert values(printed.LATENCY) == wanted
    assert values(printed.LATENCY[:1]) == {}
    assert values([namespace(batch_size=8, num_iters=3), printed.LATENCY[0]]) == {"avg_latency": 1.475279}


def test_sglangs_offline_block_is_a_benchmark_of_its_own():
    head = {"Backend": "engine", "Last generation throughput (tok/s)": "39.32"}
    found = read(printed.serving(head=head, title="Offline Throughput Benchmark Result")).metrics
    assert {each.benchmark for each in found} == {"sglang throughput"}
    assert 39.32 not in [each.value for each in found]


def test_one_batch_is_read_for_each_size_without_its_warm_up():
    command = "command=python3 -m sglang.bench_one_batch --model-path a/b --batch-size 1 16 --input 1024 --tp 2"
    settings = {"model": "a/b", "input_len": "1024", "tensor_parallel_size": "2"}
    assert figures([command, *printed.ONE_BATCH], "median_decode_throughput") == [
        (145.1, settings | {"batch_size": "1"}),
        (2000, settings | {"batch_size": "16"}),
    ]


def test_lm_evals_rows_are_read_once_each():
    model = {"backend": "vllm", "model": "Qwen3-8B", "limit": "250", "tensor_parallel_size": "2"}
    assert [(m.benchmark, m.metric, m.value, m.better, m.parameters) for m in read(LM_EVAL).metrics] == [
        ("lm-eval gsm8k", "exact_match", 0.768, "higher", model | {"filter": "flexible-extract", "n_shot": "5"}),
        ("lm-eval gsm8k", "exact_match", 0, "higher", model | {"filter": "strict-match", "n_shot": "5"}),
        ("lm-eval mmlu", "acc", 0.7421, "higher", model),
        ("lm-eval mmlu/humanities", "acc", 0.6801, "higher", model),
        ("lm-eval mmlu/formal_logic", "acc", 0.5635, "higher", model | {"n_shot": "5"}),
        ("lm-eval wikitext", "bits_per_byte", 0.6012, "lower", model),
        ("lm-eval wikitext", "word_perplexity", 9.281, "lower", model),
    ]


def test_lm_eval_0_3_has_no_arrows_and_gives_its_shots_above():
    table = """\
hf-causal (pretrained=gpt2), limit: None, provide_description: False, num_fewshot: 2, batch_size: None
|   Task   |Version|Metric|Value |   |Stderr|
|----------|------:|------|-----:|---|------|
|lambada   |      0|ppl   |40.055|±  |1.4881|
|          |       |em    |0.3256|   |      |"""
    settings = {"backend": "hf-causal", "model": "gpt2", "n_shot": "2"}
    assert [(each.metric, each.value, each.better, each.parameters) for each in read(table.splitlines()).metrics] == [
        ("ppl", 40.055, "lower", settings),
        ("em", 0.3256, "higher", settings),
    ]


def test_a_second_evaluation_may_score_the_same():
    line = "hf ({'pretrained': 'a/b', 'dtype': 'float16'}), gen_kwargs: ({}), limit: None, num_fewshot: None"
    settings = {"backend": "hf", "model": "a/b", "dtype": "float16"}
    assert figures([line, *LM_EVAL[1:]] * 2, "word_perplexity") == [
        (9.281, settings),
        (9.281, settings | {"block": "2"}),
    ]


def times(lines):
    return figures(lines, "iteration_time")


def test_a_training_is_one_figure_without_its_warm_up():
    assert values(training()) == {"iteration_time": 0.5, "tflops_per_gpu": 400}
    assert times([megatron(n, ms) for n, ms in enumerate([9000, 510, 500, 490], 1)]) == [(0.5, {"batch_size": "32"})]
    assert times(training(last=3)) == []


def test_the_forks_of_megatron_are_read():
    neox = " samples/sec: 51.234 | iteration {:8d}/      50 | elapsed time per iteration (ms): 987.5 |"
    neox += " approx flops per GPU: 950.0GFLOPS | lm_loss: 7.1E+00 |"
    found = values(map(neox.format, range(5)))
    assert found == {"samples_per_second": 51.234, "iteration_time": 0.9875, "tflops_per_gpu": 0.95}

    more = " samples per second: 64.000 | tokens per gpu per second (tgs): 1146.733 |"
    both = [line for n in range(1, 9) for line in (deepspeed(n, 70), megatron(n, 500) + more)]
    assert figures(both, "samples_per_second") == [(64, {"batch_size": "32"})]


@pytest.mark.parametrize(
    "line",
    [
        deepspeed("{0}", 58.5),
        "[INFO] [timer.py:197:stop] 0/{0}, RunningAvgSamplesPerSec=11.5, CurrSamplesPerSec=58.5, MemAllocated=1.7GB",
        "[INFO] [timer.py:189:stop] {0}/10, SamplesPerSec=58.5",
        "steps: {0} loss: 0.1808 iter time (s): 3.662 samples/sec: 58.500",
    ],
)
def test_deepspeeds_lines_are_read(line):
    assert figures(map(line.format, range(1, 6)), "samples_per_second") == [(58.5, {})]


@pytest.mark.parametrize("prefixes", [("", ""), ("[rank0]:", "[rank1]:"), ("0: ", "7: ")])
def test_ranks_repeat_one_training_and_several_trainings_stay_apart(prefixes):
    lines = training(500) + training(700) + training(900, first=11) + training(300, batch_size=8)
    assert times([prefix + line for line in lines for prefix in prefixes]) == [
        (0.5, {"batch_size": "32"}),
        (0.7, {"batch_size": "32", "block": "2"}),
        (0.9, {"batch_size": "32", "block": "3"}),
        (0.3, {"batch_size": "8"}),
    ]


def test_a_trainings_arguments_name_it():
    arguments = ["------------------------ arguments ------------------------", "  num_layers ........... 12"]
    arguments += ["  encoder_num_layers ... 3", "  tensor_model_parallel_size ...... 2"]
    assert times(arguments + training()) == [(0.5, {"layers": "12", "tp": "2", "batch_size": "32"})]


def test_only_the_last_batch_size_of_a_ramp_counts():
    assert times(training(100, last=14, batch_size=8) + training(first=15)[2:]) == [(0.5, {"batch_size": "32"})]


def test_a_training_that_crashed_is_not_measured_but_one_that_finished_before_it_is():
    reading = read(step("./train.sh", [*training(500), *training(700, last=12), FAILED]), "failure")
    assert [each.value for each in reading.metrics] == [0.5, 400]
    assert reading.notices == [
        "The training at line 25 was not measured: its step failed, and it is not known to have finished."
    ]
    assert len(times(step("./train.sh", training(last=12)) + step("./check.sh", [FAILED]))) == 1


def test_precision_and_experts_tell_trainings_apart():
    def settings(**arguments):
        listed = [f"  {name} {'.' * 20} {value}" for name, value in arguments.items()]
        return read(["-------- arguments --------", *listed, *training()]).metrics[0].parameters

    assert settings(fp8=None, num_experts=None, context_parallel_size=1) == {"batch_size": "32"}
    wanted = {"batch_size": "32", "fp8": "hybrid", "experts": "8", "dtype": "bfloat16"}
    assert settings(fp8="hybrid", num_experts=8, params_dtype="torch.bfloat16") == wanted


@pytest.mark.parametrize("kind", ["skipped", "nan"])
def test_iterations_that_did_no_work_give_no_speed(kind):
    def wasting(line):
        return line.replace("skipped iterations:   0", f"{kind} iterations:   1")

    reading = read(map(wasting, training()))
    assert reading.metrics == []
    assert reading.notices == ["The training at line 1 was not measured: its iterations were skipped or gave NaN."]
    assert values([*map(wasting, training(100, last=14)), *training(first=15)[2:]])["iteration_time"] == 0.5
    assert values(wasting(megatron(each * 100, 500, planned=900)) for each in range(1, 10))["iteration_time"] == 0.5


@pytest.mark.parametrize(
    "line",
    [
        "iteration {}/ 9 | elapsed time per iteration (ms): 500.0/740.2 | tokens per GPU (tokens/s/GPU): 80.0/61.5 |",
        " iteration=  {}/  9 | elapsed_time_per_iteration_ms=500.0 | tokens_per_gpu_per_second_tgs=80.000 |",
    ],
)
def test_the_lines_of_megatrons_forks_are_read(line):
    assert values(map(line.format, range(1, 10))) == {"iteration_time": 0.5, "tokens_per_second_per_gpu": 80}


def test_rulers_lengths_are_metrics_unless_they_were_not_tried():
    rows = ["|niah_single_1|1|none|0|131072|↑|-1|±|N/A|", "| | |none|0|4096|↑|0.98|±|N/A|"]
    assert values([*LM_EVAL[1:3], *rows]) == {"4096": 0.98}
