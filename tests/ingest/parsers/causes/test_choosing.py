"""Which step, test or line is the cause, when several could be."""

from io import BytesIO

import pytest

from ingest.parsers.logs import describe, read_log
from ingest.parsers.logs.novelty import Baseline, line_form
from ingest.parsers.types import FAILING, Category, Correction, JobContext
from tests.ingest.parsers.causes.support import LINES_BEFORE_OUTPUT, STAMP, cause_of, read, step

START = "===== test session starts =====\ncollected 2 items\n"
TEST = "tests/test_serve.py::test_start"
OTHER = "tests/test_serve.py::test_stop"
ENGINE_DIED = "RuntimeError: Engine core initialization failed. See root cause above. Failed core proc(s): {}"
CONTAINER = "##[command]/usr/bin/docker run --name a1b2 --label c3d4 acme/tool"


def traceback(error, prefix=""):
    lines = ["Traceback (most recent call last):", '  File "/work/engine.py", line 9, in load', "    run()", error]
    return "\n".join(prefix + line for line in lines)


def failed_session(error, live="", captured=""):
    return f"""{START}{TEST} {live}
FAILED
{OTHER} PASSED
===== FAILURES =====
_____ test_start _____
tests/test_serve.py:9: in test_start
    serve()
E   {error}
----- Captured stderr call -----
{captured}
===== short test summary info =====
FAILED {TEST} - {error}
===== 1 failed, 1 passed in 9.00s ====="""


def failed_ids(reading):
    return [test.id for test in reading.tests if test.outcome in FAILING]


def baseline_of(output):
    return Baseline.of(BytesIO(step(output, exit_code=0).encode()))


# Wrappers


PREFIXES = [
    "",
    "(EngineCore_DP0 pid=411) ",
    "(Worker_TP1 pid=9) ERROR 03-01 10:00:00 [core.py:708] ",
    "[rank3]: ",
    "#12 3.456 ",
    "trainer-1  | ",
    "2026-03-01 10:00:00,120 - shop.engine - ERROR - ",
    "<node 3> ~ ",
    "worker#2 >> ",
]


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("place", ["captured", "live", "no test"])
def test_the_error_behind_a_wrapper_is_found_behind_any_prefix(prefix, place):
    inner = traceback("TypeError: load() needs 'rope_base'", prefix)
    outputs = {
        "captured": failed_session(ENGINE_DIED, captured=inner),
        "live": failed_session(ENGINE_DIED, live=f"starting\n{inner}"),
        "no test": f"{inner}\n{traceback(ENGINE_DIED)}",
    }
    assert cause_of(outputs[place]).signature == "TypeError: load() needs 'rope_base'"


@pytest.mark.parametrize(
    "wrapper",
    [
        ENGINE_DIED,
        "subprocess.CalledProcessError: Command '['python', 'serve.py']' returned non-zero exit status 1.",
        "RuntimeError: Server exited unexpectedly.",
    ],
)
def test_two_bugs_behind_one_wrapper_have_two_signatures(wrapper):
    errors = ["KeyError: 'rope_base'", "ValueError: the tokenizer has no padding token"]
    causes = [cause_of(failed_session(wrapper, captured=traceback(error))) for error in errors]
    assert [cause.signature for cause in causes] == errors
    assert {cause.test_id for cause in causes} == {TEST}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            traceback("OSError: cannot map 512 bytes of /tmp/tmpab12cd34/a.bin at 0x7f01", "(Worker pid=411) "),
            traceback("OSError: cannot map 64 bytes of /tmp/tmpzz98yy76/a.bin at 0x55aa", "(Worker pid=90210) "),
        ),
        ("src/cart.c:9:3: error: 'totl' undeclared", "src/cart.c:141:12: error: 'totl' undeclared"),
        ("#7 1.204 fatal: bad object 4f2a9c1d8e", "#12 31.900 fatal: bad object 77b0e3a1c2"),
        (
            "/home/runner/work/_temp/0b1e3c52-7a41-4d0e-9c55-1f2e3d4c5b6a.sh: line 2: uv: command not found",
            "/home/runner/work/_temp/9d8c7b6a-1111-4222-8333-aabbccddeeff.sh: line 2: uv: command not found",
        ),
    ],
)
def test_one_bug_keeps_its_signature_across_runs(one, other):
    assert cause_of(one).signature == cause_of(f"warming up\n{other}").signature


def test_an_error_of_several_lines_is_kept_whole():
    cause = cause_of(failed_session("AssertionError: Tensors differ\nE   Mismatched: 1 / 2\nE   Greatest gap: 0.4"))
    assert cause.text.splitlines() == ["AssertionError: Tensors differ", "Mismatched: 1 / 2", "Greatest gap: 0.4"]
    assert cause.evidence == [cause.line, cause.line + 1, cause.line + 2]


@pytest.mark.parametrize(
    ("output", "place", "rule"),
    [
        ("ruff.......Failed\n- hook id: ruff\n\nF401 `os` is unused\n --> shop/cart.py:3:8", "shop/cart.py:3", "F401"),
        ("src/cart.ts\n  4:7  error  Unexpected any  no-explicit-any", "src/cart.ts:4", "no-explicit-any"),
        (
            "src/cart.ts\n  4:7  warning  Unused  no-unused\nESLint found too many warnings",
            "src/cart.ts:4",
            "no-unused",
        ),
        ("In up.sh line 7:\nrm $DIR\n   ^--^ SC2086 (info): Double quote it.", "up.sh:7", "SC2086"),
    ],
)
def test_a_lint_failure_gives_file_line_and_rule(output, place, rule):
    cause = cause_of(output)
    assert cause.category == Category.LINT
    assert cause.text.startswith(place)
    assert rule in cause.text


def test_an_annotation_explains_a_test_that_the_log_only_names():
    annotations = ("Process completed with exit code 1.", "test_start\n\nassert True == False")
    assert cause_of(f"{START}{TEST} FAILED", annotations=annotations).text == "assert True == False"


def test_a_test_that_nothing_explains_is_at_least_named():
    assert cause_of(f"{START}{TEST} FAILED").text == f"{TEST} failed"


# Only real failures


def test_a_loggers_level_after_a_tests_name_is_no_outcome():
    output = f"{START}{TEST} ERROR 03-01 10:00:00 [backend.py:73] No device id is set.\nPASSED"
    assert failed_ids(read(step(output, exit_code=0), conclusion="success")) == []


def test_the_sessions_totals_overrule_output_that_looks_like_an_outcome():
    output = f"{START}{TEST} probing\nFAILED\n{OTHER} PASSED\n===== 2 passed in 1.00s ====="
    assert failed_ids(read(step(output, exit_code=0), conclusion="success")) == []


@pytest.mark.parametrize(
    "healed",
    [
        f"{START}{TEST} RERUN\n{TEST} PASSED\n===== 1 passed, 1 rerun in 1.00s =====",
        f"{failed_session('KeyError: 1')}\n{START}{TEST} PASSED\n===== 1 passed in 1.00s =====",
    ],
)
def test_a_test_that_passed_on_its_retry_is_never_the_cause(healed):
    cause = cause_of(f"{healed}\n{traceback('NameError: mesh')}", "pytest && python check.py")
    assert (cause.category, cause.text, cause.test_id) == (Category.SCRIPT, "NameError: mesh", "")


def test_a_test_that_was_running_at_a_cancel_is_interrupted():
    reading = read(step(f"{START}{TEST} \n##[error]The operation was canceled.", exit_code=0), conclusion="cancelled")
    assert reading.cause.category == Category.CANCELLED
    assert [test.interrupted for test in reading.sessions[0].tests] == [True]


def test_a_job_cancelled_after_a_failure_shows_that_failure():
    output = f"{START}{TEST} FAILED\n{OTHER} \n##[error]The operation was canceled."
    cause = read(step(output, exit_code=0), conclusion="cancelled").cause
    assert (cause.category, cause.test_id) == (Category.TEST, TEST)


@pytest.mark.parametrize(
    ("error", "category"),
    [
        ("ImportError: cannot import name 'Cart' from 'shop.cart' (/work/shop/cart.py)", Category.SCRIPT),
        ("ModuleNotFoundError: No module named 'shop.carts'", Category.SCRIPT),
        ("ImportError: cannot import name 'Cache' from 'hub' (/venv/site-packages/hub.py)", Category.DEPENDENCY),
        ("ModuleNotFoundError: No module named 'triton'", Category.DEPENDENCY),
    ],
)
def test_only_another_packages_missing_name_is_a_dependency(error, category):
    assert cause_of(traceback(error)).category == category


# Which step


def test_an_action_that_went_on_after_its_error_did_not_fail_the_job():
    restoring = "##[error]/usr/bin/tar: go.mod: Cannot open: File exists\n" + "GOFLAGS is unset\n" * 20
    cause = read(step(restoring, "actions/setup-go@v5"), step("fatal: no tag matches")).cause
    assert cause.text == "fatal: no tag matches"


@pytest.mark.parametrize("later", ["", "##[error]No files were found with the provided path: out/."])
def test_a_container_action_fails_without_a_word_from_the_runner(later):
    probe = step(traceback("KeyError: 'probe'"), exit_code=0)
    container = step(f"{CONTAINER}\nthe template is missing", "acme/render@v1")
    cause = read(probe, container, step(later, "actions/upload-artifact@v4")).cause
    assert cause.text == "the template is missing"


def test_a_step_killed_by_its_runners_shutdown_has_lost_the_runner():
    output = "##[error]Process completed with exit code 143.\n##[error]The runner has received a shutdown signal."
    assert read(step(output, exit_code=0)).cause.category == Category.RUNNER_LOST


def test_windows_reports_a_crash_in_the_exit_code():
    assert read(step("starting", exit_code=-1073741819)).cause.category == Category.CRASH


# When nothing stands out


def test_the_last_lines_are_shown_when_nothing_stands_out():
    cause = cause_of("packing a\npacking b")
    assert (cause.category, cause.certain, cause.evidence) == (Category.UNKNOWN, False, [5, 6])
    assert cause.text == "No error stands out. The step ended after: packing b"


def test_a_step_that_printed_nothing_says_what_it_ran():
    cause = cause_of("", 'test "failure" = success')
    assert not cause.certain
    assert cause.text.endswith('It ran: test "failure" = success')


def test_a_line_that_a_passing_log_has_too_is_not_the_cause():
    usual = "ERROR: cache entry {} is unreadable\n{}fatal: no tag matches this commit"
    new = "the manifest lists 12 shards but the folder holds 11"
    assert cause_of(usual.format(7, f"{new}\n"), baseline=baseline_of(usual.format(3, ""))).text == new


def test_a_clear_error_keeps_its_signature_whatever_the_baseline():
    output = traceback("KeyError: 'labels'")
    baselines = [Baseline(), baseline_of("all is well"), baseline_of(output)]
    assert {cause_of(output, baseline=baseline).signature for baseline in baselines} == {"KeyError: 'labels'"}


# What people say


STALE = "mount /data/3 is stale"
RULES = {"cause": [{"pattern": r"mount \S+ is stale", "category": "disk"}]}


@pytest.mark.parametrize(
    "output",
    [
        f"{STALE}\n{traceback('torch.OutOfMemoryError: CUDA out of memory.')}",
        f"{STALE}\n{failed_session('KeyError: 1')}",
        failed_session("KeyError: 1", captured=STALE),
    ],
)
def test_a_users_rule_wins_over_everything(output):
    cause = cause_of(output, rules=RULES)
    assert (cause.category, cause.text, cause.by_rule) == (Category.DISK, STALE, True)


def test_the_latest_correction_wins_over_a_rule_and_fits_other_runs():
    form = line_form("[rank0]: lease 17 was given to another job")
    corrections = (Correction(form, Category.NETWORK), Correction(form, Category.GPU))
    output = f"[rank5]: lease 90 was given to another job\n{STALE}\n{failed_session('KeyError: 1')}"

    cause = cause_of(output, rules=RULES, corrections=corrections)
    assert (cause.category, cause.line, cause.corrected_by) == (Category.GPU, 5, form)


# Other forms of a log


def test_the_columns_of_githubs_command_line_tool_change_nothing():
    log = step(failed_session("KeyError: 'labels'"))
    with_columns = "".join(f"unit (3.12)\tRun tests\t{line}\n" for line in log.splitlines())

    assert read(with_columns).cause == read(log).cause
    assert failed_ids(read(with_columns)) == [TEST]


@pytest.mark.parametrize(
    ("output", "category"),
    [(failed_session("KeyError: 'labels'"), Category.TEST), (traceback("KeyError: 'probe'"), Category.RUNNER_LOST)],
)
def test_a_log_that_breaks_off_has_lost_its_runner_unless_a_tool_had_just_failed(output, category):
    log = f"{STAMP}Current runner version: '2.330.0'\n{step(output, exit_code=0)}"
    assert read_log(BytesIO(log.encode()), JobContext("failure")).cause.category == category


@pytest.mark.parametrize("start", ["", "test_start (serving.Serve.test_start) ... starting\n"])
def test_a_servers_error_is_found_behind_a_unittest_that_waited_for_it(start):
    output = f"""{start}{traceback("KeyError: 'rope_base'")}
ERROR
{"=" * 70}
ERROR: test_start (serving.Serve.test_start)
{"-" * 70}
{traceback("Exception: The server exited with code 1. Check its logs for errors.")}

Ran 1 test in 9.000s

FAILED (errors=1)"""
    cause = cause_of(output)
    assert cause.text == "KeyError: 'rope_base'"
    assert cause.test_id == "serving.Serve.test_start"


def test_a_googletest_report_gives_the_assertion_as_its_log_does():
    assertion = "Value of: cart.empty()\n  Actual: false\nExpected: true"
    logged = cause_of(f"[ RUN      ] Cart.Starts\ncart.cc:9: Failure\n{assertion}\n[  FAILED  ] Cart.Starts (1 ms)")
    failure = f"/shop/cart.cc:9\n{assertion}"
    reported = describe(failure, failure, "Cart.Starts")

    assert reported.text == "Value of: cart.empty() Actual: false Expected: true"
    assert reported.signature == logged.signature


def test_a_test_that_ends_its_process_is_found_where_it_started():
    cause = cause_of(f"{START}{OTHER} PASSED\n{TEST}")
    assert (cause.test_id, cause.line) == (TEST, LINES_BEFORE_OUTPUT + 4)


def test_a_correction_keeps_to_the_exit_status_that_was_marked():
    killed = "worker 12 exits with return code = -9"
    corrections = [Correction(line_form(killed), Category.DISK)]

    assert cause_of(killed.replace("12", "7"), corrections=corrections).category == Category.DISK
    assert not cause_of(killed.replace("-9", "1"), corrections=corrections).corrected_by


def test_shapes_do_not_split_a_signature_and_missing_symbols_do():
    shapes = "RuntimeError: mat1 and mat2 shapes cannot be multiplied ({})"
    assert cause_of(shapes.format("2x7 and 3x4")).signature == cause_of(shapes.format("8x9 and 3x5")).signature

    javac = "/src/Cart.java:3: error: cannot find symbol\n    return {0};\n           ^\n  symbol:   variable {0}"
    assert cause_of(javac.format("tax")).signature != cause_of(javac.format("total")).signature


def test_a_test_that_googletest_only_lists_is_shown_where_it_is_listed():
    output = [
        "[==========] 2 tests from 1 test suite ran. (5 ms total)",
        "[  PASSED  ] 1 test.",
        "[  FAILED  ] 1 test, listed below:",
        "[  FAILED  ] Cart.AddsTax",
    ]
    assert cause_of("\n".join(output)).line == LINES_BEFORE_OUTPUT + len(output)


def test_testifys_bare_verdict_does_not_merge_tests_and_keeps_the_authors_words():
    def cause_for(name):
        report = ["Error Trace:\tcart_test.go:9", "Error:      \tShould be false", "Messages:   \tthe cart is open"]
        lines = [f"--- FAIL: {name} (0.00s)", "    cart_test.go:9: ", *(f"        \t{line}" for line in report)]
        return cause_of("\n".join([*lines, "FAIL", "FAIL\tshop\t0.5s"]), "go test ./...")

    assert cause_for("TestTax").signature != cause_for("TestTotal").signature
    assert "the cart is open" in cause_for("TestTax").text
