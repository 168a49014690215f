"""Which command of a step's script gave which result. The output is simulated."""

import pytest

from tests.support.printed import FAILED, figures, read, serving, step

RUN = "vllm bench throughput --model"


def printed(*values):
    return [f"Throughput: {value}.00 requests/s, 900.00 tokens/s" for value in values]


def models(script, lines):
    return [(value, settings.get("model")) for value, settings in figures(step(script, lines), "requests_per_second")]


@pytest.mark.parametrize(
    "script",
    [
        f"for m in a b c; do\n  {RUN} $m  # it's slow\ndone",
        f'for m in "a" b; do {RUN} "${{m}}" | tee $m.txt; done\n{RUN} c',
        f'ALL=(\n  a\n  b c\n)\nfor m in "${{ALL[@]}}"\ndo\n  {RUN} \\\n    $m || true\ndone',
        f'export ALL="a b c"\nfor m in $ALL; do\n  M=$m\n  CUDA_VISIBLE_DEVICES=0 {RUN} $M > out\n  cat out\ndone',
        f"vllm bench throughput --help\n{RUN} warm > /dev/null\ncd x && {RUN} a && {RUN} b\n# {RUN} old\n{RUN} c",
        f"pip install .\ncat config.yaml\n./serve.sh &\nfor m in a b c; do\n if [ -d $m ]; then {RUN} $m; fi\ndone",
        f'ALL=(a b c)\nfor i in "${{!ALL[@]}}"; do\n M=${{ALL[$i]}}\n {RUN} $M\ndone',
        f'A="${{A:-a}}"\nB=b\n{RUN} $A\n{RUN} ${{B:-x}}\n{RUN} ${{C:-c}}',
        f"ALL=(x a x b x c)\nfor i in 1 2 3; do\n n=$(( (i * 4) / 2 - 1 ))\n {RUN} ${{ALL[n]}}\ndone",
    ],
)
def test_each_result_gets_its_own_command(script):
    assert models(script, printed(1, 2, 3)) == [(1, "a"), (2, "b"), (3, "c")]
    assert models(script, printed(1, 2, 3, 1, 2, 3)) == [(1, "a"), (2, "b"), (3, "c")]  # a summary


def test_nested_loops_are_unrolled():
    script = f"for m in a b; do for n in {{1..2}}; do {RUN} $m --input-len $n; done; done"
    found = figures(step(script, printed(1, 2, 3, 4)), "requests_per_second")
    assert [settings["model"] + settings["input_len"] for _, settings in found] == ["a1", "a2", "b1", "b2"]


@pytest.mark.parametrize(
    "script",
    [
        f'if [ "$GPU" = h100 ]; then\n {RUN} a\nelse\n {RUN} b\nfi',
        f"case $GPU in\n h100) {RUN} a ;;\n *) {RUN} b ;;\nesac",
        f"{RUN} a || {RUN} b",
        f"M=a\nif [ -f big ]; then M=b; fi\n{RUN} $M",
        f"M=a\n[ -f big ] && M=b\n{RUN} $M",
        f"M=a\nM=$(cat name)\n{RUN} $M",
        f"m=a\nfor m in $(ls); do {RUN} $m; done",
        f"m=a\nwhile read m; do {RUN} $m; done < list",
        f"one() {{\n {RUN} a\n}}\ntwo() {{\n {RUN} b\n}}\ntwo",
        f"{RUN} a &\n{RUN} b &\nwait",
        f"for m in b a; do {RUN} $m > $m.log; done\ncat *.log",
        f"M=$(cat name)\n{RUN} ${{M:-a}}",
        f"source settings.sh\n{RUN} ${{M:-a}}",
        f"read M < name\n{RUN} ${{M:-a}}",
        f"ALL=(a b)\ni=0\n((i++))\n{RUN} ${{ALL[$i]}}",
        f"ALL=(a b)\nALL[0]=c\n{RUN} ${{ALL[0]}}",
        f"{RUN} $((N * 2))",
        f"{RUN} $((1 / 0))",
    ],
)
def test_what_the_script_leaves_open_is_not_guessed(script):
    assert models(script, printed(1)) == [(1, None)]


def test_a_loop_of_unknown_length_gives_what_its_passes_share():
    assert models(f"for n in $SIZES; do {RUN} a --input-len $n; done", printed(1, 2)) == [(1, "a"), (2, "a")]


@pytest.mark.parametrize("tolerance", ["|| true", "| tee out"])
@pytest.mark.parametrize("ending", [[], [FAILED]])
def test_a_missing_result_gives_no_other_its_name(tolerance, ending):
    reading = read(step(f"for m in a b; do {RUN} $m {tolerance}; done", [*printed(2), *ending]))
    assert reading.metrics == []
    assert "it is not known whose this is" in reading.notices[0]


def test_a_script_that_stops_at_a_failure_has_lost_only_its_last_results():
    assert models(f"for m in a b c; do {RUN} $m; done", [*printed(1, 2), FAILED]) == [(1, "a"), (2, "b")]


def test_a_block_that_states_its_rate_finds_its_place_in_a_sweep():
    script = "for m in a b; do for rate in 1 4; do vllm bench serve --model $m --request-rate $rate || true; done; done"
    blocks = [serving(value, head={"Request rate configured (RPS)": rate}) for value, rate in ((1, 4), (2, 1), (3, 4))]
    found = figures(step(script, [line for block in blocks for line in block]), "output_throughput")
    assert [settings["model"] + settings["request_rate"] for _, settings in found] == ["a4", "b1", "b4"]


def test_a_baseline_that_is_shown_is_no_result():
    assert models(f"cat baseline.txt\n{RUN} a", printed(1, 2)) == [(2, "a")]
    assert models(f"{RUN} a\ncat baseline.txt", printed(1, 2)) == [(1, "a")]
    assert models(f"cat baseline.txt\n{RUN} a", [*printed(1), FAILED]) == []


def test_the_steps_environment_fills_in_its_command():
    lines = step("python3 -m sglang.benchmark.serving --model $MODEL --label $KEY", serving(head={"Backend": "sglang"}))
    lines[3:3] = ["env:", "  MODEL: a/b", "  KEY: ***"]
    assert figures(lines, "output_throughput") == [(1234.5, {"model": "a/b", "backend": "sglang"})]


def test_a_script_too_large_to_follow_gives_no_settings():
    script = "for a in {1..999}; do " * 12 + f"{RUN} $a" + "; done" * 12
    assert models(script, printed(1)) == [(1, None)]
