"""Each runner's output is read twice: as it was recorded, and, in the slow tests, from the runner itself."""

from io import BytesIO
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.parsers.files import read_file
from ingest.parsers.identity import tail
from ingest.parsers.logs import read_log
from ingest.parsers.logs.runners import RUNNERS
from ingest.parsers.logs.runners.lines import forms_of
from ingest.parsers.types import FAILING, JobContext
from tests.support.runners import RUNS, SAMPLES, execute


class Failure(NamedTuple):
    """A test that failed at least once."""

    outcome: str
    error: str
    retries: int = 0


class Expected(NamedTuple):
    counts: list[str]  # of each session
    failures: dict[str, Failure]


MISSING = "the item is missing"
HUNG_UP = "the socket hung up"
UNCONFIGURED = "the warehouse is not configured"

JEST = Expected(
    ["jest: 3 passed, 2 failed, 1 error, 2 skipped, 1 rerun"],
    {
        "cart.test.js::cart › total › adds tax": Failure("failed", "Expected: 120 Received: 119"),
        "cart.test.js::cart › reads a price": Failure("failed", "TypeError: Cannot read properties of undefined"),
        "flaky.test.js::connects": Failure("passed", HUNG_UP, 1),
        "broken.test.js": Failure("error", "Cannot find module './warehouse'"),
    },
)
VITEST = Expected(
    ["vitest: 3 passed, 3 failed, 1 error, 2 skipped"],
    {
        "cart.test.mjs::cart > total > adds tax": Failure("failed", "AssertionError: expected 119 to be 120"),
        "cart.test.mjs::cart > reads a price": Failure("failed", MISSING),
        "cart.test.mjs::cart > reads a weight": Failure("failed", MISSING),
        "broken.test.mjs": Failure("error", UNCONFIGURED),
    },
)
MOCHA = Expected(
    ["mocha: 2 passed, 2 failed, 1 error, 1 skipped"],
    {
        "cart total::adds tax": Failure("failed", "119 !== 120"),
        "cart::reads a price": Failure("failed", "TypeError: Cannot read properties of undefined"),
        'warehouse::"before all" hook for "has stock"': Failure("error", UNCONFIGURED),
    },
)
SUREFIRE_2 = Expected(
    ["surefire: 1 passed, 1 failed, 1 error, 1 skipped", "surefire: 1 passed, 1 failed, 1 error, 2 rerun"],
    {
        "shop.CartTest.addsTax": Failure("failed", "expected: <120> but was: <119>"),
        "shop.CartTest.readsPrice": Failure("error", MISSING),
        "shop.StockTest.counts": Failure("failed", "expected:<3> but was:<4>", 1),
        "shop.StockTest.connects": Failure("passed", HUNG_UP, 1),
        "shop.WarehouseTest": Failure("error", UNCONFIGURED),
    },
)
SUREFIRE_3 = Expected(
    ["surefire: 3 passed, 2 failed, 2 error, 1 skipped, 5 rerun"],
    {
        "shop.CartTest.addsTax": Failure("failed", "expected: <120> but was: <119>", 1),
        "shop.CartTest.readsPrice": Failure("error", MISSING, 1),
        "shop.SizeTest.connects": Failure("passed", HUNG_UP, 1),
        "shop.SizeTest.fits(int)[2]": Failure("failed", "too large", 1),
        "shop.SizeTest.weighs": Failure("error", "java.io.IOException: no scales", 1),
    },
)
GRADLE = Expected(
    ["gradle: 1 passed, 5 failed, 1 skipped"],
    {
        "CartTest.addsTax()": Failure("failed", "AssertionFailedError at CartTest.java:14"),
        "CartTest.readsPrice()": Failure("failed", "IllegalStateException at CartTest.java:19"),
        "StockTest.counts": Failure("failed", "AssertionError at StockTest.java:15"),
        "StockTest.connects": Failure("failed", "IllegalStateException at StockTest.java:10"),
        "WarehouseTest.classMethod": Failure("failed", "IllegalStateException at WarehouseTest.java:9"),
    },
)
GRADLE_VERBOSE = Expected(
    GRADLE.counts,
    {
        "CartTest.addsTax()": Failure("failed", "expected: <120> but was: <119>"),
        "CartTest.readsPrice()": Failure("failed", MISSING),
        "StockTest.counts": Failure("failed", "expected:<3> but was:<4>"),
        "StockTest.connects": Failure("failed", HUNG_UP),
        "WarehouseTest.classMethod": Failure("failed", UNCONFIGURED),
    },
)
BAZEL = Expected(
    ["bazel: 2 passed, 3 failed, 1 rerun"],
    {
        "//:cart": Failure("failed", "Failed"),
        "//:prices": Failure("failed", "Failed"),
        "//:connects": Failure("passed", "Failed", 1),
        "//:counts": Failure("failed", "Timeout"),
    },
)
BAZEL_WITH_OUTPUT = Expected(
    [*BAZEL.counts, "unittest: 1 passed, 1 failed"],
    BAZEL.failures
    | {
        "//:cart": Failure("failed", "AssertionError: 119 != 120"),
        "cart.Cart.test_adds_tax": Failure("failed", "AssertionError: 119 != 120"),
        "//:prices": Failure("failed", MISSING),
    },
)
CARGO = Expected(
    ["cargo: 1 passed, 3 failed, 1 skipped"],
    {
        "cart::adds_tax": Failure("failed", "left: 119 right: 120"),
        "cart::reads_price": Failure("failed", MISSING),
        "cart::connects": Failure("failed", HUNG_UP),
    },
)
NEXTEST = Expected(
    ["nextest: 1 passed, 4 failed, 1 skipped"],
    {f"shop::{name}": failure for name, failure in CARGO.failures.items()}
    | {"shop::stock::counts": Failure("failed", "free(): invalid pointer")},
)
NEXTEST_WITH_RETRIES = Expected(
    ["nextest: 2 passed, 3 failed, 1 skipped, 4 rerun"],
    {name: failure._replace(retries=1) for name, failure in NEXTEST.failures.items()}
    | {"shop::cart::connects": Failure("passed", HUNG_UP, 1)},
)
GO_FAILURES = {
    "shop/cart::TestTotal": Failure("failed", "got 119, want 120"),
    "shop/cart::TestTotal/adds_tax": Failure("failed", "got 119, want 120"),
    "shop/slow::TestConnects": Failure("failed", "panic: test timed out"),
    "shop/stock::TestCounts": Failure("failed", "panic: assignment to entry in nil map"),
}
GOOGLETEST = Expected(
    ["googletest: 2 passed, 2 failed, 1 skipped"],
    {
        "Cart.AddsTax": Failure("failed", "100 + 19 Which is: 119 120"),
        "Sizes/CartSize.Fits/1": Failure("failed", "actual: 20 vs 10"),
    },
)
CTEST_FAILURES = {
    "cart": Failure("failed", "100 + 19 Which is: 119 120"),
    "Stock.Counts": Failure("failed", "free(): invalid pointer"),
    "prices": Failure("failed", MISSING),
}
CTEST = Expected(["ctest: 1 passed, 3 failed", *GOOGLETEST.counts], CTEST_FAILURES | GOOGLETEST.failures)
PLAYWRIGHT = Expected(
    ["playwright: 2 passed, 2 failed, 1 skipped, 1 rerun"],
    {
        "cart.spec.js::total › adds tax": Failure("failed", "Expected: 120 Received: 119"),
        "cart.spec.js::reads a price": Failure("failed", MISSING),
        "cart.spec.js::connects": Failure("passed", HUNG_UP, 1),
    },
)
NODE = Expected(
    ["node: 1 passed, 2 failed, 1 skipped"],
    {"adds tax": Failure("failed", "119 !== 120"), "reads a price": Failure("failed", MISSING)},
)
RSPEC = Expected(
    ["rspec: 1 passed, 2 failed, 1 skipped"],
    {
        "cart total adds tax": Failure("failed", "expected: 120 got: 119"),
        "cart reads a price": Failure("failed", f"KeyError: {MISSING}"),
    },
)
PHPUNIT = Expected(
    ["phpunit: 2 passed, 1 failed, 1 error, 1 skipped"],
    {
        "Shop.CartTest::testAddsTax": Failure("failed", "119 is identical to 120"),
        "Shop.CartTest::testReadsPrice": Failure("error", MISSING),
    },
)

EXPECTED = {
    "jest": JEST,
    "jest-verbose": JEST,
    "jest-summary": JEST,
    "vitest": VITEST,
    "vitest-verbose": VITEST,
    "vitest-dot": VITEST,
    "mocha": MOCHA,
    "mocha-dot": MOCHA,
    "playwright": PLAYWRIGHT,
    "playwright-line": PLAYWRIGHT,
    "node-tap": NODE,
    "node-spec": NODE,
    "rspec": RSPEC,
    "phpunit": PHPUNIT,
    "surefire": SUREFIRE_2,
    "surefire-3": SUREFIRE_3,  # written by 3.5.4, which Debian does not package
    "gradle": GRADLE,
    "gradle-verbose": GRADLE_VERBOSE,
    "bazel": BAZEL,
    "bazel-errors": BAZEL_WITH_OUTPUT,
    "cargo": Expected([*CARGO.counts, "cargo: "], CARGO.failures),
    "cargo-quiet": CARGO,
    "nextest": NEXTEST_WITH_RETRIES,
    "nextest-final": NEXTEST,
    "go": Expected(["go: 2 failed", "go: 1 failed", "go: 1 failed"], GO_FAILURES),
    "go-verbose": Expected(["go: 2 passed, 2 failed, 1 skipped", "go: 1 failed", "go: 1 failed"], GO_FAILURES),
    "go-broken": Expected([], {}),
    "googletest": GOOGLETEST,
    "ctest": CTEST,
    "ctest-both": CTEST,
    "ctest-verbose": Expected(
        ["ctest: 1 passed, 3 failed, 3 rerun", *GOOGLETEST.counts, *GOOGLETEST.counts],
        {name: failure._replace(retries=1) for name, failure in CTEST_FAILURES.items()} | GOOGLETEST.failures,
    ),
}
# A second start of these costs many seconds, and their other sample covers the same program.
RECORDED_ONLY = {"surefire-3", "gradle", "bazel", "ctest-both"}
RECORDED_ONLY |= {"playwright", "playwright-line", "rspec", "phpunit"}  # .ci/run does not install these

PREFIXES = {
    "turborepo": "@shop/web:test:unit: ",
    "pnpm": "packages/web test: ",
    "lerna": "@shop/web: ",
    "yarn": "[web]: ",
    "compose": "web-1  | ",
    "maven": "[INFO] ",
    "docker": "#12 {seconds}.345 ",
    "turborepo in docker": "#12 {seconds}.345 web:test: ",
}


def sample(name):
    return (SAMPLES / f"{name}.log").read_text()


def read(text, conclusion="failure"):
    return read_log(BytesIO(text.encode()), JobContext(conclusion))


def prefixed(text, prefix):
    return [prefix.format(seconds=number) + line + "\n" for number, line in enumerate(text.splitlines())]


def described(session):
    counts = [f"{number} {name}" for name, number in session.counts.items() if number]
    return f"{session.framework}: {', '.join(counts)}"


def all_tests(reading):
    return [test for session in reading.sessions for test in session.tests]


def assert_reads_as(reading, expected):
    assert [described(session) for session in reading.sessions] == expected.counts
    assert all(session.complete for session in reading.sessions)

    failed = {test.id: test for test in all_tests(reading) if test.error}
    assert failed.keys() == expected.failures.keys()
    for test_id, failure in expected.failures.items():
        test = failed[test_id]
        assert (test.outcome, test.retries) == (failure.outcome, failure.retries), test_id
        assert failure.error in test.error.text, test_id


def failed_keys(reading):
    return {tail(test.id) for test in all_tests(reading) if test.outcome in FAILING}


def failed_keys_in_reports(folder, name):
    keys = set()
    for report in (folder / "project").glob(RUNS[name].reports):
        keys |= failed_keys(read_file(BytesIO(report.read_bytes()), report.name))
    return keys


@pytest.mark.parametrize("name", EXPECTED)
def test_recorded_output(name):
    assert_reads_as(read(sample(name)), EXPECTED[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - RECORDED_ONLY))
def test_the_runner_itself(name, tmp_path):
    output = execute(RUNS[name], tmp_path).decode()
    print(output)
    reading = read(output)
    assert_reads_as(reading, EXPECTED[name])

    if RUNS[name].reports:
        own_session = reading.sessions[0].framework
        reading.sessions = [session for session in reading.sessions if session.framework == own_session]
        assert failed_keys(reading) == failed_keys_in_reports(tmp_path, name)


@pytest.mark.slow
def test_mocha_names_match_its_report(tmp_path):
    execute(RUNS["mocha-xunit"], tmp_path)
    assert failed_keys(read(sample("mocha"))) == failed_keys_in_reports(tmp_path, "mocha-xunit")


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in ("ctest-verbose", "ctest-both")])
def test_prefixes_change_nothing(name):
    for tool, prefix in PREFIXES.items():
        if tool == "maven" and name.startswith("surefire"):
            continue
        assert_reads_as(read("".join(prefixed(sample(name), prefix))), EXPECTED[name])


@pytest.mark.parametrize("name", ["jest", "vitest", "mocha", "surefire", "gradle-verbose", "nextest", "go-verbose"])
def test_packages_that_run_side_by_side_stay_apart(name):
    web = prefixed(sample(name), "web:test: ")
    api = prefixed(sample(name), "api:test: ")
    delay = ["other:build: compiling\n"] * 7
    mixed = "".join(first + second for first, second in zip(web + delay, delay + api, strict=True))

    reading = read(mixed)
    assert sorted(map(described, reading.sessions)) == sorted(EXPECTED[name].counts * 2)
    assert_reads_as(reading, EXPECTED[name]._replace(counts=[described(session) for session in reading.sessions]))


@pytest.mark.parametrize("name", ["jest", "vitest", "mocha", "surefire", "gradle", "bazel", "nextest", "cargo-quiet"])
def test_a_second_run_is_a_second_session(name):
    assert_reads_as(read(sample(name) * 2), EXPECTED[name]._replace(counts=EXPECTED[name].counts * 2))


@pytest.mark.parametrize("name", ["jest", "vitest", "mocha", "surefire-3", "gradle-verbose", "nextest", "go", "cargo"])
def test_an_error_points_at_its_line(name):
    lines = sample(name).split("\n")
    for test in all_tests(read(sample(name))):
        if test.error:
            first_word = test.error.text.split()[0]
            assert first_word.split("(")[0].rstrip(":") in lines[test.error.line - 1]


@pytest.mark.parametrize(
    ("name", "cut_before", "failed"),
    [
        ("jest", "Test Suites:", "cart.test.js::cart › total › adds tax"),
        ("vitest", "Failed Suites", "cart.test.mjs::cart > total > adds tax"),
        ("vitest-verbose", "Failed Suites", "cart.test.mjs::cart > total > adds tax"),
        ("surefire", "Results:", "shop.CartTest.addsTax"),
        ("gradle", "4 tests completed", "CartTest.addsTax()"),
        ("bazel-errors", "Elapsed time", "//:cart"),
        ("nextest", "Summary", "shop::cart::adds_tax"),
    ],
)
def test_a_run_that_is_cut_short_keeps_its_failures(name, cut_before, failed):
    reading = read(sample(name).partition(cut_before)[0] + "\n", "cancelled")
    test = next(test for test in all_tests(reading) if test.id == failed)

    assert not reading.sessions[0].complete
    assert test.outcome == "failed"
    assert not test.interrupted
    assert test.error.text != "Test failed"


def test_like_assertions_in_two_tests_are_two_failures():
    first = read(sample("jest")).cause
    second = read(sample("jest").replace("adds tax", "adds postage")).cause
    assert first.text == second.text
    assert first.signature != second.signature


def test_a_fault_of_the_machine_keeps_its_category():
    reading = read(sample("mocha-dot").replace(UNCONFIGURED, "ENOSPC: No space left on device"))
    assert [test.error.category for test in all_tests(reading)] == ["test", "test", "disk"]


def test_tests_inside_a_flaky_target_passed_with_it():
    lines = sample("bazel-errors").splitlines()
    flaky = "//:cart   FLAKY, failed in 1 out of 2 in 0.7s"
    reading = read("\n".join(flaky if line.startswith("//:cart ") else line for line in lines))

    (inner,) = reading.sessions[1].tests
    assert (inner.outcome, inner.retries) == ("passed", 1)
    assert described(reading.sessions[1]) == "unittest: 2 passed, 1 rerun"


def test_a_target_that_did_not_build_is_no_failed_test():
    summary = """\
//:opens      (cached) PASSED in 0.1s
//:cart       FAILED TO BUILD
//:prices     NO STATUS

Executed 0 out of 3 tests: 1 test passes, 1 fails to build and 1 was skipped.
"""
    (session,) = read(summary).sessions
    assert [test.id for test in session.tests] == ["//:opens"]
    assert described(session) == "bazel: 1 passed, 1 skipped"
    assert session.stopped_early


def test_surefire_results_name_the_failures_when_another_reporter_hides_the_traces():
    first_module = sample("surefire").partition("Building stock")[0]
    results = "[INFO] Results:" + first_module.partition("Results:")[2]
    expected = {
        "CartTest.addsTax": Failure("failed", "expected: <120> but was: <119>"),
        "CartTest.readsPrice": Failure("error", MISSING),
    }
    assert_reads_as(read(results), Expected(SUREFIRE_2.counts[:1], expected))


def test_gradle_counts_a_retried_test_once():
    retry = "\nCartTest > addsTax() PASSED\n\n5 tests completed, 2 failed, 1 skipped"
    reading = read(sample("gradle").replace("4 tests completed, 2 failed, 1 skipped", retry))
    test = all_tests(reading)[0]

    assert (test.id, test.outcome, test.retries) == ("CartTest.addsTax()", "passed", 1)
    assert reading.sessions[0].counts["failed"] == 4


def test_lines_that_only_look_like_results_name_no_tests():
    lines = """\
> Task :app:compileJava FAILED
check disk > 10 GB PASSED
  1) Install the driver:
     see the manual
  ● nginx.service - A web server
FAIL: //docs is out of date
ERROR: something
panic: a program that is no test
thread 'main' panicked at src/main.rs:1:1:
       BUILD [   1.500s] shop library
FAILED [0.0123s] [ 81%]
BUILD FAILED in 3s
ok
"""
    assert read(lines).sessions == []


@pytest.mark.parametrize("runner", RUNNERS)
def test_shortcuts_agree_with_their_patterns(runner):
    lines = {"test_adds (shop.Cart.test_adds) ... ok", "ok  \tshop/cart\t0.014s"}
    for name in EXPECTED:
        lines.update(sample(name).splitlines())

    for form in forms_of(runner):
        if form.shortcut:
            pattern = form.behind_prefix()
            taken = [line for line in lines if form.shortcut(line)]
            assert taken
            for line in taken:
                assert pattern.match(line).groups("") == ("", "", *form.shortcut(line))


def test_googletest_lists_a_failure_that_a_trimmed_log_has_lost():
    summary = "[----------] Global test environment tear-down" + sample("googletest").partition("tear-down")[2]
    (session,) = read(summary).sessions
    assert [described(session)] == GOOGLETEST.counts
    assert [test.id for test in session.tests] == list(GOOGLETEST.failures)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(EXPECTED)), st.randoms(use_true_random=True))
def test_a_damaged_log_is_still_read(name, random):
    lines = [line for line in sample(name).splitlines() if random.random() < 0.8]
    start = random.randrange(len(lines) + 1)
    reading = read("\n".join(lines[start:] + lines[:start]))

    for session in reading.sessions:
        assert all(count >= 0 for count in session.counts.values())
        assert all(test.error for test in session.tests if test.outcome in FAILING)


# These two need registries that CI does not reach, so their output is written here after its form.


def test_dotnet_projects_that_run_side_by_side_keep_their_failures():
    output = """\
  Failed Shop.CartTests.AddsTax(rate: 20) [< 1 ms]
  Error Message:
   Assert.Equal() Failure: Values differ
Expected: 120
Actual:   119
  Stack Trace:
     at Shop.CartTests.AddsTax() in /shop/CartTests.cs:line 9
Passed!  - Failed:     0, Passed:     4, Skipped:     0, Total:     4, Duration: 2 s - Stock.dll (net8.0)
Failed!  - Failed:     1, Passed:     2, Skipped:     1, Total:     4, Duration: 3 s - Cart.dll (net8.0)
"""
    failures = {"Shop.CartTests.AddsTax(rate: 20)": Failure("failed", "Expected: 120 Actual: 119")}
    assert_reads_as(read(output), Expected(["dotnet: 6 passed, 1 failed, 1 skipped"], failures))


def test_darts_errors_are_told_from_what_its_tests_print():
    output = f"""\
✅ /shop/test/cart_test.dart: starts empty
##[group]❌ /shop/test/cart_test.dart: adds tax (failed)
looking up the rate
Expected: <120>
  Actual: <119>

package:matcher           expect
test/cart_test.dart 9:5  main.<fn>
##[endgroup]
##[group]❌ /shop/test/cart_test.dart: reads a price (failed)
looking up the price
Bad state: {MISSING}
test/cart_test.dart 14:5  main.<fn>
##[endgroup]
##[error]1 test passed, 2 failed.
"""
    failures = {
        "test/cart_test.dart::adds tax": Failure("failed", "Expected: <120> Actual: <119>"),
        "test/cart_test.dart::reads a price": Failure("failed", MISSING),
    }
    assert_reads_as(read(output), Expected(["dart: 1 passed, 2 failed"], failures))
