"""What must hold for every tool's output, however a log treats it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.parsers.logs import read_log
from ingest.parsers.logs.benchmarks.results import MAX_SERIES
from ingest.parsers.logs.rules import MetricRule, Rules
from tests.support import printed
from tests.support.printed import read, step

GOOGLE = [
    "Benchmark          Time             CPU   Iterations UserCounters...",
    "-" * 68,
    "BM_Copy/8       1250 ns         1249 ns       560000 bytes_per_second=6.10352Mi/s",
    "BM_Sort         31.5 ms         31.4 ms           22",
]
PYTEST = [
    "Name (time in ms)        Min             Median            Rounds",
    "-" * 65,
    "test_load             1.2500 (1.0)       1.5000 (1.0)         120",
    "test_save         1,020.0000 (816.00)   1,100.2500 (733.50)     5",
    "-" * 65,
]
OUTPUTS = [
    [printed.serve_arguments(), *printed.serving()],
    [printed.THROUGHPUT],
    printed.LATENCY,
    printed.ONE_BATCH,
    printed.LM_EVAL,
    printed.training(),
    [printed.deepspeed(iteration, 58.5) for iteration in range(1, 9)],
    GOOGLE,
    PYTEST,
]
PREFIXES = ["(Worker pid=71) ", "[rank0]:", "[1,0]<stdout>:", "12: ", "web-1  | ", "#7 {}.25 ", "[04:00:{:02}] INFO "]
NOISE = [
    " 45%|████▌     | 90/200 [00:11<00:13,  8.83it/s]",
    'INFO:     127.0.0.1:4711 - "POST /v1/completions HTTP/1.1" 200 OK',
    "INFO 03-02 04:00:00 [loggers.py:123] Avg prompt throughput: 12.0 tokens/s, Running: 3 reqs",
]
seeded = settings(max_examples=80, derandomize=True, deadline=None)
outputs = st.sampled_from(OUTPUTS)


def found(lines):
    return {(m.benchmark, m.metric, *sorted(m.parameters.items())): m.value for m in read(lines).metrics}


@seeded
@given(outputs, st.sampled_from(PREFIXES), st.sampled_from(NOISE), st.data())
def test_prefixes_and_other_output_change_nothing(lines, prefix, noise, data):
    marked = [prefix.format(number) + line for number, line in enumerate(lines)]
    marked.insert(data.draw(st.integers(0, len(lines))), noise)
    assert found(marked) == found(lines) != {}


@seeded
@given(outputs, st.data())
def test_output_that_is_cut_gives_no_wrong_number(lines, data):
    text = "\n".join(lines)
    cut = found(text[: data.draw(st.integers(0, len(text)))].split("\n"))
    assert cut.items() <= found(lines).items()


@settings(seeded, max_examples=15)
@given(st.permutations(OUTPUTS))
def test_steps_give_together_what_they_give_alone(order):
    together = found([line for lines in order for line in step("./bench.sh", lines)])
    assert together == {key: value for lines in OUTPUTS for key, value in found(lines).items()}


@seeded
@given(outputs, st.data())
def test_damage_breaks_no_reader(lines, data):
    words = " ".join(line + " \n" for line in lines).split(" ")
    for _ in range(3):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(
            st.sampled_from(["nan", "1e99", "|", "9" * 400, "("])
        )
    assert all(value >= 0 for value in found(" ".join(words).split("\n ")).values())


def test_output_that_is_only_quoted_is_not_read():
    for lines in OUTPUTS:
        assert not found(step("cat <<EOF\n" + "\n".join(lines), []))
        for quoting in ("+{}", "+ echo '{}'", "E   {}", '    "{}",'):
            assert not found(map(quoting.format, lines))


def test_a_log_gives_a_limited_number_of_series_and_a_users_rule_keeps_its_own(tmp_path):
    rows = [f"BM_Case/{number} 10.5 ns 10.5 ns 900" for number in range(3 * MAX_SERIES)]
    path = tmp_path / "job.log"
    path.write_text("\n".join([*GOOGLE[:2], *rows, printed.THROUGHPUT]))
    with path.open("rb") as stream:
        reading = read_log(stream, rules=Rules(metric=(MetricRule(pattern=r"Throughput: (?P<value>\S+)"),)))

    assert [(each.benchmark, each.value) for each in reading.metrics if not each.is_printed] == [("log", 1.93)]
    assert len(reading.metrics) == MAX_SERIES + 1
    assert reading.problems == ["Only the first 2,000 figures of benchmarks were read; make the job print fewer."]


def test_a_sample_in_a_document_or_in_a_failed_tests_source_is_not_read():
    for lines in OUTPUTS:
        indented = [f"    {line}" for line in lines]
        assert not found(["    def test_parse():", '        sample = """', *indented])
        assert not found(f"docs/bench.md:{number}:{line}" for number, line in enumerate(lines))
        assert found(["    def test_run():", "--- Captured stdout call ---", *indented]) == found(lines)
        assert found(f"bench.py:88: {line}" for line in lines) == found(lines)


def test_a_program_names_its_table_whether_it_speaks_before_or_after():
    one, other = ([f"Running ./{name}", "Run on (2 X 2445 MHz CPU s)"] for name in ("one", "other"))
    second = [line.replace("31.5", "40.5") for line in GOOGLE]
    assert found([*GOOGLE, *one, *second, *other]) == found([*one, *GOOGLE, *other, *second])
    assert ("BM_Sort", "real_time", ("program", "one")) not in found([*second[:3], *one, *GOOGLE[:3]])


def test_a_cases_error_is_told_once_and_a_time_of_one_digit_is_left_out():
    reading = read([*GOOGLE[:2], *["BM_Gpu/8   ERROR OCCURRED: 'no GPU'"] * 3, "BM_Tiny 0.004 us 0.012 us 900"])
    assert reading.notices == ["The benchmark BM_Gpu/8 at line 3 was not measured: it reported the error 'no GPU'."]
    assert [each.metric for each in reading.metrics] == ["cpu_time"]
